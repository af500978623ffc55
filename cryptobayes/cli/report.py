"""Fit a model, print what it found and save its figures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

import cryptobayes as cb
from cryptobayes.checks import MAX_HORIZON, check_count, label
from cryptobayes.cli.figures import save_figures
from cryptobayes.data.read.files import stem
from cryptobayes.display import printable
from cryptobayes.models.base import Model
from cryptobayes.models.draws import summarise
from cryptobayes.models.fitting.fit import Fit, finished
from cryptobayes.models.ipca.forecast import PanelForecast
from cryptobayes.models.nhpg.forecast import RegimeForecast

_ROWS_EACH_END = 5
_HISTORY_PERIODS = 90
_FORMATS = {
    "probability": ".3f",
    "mcse": ".3f",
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
    source: Path | None  # the file that the figures are named after; None in the demo

    def run(
        self,
        model: Model,
        command: str,
        horizon: int,
        truth: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        """Print the inclusion table, beside ``truth`` if it is known, and then a forecast."""
        check_count(horizon, "--horizon", 1, MAX_HORIZON)
        self.figures.mkdir(parents=True, exist_ok=True)
        console = Console(markup=False, emoji=False, highlight=False)
        name = "demo" if self.source is None else stem(self.source)
        console.rule(Text(printable(f"{name}_{command}")))
        fit = finished(model.fit(self.draws, seed=self.seed, progressbar=console.is_terminal))
        console.print(repr(fit), soft_wrap=True)
        _print_findings(console, fit, truth)
        forecast = fit.forecast(horizon, seed=self.seed)
        console.print(_forecast_table(forecast))
        for path in save_figures(_draw(fit, forecast), self.figures, command, self.source):
            console.print(printable(f"Saved {path}"), soft_wrap=True)


def _print_findings(console: Console, fit: Fit, truth: Mapping[str, Sequence[str]] | None) -> None:
    table = cb.inclusion(fit).drop(columns=["bayes_factor", "prior"])
    if truth is not None:
        verdicts = ["in" if term in truth[equation] else "out" for equation, term in table.index]
        table.insert(0, "truth", verdicts)
    if not table.empty:
        console.print(_table(table, "Posterior inclusion"))
    if isinstance(fit.model, cb.IPCA):
        shares = cb.r_squared(fit)
        console.print(
            f"R² in sample: total {shares.total:.2%}, predictive {shares.predictive:.2%}\n"
        )


def _draw(fit: Fit, forecast: cb.Forecast) -> dict[str, Figure]:
    plt.switch_backend("agg")
    figures = {}
    if fit.indicators:
        figures["inclusion"] = cb.plot_inclusion(fit)
    history = None
    if isinstance(fit.model, cb.NHPG):
        figures["states"] = cb.plot_regimes(fit, "smoothed")
        history = fit.model.y.loc[: fit.model.dates[-1]].tail(_HISTORY_PERIODS)
    figures["forecast"] = cb.plot_forecast(forecast, history)
    return figures


def _forecast_table(forecast: cb.Forecast) -> Table:
    if isinstance(forecast, PanelForecast):
        table = forecast.summary((0.05, 0.95)).sort_values("mean", ascending=False)
        title = f"Forecast of returns on {label(table.index[0][0])}, highest and lowest"
        table = table.droplevel("date")
    elif isinstance(forecast, RegimeForecast):
        table = summarise(forecast.prices).drop(columns="mean")
        title = "Forecast of the price"
    else:
        table = forecast.summary((0.05, 0.95))
        title = "Forecast of the event's probability"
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
    by_size = ",.0f" if abs(value) >= 1000 else "#.3g"
    return format(value, _FORMATS.get(column, by_size)).rstrip(".")
