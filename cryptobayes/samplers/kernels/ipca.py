"""The conditionals of the Bayesian IPCA, on per-period statistics.

A period enters only through A_t = [Z_t, P_t r_t]' [Z_t, P_t r_t], so a sweep's cost does not
depend on the number of assets. With v = [-m, 1], the squares that slopes m leave inside the
span of Z_t are v' A_t v. Periods run along the last axis: the sums over them are then single
matrix products, and the small K x K solves vectorise across them.
"""

from typing import NamedTuple

import numpy as np

from cryptobayes.samplers.kernels import by_period
from cryptobayes.samplers.kernels.compiler import Flags, Floats, Ints
from cryptobayes.samplers.kernels.regression import (
    CrossProducts,
    SpikeSlab,
    draw_coefficients,
    whiten,
)
from cryptobayes.samplers.kernels.selection import jump, update_regression

_RELAXATION = -0.8


class PanelStatistics(NamedTuple):
    """All that a fit needs from a panel with L instruments and T periods."""

    cross: Floats  # (L + 1, L + 1, T): A_t
    packed: Floats  # (pairs, T): its lower triangle, row by row
    total: Floats  # (L + 1, L + 1): its sum over the periods
    outside: Floats  # (T,): r'r less the part in the span of Z_t
    rank: Floats  # (T,): of Z_t
    n_rows: Floats  # (T,): number of assets


class Parameters(NamedTuple):
    """The unknowns, named as the PyMC model names them, in units of the returns' spread."""

    alpha_included: Ints  # (group,)
    alpha_slab: Floats  # (L,), or empty without alpha
    beta_included: Ints  # (group,)
    beta_slab: Floats  # (L, K)
    beta_scale: Floats  # (L,): the variance of each row of the slab, over its prior's
    premium: Floats  # (K,): λ
    variance: Floats  # (2,): inside the span of Z_t, and outside it


class Priors(NamedTuple):
    """The priors of ``Parameters``."""

    means: SpikeSlab  # over Γα, then λ
    gammas: SpikeSlab  # over [Γβ, Γα] row by row, at a beta_scale of 1; Γα's groups come first
    loading_dof: float  # beta_scale is inverse-gamma, which makes the rows Student-t
    variance_shape: float
    variance_scale: float


def stack_priors(
    alpha: SpikeSlab | None, beta: SpikeSlab, n_factors: int, premium_sd: float
) -> tuple[SpikeSlab, SpikeSlab]:
    """``Priors.means`` and ``Priors.gammas``, from priors with one column per instrument."""
    if alpha is None:
        none = np.empty(0)
        alpha = SpikeSlab(np.empty(0, int), none, none, none, np.zeros(2, int), np.zeros((1, 1)))
    n_alpha, n_beta = len(alpha.log_odds), len(beta.log_odds)
    means = alpha._replace(
        group=np.append(alpha.group, [-1] * n_factors),
        mean=np.zeros(len(alpha.sd) + n_factors),
        sd=np.append(alpha.sd, [premium_sd] * n_factors),
    )

    def by_row(loadings: np.ndarray, alphas: np.ndarray) -> np.ndarray:
        return np.column_stack([loadings] * n_factors + [alphas] * (len(alphas) > 0)).ravel()

    group = by_row(np.where(beta.group < 0, -1, n_alpha + beta.group), alpha.group)
    log_size = np.zeros((2, max(n_alpha, n_beta) + 1))
    log_size[0, : n_alpha + 1], log_size[1, : n_beta + 1] = alpha.log_size[0], beta.log_size[0]
    log_odds, families = np.append(alpha.log_odds, beta.log_odds), np.cumsum([0, n_alpha, n_beta])
    gammas = SpikeSlab(
        group, np.zeros(len(group)), by_row(beta.sd, alpha.sd), log_odds, families, log_size
    )
    return means, gammas


class Marginal(NamedTuple):
    """Each period's factor posterior: precision R R', and mean λ + R'⁻¹ U v."""

    root: Floats  # (K, K, T): R, lower triangular
    whitened: Floats  # (K, L + 1, T): U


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
    marginal = integrate_factors(data, loadings(priors, theta), theta.variance[0])
    for _ in range(sweeps):
        _update_means(rng, data, priors, theta, marginal, tally[:1])
        factors = recover_factors(priors, theta, marginal, _overrelaxed(rng, noise))
        factors = _rescale(rng, priors, theta, factors)
        moments = factor_moments(data, factors)
        _update_gammas(rng, priors, theta, moments, tally)
        _update_loading_scales(rng, priors, theta)
        _update_variances(rng, data, priors, theta, moments)
        marginal = integrate_factors(data, loadings(priors, theta), theta.variance[0])
        noise[:] = by_period.back_multiply(marginal.root, factors - theta.premium[:, None])
        noise -= _residual_weights(priors, theta) @ marginal.whitened
    return marginal


