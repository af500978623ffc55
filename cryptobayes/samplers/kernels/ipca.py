"""The sweep of the Bayesian IPCA, and its conditionals."""

import numpy as np

from cryptobayes.samplers.kernels import by_period, packed
from cryptobayes.samplers.kernels.compiler import Floats
from cryptobayes.samplers.kernels.ipca_likelihood import (
    Marginal,
    PanelStatistics,
    inside_squares,
    integrate_factors,
    kronecker_sum,
    period_log_densities,
    recover_factors,
    recover_noise,
)
from cryptobayes.samplers.kernels.ipca_state import (
    Parameters,
    Priors,
    indicators,
    loading_sd,
    rows_in,
    set_direct_slabs,
    set_indicators,
    slabs,
    structure,
)
from cryptobayes.samplers.kernels.ipca_tails import update_tails
from cryptobayes.samplers.kernels.regression import CrossProducts, draw_coefficients
from cryptobayes.samplers.kernels.selection import jump, update_regression

_RELAXATION = -0.8
_BETA_FAMILY = 2


def run(
    rng: np.random.Generator,
    data: PanelStatistics,
    priors: Priors,
    theta: Parameters,
    noise: Floats,
    tally: Floats,
    sweeps: int,
) -> Marginal:
    """Update ``theta`` and ``noise`` in place; return the factors' posterior at the end.

    ``noise`` (K, T) places the factors within that posterior. It is standard normal whatever the
    parameters are, so it can be held while they move with the factors integrated out.
    """
    marginal = integrate_factors(data, structure(priors, theta).gamma_beta, theta.variance[0])
    for _ in range(sweeps):
        drivers, outside = data.drivers, data.outside
        if len(theta.dof_excess):
            weights = update_tails(rng, data, priors, theta, marginal)
            drivers, outside = drivers * np.sqrt(weights), outside * weights
        _update_means(rng, priors, theta, _mean_moments(data, theta, marginal, drivers), tally)
        model = structure(priors, theta)
        factors = recover_factors(model, marginal, drivers, _overrelaxed(rng, noise))
        if len(factors):
            factors = _rescale(rng, priors, theta, factors, drivers)
        moments = kronecker_sum(
            data.packed, len(model.gamma_alpha) + 1, np.vstack([factors, drivers])
        )
        if len(factors):
            _update_gammas(rng, priors, theta, moments, tally)
            _update_loading_scales(rng, priors, theta)
        model = structure(priors, theta)
        squares = np.array([inside_squares(moments, model), outside.sum()])
        _update_variances(rng, data, priors, theta, squares)
        marginal = integrate_factors(data, model.gamma_beta, theta.variance[0])
        noise[:] = recover_noise(model, marginal, drivers, factors)
    return marginal


def log_densities(
    data: PanelStatistics, priors: Priors, theta: Parameters, marginal: Marginal
) -> Floats:
    """Each period's log density at ``theta``."""
    return period_log_densities(data, structure(priors, theta), marginal)


def _overrelaxed(rng: np.random.Generator, noise: Floats) -> Floats:
    """New standard normals on the far side of the mean (Adler, 1981).

    Alternating such draws of the factors and the loadings keeps a weak factor turning the same
    way, where independent draws would leave it to a random walk.
    """
    return _RELAXATION * noise + (1 - _RELAXATION**2) ** 0.5 * rng.standard_normal(noise.shape)


def _mean_moments(
    data: PanelStatistics, theta: Parameters, marginal: Marginal, drivers: Floats
) -> Floats:
    """Σ_t (A_t / σ² - U_t'U_t) ⊗ d_t d_t': the cross products with the factors integrated out."""
    outer, n, m = by_period.packed_outer(drivers), marginal.whitened.shape[1], len(drivers)
    sums = packed.remainder_sums(data.packed, 1 / theta.variance[0], marginal.whitened, outer)
    return by_period.unpack(sums, n, m).reshape(n * m, n * m)


def _update_means(
    rng: np.random.Generator, priors: Priors, theta: Parameters, moments: Floats, tally: Floats
) -> None:
    """Jump over the groups of Γα and Γδ, and draw them with κ, λ and C."""
    (n, k), m = theta.beta_slab.shape, theta.transfer.shape[1] + 1
    n_drivers = theta.clock_slope.shape[1] + m
    width = n_drivers - 1 + (len(theta.alpha_slab) > 0)
    design = np.zeros((n + 1, n_drivers, len(priors.means.sd) + 1))
    rows, columns = np.indices((n, width)).reshape(2, -1)
    design[rows, columns, np.arange(n * width)] = design[-1, -1, -1] = 1
    gamma_beta = structure(priors, theta).gamma_beta
    for j in range(m):
        design[:-1, j - m, n * width + j : -1 : m] = gamma_beta
    design = design.reshape(len(moments), -1)
    regression = CrossProducts((design.T @ moments @ design)[None], np.zeros(1))
    included = np.append(theta.alpha_included, theta.delta_included)
    slab = np.empty((1, len(priors.means.sd)))
    update_regression(rng, regression, priors.means, included, slab, tally)
    set_indicators(theta, included)
    set_direct_slabs(theta, slab[0, : n * width].reshape(n, width))
    means = slab[0, n * width :].reshape(k, m)
    theta.transfer[:], theta.premium[:] = means[:, :-1], means[:, -1]


