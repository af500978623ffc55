"""The sweep of the Bayesian IPCA, and its conditionals."""

import numpy as np

from cryptobayes.arrays import Floats
from cryptobayes.samplers.kernels.ipca.groups import jump_group
from cryptobayes.samplers.kernels.ipca.likelihood import (
    Marginal,
    PanelStatistics,
    inside_squares,
    integrate_factors,
    kronecker_sum,
    period_log_densities,
    recover_factors,
    recover_noise,
)
from cryptobayes.samplers.kernels.ipca.means import jump_with_loadings, jump_with_premia
from cryptobayes.samplers.kernels.ipca.state import (
    Parameters,
    Priors,
    coefficient_sd,
    indicators,
    loading_sd,
    rows_in,
    set_indicators,
    set_slabs,
    slabs,
    structure,
)
from cryptobayes.samplers.kernels.ipca.tails import update_tails
from cryptobayes.samplers.kernels.regression.conjugate import CrossProducts, draw_coefficients
from cryptobayes.samplers.kernels.regression.selection import jump

_RELAXATION = -0.8
_BETA_FAMILY = 2


def sweep(
    rng: np.random.Generator,
    data: PanelStatistics,
    priors: Priors,
    theta: Parameters,
    marginal: Marginal,
    noise: Floats,
    tally: Floats,
    group: int | None,
) -> tuple[Marginal, float]:
    """Update ``theta`` and ``noise`` in place; return the factors' posterior at the end.

    ``marginal`` is that posterior at the start, and ``noise`` (K, T) places the factors within it.
    It is standard normal whatever the parameters are, so it can be held while they move with the
    factors integrated out. A ``group`` of Γβ gets one such jump, whose log ratio is returned too.
    """
    log_ratio = np.nan
    if len(theta.dof_excess):
        weights = update_tails(rng, data, priors, theta, marginal)
        data = data._replace(drivers=data.drivers * weights**0.5, outside=data.outside * weights)
    if group is not None:
        marginal, log_ratio = jump_group(rng, data, priors, theta, marginal, group)
        _update_loading_scales(rng, priors, theta)
    jump_with_premia(rng, data, priors, theta, marginal, tally)
    model, drivers = structure(priors, theta), data.drivers
    factors = recover_factors(model, marginal, drivers, _overrelaxed(rng, noise))
    if len(factors):
        factors = _rescale(rng, priors, theta, factors, drivers)
    moments = kronecker_sum(data.packed, len(data.total), np.r_[factors, drivers])
    if len(factors):
        _update_gammas(rng, priors, theta, moments, tally)
        _update_loading_scales(rng, priors, theta)
    _update_variances(rng, data, priors, theta, moments)
    if len(factors) and len(theta.alpha_included) + len(theta.delta_included):
        shift = jump_with_loadings(rng, priors, theta, moments, tally)
        factors += shift @ drivers[theta.clock_slope.shape[1] :]
    model = structure(priors, theta)
    marginal = integrate_factors(data, model.gamma_beta, theta.variance[0])
    noise[:] = recover_noise(model, marginal, drivers, factors)
    return marginal, log_ratio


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
    sd = coefficient_sd(priors, theta)
    n, width, cross = sd.size, sd.shape[1], np.zeros((1, sd.size + 1, sd.size + 1))
    cross[0, :n, :n] = moments[:-1, :width, :-1, :width].reshape(n, n)
    cross[0, n, :n] = moments[:-1, :width, -1, -1].ravel()
    cross /= theta.variance[0]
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
    set_slabs(theta, slab.reshape(sd.shape))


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
    moments: Floats,
) -> None:
    squares = np.array([inside_squares(moments, structure(priors, theta)), data.outside.sum()])
    dimensions = np.array([data.rank.sum(), data.n_rows.sum() - data.rank.sum()])
    gammas = rng.standard_gamma(priors.hyper.variance_shape + 0.5 * dimensions)
    theta.variance[:] = (priors.hyper.variance_scale + 0.5 * squares) / gammas
