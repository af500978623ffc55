"""Inclusion probabilities as bars."""

import numpy as np
from matplotlib.artist import Artist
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
    equations = table.index.unique("equation")
    terms = table.index.unique("term")
    height = 1.2 + 0.12 * len(terms) * (1 + len(equations))
    figure, ax = prepare(ax, width=6.5, height=height, grid="x")

    # A term's bars, one for each equation, share 0.8 of its row.
    thickness = 0.8 / len(equations)
    row = terms.get_indexer(table.index.get_level_values("term"))
    place_in_row = equations.get_indexer(table.index.get_level_values("equation"))
    y = row - 0.4 + (place_in_row + 0.5) * thickness
    handles: list[Artist] = []
    for place, (equation, colour) in enumerate(zip(equations, COLOURS, strict=False)):
        bars = ax.barh(
            y[place_in_row == place],
            table.loc[equation, "probability"],
            0.9 * thickness,
            color=colour,
            xerr=2 * table.loc[equation, "mcse"],
            error_kw={"ecolor": INK, "linewidth": 0.8},
        )
        bars[0].set_label(equation)
        handles.append(bars[0])
    prior = table["prior"].to_numpy()
    if np.isfinite(prior).all():
        handles += ax.plot(
            prior, y, "D", color=INK, markerfacecolor="white", markersize=3.5, label="prior"
        )
    name_rows(ax, terms)
    ax.set(xlim=(0, 1), xlabel="posterior inclusion probability")
    legend_below(ax, handles)
    return figure
