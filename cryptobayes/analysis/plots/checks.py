"""Figures of correlations, of prior sensitivity, and of a logit's replications."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cryptobayes.analysis.events import covariate_correlations, event_probabilities
from cryptobayes.analysis.plots.heat_map import draw_heat_map
from cryptobayes.analysis.plots.style import COLOURS, INK, date_axis, legend_below, prepare
from cryptobayes.errors import InputError
from cryptobayes.models.fitting import Fit, Seed
from cryptobayes.models.logit import Logit
from cryptobayes.models.series_model import SeriesModel


def plot_correlations(model: SeriesModel, *, ax: Axes | None = None) -> Figure:
    """A heat map of :func:`covariate_correlations`."""
    table = covariate_correlations(model)
    if table.empty:
        raise InputError("This model has no covariates to correlate.")
    figure, ax = prepare(ax, 2.5 + 0.4 * len(table), 1.4 + 0.28 * len(table), grid=None)
    draw_heat_map(ax, table, "correlation", signed=True)
    ax.tick_params(axis="x", rotation=90)
    return figure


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


def plot_events(fit: Fit[Logit], *, seed: Seed = None, ax: Axes | None = None) -> Figure:
    """The event's fitted chance, under the real events and those of one posterior replication."""
    chance, events = event_probabilities(fit)["mean"], fit.model.events
    replications = fit.posterior_predictive(1, seed=seed)["posterior_predictive"]
    replicated = replications.dataset["event"][0, 0]
    figure, ax = prepare(ax, 9, 3.5)
    ax.plot(chance, color=COLOURS[0], linewidth=0.8, label="fitted probability")
    top = min(1.0, np.ceil(10 * chance.max()) / 10)
    rugs = (("observed", events, INK, 1.12), ("replicated", replicated, COLOURS[1], 1.02))
    for name, series, colour, height in rugs:
        dates, ends = events.index[np.asarray(series) == 1], (top * height, top * (height + 0.08))
        ax.vlines(dates, *ends, colors=colour, linewidth=0.7, label=f"{name} events")
    ticks = np.arange(0, top + 0.01, 0.2 if top > 0.5 else 0.1)
    ax.set(ylim=(0, 1.22 * top), yticks=ticks, ylabel="probability of the event")
    if isinstance(events.index, pd.DatetimeIndex):
        date_axis(ax)
    else:
        ax.set_xlabel("row")
    legend_below(ax)
    return figure
