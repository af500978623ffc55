"""Forecasts of the logit."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
import xarray as xr

from cryptobayes.errors import InputError
from cryptobayes.models.draws import QUANTILES, summarise
from cryptobayes.models.forecast import Forecast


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
