"""The conditionals of the Bayesian IPCA, on per-period statistics.

A period enters only through A_t = [Z_t, P_t r_t]' [Z_t, P_t r_t], so a sweep's cost does not
depend on the number of assets. With v = [-m, 1], the squares that slopes m leave inside the
span of Z_t are v' A_t v. Periods run along the last axis: the sums over them are then single
matrix products, and the small K x K solves vectorise across them.
"""

import math
from typing import NamedTuple

import numpy as np

from cryptobayes.samplers.kernels.compiler import Flags, Floats, Ints, kernel
from cryptobayes.samplers.kernels.regression import CrossProducts, SpikeSlab, masked
from cryptobayes.samplers.kernels.selection import update_regression


class PanelStatistics(NamedTuple):
    """All that a fit needs from a panel with L instruments and T periods."""

    cross: Floats  # (L + 1, L + 1, T): A_t
    packed: Floats  # (pairs, T): its lower triangle, row by row
    total: Floats  # (L + 1, L + 1): its sum over the periods
    outside: Floats  # (T,): r'r less the part in the span of Z_t
    rank: Floats  # (T,): of Z_t
    count: Floats  # (T,): number of assets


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
    loadings: SpikeSlab  # over Γβ, row by row, at a beta_scale of 1
    loading_dof: float  # beta_scale is inverse-gamma, which makes the rows Student-t
    variance_shape: float
    variance_scale: float


class Marginal(NamedTuple):
    """Each period's factor posterior: precision R R', and mean λ + R'⁻¹ U v."""

    root: Floats  # (K, K, T): R, lower triangular
    whitened: Floats  # (K, L + 1, T): U


def sweep(
    rng: np.random.Generator,
    data: PanelStatistics,
    priors: Priors,
    theta: Parameters,
    tally: Floats,
) -> None:
    """Update ``theta`` in place. ``tally`` has one entry for Γα and one for Γβ."""
    marginal = integrate_factors(data, loadings(priors, theta), theta.variance[0])
    _update_means(rng, data, priors, theta, marginal, tally[0])
    noise = rng.standard_normal((len(theta.premium), len(data.rank)))
    factors = _rescale(rng, priors, theta, recover_factors(priors, theta, marginal, noise))
    moments = factor_moments(data, factors)
    _update_loadings(rng, priors, theta, moments, tally[1])
    _update_loading_scales(rng, priors, theta)
    _update_variances(rng, data, priors, theta, moments)


def loadings(priors: Priors, theta: Parameters) -> Floats:
    """Γβ, with the excluded rows at zero."""
    flat = masked(priors.loadings, theta.beta_included, theta.beta_slab.reshape(1, -1))
    return flat.reshape(theta.beta_slab.shape)


def alphas(priors: Priors, theta: Parameters) -> Floats:
    """Γα, with the excluded rows at zero."""
    if not len(theta.alpha_slab):
        return np.zeros(len(theta.beta_slab))
    return masked(priors.means, theta.alpha_included, theta.alpha_slab[None])[0]


def integrate_factors(data: PanelStatistics, gamma_beta: Floats, variance: float) -> Marginal:
    """Woodbury's identity for every period at once."""
    n_instruments, n_factors = gamma_beta.shape
    rows = data.cross[:n_instruments].reshape(n_instruments, -1)
    whitened = (gamma_beta.T / variance @ rows).reshape(n_factors, n_instruments + 1, -1)
    root = gamma_beta.T @ whitened[:, :n_instruments]
    root[range(n_factors), range(n_factors)] += 1
    cholesky_by_period(root)
    solve_by_period(root, whitened)
    return Marginal(root, whitened)


def recover_factors(priors: Priors, theta: Parameters, marginal: Marginal, noise: Floats) -> Floats:
    """The factors (K, T): a conditional draw for standard normal ``noise``, their mean for zeros."""
    innovations = _residual_weights(priors, theta) @ marginal.whitened + noise
    back_solve_by_period(marginal.root, innovations)
    return innovations + theta.premium[:, None]


def log_densities(data: PanelStatistics, priors: Priors, theta: Parameters) -> Floats:
    """Each period's log density with its factors integrated out."""
    inside, outside = theta.variance
    marginal = integrate_factors(data, loadings(priors, theta), inside)
    v = _residual_weights(priors, theta)
    squares = np.outer(v, v).ravel() @ data.cross.reshape(len(v) ** 2, -1) / inside
    squares += data.outside / outside - ((v @ marginal.whitened) ** 2).sum(axis=0)
    log_determinant = 2 * np.log(np.diagonal(marginal.root)).sum(axis=1)
    log_determinant += data.rank * np.log(inside) + (data.count - data.rank) * np.log(outside)
    return -0.5 * (squares + log_determinant + data.count * np.log(2 * np.pi))


def factor_moments(data: PanelStatistics, factors: Floats) -> Floats:
    """Σ_t A_t ⊗ g_t g_t' for g_t = [f_t, 1], as (L + 1, K + 1, L + 1, K + 1)."""
    extended = np.vstack([factors, np.ones(factors.shape[1])])
    return _unpack(data.packed @ _packed_outer(extended).T, len(data.total), len(extended))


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
    Γβ is left to accept on. Γβ itself is not stored, because it is redrawn next.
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
    theta.premium[:] = symmetric_root @ theta.premium
    return symmetric_root @ factors


