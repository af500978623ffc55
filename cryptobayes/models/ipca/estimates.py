"""One view of both kinds of fit: a single estimate from least squares, or many posterior draws."""

from collections.abc import Iterable, Iterator
from itertools import starmap
from typing import NamedTuple

import numpy as np

from cryptobayes.arrays import Floats
from cryptobayes.errors import InputError
from cryptobayes.models.fitting.fit import Fit, check_fit
from cryptobayes.models.ipca.classical.least_squares import LeastSquares
from cryptobayes.models.ipca.model import IPCA
from cryptobayes.samplers.kernels.ipca import likelihood
from cryptobayes.samplers.kernels.ipca.tails import draw_weights

type FactorFit = Fit[IPCA] | LeastSquares

# Each draw costs a pass over the periods, and this many place a 90% interval's ends well enough.
DRAWS = 400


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
    slopes: Iterable[Floats]
    if isinstance(fit, LeastSquares):
        slopes = [fit.solution.gamma @ fit.solution.factors]
    else:
        model = model or fit.model
        thetas = map(model.structure, fit.model.each_draw(fit.thinned(draws).posterior))
        slopes = (model.constants.scale * _slopes(model.statistics, each, rng) for each in thetas)
    return starmap(Estimate, zip(*loadings(fit, draws), slopes, strict=True))


def loadings(fit: FactorFit, draws: int = DRAWS) -> tuple[Floats, Floats, Floats]:
    """The first three fields of every :class:`Estimate`, stacked. They need no pass over data."""
    if isinstance(fit, LeastSquares):
        parts = (fit.gamma_alpha, fit.gamma_beta, fit.expected_return)
        alpha, beta, expected = (part.to_numpy()[None] for part in parts)
        return alpha, beta, expected
    posterior = fit.thinned(draws).posterior
    n, k, size = len(fit.model.instruments), fit.model.factors, posterior["loglik"].size

    def flat(name: str, *shape: int) -> Floats:
        values = posterior[name].to_numpy() if name in posterior else np.zeros((size, *shape))
        return values.reshape(size, *shape)

    return flat("alpha_coefficient", n), flat("beta_coefficient", n, k), flat("expected_return", n)


def _slopes(
    data: likelihood.PanelStatistics, theta: likelihood.Structure, rng: np.random.Generator | None
) -> Floats:
    marginal = likelihood.integrate_factors(data, theta.gamma_beta, theta.variance[0])
    shape = len(theta.premium), len(data.rank)
    noise = np.zeros(shape) if rng is None else rng.standard_normal(shape)
    if rng is not None and len(theta.dof):
        distance = likelihood.distances(data, theta, marginal)
        noise /= np.sqrt(draw_weights(rng, distance, data.n_rows, theta.dof))
    factors = likelihood.recover_factors(theta, marginal, data.drivers, noise)
    # What a period's length explains counts only as far as the factors could have explained it.
    spanned = theta.gamma_beta @ np.linalg.pinv(theta.gamma_beta) @ theta.clock_slope
    direct = theta._replace(clock_slope=spanned).direct
    return (direct @ data.drivers + theta.gamma_beta @ factors) / data.drivers[-1]