def _overrelaxed(rng: np.random.Generator, noise: Floats) -> Floats:
    """New standard normals on the far side of the mean (Adler, 1981).

    Alternating such draws of the factors and the loadings keeps a weak factor turning the same
    way, where independent draws would leave it to a random walk.
    """
    return _RELAXATION * noise + (1 - _RELAXATION**2) ** 0.5 * rng.standard_normal(noise.shape)


def loadings(priors: Priors, theta: Parameters) -> Floats:
    """Γβ, with the excluded rows at zero."""
    return theta.beta_slab * _rows_in(priors, theta)[:, None]


def alphas(priors: Priors, theta: Parameters) -> Floats:
    """Γα, with the excluded rows at zero."""
    if not len(theta.alpha_slab):
        return np.zeros(len(theta.beta_slab))
    return (
        theta.alpha_slab
        * np.append(theta.alpha_included, 1)[priors.means.group[: len(theta.alpha_slab)]]
    )


def integrate_factors(data: PanelStatistics, gamma_beta: Floats, variance: float) -> Marginal:
    """Woodbury's identity for every period at once."""
    n_instruments, n_factors = gamma_beta.shape
    rows = data.cross[:n_instruments].reshape(n_instruments, -1)
    whitened = (gamma_beta.T / variance @ rows).reshape(n_factors, n_instruments + 1, -1)
    root = gamma_beta.T @ whitened[:, :n_instruments]
    root[range(n_factors), range(n_factors)] += 1
    by_period.cholesky(root)
    by_period.solve(root, whitened)
    return Marginal(root, whitened)


def recover_factors(priors: Priors, theta: Parameters, marginal: Marginal, noise: Floats) -> Floats:
    """The factors (K, T): a draw for standard normal ``noise``, and their mean for zeros."""
    innovations = _residual_weights(priors, theta) @ marginal.whitened + noise
    by_period.back_solve(marginal.root, innovations)
    return innovations + theta.premium[:, None]


def log_densities(
    data: PanelStatistics, priors: Priors, theta: Parameters, marginal: Marginal
) -> Floats:
    """Each period's log density with its factors integrated out."""
    inside, outside = theta.variance
    v = _residual_weights(priors, theta)
    squares = np.outer(v, v).ravel() @ data.cross.reshape(len(v) ** 2, -1) / inside
    squares += data.outside / outside - ((v @ marginal.whitened) ** 2).sum(axis=0)
    log_determinant = 2 * np.log(np.diagonal(marginal.root)).sum(axis=1)
    log_determinant += data.rank * np.log(inside) + (data.n_rows - data.rank) * np.log(outside)
    return -0.5 * (squares + log_determinant + data.n_rows * np.log(2 * np.pi))


def factor_moments(data: PanelStatistics, factors: Floats) -> Floats:
    """Σ_t A_t ⊗ g_t g_t' for g_t = [f_t, 1], as (L + 1, K + 1, L + 1, K + 1)."""
    extended = np.vstack([factors, np.ones(factors.shape[1])])
    return by_period.unpack(
        data.packed @ by_period.packed_outer(extended).T, len(data.total), len(extended)
    )


def inside_squares(moments: Floats, gamma_alpha: Floats, gamma_beta: Floats) -> float:
    """The squared residuals inside the instruments' span, given the factors behind ``moments``."""
    weights = np.zeros(moments.shape[:2])
    weights[:-1, :-1], weights[:-1, -1], weights[-1, -1] = -gamma_beta, -gamma_alpha, 1
    flat = weights.ravel()
    return max(float(flat @ moments.reshape(len(flat), -1) @ flat), 0.0)


def _residual_weights(priors: Priors, theta: Parameters) -> Floats:
    """v for the expected-return slopes Γα + Γβ λ."""
    return np.append(-alphas(priors, theta) - loadings(priors, theta) @ theta.premium, 1.0)


def _update_means(
    rng: np.random.Generator,
    data: PanelStatistics,
    priors: Priors,
    theta: Parameters,
    marginal: Marginal,
    tally: Floats,
) -> None:
    """Jump over the groups of Γα, and draw it with λ, with the factors integrated out."""
    cross = data.total / theta.variance[0] - sum(u @ u.T for u in marginal.whitened)
    n_alphas = len(theta.alpha_slab)
    design = np.zeros((len(cross), len(priors.means.sd) + 1))
    design[range(n_alphas), range(n_alphas)] = design[-1, -1] = 1
    design[:-1, n_alphas:-1] = loadings(priors, theta)
    regression = CrossProducts((design.T @ cross @ design)[None], np.zeros(1))
    slab = np.empty((1, len(priors.means.sd)))
    update_regression(rng, regression, priors.means, theta.alpha_included, slab, tally)
    theta.alpha_slab[:], theta.premium[:] = slab[0, :n_alphas], slab[0, n_alphas:]


