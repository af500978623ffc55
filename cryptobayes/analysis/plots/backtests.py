"""Where a backtest's gains came from, and whether its probabilities can be taken at face value."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cryptobayes.analysis.backtests.events import reliability
from cryptobayes.analysis.backtests.run import Backtest, check_backtest
from cryptobayes.analysis.plots.style import COLOURS, INK, date_axis, legend_above, prepare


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
    for (baseline, total), colour in zip(totals.items(), COLOURS, strict=False):
        ax.plot(total, color=colour, label=f"over {baseline}")
    ax.axhline(0, color=INK, linewidth=0.5)
    ax.set_ylabel(f"cumulative gain in {score or next(iter(backtest.scoring.signs))}")
    date_axis(ax)
    legend_above(ax)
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
    figure, ax = prepare(ax, 6, 4.5)
    for (name, table), colour in zip(
        forecasts.groupby("forecaster", sort=False), COLOURS, strict=False
    ):
        if "pit" in table:
            level = np.sort(table["pit"])
            ax.plot(
                level, (np.arange(len(level)) + 0.5) / len(level) - level, color=colour, label=name
            )
        else:
            bins = reliability(table)
            ax.plot(bins["forecast"], bins["observed"], "o-", color=colour, label=name)
    if "pit" in forecasts:
        ax.axhline(0, color=INK, linestyle=":")
        ax.set(xlabel="forecast quantile", ylabel="share of outcomes below it, less the quantile")
    else:
        ax.axline((forecasts["forecast"].mean(),) * 2, slope=1, color=INK, linestyle=":")
        ax.set(xlabel="mean forecast", ylabel="mean outcome")
    legend_above(ax)
    return figure
