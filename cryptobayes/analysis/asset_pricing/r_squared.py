"""How much of the returns a factor model explains, and how much it predicts."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from cryptobayes.arrays import Floats
from cryptobayes.data.panel.panel import Panel
from cryptobayes.display import Summarised
from cryptobayes.models.draws import DRAW_DIMS, summarise
from cryptobayes.models.fitting.fit import Fit
from cryptobayes.models.ipca.classical.static import StaticPCA
from cryptobayes.models.ipca.estimates import FactorFit, check_factor_fit, each_estimate
from cryptobayes.models.ipca.problem import Problem

MEASURES = ["total", "predictive"]


@dataclass(frozen=True, eq=False, repr=False)
class RSquared(Summarised):
    """``draws`` of the two measures, as fractions, by (chain, draw, measure).

    A classical fit has a single draw.
    """

    draws: xr.DataArray

    @property
    def total(self) -> float:
        """The (mean) share of squared returns that alphas and realised factors explain."""
        return float(self.draws.sel(measure="total").mean())

    @property
    def predictive(self) -> float:
        """The same with the factors at their mean, which is what could be known in advance."""
        return float(self.draws.sel(measure="predictive").mean())

    def describe(self) -> list[str]:
        return ["R², in sample"]

    def _tables(self) -> dict[str, pd.DataFrame]:
        quantiles = (0.05, 0.95) if self.draws.size > len(MEASURES) else ()
        return {"As fractions": summarise(self.draws, quantiles)}


def r_squared(fit: FactorFit | StaticPCA) -> RSquared:
    """The in-sample total and predictive R² of Kelly, Pruitt and Su, around zero.

    In a Bayesian fit, each period's factors are their posterior mean given the draw.
    """
    panel = sample_of(fit)
    shares = np.array([each.sum(axis=1) for each in explained_by_period(fit)])
    chains = fit.posterior.sizes["chain"] if isinstance(fit, Fit) else 1
    shares = shares.reshape(chains, -1, len(MEASURES)) / (panel.returns @ panel.returns)
    return RSquared(xr.DataArray(shares, {"measure": MEASURES}, (*DRAW_DIMS, "measure")))


def sample_of(fit: FactorFit | StaticPCA) -> Panel:
    """The rows that were fitted."""
    if isinstance(fit, StaticPCA):
        return fit.panel
    check_factor_fit(fit)
    return fit.model.sample


def explained_by_period(fit: FactorFit | StaticPCA) -> Iterator[Floats]:
    """For each estimate, the fall in each period's squares, by (measure, period)."""
    if isinstance(fit, StaticPCA):
        gains = explained_by_row(fit.panel.returns, fit.fitted)
        yield np.add.reduceat(gains, fit.panel.bounds[:-1], axis=1)
    else:
        for each in each_estimate(fit):
            yield explained(fit.model.problem, each.expected, each.slopes)


def explained(problem: Problem, expected: Floats, slopes: Floats) -> Floats:
    """The fall in each period's squares, by (measure, period)."""
    return np.array([problem.explained(each) for each in by_measure(expected, slopes)])


def by_measure(expected: Floats, slopes: Floats) -> tuple[Floats, Floats]:
    """The slopes (L, T) on the instruments behind each of the ``MEASURES``."""
    return slopes, np.broadcast_to(expected[:, None], slopes.shape)


def explained_by_row(returns: Floats, fitted: Floats) -> Floats:
    """The fall in each squared return."""
    return fitted * (2 * returns - fitted)
