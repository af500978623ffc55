"""The look that all figures share."""

from collections.abc import Iterable

import matplotlib.dates
import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9")
INK = "#222222"


def prepare(ax: Axes | None, width: float = 8.0, height: float = 4.0) -> tuple[Figure, Axes]:
    """Style ``ax``, or the axes of a new figure."""
    if ax is None:
        _, ax = plt.subplots(figsize=(width, height), layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure, ax


def date_axis(ax: Axes, most: int | None = None) -> None:
    """Label the horizontal axis with dates that do not overlap."""
    locator = matplotlib.dates.AutoDateLocator(minticks=3, maxticks=most)
    ax.xaxis.set(
        major_locator=locator, major_formatter=matplotlib.dates.ConciseDateFormatter(locator)
    )
    ax.margins(x=0)


def name_rows(ax: Axes, names: Iterable[object]) -> None:
    """Label rows 0, 1, ... from the top. A ``$`` in a user's name is text, not mathematics."""
    labels = [str(name) for name in names]
    ax.set_yticks(range(len(labels)), labels, parse_math=False)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def legend_above(ax: Axes) -> None:
    """One row over the axes, where it hides no data."""
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=6, frameon=False, borderaxespad=0)
