"""Forecasts of the Bayesian IPCA."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd
import xarray as xr

from cryptobayes.data.frames import checked_series
from cryptobayes.errors import InputError
from cryptobayes.models.draws import DRAW_DIMS, QUANTILES, summarise
from cryptobayes.models.forecast import Forecast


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
