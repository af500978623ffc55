"""Draws from the posterior predictive distribution of the coming periods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from cryptobayes.data.checks import checked_series, label
from cryptobayes.display import Summarised
from cryptobayes.errors import InputError
from cryptobayes.models.draws import DRAW_DIMS, QUANTILES, summarise

_DATES_SHOWN = 7


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(Summarised):
    """Predictive ``draws`` by (chain, draw, date), in the response's units."""

    draws: xr.DataArray

    def summary(self, quantiles: Sequence[float] = QUANTILES) -> pd.DataFrame:
        """A row per date, with the mean and the quantiles."""
        return summarise(self.draws, quantiles)

    def value_at_risk(self, level: float = 0.95) -> pd.Series:
        """The loss, as a positive number, that is exceeded with the chance 1 - ``level``.

        For a model built from prices it is a share of the last price, held until each date.
        Any other series is taken to be gains and losses itself.
        """
        return (-self._worst(level)[1]).to_series().rename("value_at_risk")

    def expected_shortfall(self, level: float = 0.95) -> pd.Series:
        """The mean loss when it is at least :meth:`value_at_risk`."""
        outcomes, edge = self._worst(level)
        return (-outcomes.where(outcomes <= edge).mean(DRAW_DIMS)).to_series().rename("shortfall")

    def _worst(self, level: float) -> tuple[xr.DataArray, xr.DataArray]:
        if not 0.5 <= level < 1:
            raise InputError(f"level is a confidence such as 0.95 or 0.99, not {level!r}.")
        outcomes = self._outcomes()
        return outcomes, outcomes.quantile(1 - level, DRAW_DIMS)

    def _outcomes(self) -> xr.DataArray:
        return self.draws

    @property
    def shown(self) -> xr.DataArray:
        """The draws that the summary and the fan chart show."""
        return self.draws

    def describe(self) -> list[str]:
        dates, (chains, draws) = self.draws.indexes["date"], self.draws.shape[:2]
        span = " to ".join(dict.fromkeys(map(label, dates[[0, -1]])))
        return [f"Forecast for {span}, from {chains * draws:,} draws"]

    def _tables(self) -> dict[str, pd.DataFrame]:
        table = summarise(self.shown).drop(columns="mean")
        rows = np.unique(np.linspace(0, len(table) - 1, _DATES_SHOWN).round().astype(int))
        return {f"Quantiles of the {str(self.shown.name).replace('_', ' ')}": table.iloc[rows]}


@dataclass(frozen=True, eq=False, repr=False)
class RegimeForecast(Forecast):
    """A forecast of a series and its ``states``, both by (chain, draw, date).

    ``last`` is the value on the last modelled date: the price, for a model built ``from_prices``.
    """

    states: xr.DataArray
    n_states: int
    last: float
    from_prices: bool

    @property
    def regimes(self) -> pd.DataFrame:
        """The probability of each state at each date."""
        shares = {k: (self.states == k).mean(DRAW_DIMS).to_series() for k in range(self.n_states)}
        return pd.DataFrame(shares).rename_axis(columns="state")

    @property
    def prices(self) -> xr.DataArray:
        """Price paths, by (chain, draw, date)."""
        if not self.from_prices:
            raise InputError("Only a model built from prices forecasts them; see from_prices.")
        log_price = self.draws
        if self.draws.name == "log_return":
            log_price = np.log(self.last) + self.draws.cumsum("date")
        with np.errstate(over="ignore"):
            return self.draws.copy(data=np.exp(log_price.to_numpy())).rename("price")

    @property
    def cumulative_returns(self) -> xr.DataArray:
        """Simple returns since the last modelled date, by (chain, draw, date)."""
        return (self.prices / self.last - 1).rename("cumulative_return")

    @property
    def levels(self) -> xr.DataArray:
        """The prices, or the series itself for a model not built from prices."""
        return self.prices if self.from_prices else self.draws

    def crossing(self, level: float) -> pd.Series:
        """The chance that a close has reached ``level`` by each date, from above or from below."""
        if not np.isfinite(level):
            raise InputError(f"level must be a finite number, not {level!r}.")
        beyond = self.levels >= level if level >= self.last else self.levels <= level
        return (beyond.cumsum("date") > 0).mean(DRAW_DIMS).to_series().rename("probability")

    def _outcomes(self) -> xr.DataArray:
        return self.cumulative_returns if self.from_prices else self.draws

    @property
    def shown(self) -> xr.DataArray:
        return self.levels

    def describe(self) -> list[str]:
        first = ", ".join(f"{p:.0%}" for p in self.regimes.iloc[0])
        return [*super().describe(), f"chances of the states at first, from the calmest: {first}"]


@dataclass(frozen=True, eq=False, repr=False)
class EventForecast(Forecast):
    """``draws`` of the event, 0 or 1, and of its ``probability``, both by (chain, draw, date)."""

    probability: xr.DataArray

    def summary(self, quantiles: Sequence[float] = QUANTILES) -> pd.DataFrame:
        """A row per date: the chance of the event (``mean``), and the quantiles of that chance."""
        return summarise(self.probability, quantiles)

    def _outcomes(self) -> xr.DataArray:
        raise InputError("An event has no value at risk; its chance is in summary().")

    @property
    def shown(self) -> xr.DataArray:
        return self.probability


@dataclass(frozen=True, eq=False, repr=False)
class PanelForecast(Forecast):
    """Joint ``draws`` of the assets' returns, and the two parts of their expected returns.

    All three have the dimensions (chain, draw, date, asset).
    """

    mispricing: xr.DataArray
    risk_compensation: xr.DataArray

    @property
    def expected_returns(self) -> xr.DataArray:
        """The sum of the two parts."""
        return (self.mispricing + self.risk_compensation).rename("expected_return")

    def summary(self, quantiles: Sequence[float] = QUANTILES) -> pd.DataFrame:
        """A row per date and asset: the mean return, its two parts, and the return's quantiles."""
        parts = {
            "mean": self.expected_returns,
            "mispricing": self.mispricing,
            "risk_compensation": self.risk_compensation,
        }
        means = pd.DataFrame({k: part.mean(DRAW_DIMS).to_series() for k, part in parts.items()})
        return means.join(summarise(self.draws, quantiles).drop(columns="mean"))

    def expected(self, quantiles: Sequence[float] = (0.05, 0.95)) -> pd.DataFrame:
        """The expected return and each of its parts, with intervals: columns (part, statistic)."""
        parts = self.expected_returns, self.mispricing, self.risk_compensation
        return pd.concat({part.name: summarise(part, quantiles) for part in parts}, axis=1)

    def portfolio(self, weights: Mapping[str, float] | pd.Series) -> Forecast:
        """The forecast of a portfolio's return. Weights are used as given; others are 0."""
        held = checked_series(pd.Series(weights), "weights", dated=False)
        for asset in held.index[~held.index.isin(self.draws["asset"].to_numpy()) | held.isna()]:
            raise InputError(f"{asset!r} has no weight, or is not among the forecast's assets.")
        returns = self.draws.sel(asset=held.index.to_numpy()) * held.to_numpy()
        return Forecast(returns.sum("asset").rename("portfolio_return"))

    def _tables(self) -> dict[str, pd.DataFrame]:
        table = self.summary((0.05, 0.95)).droplevel("date").sort_values("mean", ascending=False)
        return {f"Returns of {len(table):,} assets, the highest expected first": table}
