"""The figure of a logit's events beside a replication."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cryptobayes.analysis.plots.style import COLOURS, INK, date_axis, legend_below, prepare
from cryptobayes.analysis.series.events import event_probabilities
from cryptobayes.models.fitting.fit import Fit
from cryptobayes.models.logit.model import Logit
from cryptobayes.seeds import Seed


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
