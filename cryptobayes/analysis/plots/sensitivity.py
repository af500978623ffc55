"""The figure of how inclusion depends on the priors."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cryptobayes.analysis.plots.heat_map import draw_heat_map
from cryptobayes.analysis.plots.style import prepare
from cryptobayes.analysis.selection.comparison import FULL_COLOUR, InclusionTable, strength
from cryptobayes.errors import InputError
from cryptobayes.models.fitting.evidence import THRESHOLD


def plot_sensitivity(table: pd.DataFrame, *, ax: Axes | None = None) -> Figure:
    """A heat map of a table from :func:`prior_sensitivity` or :func:`compare_inclusion`.

    The numbers are probabilities, with a + or - where the data speak for or against the term. The
    colours are their Bayes factors, so white is the prior.
    """
    if not isinstance(table, pd.DataFrame) or table.index.nlevels != 2:
        raise InputError("Pass the table from cb.prior_sensitivity or cb.compare_inclusion.")
    rows = [f"{equation}: {term}" for equation, term in table.index]
    headings = [_heading(column, table.columns.names) for column in table]
    marked = table if isinstance(table, InclusionTable) else InclusionTable(table)
    colours = pd.DataFrame(strength(marked.bayes_factors()).to_numpy(), rows, headings)
    width = 3 + 0.8 * len(headings)
    figure, ax = prepare(ax, width=width, height=1.2 + 0.22 * len(rows), grid=None)
    bar = draw_heat_map(ax, colours, "Bayes factor", signed=True, labels=marked.as_text())
    ticks = pd.DataFrame([1 / FULL_COLOUR, 1 / THRESHOLD, 1, THRESHOLD, FULL_COLOUR])
    labels = [
        f"≤ 1/{FULL_COLOUR:g}",
        f"1/{THRESHOLD:g}",
        "1",
        f"{THRESHOLD:g}",
        f"≥ {FULL_COLOUR:g}",
    ]
    bar.set_ticks(strength(ticks)[0].tolist(), labels=labels)
    return figure


def _heading(column: object, levels: Sequence[object]) -> str:
    """A line for each level of the columns, with its name if it has one."""
    values = column if isinstance(column, tuple) else (column,)
    lines = [f"{level or ''} {value}".strip() for level, value in zip(levels, values, strict=True)]
    return "\n".join(lines)
