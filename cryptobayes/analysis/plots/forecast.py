"""Forecasts as fan charts, and a panel's expected returns as bars."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cryptobayes.analysis.plots import style
from cryptobayes.analysis.plots.style import COLOURS, INK
from cryptobayes.checks import label
from cryptobayes.errors import InputError
from cryptobayes.models.draws import summarise
from cryptobayes.models.forecast import Forecast
from cryptobayes.models.ipca.forecast import PanelForecast

_ASSETS_EACH_END = 10
_DATES_NAMED = 7
_LABELS: dict[object, str] = {"y": "value", "probability": "probability of the event"}


def plot_forecast(
    forecast: Forecast, history: pd.Series | None = None, *, ax: Axes | None = None
) -> Figure:
    """A fan chart of the price, the series or the event's chance; for a panel, its extreme assets.

    Parameters
    ----------
    history
        Values to draw with the fan, in its units: recent prices, say, or what then happened.
    """
    if not isinstance(forecast, Forecast):
        raise InputError(f"Pass the result of fit.forecast(), not {type(forecast).__name__}.")
    if isinstance(forecast, PanelForecast):
        return _expected_returns(forecast, ax)
    return _fan(forecast.shown, history, ax)


def _fan(draws: xr.DataArray, history: pd.Series | None, ax: Axes | None) -> Figure:
    table = summarise(draws)
    if len(table) == 1:
        # A band needs some width to be seen.
        table = pd.concat([table.shift(hours, "h") for hours in (-12, 12)])
    figure, ax = style.prepare(ax)
    for lower, upper, share, alpha in (("5%", "95%", 90, 0.2), ("25%", "75%", 50, 0.4)):
        look = {"color": COLOURS[0], "alpha": alpha, "linewidth": 0, "label": f"{share}% interval"}
        ax.fill_between(table.index, table[lower], table[upper], **look)  # type: ignore[arg-type]
    ax.plot(table["50%"], color=COLOURS[0], label="median")
    if history is not None:
        ax.plot(history, color=INK, linewidth=1, label="observed")
    ax.set_ylabel(_LABELS.get(draws.name, str(draws.name).replace("_", " ")))
    style.date_axis(ax)
    if history is None and len(dates := draws.indexes["date"]) <= _DATES_NAMED:
        # Left to itself, so short an axis would be marked in hours.
        ax.set_xticks(dates, map(label, dates))
        ax.margins(x=1 / len(dates) ** 2)
    style.legend_below(ax)
    return figure


def _expected_returns(forecast: PanelForecast, ax: Axes | None) -> Figure:
    table = forecast.summary().sort_values("mean", ascending=False)
    if len(table) > 2 * _ASSETS_EACH_END:
        table = pd.concat([table.head(_ASSETS_EACH_END), table.tail(_ASSETS_EACH_END)])
    interval = summarise(forecast.expected_returns).loc[table.index]
    figure, ax = style.prepare(ax, 7, 1.5 + 0.22 * len(table), grid="x")
    y = np.arange(len(table))
    for part, colour, offset in zip(
        ("mispricing", "risk_compensation"), COLOURS, (-0.2, 0.2), strict=False
    ):
        ax.barh(y + offset, table[part], 0.38, color=colour, label=part.replace("_", " "))
    ax.hlines(y, interval["5%"], interval["95%"], colors=INK, linewidth=1)
    ax.plot(table["mean"].to_numpy(), y, "o", color=INK, markersize=3, label="sum, 90% interval")
    ax.axvline(0, color=INK, linewidth=0.5)
    style.name_rows(ax, table.index.get_level_values("asset"))
    style.in_percent(ax.xaxis)
    ax.set_xlabel(f"expected return on {table.index[0][0]:%Y-%m-%d}, highest and lowest assets")
    style.legend_below(ax)
    return figure