def _update_loadings(
    rng: np.random.Generator, priors: Priors, theta: Parameters, moments: Floats, tally: Floats
) -> None:
    """Given the factors, r - Z Γα is a regression on Z ⊗ f with coefficients Γβ."""
    n = theta.beta_slab.size
    cross = np.zeros((1, n + 1, n + 1))
    cross[0, :n, :n] = moments[:-1, :-1, :-1, :-1].reshape(n, n)
    cross[0, n, :n] = (moments[:-1, :-1, :, -1] @ np.append(-alphas(priors, theta), 1.0)).ravel()
    regression = CrossProducts(cross / theta.variance[0], np.zeros(1))
    slab = theta.beta_slab.reshape(1, n)
    prior = priors.loadings._replace(sd=_loading_sd(priors, theta).ravel())
    update_regression(rng, regression, prior, theta.beta_included, slab, tally)


def _update_loading_scales(rng: np.random.Generator, priors: Priors, theta: Parameters) -> None:
    """Draw each row's scale; an excluded row's comes from the prior, and its slab follows it."""
    is_in, n_factors = _rows_in(priors, theta), len(theta.premium)
    squares = ((theta.beta_slab / _loading_sd(priors, theta)) ** 2).sum(axis=1) * theta.beta_scale
    dof = priors.loading_dof
    scale = (dof + is_in * squares) / rng.chisquare(dof + is_in * n_factors)
    theta.beta_slab[~is_in] *= np.sqrt(scale / theta.beta_scale)[~is_in, None]
    theta.beta_scale[:] = scale


def _loading_sd(priors: Priors, theta: Parameters) -> Floats:
    return priors.loadings.sd.reshape(theta.beta_slab.shape) * np.sqrt(theta.beta_scale)[:, None]


def _rows_in(priors: Priors, theta: Parameters) -> Flags:
    """Whether each row of Γβ is included."""
    return np.append(theta.beta_included, 1)[priors.loadings.group[:: len(theta.premium)]] == 1


def _update_variances(
    rng: np.random.Generator,
    data: PanelStatistics,
    priors: Priors,
    theta: Parameters,
    moments: Floats,
) -> None:
    inside = inside_squares(moments, alphas(priors, theta), loadings(priors, theta))
    squares = np.array([inside, data.outside.sum()])
    dimensions = np.array([data.rank.sum(), data.count.sum() - data.rank.sum()])
    gammas = rng.standard_gamma(priors.variance_shape + 0.5 * dimensions)
    theta.variance[:] = (priors.variance_scale + 0.5 * squares) / gammas


@kernel
def cholesky_by_period(matrix: Floats) -> None:
    """Overwrite the lower triangle of each (K, K) matrix with its Cholesky factor."""
    for i in range(len(matrix)):
        for j in range(i + 1):
            entry, pivot = matrix[i, j], matrix[j, j]
            for m in range(j):
                _subtract_product(entry, matrix[i, m], matrix[j, m])
            if j < i:
                _divide(entry, pivot)
            else:
                for t in range(len(entry)):
                    entry[t] = math.sqrt(entry[t])


@kernel
def solve_by_period(root: Floats, right: Floats) -> None:
    """Overwrite ``right`` (K, columns, T) with R⁻¹ times it."""
    for column in range(right.shape[1]):
        for i in range(len(root)):
            for m in range(i):
                _subtract_product(right[i, column], root[i, m], right[m, column])
            _divide(right[i, column], root[i, i])


@kernel
def back_solve_by_period(root: Floats, right: Floats) -> None:
    """Overwrite ``right`` (K, T) with R'⁻¹ times it."""
    for i in range(len(root) - 1, -1, -1):
        for m in range(i + 1, len(root)):
            _subtract_product(right[i], root[m, i], right[m])
        _divide(right[i], root[i, i])


@kernel
def _subtract_product(target: Floats, first: Floats, second: Floats) -> None:
    for t in range(len(target)):
        target[t] -= first[t] * second[t]


@kernel
def _divide(target: Floats, divisor: Floats) -> None:
    for t in range(len(target)):
        target[t] /= divisor[t]


@kernel
def _packed_outer(rows: Floats) -> Floats:
    """The lower triangle of each period's outer product, row by row."""
    n, n_periods = rows.shape
    packed = np.empty((n * (n + 1) // 2, n_periods))
    for i in range(n):
        for j in range(i + 1):
            for t in range(n_periods):
                packed[i * (i + 1) // 2 + j, t] = rows[i, t] * rows[j, t]
    return packed


@kernel
def _unpack(packed: Floats, n_outer: int, n_inner: int) -> Floats:
    """Expand a matrix whose two axes are each a packed triangle."""
    full = np.empty((n_outer, n_inner, n_outer, n_inner))
    for a in range(n_outer):
        for b in range(n_outer):
            row = packed[max(a, b) * (max(a, b) + 1) // 2 + min(a, b)]
            for i in range(n_inner):
                for j in range(i + 1):
                    full[a, i, b, j] = full[a, j, b, i] = row[i * (i + 1) // 2 + j]
    return full
