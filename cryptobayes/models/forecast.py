"""Draws from the posterior predictive distribution of the coming periods."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from cryptobayes.errors import InputError

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
DRAW_DIMS = ("chain", "draw")


def by_draw(values: object, posterior: xr.Dataset, **coords: object) -> xr.DataArray:
    """Label values listed chain by chain; ``coords`` names their further dimensions, in order."""
    flat = np.asarray(values)
    leading = {dim: posterior[dim].to_numpy() for dim in DRAW_DIMS}
    shape = (*map(len, leading.values()), *flat.shape[1:])
    return xr.DataArray(flat.reshape(shape), leading | coords, (*leading, *coords))


def summarise(draws: xr.DataArray, quantiles: Sequence[float] = QUANTILES) -> pd.DataFrame:
    """The mean and the quantiles of each element of ``draws``, one row each."""
    if not all(0 <= q <= 1 for q in quantiles):
        raise InputError(f"Quantiles must lie between 0 and 1, not {quantiles!r}.")
    table = draws.mean(DRAW_DIMS).to_series().to_frame("mean")
    values = np.quantile(draws.to_numpy().reshape(-1, len(table)), quantiles, axis=0)
    return table.assign(**{f"{100 * q:g}%": row for q, row in zip(quantiles, values, strict=True)})


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """Predictive ``draws`` by (chain, draw, date), in the response's units."""

    draws: xr.DataArray

    def summary(self, quantiles: Sequence[float] = QUANTILES) -> pd.DataFrame:
        """A row per date, with the mean and the quantiles."""
        return summarise(self.draws, quantiles)

    def __repr__(self) -> str:
        return f"Forecast of {self.draws.name}\n{self.summary()!r}"


@dataclass(frozen=True, eq=False, repr=False)
class RegimeForecast(Forecast):
    """A forecast of a series and its ``states``, both by (chain, draw, date).

    ``last_price`` is the price on the last modelled date, for a model built from prices.
    """

    states: xr.DataArray
    n_states: int
    last_price: float | None

    @property
    def regimes(self) -> pd.DataFrame:
        """The probability of each state at each date."""
        shares = {k: (self.states == k).mean(DRAW_DIMS).to_series() for k in range(self.n_states)}
        return pd.DataFrame(shares).rename_axis(columns="state")

    @property
    def prices(self) -> xr.DataArray:
        """Price paths, by (chain, draw, date)."""
        if self.last_price is None:
            raise InputError("Only a model built from prices forecasts them; see from_prices.")
        log_price = self.draws
        if self.draws.name == "log_return":
            log_price = np.log(self.last_price) + self.draws.cumsum("date")
        with np.errstate(over="ignore"):
            return self.draws.copy(data=np.exp(log_price.to_numpy())).rename("price")

    @property
    def cumulative_returns(self) -> xr.DataArray:
        """Simple returns since the last modelled date, by (chain, draw, date)."""
        return (self.prices / np.float64(self.last_price) - 1).rename("cumulative_return")


@dataclass(frozen=True, eq=False, repr=False)
class EventForecast(Forecast):
    """``draws`` of the event, 0 or 1, and of its ``probability``, both by (chain, draw, date)."""

    probability: xr.DataArray

    def summary(self, quantiles: Sequence[float] = QUANTILES) -> pd.DataFrame:
        """A row per date: the chance of the event (``mean``), and the quantiles of that chance."""
        return summarise(self.probability, quantiles)


@dataclass(frozen=True, eq=False, repr=False)
class PanelForecast(Forecast):
    """Joint ``draws`` of the assets' returns, and the two parts of their expected returns.

    All three have the dimensions (chain, draw, date, asset).
    """

    mispricing: xr.DataArray
    risk_compensation: xr.DataArray

    @property
    def expected_returns(self) -> xr.DataArray:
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
