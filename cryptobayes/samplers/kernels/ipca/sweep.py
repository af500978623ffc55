"""The sweep of the Bayesian IPCA, and its conditionals."""

import numpy as np

from cryptobayes.arrays import Floats
from cryptobayes.samplers.kernels.ipca.blocks import CONSTANT_SERIES
from cryptobayes.samplers.kernels.ipca.groups import jump_group
from cryptobayes.samplers.kernels.ipca.likelihood import (
    INSTRUMENTS,
    RETURNS,
    FactorPosterior,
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
    BETA_EQUATION,
    FactorParameters,
    FactorPriors,
    coefficient_sd,
    direct_indicators,
    indicators,
    loading_sd,
    rows_in,
    selected,
    set_indicators,
    set_slabs,
    slabs,
)
from cryptobayes.samplers.kernels.ipca.tails import update_tails
from cryptobayes.samplers.kernels.regression.conjugate import CrossProducts, draw_coefficients
from cryptobayes.samplers.kernels.regression.selection import jump

_RELAXATION = -0.8


def sweep(
    rng: np.random.Generator,
    data: PanelStatistics,
    priors: FactorPriors,
    theta: FactorParameters,
    posterior: FactorPosterior,
    noise: Floats,
    tally: Floats,
    group: int | None,
) -> tuple[FactorPosterior, float]:
    """Update ``theta`` and ``noise`` in place; return the factors' posterior at the end.

    ``posterior`` is that posterior at the start, and ``noise`` (K, T) places the factors within it.
    It is standard normal whatever the parameters are, so it can be held while they move with the
    factors integrated out. A ``group`` of Γβ gets one such jump, whose log ratio is returned too.
    """
    blocks = priors.blocks
    log_ratio = np.nan
    if theta.dof_excess is not None:
        weights = update_tails(rng, data, priors, theta, posterior, theta.dof_excess)
        data = data._replace(drivers=data.drivers * weights**0.5, outside=data.outside * weights)
    if group is not None:
        posterior, log_ratio = jump_group(rng, data, priors, theta, posterior, group)
        _update_loading_scales(rng, priors, theta)
    jump_with_premia(rng, data, priors, theta, posterior, tally)
    drivers = data.drivers
    factors = recover_factors(selected(priors, theta), posterior, drivers, _overrelaxed(rng, noise))
    if blocks.n_factors:
        factors = _rescale(rng, priors, theta, factors, drivers[blocks.priced])
    moments = kronecker_sum(data.packed, len(data.total), np.concatenate([factors, drivers]))
    if blocks.n_factors:
        _update_gammas(rng, priors, theta, moments, tally)
        _update_loading_scales(rng, priors, theta)
    _update_variances(rng, data, priors, theta, moments)
    if blocks.n_factors and len(direct_indicators(theta)):
        factors += jump_with_loadings(rng, priors, theta, moments, tally) @ drivers[blocks.priced]
    draw = selected(priors, theta)
    posterior = integrate_factors(data, draw.gamma_beta, theta.variance[0])
    noise[:] = recover_noise(draw, posterior, drivers, factors)
    return posterior, log_ratio


def log_densities(
    data: PanelStatistics, priors: FactorPriors, theta: FactorParameters, posterior: FactorPosterior
) -> Floats:
    """Each period's log density at ``theta``."""
    return period_log_densities(data, selected(priors, theta), posterior)


def _overrelaxed(rng: np.random.Generator, noise: Floats) -> Floats:
    """New standard normals on the far side of the mean (Adler, 1981).

    Alternating such draws of the factors and the loadings keeps a weak factor turning the same
    way, where independent draws would leave it to a random walk.
    """
    return _RELAXATION * noise + (1 - _RELAXATION**2) ** 0.5 * rng.standard_normal(noise.shape)


def _rescale(
    rng: np.random.Generator,
    priors: FactorPriors,
    theta: FactorParameters,
    factors: Floats,
    priced: Floats,
) -> Floats:
    """Move along f → A f, Γβ → Γβ A⁻¹, which the likelihood cannot see; return the factors.

    A'A is drawn from its Wishart conditional under the priors of f, λ and C, so only the prior
    of Γβ is left to accept on. ``priced`` holds the drivers [g, 1].
    """
    n_factors, n_periods = factors.shape
    is_in = rows_in(priors, theta)
    dof = n_periods + len(priced) - is_in.sum()
    if dof < n_factors:
        return factors
    premia = theta.premia
    innovations = np.hstack([factors - premia @ priced, premia / priors.hyper.premium_sd])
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
    rng: np.random.Generator,
    priors: FactorPriors,
    theta: FactorParameters,
    moments: Floats,
    tally: Floats,
) -> None:
    """Given the factors, r is a regression on Z ⊗ [f, d] with every block as coefficients.

    Γα moves here too because the data pin Γα + Γβ λ down, so neither gets far on its own.
    """
    sd = coefficient_sd(priors, theta)
    n = sd.size
    series = slice(priors.blocks.n_columns)  # without an alpha, the constant is no regressor
    cross = np.zeros((1, n + 1, n + 1))
    cross[0, :n, :n] = moments[INSTRUMENTS, series, INSTRUMENTS, series].reshape(n, n)
    cross[0, n, :n] = moments[INSTRUMENTS, series, RETURNS, CONSTANT_SERIES].ravel()
    cross /= theta.variance[0]
    regression = CrossProducts(cross, np.zeros(1))
    prior = priors.gammas._replace(sd=sd.ravel())
    included = indicators(theta)
    betas = slice(BETA_EQUATION, None)
    only_betas = prior._replace(families=prior.families[betas], log_size=prior.log_size[betas])
    jump(rng, regression, only_betas, included, tally[betas])
    # Within one model, ρ x + (1 - ρ) (a draw with its noise shrunk) is an overrelaxed draw.
    rho = _RELAXATION if np.array_equal(included, indicators(theta)) else 0.0
    slab = rng.standard_normal(n) * ((1 + rho) / (1 - rho)) ** 0.5
    draw_coefficients(rng, regression, prior, included, slab[None])
    slab = rho * slabs(priors, theta).ravel() + (1 - rho) * slab
    set_indicators(theta, included)
    set_slabs(priors, theta, slab.reshape(sd.shape))


def _update_loading_scales(
    rng: np.random.Generator, priors: FactorPriors, theta: FactorParameters
) -> None:
    """Draw each row's scale; an excluded row's comes from the prior, and its slab follows it."""
    is_in = rows_in(priors, theta)
    squares = ((theta.beta_slab / loading_sd(priors, theta)) ** 2).sum(axis=1) * theta.beta_scale
    dof = priors.hyper.beta_dof
    scale = (dof + is_in * squares) / rng.chisquare(dof + is_in * priors.blocks.n_factors)
    theta.beta_slab[~is_in] *= np.sqrt(scale / theta.beta_scale)[~is_in, None]
    theta.beta_scale[:] = scale


def _update_variances(
    rng: np.random.Generator,
    data: PanelStatistics,
    priors: FactorPriors,
    theta: FactorParameters,
    moments: Floats,
) -> None:
    squares = np.array([inside_squares(moments, selected(priors, theta)), data.outside.sum()])
    dimensions = np.array([data.rank.sum(), data.n_rows.sum() - data.rank.sum()])
    gammas = rng.standard_gamma(priors.hyper.variance_shape + 0.5 * dimensions)
    theta.variance[:] = (priors.hyper.variance_scale + 0.5 * squares) / gammas
