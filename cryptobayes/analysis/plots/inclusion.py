"""Inclusion probabilities as bars."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cryptobayes.analysis.plots.style import COLOURS, INK, legend_below, name_rows, prepare
from cryptobayes.analysis.selection.inclusion import Source, inclusion
from cryptobayes.errors import InputError


def plot_inclusion(
    source: Source, var_name: str | None = None, *, ax: Axes | None = None
) -> Figure:
    """A bar per term and equation, with two Monte Carlo errors either side and a mark at the prior.

    ``source`` and ``var_name`` are as in :func:`inclusion`.
    """
    table = inclusion(source, var_name)
    if table.empty:
        raise InputError("This fit selects nothing: all its terms are always in.")
    equations, terms = table.index.unique("equation"), table.index.unique("term")
    figure, ax = prepare(ax, 6.5, 1.2 + 0.12 * len(terms) * (1 + len(equations)), grid="x")
    height = 0.8 / len(equations)
    handles: list[Any] = []
    rank = equations.get_indexer(table.index.get_level_values("equation"))
    y = terms.get_indexer(table.index.get_level_values("term")) - 0.4 + (rank + 0.5) * height
    for i, (equation, colour) in enumerate(zip(equations, COLOURS, strict=False)):
        rows = table.loc[equation]
        error = {"xerr": 2 * rows["mcse"], "error_kw": {"ecolor": INK, "linewidth": 0.8}}
        bars = ax.barh(y[rank == i], rows["probability"], 0.9 * height, color=colour, **error)
        bars[0].set_label(equation)
        handles.append(bars[0])
    if np.isfinite(table["prior"]).all():
        look: dict[str, Any] = {
            "color": INK,
            "markerfacecolor": "white",
            "markersize": 3.5,
            "label": "prior",
        }
        handles += ax.plot(table["prior"].to_numpy(), y, "D", **look)
    name_rows(ax, terms)
    ax.set(xlim=(0, 1), xlabel="posterior inclusion probability")
    legend_below(ax, handles)
    return figure
