"""Forecasts of the regime-switching regression."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from cryptobayes.errors import InputError
from cryptobayes.models.draws import DRAW_DIMS
from cryptobayes.models.forecast import Forecast

# A price beyond this is infinite in all but name. Holding it there keeps quantiles and sums finite.
_LARGEST_LOG_PRICE = 300.0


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
        prices = np.exp(log_price.to_numpy().clip(max=_LARGEST_LOG_PRICE))
        return self.draws.copy(data=prices).rename("price")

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
