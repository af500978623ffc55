"""The likelihood of the Bayesian IPCA, on per-period statistics.

A period enters only through A_t = [Z_t, P_t r_t]' [Z_t, P_t r_t], so the cost does not depend on
the number of assets. With v = [-m, 1], the squares that slopes m leave inside the span of Z_t
are v' A_t v. Periods run along the last axis: the sums over them are then single matrix
products, and the small K x K solves vectorise across them.

The mean slopes are linear in the drivers d_t = [g_t, 1], which on the clock start with τ_t - 1.
Multiplying a period's equation by the root of its weight, Student-t or 1 / τ_t, makes it like the
others, and changes only its drivers: the last one then multiplies the returns too.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from cryptobayes.arrays import Floats
from cryptobayes.samplers.kernels.numerics import by_period, packed
from cryptobayes.samplers.kernels.numerics.products import inner_products


class PanelStatistics(NamedTuple):
    """All that a fit needs from a panel with L instruments, G observed factors and T periods."""

    packed: Floats  # (pairs, T): the lower triangle of A_t, row by row
    total: Floats  # (L + 1, L + 1): its sum over the periods
    outside: Floats  # (T,): r'r less the part in the span of Z_t
    rank: Floats  # (T,): of Z_t
    n_rows: Floats  # (T,): number of assets
    drivers: Floats  # (G + 1, T), with one more row on the clock

    @property
    def lengths(self) -> Floats:
        """τ_t, which is 1 off the clock."""
        return self.drivers[-1] ** -2


class Structure(NamedTuple):
    """One parameter draw, with what is excluded at zero."""

    gamma_alpha: Floats  # (L,)
    gamma_beta: Floats  # (L, K)
    premium: Floats  # (K,): λ
    variance: Floats  # (2,)
    gamma_delta: Floats  # (L, G)
    transfer: Floats  # (K, G): C
    dof: Floats  # (1,) with Student-t tails, or empty
    clock_slope: Floats  # (L, 1) on the clock, or (L, 0): κ

    @property
    def unclocked(self) -> "Structure":
        """For periods of length 1."""
        return self._replace(clock_slope=self.clock_slope[:, :0])

    @property
    def direct(self) -> Floats:
        """[κ, Γδ, Γα], which the drivers reach without passing through the latent factors."""
        return np.column_stack([self.clock_slope, self.gamma_delta, self.gamma_alpha])

    @property
    def factor_means(self) -> Floats:
        """[0, C, λ], which turns the drivers into the factors' mean."""
        unmoved = np.zeros((len(self.premium), self.clock_slope.shape[1]))
        return np.column_stack([unmoved, self.transfer, self.premium])

    @property
    def mean_loadings(self) -> Floats:
        """Turns the drivers into the mean slopes on the instruments; (L, drivers)."""
        return self.direct + self.gamma_beta @ self.factor_means

    @property
    def residual_weights(self) -> Floats:
        """Turns the drivers into v; (L + 1, drivers)."""
        loadings = self.mean_loadings
        return np.vstack([-loadings, np.eye(loadings.shape[1])[-1]])

    @property
    def regression_weights(self) -> Floats:
        """Turns [f, d] into v; (L + 1, K + drivers)."""
        slopes = np.hstack([self.gamma_beta, self.direct])
        return np.vstack([-slopes, np.eye(slopes.shape[1])[-1]])


class Marginal(NamedTuple):
    """Each period's factor posterior: precision R R', and mean λ + C g + R'⁻¹ U v."""

    root: Floats  # (K, K, T): R, lower triangular
    whitened: Floats  # (K, L + 1, T): U


def integrate_factors(data: PanelStatistics, gamma_beta: Floats, variance: float) -> Marginal:
    """Woodbury's identity for every period at once."""
    n_instruments, n_factors = gamma_beta.shape
    whitened = packed.multiply(np.c_[gamma_beta.T / variance, np.zeros(n_factors)], data.packed)
    root = gamma_beta.T @ whitened[:, :n_instruments]
    root[range(n_factors), range(n_factors)] += 1
    by_period.cholesky(root)
    by_period.solve(root, whitened)
    return Marginal(root, whitened)


def _surprises(model: Structure, marginal: Marginal, drivers: Floats) -> Floats:
    """U v, of shape (K, T)."""
    return np.einsum("kmt,mt->kt", model.residual_weights.T @ marginal.whitened, drivers)


def recover_factors(model: Structure, marginal: Marginal, drivers: Floats, noise: Floats) -> Floats:
    """The factors (K, T): a draw for standard normal ``noise``, and their mean for zeros."""
    innovations = _surprises(model, marginal, drivers) + noise
    by_period.back_solve(marginal.root, innovations)
    return innovations + model.factor_means @ drivers


def recover_noise(model: Structure, marginal: Marginal, drivers: Floats, factors: Floats) -> Floats:
    """The inverse of :func:`recover_factors`."""
    placed = by_period.back_multiply(marginal.root, factors - model.factor_means @ drivers)
    return placed - _surprises(model, marginal, drivers)


def distances(data: PanelStatistics, model: Structure, marginal: Marginal) -> Floats:
    """Each period's squared Mahalanobis distance, with its factors integrated out."""
    v = model.residual_weights @ data.drivers
    inside = packed.quadratic(data.packed, v) / model.variance[0]
    explained = (_surprises(model, marginal, data.drivers) ** 2).sum(axis=0)
    return np.maximum(inside - explained, 0.0) + data.outside / model.variance[1]


def radial_log_densities(distance: Floats, n_rows: Floats | int, dof: Floats) -> Floats:
    """Of a standard multivariate normal or Student-t, at a squared distance from its centre."""
    if not len(dof):
        return -0.5 * (distance + n_rows * np.log(2 * np.pi))
    half = (dof + n_rows) / 2
    constant = gammaln(half) - gammaln(dof / 2) - n_rows / 2 * np.log(dof * np.pi)
    return constant - half * np.log1p(distance / dof)


def period_log_densities(data: PanelStatistics, model: Structure, marginal: Marginal) -> Floats:
    """Each period's log density, with its factors and its weight integrated out."""
    inside, outside = model.variance
    log_determinant = 2 * np.log(np.diagonal(marginal.root)).sum(axis=1)
    log_determinant += data.rank * np.log(inside * data.lengths)
    log_determinant += (data.n_rows - data.rank) * np.log(outside)
    radial = radial_log_densities(distances(data, model, marginal), data.n_rows, model.dof)
    return radial - 0.5 * log_determinant


def kronecker_sum(matrices: Floats, n: int, series: Floats) -> Floats:
    """Σ_t A_t ⊗ s_t s_t', as (n, S, n, S), for packed (n, n) A_t and ``series`` (S, T)."""
    sums = inner_products(matrices, by_period.packed_outer(series), False)
    return by_period.unpack(sums, n, len(series))


def inside_squares(moments: Floats, model: Structure) -> float:
    """The squared residuals inside the instruments' span, from Σ_t A_t ⊗ [f, d][f, d]'."""
    flat = model.regression_weights.ravel()
    return max(float(flat @ moments.reshape(len(flat), -1) @ flat), 0.0)
