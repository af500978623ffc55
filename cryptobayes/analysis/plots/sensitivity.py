"""The figure of how inclusion depends on the priors."""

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

    def heading(column: object) -> str:
        parts = zip(
            table.columns.names, column if isinstance(column, tuple) else [column], strict=True
        )
        return "\n".join(f"{level or ''} {value}".strip() for level, value in parts)

    rows = [f"{equation}: {term}" for equation, term in table.index]
    labelled = pd.DataFrame(table.to_numpy(), rows, [heading(column) for column in table])
    figure, ax = prepare(ax, 3 + 0.8 * table.shape[1], 1.2 + 0.22 * len(table), grid=None)
    draw_heat_map(ax, labelled, "posterior inclusion probability", signed=False)
    return figure
