"""Figures of correlations, of prior sensitivity, and of a logit's replications."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cryptobayes.analysis.events import covariate_correlations, event_probabilities
from cryptobayes.analysis.plots.style import (
    COLOURS,
    INK,
    date_axis,
    legend_above,
    name_rows,
    prepare,
)
from cryptobayes.errors import InputError
from cryptobayes.models.fitting import Fit, Seed
from cryptobayes.models.logit import Logit
from cryptobayes.models.series_model import SeriesModel


def plot_correlations(model: SeriesModel, *, ax: Axes | None = None) -> Figure:
    """A heat map of :func:`covariate_correlations`."""
    table = covariate_correlations(model)
    return _heat_map(table, ax, "correlation", "RdBu", lowest=-1, rotation=90)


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
    return _heat_map(labelled, ax, "posterior inclusion probability", "Blues", lowest=0, rotation=0)


def _heat_map(
    table: pd.DataFrame, ax: Axes | None, unit: str, colours: str, lowest: float, rotation: float
) -> Figure:
    cell_width = 0.42 if rotation else 0.8
    figure, ax = prepare(ax, 3 + cell_width * table.shape[1], 1.4 + 0.28 * len(table))
    image = ax.imshow(table, colours, aspect="auto", vmin=lowest, vmax=1)
    for (row, column), value in np.ndenumerate(table.to_numpy()):
        if np.isfinite(value):
            ink = "white" if abs(value) > 0.6 else INK
            ax.text(column, row, f"{value:.2f}", ha="center", va="center", color=ink, fontsize=7)
    name_rows(ax, table.index)
    ax.set_xticks(range(table.shape[1]), table.columns, rotation=rotation, parse_math=False)
    ax.spines[:].set_visible(False)
    figure.colorbar(image, ax=ax, label=unit, aspect=40)
    return figure


def plot_events(fit: Fit[Logit], *, seed: Seed = None, ax: Axes | None = None) -> Figure:
    """The event's fitted chance, under the real events and those of one posterior replication."""
    chance, events = event_probabilities(fit)["mean"], fit.model.events
    replicated = fit.posterior_predictive(1, seed=seed)["posterior_predictive"].dataset["event"][
        0, 0
    ]
    figure, ax = prepare(ax, 10, 3.5)
    ax.plot(chance, color=COLOURS[0], linewidth=0.8, label="fitted probability")
    rugs = (("observed", events, INK, 1.12), ("replicated", replicated, COLOURS[1], 1.02))
    for name, series, colour, height in rugs:
        dates = events.index[np.asarray(series) == 1]
        ax.vlines(
            dates, height, height + 0.08, colors=colour, linewidth=0.7, label=f"{name} events"
        )
    ax.set(ylim=(0, 1.22), yticks=np.linspace(0, 1, 5), ylabel="probability")
    if isinstance(events.index, pd.DatetimeIndex):
        date_axis(ax)
    legend_above(ax)
    return figure
