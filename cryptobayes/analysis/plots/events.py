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
    chance = event_probabilities(fit)["mean"]
    events = fit.model.events
    replications = fit.posterior_predictive(1, seed=seed)["posterior_predictive"]
    replicated = replications.dataset["event"][0, 0].to_numpy()
    figure, ax = prepare(ax, width=9, height=3.5)
    ax.plot(chance, color=COLOURS[0], linewidth=0.8, label="fitted probability")
    # The events are two rows of marks above the highest probability.
    top = min(1.0, np.ceil(10 * chance.max()) / 10)
    _draw_marks(ax, events.index[events == 1], 1.12 * top, 1.2 * top, INK, "observed events")
    _draw_marks(
        ax, events.index[replicated == 1], 1.02 * top, 1.1 * top, COLOURS[1], "replicated events"
    )
    ticks = np.arange(0, top + 0.01, 0.2 if top > 0.5 else 0.1)
    ax.set(ylim=(0, 1.22 * top), yticks=ticks, ylabel="probability of the event")
    if isinstance(events.index, pd.DatetimeIndex):
        date_axis(ax)
    else:
        ax.set_xlabel("row")
    legend_below(ax)
    return figure


def _draw_marks(ax: Axes, at: pd.Index, bottom: float, top: float, colour: str, name: str) -> None:
    ax.vlines(at, bottom, top, colors=colour, linewidth=0.7, label=name)
