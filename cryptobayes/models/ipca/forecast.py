"""Forecasts of the Bayesian IPCA."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from cryptobayes.arrays import Floats
from cryptobayes.checks import check_storage
from cryptobayes.data.frames import checked_series
from cryptobayes.errors import InputError
from cryptobayes.models.draws import DRAW_DIMS, QUANTILES, by_draw, summarise
from cryptobayes.models.forecast import Forecast
from cryptobayes.models.ipca.design import PanelDesign
from cryptobayes.models.ipca.specification import IPCASpecification
from cryptobayes.samplers.kernels.ipca.likelihood import FactorDraw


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
        faulty = held.index[~held.index.isin(self.draws["asset"].to_numpy()) | held.isna()]
        if len(faulty):
            raise InputError(f"{faulty[0]!r} has no weight, or is not among the forecast's assets.")
        returns = self.draws.sel(asset=held.index.to_numpy()) * held.to_numpy()
        return Forecast(returns.sum("asset").rename("portfolio_return"))

    def _tables(self) -> dict[str, pd.DataFrame]:
        table = self.summary((0.05, 0.95)).droplevel("date").sort_values("mean", ascending=False)
        return {f"Returns of {len(table):,} assets, the highest expected first": table}


def forecast_next_period(
    model: IPCASpecification, posterior: xr.Dataset, rng: np.random.Generator
) -> PanelForecast:
    """The next period's returns. Its length and observed factors are a random earlier period's."""
    upcoming = model.sample.upcoming()[list(model.instruments)]
    check_storage(3 * len(upcoming) * posterior["loglik"].size, "The forecast's draws")
    instruments = upcoming.to_numpy()
    bounds = np.array([0, len(upcoming)])
    lengths = model.statistics.lengths
    date = pd.DatetimeIndex([model.panel.schedule.following(model.dates[-1])], name="date")
    coords = {"date": date, "asset": upcoming.index.to_numpy()}

    def simulate(draw: FactorDraw) -> Floats:
        period = rng.integers(len(lengths))
        observed = model.design.observed[[period]]
        mean = instruments @ draw.mean_slopes(observed)[0]
        shock = PanelDesign(instruments, bounds, observed).replicate(rng, draw) - mean
        drift = instruments @ draw.clock_slope.sum(axis=1) * (lengths[period] - lengths.mean())
        return mean + drift + np.sqrt(lengths[period]) * shock

    def by_asset(slopes: xr.DataArray) -> xr.DataArray:
        flat = slopes.transpose(*DRAW_DIMS, ...).to_numpy().reshape(-1, 1, len(model.instruments))
        return by_draw(flat @ instruments.T, posterior, **coords)

    returns = np.array([simulate(model.factor_draw(each)) for each in model.each_draw(posterior)])
    draws = by_draw(model.constants.scale * returns[:, None], posterior, **coords)
    expected = by_asset(posterior["expected_return"])
    mispricing = by_asset(posterior["alpha_coefficient"]) if model.alpha else 0 * expected
    return PanelForecast(
        draws=draws.rename("return"),
        mispricing=mispricing.rename("mispricing"),
        risk_compensation=(expected - mispricing).rename("risk_compensation"),
    )