def _rescale(
    rng: np.random.Generator, priors: Priors, theta: Parameters, factors: Floats, drivers: Floats
) -> Floats:
    """Move along f → A f, Γβ → Γβ A⁻¹, which the likelihood cannot see; return the factors.

    A'A is drawn from its Wishart conditional under the priors of f, λ and C, so only the prior
    of Γβ is left to accept on.
    """
    (n_factors, n_periods), is_in = factors.shape, rows_in(priors, theta)
    means = np.column_stack([theta.transfer, theta.premium])
    drivers = drivers[theta.clock_slope.shape[1] :]
    dof = n_periods + len(drivers) - is_in.sum()
    if dof < n_factors:
        return factors
    innovations = np.hstack([factors - means @ drivers, means / priors.hyper.premium_sd])
    spread = np.linalg.cholesky(innovations @ innovations.T)
    bartlett = np.tril(rng.standard_normal((n_factors, n_factors)), -1)
    bartlett += np.diag(np.sqrt(rng.chisquare(dof - np.arange(n_factors))))
    axes, stretch, _ = np.linalg.svd(np.linalg.solve(spread.T, bartlett))
    standardised = (theta.beta_slab / loading_sd(priors, theta))[is_in]
    log_ratio = 0.5 * ((standardised**2).sum() - ((standardised @ axes / stretch) ** 2).sum())
    if -rng.standard_exponential() >= log_ratio:
        return factors
    symmetric_root = axes * stretch @ axes.T
    theta.beta_slab[is_in] = theta.beta_slab[is_in] @ (axes / stretch @ axes.T)
    theta.premium[:] = symmetric_root @ theta.premium
    theta.transfer[:] = symmetric_root @ theta.transfer
    return symmetric_root @ factors


def _update_gammas(
    rng: np.random.Generator, priors: Priors, theta: Parameters, moments: Floats, tally: Floats
) -> None:
    """Given the factors, r is a regression on Z ⊗ [f, d] with coefficients [Γβ, κ, Γδ, Γα].

    Γα moves here too because the data pin Γα + Γβ λ down, so neither gets far on its own.
    """
    n, (n_rows, n_factors) = len(priors.gammas.sd), theta.beta_slab.shape
    width, cross = n // n_rows, np.zeros((1, n + 1, n + 1))
    cross[0, :n, :n] = moments[:-1, :width, :-1, :width].reshape(n, n)
    cross[0, n, :n] = moments[:-1, :width, -1, -1].ravel()
    cross /= theta.variance[0]
    sd = priors.gammas.sd.reshape(n_rows, width).copy()
    sd[:, :n_factors] = loading_sd(priors, theta)
    regression, prior = CrossProducts(cross, np.zeros(1)), priors.gammas._replace(sd=sd.ravel())
    included, betas = indicators(theta), slice(_BETA_FAMILY, None)
    only_betas = prior._replace(families=prior.families[betas], log_size=prior.log_size[betas])
    jump(rng, regression, only_betas, included, tally[betas])
    # Within one model, ρ x + (1 - ρ) (a draw with its noise shrunk) is an overrelaxed draw.
    rho = _RELAXATION if np.array_equal(included, indicators(theta)) else 0.0
    slab = rng.standard_normal(n) * ((1 + rho) / (1 - rho)) ** 0.5
    draw_coefficients(rng, regression, prior, included, slab[None])
    slab = rho * slabs(theta).ravel() + (1 - rho) * slab
    set_indicators(theta, included)
    slab = slab.reshape(n_rows, width)
    theta.beta_slab[:] = slab[:, :n_factors]
    set_direct_slabs(theta, slab[:, n_factors:])


def _update_loading_scales(rng: np.random.Generator, priors: Priors, theta: Parameters) -> None:
    """Draw each row's scale; an excluded row's comes from the prior, and its slab follows it."""
    is_in, n_factors = rows_in(priors, theta), len(theta.premium)
    squares = ((theta.beta_slab / loading_sd(priors, theta)) ** 2).sum(axis=1) * theta.beta_scale
    dof = priors.hyper.beta_dof
    scale = (dof + is_in * squares) / rng.chisquare(dof + is_in * n_factors)
    theta.beta_slab[~is_in] *= np.sqrt(scale / theta.beta_scale)[~is_in, None]
    theta.beta_scale[:] = scale


def _update_variances(
    rng: np.random.Generator,
    data: PanelStatistics,
    priors: Priors,
    theta: Parameters,
    squares: Floats,
) -> None:
    dimensions = np.array([data.rank.sum(), data.n_rows.sum() - data.rank.sum()])
    gammas = rng.standard_gamma(priors.hyper.variance_shape + 0.5 * dimensions)
    theta.variance[:] = (priors.hyper.variance_scale + 0.5 * squares) / gammas
