"""One view of both kinds of fit: a single estimate from least squares, or many posterior draws."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cryptobayes.arrays import Floats
from cryptobayes.errors import InputError
from cryptobayes.models.fitting.fit import Fit, check_fit
from cryptobayes.models.ipca.classical.least_squares import LeastSquares
from cryptobayes.models.ipca.model import IPCA
from cryptobayes.samplers.kernels.ipca import likelihood
from cryptobayes.samplers.kernels.ipca.blocks import CONSTANT_SERIES
from cryptobayes.samplers.kernels.ipca.tails import draw_weights

type FactorFit = Fit[IPCA] | LeastSquares[IPCA]

# Each draw costs a pass over the periods, and this many place a 90% interval's ends well enough.
DRAWS = 400


class Loadings(NamedTuple):
    """The fields of every :class:`Estimate` that need no pass over the data."""

    gamma_alpha: Floats  # (estimate, L)
    gamma_beta: Floats  # (estimate, L, K)
    expected: Floats  # (estimate, L)


class Estimate(NamedTuple):
    """Normalised parameters, in the returns' units."""

    gamma_alpha: Floats  # (L,)
    gamma_beta: Floats  # (L, K)
    expected: Floats  # (L,): the slopes on the instruments that could be known in advance
    slopes: Floats  # (L, T): Γα + Γβ f_t + Γδ g_t

    @property
    def factors(self) -> Floats:
        """Of shape (K, T)."""
        return self.gamma_beta.T @ self.slopes


def check_factor_fit(fit: object) -> None:
    """Refuse anything but a Bayesian or least-squares fit of IPCA."""
    if not isinstance(fit, LeastSquares | Fit):
        raise InputError(
            f"Pass the result of model.fit() or model.least_squares(), not {type(fit).__name__}."
        )
    if isinstance(fit, Fit):
        check_fit(fit, IPCA)


def each_estimate(
    fit: FactorFit,
    rng: np.random.Generator | None = None,
    *,
    model: IPCA | None = None,
    draws: int = DRAWS,
) -> Iterator[Estimate]:
    """The least-squares estimate, or those of the thinned posterior, chain by chain.

    A draw's factors are their conditional mean, or with ``rng`` a draw around it. ``model`` puts
    a posterior on other dates.
    """
    check_factor_fit(fit)
    if isinstance(fit, LeastSquares):
        slopes = iter([fit.solution.gamma @ fit.solution.factors])
    else:
        slopes = _posterior_slopes(fit.thinned(draws), model or fit.model, rng)
    return map(Estimate, *loadings(fit, draws), slopes)


def loadings(fit: FactorFit, draws: int = DRAWS) -> Loadings:
    """Those of the least-squares estimate, or of about ``draws`` posterior draws."""
    if isinstance(fit, LeastSquares):
        return Loadings(
            gamma_alpha=fit.gamma_alpha.to_numpy()[None],
            gamma_beta=fit.gamma_beta.to_numpy()[None],
            expected=fit.expected_return.to_numpy()[None],
        )
    posterior = fit.thinned(draws).posterior
    n_instruments = len(fit.model.instruments)

    def stacked(name: str, *more: int) -> Floats:
        shape = posterior["loglik"].size, n_instruments, *more
        return posterior[name].to_numpy().reshape(shape) if name in posterior else np.zeros(shape)

    return Loadings(
        gamma_alpha=stacked("alpha_coefficient"),
        gamma_beta=stacked("beta_coefficient", fit.model.factors),
        expected=stacked("expected_return"),
    )


def _posterior_slopes(
    fit: Fit[IPCA], model: IPCA, rng: np.random.Generator | None
) -> Iterator[Floats]:
    for draw in fit.model.each_draw(fit.posterior):
        yield model.constants.scale * _slopes(model.statistics, model.factor_draw(draw), rng)


def _slopes(
    data: likelihood.PanelStatistics, draw: likelihood.FactorDraw, rng: np.random.Generator | None
) -> Floats:
    posterior = likelihood.integrate_factors(data, draw.gamma_beta, draw.variance[0])
    shape = len(draw.premium), len(data.rank)
    noise = np.zeros(shape) if rng is None else rng.standard_normal(shape)
    if rng is not None and draw.dof is not None:
        distance = likelihood.distances(data, draw, posterior)
        noise /= np.sqrt(draw_weights(rng, distance, data.n_rows, draw.dof))
    factors = likelihood.recover_factors(draw, posterior, data.drivers, noise)
    # What a period's length explains counts only as far as the factors could have explained it.
    spanned = draw.gamma_beta @ np.linalg.pinv(draw.gamma_beta) @ draw.clock_slope
    direct = draw._replace(clock_slope=spanned).direct
    return (direct @ data.drivers + draw.gamma_beta @ factors) / data.drivers[CONSTANT_SERIES]
