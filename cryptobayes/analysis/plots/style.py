"""The look that all figures share. It changes none of matplotlib's global settings."""

import datetime
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Literal

import matplotlib.dates
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure, SubFigure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.transforms import offset_copy

from cryptobayes.errors import InputError

type Panels = Axes | Sequence[Axes] | np.ndarray | None
type GridAxis = Literal["x", "y", "both"] | None

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#F0E442", "#999999")
INK = "#222222"
MAX_PANELS = 60
_RULE = "#888888"
# The rough widths of the parts of a legend's entry.
_POINTS_PER_LETTER = 5
_POINTS_PER_KEY = 45
_POINTS_PER_INCH = 72


def prepare(
    ax: Axes | None, width: float = 8.0, height: float = 3.8, grid: GridAxis = "y"
) -> tuple[Figure, Axes]:
    """Style ``ax``, or the axes of a new figure. The size is in inches."""
    if ax is None:
        _, ax = plt.subplots(figsize=(width, height), layout="constrained")
    if not isinstance(ax, Axes):
        raise InputError(f"ax must be one matplotlib Axes, not {type(ax).__name__}.")
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[:].set_color(_RULE)
    ax.tick_params(color=_RULE, labelsize="small")
    ax.set_axisbelow(True)
    if grid:
        ax.grid(axis=grid, color="0.92")
    figure = ax.get_figure(root=True)
    assert figure is not None
    vars(figure)["_repr_mimebundle_"] = partial(_close_when_shown, figure)
    return figure, ax


def _close_when_shown(figure: Figure, **_: Any) -> None:
    """A notebook shows a cell's value, then all open figures. One that is both would come twice."""
    if "inline" in plt.get_backend():
        plt.close(figure)


def prepare_panels(
    ax: Panels, titles: Sequence[object], height: float = 2.1, grid: GridAxis = "y"
) -> tuple[Figure, list[Axes]]:
    """Style and title the given axes, or those of a new figure: one for each title."""
    n = len(titles)
    if n > MAX_PANELS:
        raise InputError(f"{n} panels are over the limit of {MAX_PANELS}. Choose some.")
    if ax is None:
        ax = _new_panels(n, height)
    axes = list(np.ravel(np.array(ax, object)))
    if len(axes) != n:
        raise InputError(f"This figure has {n} panels, so ax must hold {n} axes, not {len(axes)}.")
    for each, title in zip(axes, titles, strict=True):
        figure, _ = prepare(each, grid=grid)
        each.set_title(str(title), fontsize="medium", parse_math=False)
    return figure, axes


def _new_panels(n: int, height: float) -> list[Axes]:
    columns = 2 if n == 4 else min(n, 3)
    rows = math.ceil(n / columns)
    figure = plt.figure(
        figsize=(6 + 1.4 * columns, 0.9 + height * rows),
        layout=ConstrainedLayoutEngine(hspace=0.08, wspace=0.05),
    )
    return [figure.add_subplot(rows, columns, i + 1) for i in range(n)]


def distinct(variants: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Endless pairs of a line style or hatch and a colour. Each variant takes all the colours."""
    return itertools.cycle(itertools.product(variants, COLOURS))


def date_axis(ax: Axes, most: int | None = None) -> None:
    """Label the horizontal axis with at ``most`` so many dates or times, which do not overlap."""
    # Ticks are half a year apart until there are years enough, and likewise for days and hours.
    fewest = 3 if most is None else (most - 1) // 2
    # Our dates have no zone. matplotlib takes them as UTC, and would show them in the user's zone.
    locator = matplotlib.dates.AutoDateLocator(datetime.UTC, minticks=fewest, maxticks=most)
    formatter = matplotlib.dates.ConciseDateFormatter(locator, datetime.UTC)
    ax.xaxis.set(major_locator=locator, major_formatter=formatter)
    ax.xaxis.get_offset_text().set_fontsize("small")
    ax.margins(x=0)


def in_percent(axis: Axis) -> None:
    """Label an axis of fractions, with no more decimals than it needs."""
    axis.set_major_formatter(_percent)


def _percent(value: float, _: float) -> str:
    return f"{round(100 * value, 8):zg}%".replace("-", "−")


def name_rows(ax: Axes, names: Iterable[object]) -> None:
    """Label rows 0, 1, ... from the top. A ``$`` in a user's name is text, not mathematics."""
    labels = [str(name) for name in names]
    ax.set_yticks(range(len(labels)), labels, parse_math=False)
    ax.set_ylim(len(labels) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)


def legend_below(ax: Axes, handles: Sequence[Artist] | None = None) -> None:
    """Under the axis and its label, where it hides no data and leaves room for a title."""
    if handles is None:
        handles, _ = ax.get_legend_handles_labels()
    drop = 34 if ax.get_xlabel() else 20
    anchor = offset_copy(ax.transAxes, ax.get_figure(root=True), y=-drop, units="points")
    _legend(ax, handles, loc="upper center", bbox_to_anchor=(0.5, 0), bbox_transform=anchor)


def shared_legend(axes: Sequence[Axes], handles: Sequence[Artist]) -> None:
    """One legend for all the panels: under their figure, unless that holds other plots too."""
    figure = axes[0].figure
    ours = {each for ax in axes for each in ax.get_shared_x_axes().get_siblings(ax)}
    if ours >= set(figure.axes) and figure.get_constrained_layout():
        _legend(figure, handles, loc="outside lower center")
    else:
        legend_below(axes[-1], handles)


def _legend(owner: Axes | Figure | SubFigure, handles: Sequence[Artist], **place: Any) -> None:
    """A legend in as few rows as fit the owner's width."""
    names = [str(each.get_label()) for each in handles]
    needed_points = sum(_POINTS_PER_KEY + _POINTS_PER_LETTER * len(name) for name in names)
    available_points = _POINTS_PER_INCH * owner.bbox.width / owner.figure.dpi
    rows = math.ceil(needed_points / available_points)
    # The names are set afterwards, since matplotlib would hide one with a leading _.
    legend = owner.legend(
        handles,
        [" "] * len(names),
        ncols=math.ceil(len(names) / rows),
        frameon=False,
        fontsize="small",
        borderaxespad=0.3,
        **place,
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, parse_math=False)
