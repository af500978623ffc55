"""Forecasts as fan charts, and a panel's expected returns as bars."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cryptobayes.analysis.plots import style
from cryptobayes.analysis.plots.style import COLOURS, INK
from cryptobayes.checks import label
from cryptobayes.data.frames import checked_series
from cryptobayes.errors import InputError
from cryptobayes.models.draws import summarise
from cryptobayes.models.forecast import Forecast
from cryptobayes.models.ipca.forecast import PanelForecast

_ASSETS_EACH_END = 10
_MAX_STEPS_NAMED = 7
_BAR_POINTS = 10  # the width of a lone date's intervals
_LABELS: dict[object, str] = {"y": "value", "probability": "probability of the event"}


class _Band(NamedTuple):
    name: str
    lower: str
    upper: str
    opacity: float


_BANDS = (_Band("90% interval", "5%", "95%", 0.2), _Band("50% interval", "25%", "75%", 0.4))


def plot_forecast(
    forecast: Forecast, history: pd.Series | None = None, *, ax: Axes | None = None
) -> Figure:
    """A fan chart of the price, the series or the event's chance; for a panel, its extreme assets.

    Parameters
    ----------
    forecast
        The result of ``fit.forecast``.
    history
        Values by date to draw with the fan, in its units: recent prices, say, or what then
        happened.
    ax
        The axes to draw into; by default those of a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> dates = pd.date_range("2024-03-01 09:00", periods=3, freq="h")
    >>> draws = np.random.default_rng(1).normal(size=(2, 100, 3))
    >>> forecast = Forecast(xr.DataArray(draws, {"date": dates}, ("chain", "draw", "date"), "y"))
    >>> figure = plot_forecast(forecast, ax=Figure().subplots())
    >>> [tick.get_text() for tick in figure.axes[0].get_xticklabels()]
    ['2024-03-01 09:00', '10:00', '11:00']
    """
    if not isinstance(forecast, Forecast):
        raise InputError(f"Pass the result of fit.forecast(), not {type(forecast).__name__}.")
    if isinstance(forecast, PanelForecast):
        return _expected_returns(forecast, ax)
    return _fan(forecast.shown, history, ax)


def _fan(draws: xr.DataArray, history: pd.Series | None, ax: Axes | None) -> Figure:
    table = summarise(draws)
    dates = draws.indexes["date"]
    if history is not None:
        history = checked_series(history, "history", intraday=_has_times(history))
    figure, ax = style.prepare(ax)
    if len(dates) == 1:
        _draw_bar(ax, table)
    else:
        _draw_bands(ax, table)
    if history is not None:
        ax.plot(history, color=INK, linewidth=1, label="observed")
    ax.set_ylabel(_LABELS.get(draws.name, str(draws.name).replace("_", " ")))
    style.date_axis(ax)
    if history is None and _can_name_each(dates):
        # Left to itself, so short an axis would be marked between the dates.
        ax.set_xticks(dates, _tick_labels(dates))
        ax.margins(x=1 / len(dates) ** 2)
    elif len(dates) == 1:
        ax.margins(x=0.04)  # room for the bar's width
    style.legend_below(ax)
    return figure


def _has_times(history: object) -> bool:
    index = getattr(history, "index", None)
    return isinstance(index, pd.DatetimeIndex) and not index.is_normalized


def _draw_bands(ax: Axes, table: pd.DataFrame) -> None:
    for band in _BANDS:
        ax.fill_between(
            table.index,
            table[band.lower],
            table[band.upper],
            color=COLOURS[0],
            alpha=band.opacity,
            linewidth=0,
            label=band.name,
        )
    ax.plot(table["50%"], color=COLOURS[0], label="median")


def _draw_bar(ax: Axes, table: pd.DataFrame) -> None:
    """A lone date's intervals. Their width is in points, since one date implies no period."""
    for band in _BANDS:
        ax.vlines(
            table.index,
            table[band.lower],
            table[band.upper],
            color=COLOURS[0],
            alpha=band.opacity,
            linewidth=_BAR_POINTS,
            label=band.name,
        )
    ax.plot(table["50%"], "_", color=COLOURS[0], markersize=_BAR_POINTS, label="median")


def _can_name_each(dates: pd.DatetimeIndex) -> bool:
    """Whether even the two closest dates are a label's width apart. A weekend takes room too."""
    return len(dates) == 1 or dates[-1] - dates[0] < _MAX_STEPS_NAMED * dates.diff().min()


def _tick_labels(dates: pd.DatetimeIndex) -> list[str]:
    """Each date in full, or only its time where the day is that of the one before."""
    starts_day = ~dates.normalize().duplicated()
    return [
        label(date) if in_full else label(date).partition(" ")[2]
        for date, in_full in zip(dates, starts_day, strict=True)
    ]


def _expected_returns(forecast: PanelForecast, ax: Axes | None) -> Figure:
    table = forecast.summary().sort_values("mean", ascending=False)
    if len(table) > 2 * _ASSETS_EACH_END:
        table = pd.concat([table.head(_ASSETS_EACH_END), table.tail(_ASSETS_EACH_END)])
    interval = summarise(forecast.expected_returns).loc[table.index]
    figure, ax = style.prepare(ax, width=7, height=1.5 + 0.22 * len(table), grid="x")
    y = np.arange(len(table))
    ax.barh(y - 0.2, table["mispricing"], 0.38, color=COLOURS[0], label="mispricing")
    ax.barh(y + 0.2, table["risk_compensation"], 0.38, color=COLOURS[1], label="risk compensation")
    ax.hlines(y, interval["5%"], interval["95%"], colors=INK, linewidth=1)
    ax.plot(table["mean"].to_numpy(), y, "o", color=INK, markersize=3, label="sum, 90% interval")
    ax.axvline(0, color=INK, linewidth=0.5)
    style.name_rows(ax, table.index.get_level_values("asset"))
    style.in_percent(ax.xaxis)
    date = table.index.get_level_values("date")[0]
    ax.set_xlabel(f"expected return on {label(date)}, highest and lowest assets")
    style.legend_below(ax)
    return figure
