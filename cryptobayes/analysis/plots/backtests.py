"""Where a backtest's gains came from, and whether its probabilities can be taken at face value."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cryptobayes.analysis.backtests.events import reliability
from cryptobayes.analysis.backtests.run import Backtest, check_backtest
from cryptobayes.analysis.plots.style import (
    COLOURS,
    INK,
    date_axis,
    in_percent,
    legend_below,
    prepare,
)

_SCORES = {"log_score": "log score (nats)", "crps": "CRPS", "brier": "Brier score"}
_CALIBRATED: dict[str, Any] = {"color": INK, "linestyle": ":", "label": "calibrated"}


def _colours(backtest: Backtest) -> dict[Any, str]:
    """A forecaster has the same colour in both figures."""
    return dict(zip(backtest.forecasts.index.unique("forecaster"), COLOURS, strict=False))


def plot_gains(
    backtest: Backtest,
    score: str | None = None,
    horizon: int | None = None,
    *,
    ax: Axes | None = None,
) -> Figure:
    """The cumulative score difference from each baseline. It rises while the model does better."""
    check_backtest(backtest)
    totals = backtest.gains(score, horizon).cumsum()
    figure, ax = prepare(ax)
    colours = _colours(backtest)
    for baseline, total in totals.items():
        ax.plot(total, color=colours[baseline], label=f"model over {baseline}", linewidth=1.2)
    ax.axhline(0, color=INK, linewidth=0.5)
    score = score or next(iter(backtest.scoring.signs))
    ax.set_ylabel(f"cumulative gain in {_SCORES.get(score, score)}")
    date_axis(ax)
    legend_below(ax)
    return figure


def plot_calibration(
    backtest: Backtest, horizon: int | None = None, *, ax: Axes | None = None
) -> Figure:
    """What was forecast against what happened; a calibrated forecaster follows the dotted line.

    For densities, this is how much more often than stated each quantile was undershot. For event
    probabilities and expected returns, it is the mean outcome in each tenth of the forecasts.
    """
    check_backtest(backtest)
    forecasts = backtest.at(horizon)
    figure, ax = prepare(ax, width=6, height=4.2, grid="both")
    for name, colour in _colours(backtest).items():
        table = forecasts.loc[name]
        if "pit" in table:
            stated = np.sort(table["pit"])
            observed = (np.arange(len(stated)) + 0.5) / len(stated)
            ax.plot(stated, observed - stated, color=colour, label=name)
        else:
            bins = reliability(table)
            ax.plot(bins["forecast"], bins["observed"], "o", color=colour, label=name)
    if "pit" in forecasts:
        ax.axhline(0, **_CALIBRATED)
        ax.set(xlabel="forecast quantile", ylabel="excess share of outcomes below it")
    else:
        centre = forecasts["forecast"].mean()
        ax.axline((centre, centre), slope=1, **_CALIBRATED)
        ax.set(xlabel="mean forecast, in each tenth of the forecasts", ylabel="mean outcome")
    in_percent(ax.xaxis)
    in_percent(ax.yaxis)
    legend_below(ax)
    return figure
