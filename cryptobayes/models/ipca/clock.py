"""Periods that last as long as their dispersion says: IPCA on a business clock (Clark, 1973).

The part of the returns outside the instruments' span says nothing about Γ, but shows how wild a
period is. Its variance, over the average, is the period's length τ. Inside the span, the
covariance is τ times that of an average period, so a wild period counts for less in the loadings.

Returns are skewed, so those weights alone would move the alphas off the mean. A free slope on
τ - 1 undoes that: weighted by 1 / τ, a regression on 1 and τ leaves residuals that sum to 0.
"""

from dataclasses import dataclass

import numpy as np

from cryptobayes.arrays import Floats
from cryptobayes.models.ipca.design import PanelDesign
from cryptobayes.samplers.kernels.ipca.blocks import stack_drivers
from cryptobayes.samplers.kernels.ipca.likelihood import FactorDraw, PanelStatistics

# Each period's variance is pooled with this many average returns, so a thin one lasts about 1.
_POOLED_RETURNS = 10
# A variance below this, in units of the returns' own, is rounding.
_NEGLIGIBLE = 1e-10


def unit_variance(outside: Floats, dimensions: Floats) -> float:
    """The variance at which lengths average 1, from the squares and dimensions outside the span.

    It is 0 if too little lies there to measure it by, and that stops the clock.
    """
    if dimensions.sum() < _POOLED_RETURNS or outside.sum() < _NEGLIGIBLE * dimensions.sum():
        return 0.0
    weights = 1 / (_POOLED_RETURNS + dimensions)
    return float(outside @ weights / (dimensions @ weights))


@dataclass(frozen=True, eq=False)
class ClockedDesign(PanelDesign):
    """A design whose periods differ in length."""

    unit: float | None = None  # the variance of a period of length 1; by default, the average

    def lengths(self, outside: Floats, dimensions: Floats) -> Floats:
        """τ for each period."""
        unit = unit_variance(outside, dimensions) if self.unit is None else self.unit
        if not unit:
            return np.ones(len(outside))
        return (_POOLED_RETURNS + outside / unit) / (_POOLED_RETURNS + dimensions)

    def statistics(self, returns: Floats) -> PanelStatistics:
        """With τ - 1 among the drivers, and all of them divided by √τ."""
        data = super().statistics(returns)
        length = self.lengths(data.outside, data.n_rows - data.rank)
        return data._replace(drivers=stack_drivers(self.observed, length) / np.sqrt(length))

    def replicate(self, rng: np.random.Generator, draw: FactorDraw) -> Floats:
        """Draw periods of length 1, read their lengths, and stretch the part inside the span."""
        returns = super().replicate(rng, draw)
        length = self.statistics(returns).lengths[:, None]
        shocks = self.regress(returns) - draw.mean_slopes(self.observed)
        slopes = (length - 1) * draw.clock_slope.T + (np.sqrt(length) - 1) * shocks
        return returns + self.spread(slopes)
