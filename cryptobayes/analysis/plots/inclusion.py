"""Inclusion probabilities as bars."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cryptobayes.analysis.inclusion import Source, inclusion
from cryptobayes.analysis.plots.style import COLOURS, INK, legend_above, name_rows, prepare
from cryptobayes.errors import InputError


def plot_inclusion(
    source: Source, var_name: str | None = None, *, ax: Axes | None = None
) -> Figure:
    """A bar per term and equation, with two Monte Carlo errors either side and a tick at the prior.

    ``source`` and ``var_name`` are as in :func:`inclusion`.
    """
    table = inclusion(source, var_name)
    if table.empty:
        raise InputError("This fit selects nothing: all its terms are always in.")
    equations, terms = table.index.unique("equation"), table.index.unique("term")
    figure, ax = prepare(ax, 6.5, 1.3 + 0.16 * len(terms) * (1 + len(equations)))
    height = 0.8 / len(equations)
    for i, (equation, colour) in enumerate(zip(equations, COLOURS, strict=False)):
        rows = table.loc[equation]
        y = terms.get_indexer(rows.index) - 0.4 + (i + 0.5) * height
        error = {"xerr": 2 * rows["mcse"], "error_kw": {"ecolor": INK, "linewidth": 0.8}}
        name = str(equation).replace("$", r"\$")
        ax.barh(y, rows["probability"], 0.9 * height, color=colour, label=name, **error)
        if np.isfinite(rows["prior"]).all():
            last = i == len(equations) - 1
            ends = y - height / 2, y + height / 2
            ax.vlines(
                rows["prior"],
                *ends,
                colors=INK,
                linestyles=":",
                label="prior" if last else "",
                linewidth=1,
            )
    name_rows(ax, terms)
    ax.set(xlim=(0, 1), xlabel="posterior inclusion probability")
    legend_above(ax)
    return figure