def _rescale(
    rng: np.random.Generator, priors: Priors, theta: Parameters, factors: Floats
) -> Floats:
    """Move along f → A f, Γβ → Γβ A⁻¹, which the likelihood cannot see; return the factors.

    A'A is drawn from its Wishart conditional under the priors of f and λ, so only the prior of
    Γβ is left to accept on.
    """
    n_factors, n_periods = factors.shape
    standardised = loadings(priors, theta) / _loading_sd(priors, theta)
    dof = n_periods + 1 - _rows_in(priors, theta).sum()
    if dof < n_factors:
        return factors
    innovations = factors - theta.premium[:, None]
    premium = theta.premium / priors.means.sd[-1]
    spread = np.linalg.cholesky(innovations @ innovations.T + np.outer(premium, premium))
    bartlett = np.tril(rng.standard_normal((n_factors, n_factors)), -1)
    bartlett += np.diag(np.sqrt(rng.chisquare(dof - np.arange(n_factors))))
    axes, stretch, _ = np.linalg.svd(np.linalg.solve(spread.T, bartlett))
    log_ratio = 0.5 * ((standardised**2).sum() - ((standardised @ axes / stretch) ** 2).sum())
    if -rng.standard_exponential() >= log_ratio:
        return factors
    symmetric_root = axes * stretch @ axes.T
    is_in = _rows_in(priors, theta)
    theta.beta_slab[is_in] = theta.beta_slab[is_in] @ (axes / stretch @ axes.T)
    theta.premium[:] = symmetric_root @ theta.premium
    return symmetric_root @ factors


def _update_gammas(
    rng: np.random.Generator, priors: Priors, theta: Parameters, moments: Floats, tally: Floats
) -> None:
    """Given the factors, r is a regression on Z ⊗ [f, 1] with coefficients [Γβ, Γα].

    Γα moves here too because the data pin Γα + Γβ λ down, so neither gets far on its own.
    """
    n, (n_rows, n_factors) = len(priors.gammas.sd), theta.beta_slab.shape
    width, cross = n // n_rows, np.zeros((1, n + 1, n + 1))
    cross[0, :n, :n] = moments[:-1, :width, :-1, :width].reshape(n, n)
    cross[0, n, :n] = moments[:-1, :width, -1, -1].ravel()
    cross /= theta.variance[0]
    sd = priors.gammas.sd.reshape(n_rows, width).copy()
    sd[:, :n_factors] = _loading_sd(priors, theta)
    regression, prior = CrossProducts(cross, np.zeros(1)), priors.gammas._replace(sd=sd.ravel())
    included = np.append(theta.alpha_included, theta.beta_included)
    slab = np.hstack([theta.beta_slab, theta.alpha_slab.reshape(n_rows, width - n_factors)])
    slab = _overrelaxed(rng, whiten(cross[0], prior, included, slab.ravel()))
    jump(rng, regression, prior, included, tally)
    draw_coefficients(rng, regression, prior, included, slab[None])
    theta.alpha_included[:], theta.beta_included[:] = np.split(
        included, [len(theta.alpha_included)]
    )
    slab = slab.reshape(n_rows, width)
    theta.beta_slab[:], theta.alpha_slab[:] = slab[:, :n_factors], slab[:, n_factors:].ravel()


def _update_loading_scales(rng: np.random.Generator, priors: Priors, theta: Parameters) -> None:
    """Draw each row's scale; an excluded row's comes from the prior, and its slab follows it."""
    is_in, n_factors = _rows_in(priors, theta), len(theta.premium)
    squares = ((theta.beta_slab / _loading_sd(priors, theta)) ** 2).sum(axis=1) * theta.beta_scale
    dof = priors.loading_dof
    scale = (dof + is_in * squares) / rng.chisquare(dof + is_in * n_factors)
    theta.beta_slab[~is_in] *= np.sqrt(scale / theta.beta_scale)[~is_in, None]
    theta.beta_scale[:] = scale


def _loading_sd(priors: Priors, theta: Parameters) -> Floats:
    """The prior sd of each row of Γβ, as a column."""
    return (priors.gammas.sd.reshape(len(theta.beta_scale), -1)[:, 0] * theta.beta_scale**0.5)[
        :, None
    ]


def _rows_in(priors: Priors, theta: Parameters) -> Flags:
    """Whether each row of Γβ is included."""
    group = priors.gammas.group.reshape(len(theta.beta_scale), -1)[:, 0]
    return np.concatenate([theta.alpha_included, theta.beta_included, [1]])[group] == 1


def _update_variances(
    rng: np.random.Generator,
    data: PanelStatistics,
    priors: Priors,
    theta: Parameters,
    moments: Floats,
) -> None:
    inside = inside_squares(moments, alphas(priors, theta), loadings(priors, theta))
    squares = np.array([inside, data.outside.sum()])
    dimensions = np.array([data.rank.sum(), data.n_rows.sum() - data.rank.sum()])
    gammas = rng.standard_gamma(priors.variance_shape + 0.5 * dimensions)
    theta.variance[:] = (priors.variance_scale + 0.5 * squares) / gammas
