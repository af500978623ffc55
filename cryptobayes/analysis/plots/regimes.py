"""A series over its regimes."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cryptobayes.analysis.plots.style import COLOURS, INK, date_axis, legend_below, prepare
from cryptobayes.analysis.series.regimes import Kind, fitted, regimes, transition_probabilities
from cryptobayes.models.fitting.fit import Fit
from cryptobayes.models.nhpg.model import NHPG


def _state_name(state: int, n_states: int) -> str:
    if state == n_states - 1:
        return f"state {state} (wild)"
    if state == 0:
        return "state 0 (calm)"
    return f"state {state}"


def plot_regimes(fit: Fit[NHPG], kind: Kind, *, ax: Axes | None = None) -> Figure:
    """The modelled series and its fit, over bands whose heights are the states' probabilities.

    ``kind`` is as in :func:`regimes`.
    """
    probabilities = regimes(fit, kind)
    model = fit.model
    sigma = fit.posterior["sigma"].median(("chain", "draw")).to_numpy()
    names = [f"{_state_name(k, model.states)}, σ = {sigma[k]:.2g}" for k in range(model.states)]
    figure, ax = prepare(ax, width=9, height=3.8, grid=None)
    ax.stackplot(
        model.dates,
        probabilities.T,
        labels=names,
        colors=COLOURS,
        alpha=0.25,
        linewidth=0,
        step="mid",  # each band reaches halfway to its neighbours, however far off they are
        transform=ax.get_xaxis_transform(),
    )
    response = model.sample.response
    ax.plot(response, color=INK, linewidth=0.7, label="observed")
    ax.plot(fitted(fit, kind), color=COLOURS[4], linewidth=0.9, label="fitted")
    margin = 0.05 * (response.max() - response.min())
    ax.set_ylim(response.min() - margin, response.max() + margin)
    ax.set_ylabel("value" if model.response == "level" else model.response.replace("_", " "))
    ax.set_xlabel(f"the shading's heights are the states' {kind} probabilities")
    date_axis(ax)
    legend_below(ax)
    return figure


def plot_transitions(fit: Fit[NHPG], *, ax: Axes | None = None) -> Figure:
    """Each state's probability of lasting another period, over time."""
    table = transition_probabilities(fit)
    figure, ax = prepare(ax, width=9, height=3.5)
    for k in range(fit.model.states):
        name = _state_name(k, fit.model.states)
        ax.plot(table[k, k], color=COLOURS[k], linewidth=0.8, label=name)
    ax.set_ylabel("probability of staying in the state")
    date_axis(ax)
    legend_below(ax)
    return figure
