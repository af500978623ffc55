"""How much of the returns a factor model explains, and how much it predicts."""

import math
from dataclasses import dataclass

import xarray as xr

from cryptobayes.models.fitting import Fit, check_fit
from cryptobayes.models.forecast import by_draw, summarise
from cryptobayes.models.ipca.model import IPCA

# R² varies little from draw to draw, and each costs a pass over the periods.
_DRAWS = 400


@dataclass(frozen=True, eq=False, repr=False)
class RSquared:
    """Posterior ``draws`` of the two measures, as fractions, by (chain, draw, measure)."""

    draws: xr.DataArray

    @property
    def total(self) -> float:
        """The posterior mean share of squared returns that alphas and realised factors explain."""
        return float(self.draws.sel(measure="total").mean())

    @property
    def predictive(self) -> float:
        """The same with the factors at their mean, which is what could be known in advance."""
        return float(self.draws.sel(measure="predictive").mean())

    def __repr__(self) -> str:
        return f"R², in sample\n{summarise(self.draws, (0.05, 0.95))!r}"


def r_squared(fit: Fit[IPCA]) -> RSquared:
    """The in-sample total and predictive R² of Kelly, Pruitt and Su, around zero.

    Each period's factors are their posterior mean given the draw.
    """
    check_fit(fit, IPCA)
    stride = math.ceil(fit.posterior["loglik"].size / _DRAWS)
    posterior = fit.posterior.isel(draw=slice(None, None, stride))
    shares = [fit.model._explained_shares(draw) for draw in fit.model._each_draw(posterior)]
    return RSquared(by_draw(shares, posterior, measure=["total", "predictive"]))
