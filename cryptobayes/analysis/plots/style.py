"""The look that all figures share. It changes none of matplotlib's global settings."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import matplotlib.dates
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.transforms import offset_copy

from cryptobayes.errors import InputError

type Panels = Axes | Sequence[Axes] | np.ndarray | None

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#F0E442", "#999999")
INK = "#222222"
MAX_PANELS = 60
_RULE = "#888888"
_POINTS_PER_LETTER, _POINTS_PER_KEY = 5, 45


def prepare(
    ax: Axes | None, width: float = 8.0, height: float = 3.8, grid: Any = "y"
) -> tuple[Figure, Axes]:
    """Style ``ax``, or the axes of a new figure. ``grid`` is "x", "y", "both" or None."""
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
    vars(figure)["_repr_mimebundle_"] = partial(_leave_queue, figure)
    return figure, ax


def _leave_queue(figure: Figure, **_: Any) -> None:
    """A notebook shows a cell's value, then all open figures. One that is both would come twice."""
    if "inline" in plt.get_backend():
        plt.close(figure)


def prepare_panels(
    ax: Panels, titles: Sequence[object], height: float = 2.1, grid: Any = "y"
) -> tuple[Figure, list[Axes]]:
    """Style and title the given axes, or those of a new figure: one for each title."""
    n = len(titles)
    if n > MAX_PANELS:
        raise InputError(f"{n} panels are over the limit of {MAX_PANELS}. Choose some.")
    if ax is None:
        columns = min(n, 3 if n > 4 or n == 3 else 2)
        rows = math.ceil(n / columns)
        size = 6 + 1.4 * columns, 0.9 + height * rows
        new = plt.figure(figsize=size, layout=ConstrainedLayoutEngine(hspace=0.08, wspace=0.05))
        ax = [new.add_subplot(rows, columns, i + 1) for i in range(n)]
    axes = list(np.ravel(np.array(ax, object)))
    if len(axes) != n:
        raise InputError(f"This figure has {n} panels, so ax must hold {n} axes, not {len(axes)}.")
    for each, title in zip(axes, titles, strict=True):
        figure, _ = prepare(each, grid=grid)
        each.set_title(str(title), fontsize="medium", parse_math=False)
    return figure, axes


def distinct(variants: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Endless pairs of a line style or hatch and a colour. Each variant takes all the colours."""
    return itertools.cycle(itertools.product(variants, COLOURS))


def date_axis(ax: Axes, most: int | None = None) -> None:
    """Label the horizontal axis with dates that do not overlap."""
    locator = matplotlib.dates.AutoDateLocator(minticks=3, maxticks=most)
    ax.xaxis.set(
        major_locator=locator, major_formatter=matplotlib.dates.ConciseDateFormatter(locator)
    )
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
    handles = ax.get_legend_handles_labels()[0] if handles is None else handles
    drop = 34 if ax.get_xlabel() else 20
    anchor = offset_copy(ax.transAxes, ax.get_figure(root=True), y=-drop, units="points")
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": anchor}
    _legend(ax, handles, ax.bbox.width, **place)


def shared_legend(axes: Sequence[Axes], handles: Sequence[Artist]) -> None:
    """One legend for all the panels: under their figure, unless that holds other plots too."""
    figure: Any = axes[0].figure
    ours = {each for ax in axes for each in ax.get_shared_x_axes().get_siblings(ax)}
    if ours >= set(figure.axes) and figure.get_constrained_layout():
        _legend(figure, handles, figure.bbox.width, loc="outside lower center")
    else:
        legend_below(axes[-1], handles)


def _legend(owner: Any, handles: Sequence[Artist], pixels: float, **place: Any) -> None:
    """In as few rows as fit. Names are set afterwards, as one with a leading _ would be hidden."""
    names = [str(each.get_label()) for each in handles]
    entry = _POINTS_PER_KEY + _POINTS_PER_LETTER * np.mean([len(name) for name in names])
    rows = math.ceil(len(names) * entry / (72 * pixels / owner.figure.dpi))
    look = {"ncols": math.ceil(len(names) / rows), "frameon": False, "fontsize": "small"}
    legend = owner.legend(handles, [" "] * len(names), borderaxespad=0.3, **look, **place)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, parse_math=False)
