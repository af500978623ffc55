"""Fit a model, print what it found and save its figures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

import cryptobayes as cb
from cryptobayes.checks import MAX_HORIZON, check_count, label
from cryptobayes.display import printable
from cryptobayes.models.base import Model
from cryptobayes.models.draws import summarise
from cryptobayes.models.fitting.fit import finished
from cryptobayes.models.ipca.forecast import PanelForecast
from cryptobayes.models.nhpg.forecast import RegimeForecast

_ROWS_EACH_END = 5
_HISTORY_PERIODS = 90
_FORMATS = {
    "probability": ".3f",
    "mcse": ".3f",
    "prior": ".2f",
    "ess": ",.0f",
    "r_hat": ".3f",
    "share": ".3f",
}


@dataclass(frozen=True)
class Report:
    """Where the figures go, and how the models are fitted."""

    figures: Path
    draws: int
    seed: int | None

    def run(
        self,
        model: Model,
        name: str,
        horizon: int,
        truth: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        """Print the inclusion table, beside ``truth`` if it is known, and then a forecast."""
        check_count(horizon, "--horizon", 1, MAX_HORIZON)
        self.figures.mkdir(parents=True, exist_ok=True)
        console = Console(markup=False, emoji=False, highlight=False)
        console.rule(Text(name))
        fit: Any = finished(model.fit(self.draws, seed=self.seed, progressbar=console.is_terminal))
        console.print(repr(fit), soft_wrap=True)

        table = cb.inclusion(fit).drop(columns="bayes_factor")
        if truth is not None:
            table.insert(
                0, "truth", ["in" if term in truth[eq] else "out" for eq, term in table.index]
            )
        if not table.empty:
            console.print(_table(table, "Posterior inclusion"))
        if isinstance(model, cb.IPCA):
            shares = cb.r_squared(fit)
            console.print(
                f"R² in sample: total {shares.total:.2%}, predictive {shares.predictive:.2%}\n"
            )
        forecast = fit.forecast(horizon, seed=self.seed)
        console.print(_forecast_table(forecast))

        plt.switch_backend("agg")
        figures = {} if table.empty else {"inclusion": cb.plot_inclusion(fit)}
        history = None
        if isinstance(model, cb.NHPG):
            figures["states"] = cb.plot_regimes(fit, "smoothed")
            history = model.y.loc[: model.dates[-1]].tail(_HISTORY_PERIODS)
        figures["forecast"] = cb.plot_forecast(forecast, history)
        for kind, figure in figures.items():
            path = self.figures / f"{name}_{kind}.png"
            figure.savefig(path, dpi=130)
            plt.close(figure)
            console.print(f"Saved {path}", soft_wrap=True)


def _forecast_table(forecast: cb.Forecast) -> Table:
    if isinstance(forecast, PanelForecast):
        table = forecast.summary((0.05, 0.95)).sort_values("mean", ascending=False)
        title = f"Forecast of returns on {label(table.index[0][0])}, highest and lowest"
        table = table.droplevel("date")
    elif isinstance(forecast, RegimeForecast):
        table, title = summarise(forecast.prices).drop(columns="mean"), "Forecast of the price"
    else:
        table, title = forecast.summary((0.05, 0.95)), "Forecast of the event's probability"
    if len(table) > 2 * _ROWS_EACH_END:
        table = pd.concat([table.head(_ROWS_EACH_END), table.tail(_ROWS_EACH_END)])
    return _table(table, title)


def _table(frame: pd.DataFrame, title: str) -> Table:
    table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0))
    for level in frame.index.names:
        table.add_column(level, overflow="fold")
    for column in frame.columns:
        table.add_column(column, justify="right", overflow="fold")
    flat = frame.reset_index()
    for row in flat.itertuples(index=False):
        table.add_row(*(Text(_cell(*pair)) for pair in zip(flat.columns, row, strict=True)))
    return table


def _cell(column: str, value: object) -> str:
    if isinstance(value, pd.Timestamp):
        return label(value)
    if not isinstance(value, float):
        return printable(str(value))
    if pd.isna(value):
        return "-"
    return format(value, _FORMATS.get(column, ",.0f" if abs(value) >= 1000 else "#.3g")).rstrip(".")
