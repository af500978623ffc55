"""Periods that last as long as their dispersion says: IPCA on a business clock (Clark, 1973).

The part of the returns outside the instruments' span says nothing about Γ, but shows how wild a
period is. Its variance, over the average, is the period's length τ. Inside the span, the
covariance is τ times that of an average period, so a wild period counts for less in the loadings.

Returns are skewed, so those weights alone would move the alphas off the mean. A free slope on
τ - 1 undoes that: weighted by 1 / τ, a regression on 1 and τ leaves residuals that sum to 0.
"""

from dataclasses import dataclass

import numpy as np

from cryptobayes.models.ipca.design import Design
from cryptobayes.samplers.kernels.compiler import Floats
from cryptobayes.samplers.kernels.ipca_likelihood import PanelStatistics, Structure

# Each period's variance is pooled with this many average returns, so a thin one lasts about 1.
_POOLED_RETURNS = 10
# A variance below this, in units of the returns' own, is rounding.
_NEGLIGIBLE = 1e-10


def unit_variance(outside: Floats, dimensions: Floats) -> float:
    """The variance at which lengths average 1, from the squares and dimensions outside the span."""
    weights = 1 / (_POOLED_RETURNS + dimensions)
    return max(float(outside @ weights / (dimensions @ weights or 1)), _NEGLIGIBLE)


@dataclass(frozen=True, eq=False)
class ClockedDesign(Design):
    """A design whose periods differ in length."""

    unit: float | None = None  # the variance of a period of length 1; by default, the average

    def lengths(self, outside: Floats, dimensions: Floats) -> Floats:
        """τ for each period."""
        unit = self.unit or unit_variance(outside, dimensions)
        return (_POOLED_RETURNS + outside / unit) / (_POOLED_RETURNS + dimensions)

    def statistics(self, returns: Floats) -> PanelStatistics:
        """With the drivers [τ - 1, g, 1] / √τ."""
        data = super().statistics(returns)
        length = self.lengths(data.outside, data.n_rows - data.rank)
        return data._replace(drivers=np.vstack([length - 1, data.drivers]) / np.sqrt(length))

    def replicate(
        self, rng: np.random.Generator, theta: Structure, observed: Floats | None = None
    ) -> Floats:
        """Draw periods of length 1, read their lengths, and stretch the part inside the span."""
        returns = super().replicate(rng, theta.unclocked, observed)
        whitened = np.vecmat(self.managed(returns), self._whitener)
        squares = np.add.reduceat(returns**2, self.bounds[:-1]) - (whitened**2).sum(axis=1)
        dimensions = np.diff(self.bounds) - self._whitener.any(axis=1).sum(axis=1)
        length = self.lengths(np.maximum(squares, 0.0), dimensions.astype(float))[:, None]
        loadings = theta.unclocked.mean_loadings
        mean = (self.observed if observed is None else observed) @ loadings[:, :-1].T
        shocks = np.matvec(self._whitener, whitened) - mean - loadings[:, -1]
        slopes = (length - 1) * theta.clock_slope.T + (np.sqrt(length) - 1) * shocks
        return returns + self.spread(slopes)
