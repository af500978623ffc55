"""Draws from the posterior predictive distribution of the coming periods."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from cryptobayes.checks import label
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
        dates = self.draws.indexes["date"]
        chains, draws = self.draws.shape[:2]
        span = " to ".join(dict.fromkeys(map(label, dates[[0, -1]])))
        return [f"Forecast for {span}, from {chains * draws:,} draws"]

    def _tables(self) -> dict[str, pd.DataFrame]:
        table = summarise(self.shown).drop(columns="mean")
        rows = np.unique(np.linspace(0, len(table) - 1, _DATES_SHOWN).round().astype(int))
        return {f"Quantiles of the {str(self.shown.name).replace('_', ' ')}": table.iloc[rows]}
