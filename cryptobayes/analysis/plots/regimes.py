"""A series over its regimes."""

import matplotlib.dates
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from cryptobayes.analysis.plots.style import (
    COLOURS,
    INK,
    Panels,
    date_axis,
    in_percent,
    legend_below,
    prepare,
    prepare_panels,
)
from cryptobayes.analysis.series.regimes import Kind, fitted, regimes, transition_probabilities
from cryptobayes.analysis.series.volatility import volatility
from cryptobayes.models.fitting.fit import Fit
from cryptobayes.models.nhpg.model import NHPG

_WILD_SHADE = "#F5D999"
# A price that stays within this ratio reads better on a plain scale.
_RATIO_FOR_LOGS = 4
# The volatility's axis reaches this multiple of its highest. Larger returns are marked at the top.
_HEADROOM = 1.4


def _state_name(state: int, n_states: int) -> str:
    if n_states > 1 and state in (0, n_states - 1):
        return f"state {state} ({'wild' if state else 'calm'})"
    return f"state {state}"


def _state_colour(state: int, n_states: int) -> str:
    """The calmest is blue and the wildest orange, however many lie between."""
    if state in (0, n_states - 1):
        return COLOURS[1 if state else 0]
    return COLOURS[state + 1]


def plot_regimes(fit: Fit[NHPG], kind: Kind, *, ax: Panels = None) -> Figure:
    """The series, its volatility and the states' probabilities, one above the other.

    Parameters
    ----------
    fit
        Of an NHPG.
    kind
        Which probabilities to show, as in :func:`regimes`.
    ax
        Three axes; or one, for the series alone over its regimes.

    Returns
    -------
    matplotlib.figure.Figure
        The series is shaded by the probability of the wildest state.
    """
    probabilities = regimes(fit, kind)
    if ax is None:
        _, ax = plt.subplots(
            3, sharex=True, figsize=(9, 6), height_ratios=[2, 1.3, 1], layout="constrained"
        )
    figure, axes = prepare_panels(ax, [""] * (1 if isinstance(ax, Axes) else 3), grid=None)
    _draw_series(axes[0], fit, kind, probabilities)
    if len(axes) > 1:
        _draw_volatility(axes[1], fit)
        _draw_states(axes[2], fit, kind, probabilities)
        figure.align_ylabels(axes)
    for each in axes:
        date_axis(each)
    return figure


def _draw_series(ax: Axes, fit: Fit[NHPG], kind: Kind, probabilities: pd.DataFrame) -> None:
    model = fit.model
    ax.plot(model.y.reindex(model.dates).dropna(), color=INK, linewidth=0.9, label="observed")
    if model.response != "log_return":
        mean = fitted(fit, kind)
        mean = np.exp(mean) if model.is_price else mean
        ax.plot(mean, color=COLOURS[0], linewidth=0.7, label="fitted")
        ax.legend(frameon=False, fontsize="small")
    ax.set_ylabel("value")
    if model.is_price:
        _as_log_prices(ax)
    if model.states > 1:
        # Each date's band reaches halfway to its neighbours, however far off they are.
        x = matplotlib.dates.date2num(model.dates)
        edges = np.r_[x[0], (x[1:] + x[:-1]) / 2, x[-1]]
        shades = LinearSegmentedColormap.from_list("wild", ["white", _WILD_SHADE])
        wild = probabilities.to_numpy()[None, :, -1]
        limits = ax.get_ylim()
        ax.pcolormesh(edges, limits, wild, cmap=shades, vmin=0, vmax=1, zorder=0, rasterized=True)
        ax.set_ylim(limits)


def _as_log_prices(ax: Axes) -> None:
    lowest, highest = ax.dataLim.intervaly
    ax.set_ylabel("price")
    if highest > _RATIO_FOR_LOGS * lowest:
        ax.set(yscale="log", ylabel="price, on a log scale")
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if highest < 300 * lowest else (1,)))
        ax.yaxis.set_minor_formatter(NullFormatter())
        ax.yaxis.set_major_formatter(lambda x, _: f"{x:,.0f}" if x >= 1 else f"{x:g}")


def _draw_volatility(ax: Axes, fit: Fit[NHPG]) -> None:
    model = fit.model
    sd = volatility(fit)
    # The first date's states are uniform, which may put its sd far above all the others.
    top = _HEADROOM * sd.iloc[1:].max()
    if model.response == "log_return":
        sizes = model.sample.response.abs()
        ax.plot(sizes, ".", color=COLOURS[7], markersize=1.5, label="size of the return")
        beyond = sizes[sizes > top].clip(upper=top)
        ax.plot(beyond, "^", color=COLOURS[7], markersize=2.5, clip_on=False)
    ax.plot(sd, color=COLOURS[0], linewidth=0.9, label="predicted standard deviation")
    ax.set(ylim=(0, top), ylabel=f"{model.calendar.name} volatility")
    if model.is_price:
        in_percent(ax.yaxis)
    ax.legend(frameon=False, fontsize="small", ncols=2, markerscale=4, loc=(0, 1.02))


def _draw_states(ax: Axes, fit: Fit[NHPG], kind: Kind, probabilities: pd.DataFrame) -> None:
    n_states = fit.model.states
    sigma = fit.posterior["sigma"].median(("chain", "draw")).to_numpy()
    wildest_first = range(n_states)[::-1]
    ax.stackplot(
        probabilities.index,
        probabilities[list(wildest_first)].T,
        labels=[f"{_state_name(k, n_states)}, σ = {sigma[k]:.2g}" for k in wildest_first],
        colors=[_state_colour(k, n_states) for k in wildest_first],
        alpha=0.6,
        linewidth=0,
        step="mid",
    )
    ax.set(ylim=(0, 1), ylabel=f"{kind}\nprobability")
    legend_below(ax)


def plot_transitions(fit: Fit[NHPG], *, ax: Axes | None = None) -> Figure:
    """Each state's probability of lasting another period, over time."""
    table = transition_probabilities(fit)
    figure, ax = prepare(ax, width=9, height=3.5)
    for k in range(fit.model.states):
        name = _state_name(k, fit.model.states)
        ax.plot(table[k, k], color=_state_colour(k, fit.model.states), linewidth=0.8, label=name)
    ax.set_ylabel("probability of staying in the state")
    date_axis(ax)
    legend_below(ax)
    return figure
