"""The figure of how inclusion depends on the priors."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cryptobayes.analysis.plots.heat_map import draw_heat_map
from cryptobayes.analysis.plots.style import prepare
from cryptobayes.errors import InputError


def plot_sensitivity(table: pd.DataFrame, *, ax: Axes | None = None) -> Figure:
    """A heat map of a table from :func:`prior_sensitivity` or :func:`compare_inclusion`."""
    if not isinstance(table, pd.DataFrame) or table.index.nlevels != 2:
        raise InputError("Pass the table from cb.prior_sensitivity or cb.compare_inclusion.")
    rows = [f"{equation}: {term}" for equation, term in table.index]
    headings = [_heading(column, table.columns.names) for column in table]
    labelled = pd.DataFrame(table.to_numpy(), rows, headings)
    width = 3 + 0.8 * len(headings)
    figure, ax = prepare(ax, width=width, height=1.2 + 0.22 * len(rows), grid=None)
    draw_heat_map(ax, labelled, "posterior inclusion probability", signed=False)
    return figure


def _heading(column: object, levels: Sequence[object]) -> str:
    """A line for each level of the columns, with its name if it has one."""
    values = column if isinstance(column, tuple) else (column,)
    lines = [f"{level or ''} {value}".strip() for level, value in zip(levels, values, strict=True)]
    return "\n".join(lines)
