"""The likelihood of the Bayesian IPCA, on per-period statistics.

A period enters only through A_t = [Z_t, P_t r_t]' [Z_t, P_t r_t], so the cost does not depend on
the number of assets. With v = [-m, 1], the squares that slopes m leave inside the span of Z_t
are v' A_t v. Periods run along the last axis: the sums over them are then single matrix
products, and the small K x K solves vectorise across them.

The mean slopes are linear in the drivers d_t, which ``blocks.py`` lists.
Multiplying a period's equation by the root of its weight, Student-t or 1 / τ_t, makes it like the
others, and changes only its drivers: the constant then multiplies the returns too.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from cryptobayes.arrays import Floats
from cryptobayes.samplers.kernels.ipca.blocks import CONSTANT_SERIES, Direct
from cryptobayes.samplers.kernels.numerics import by_period, packed
from cryptobayes.samplers.kernels.numerics.products import inner_products

# Positions in A_t.
INSTRUMENTS = slice(-1)
RETURNS = -1


class PanelStatistics(NamedTuple):
    """All that a fit needs from a panel with L instruments, G observed factors and T periods."""

    packed: Floats  # (pairs, T): the lower triangle of A_t, row by row
    total: Floats  # (L + 1, L + 1): its sum over the periods
    outside: Floats  # (T,): r'r less the part in the span of Z_t
    rank: Floats  # (T,): of Z_t
    n_rows: Floats  # (T,): number of assets
    drivers: Floats  # (driver, T): d_t, times the root of the period's weight

    @property
    def lengths(self) -> Floats:
        """τ_t, which is 1 off the clock."""
        return self.drivers[CONSTANT_SERIES] ** -2

    @property
    def managed(self) -> Floats:
        """Z_t'r_t, of shape (L, T)."""
        return self.packed[-len(self.total) :][INSTRUMENTS]

    @property
    def inside(self) -> Floats:
        """r'P_t r, of shape (T,)."""
        return self.packed[RETURNS]


class FactorDraw(NamedTuple):
    """One parameter draw, with what is excluded at zero."""

    gamma_alpha: Floats  # (L,)
    gamma_beta: Floats  # (L, K)
    premium: Floats  # (K,): λ
    variance: Floats  # (2,): inside the span of Z_t, and outside it
    gamma_delta: Floats  # (L, G)
    transfer: Floats  # (K, G): C
    dof: float | None  # with Student-t tails
    clock_slope: Floats  # (L, 1) on the clock, or (L, 0): κ

    def mean_slopes(self, observed: Floats) -> Floats:
        """The mean slopes (T, L) in periods of length 1, given the observed factors (T, G)."""
        on_observed = self.gamma_delta + self.gamma_beta @ self.transfer
        return self.gamma_alpha + self.gamma_beta @ self.premium + observed @ on_observed.T

    @property
    def direct(self) -> Floats:
        """[κ, Γδ, Γα], which the drivers reach without passing through the latent factors."""
        return Direct(
            clock=self.clock_slope, delta=self.gamma_delta, alpha=self.gamma_alpha
        ).joined()

    @property
    def factor_means(self) -> Floats:
        """[0, C, λ], which turns the drivers into the factors' mean."""
        unmoved = np.zeros((len(self.premium), self.clock_slope.shape[1]))
        return Direct(clock=unmoved, delta=self.transfer, alpha=self.premium).joined()

    @property
    def mean_loadings(self) -> Floats:
        """Turns the drivers into the mean slopes on the instruments; (L, drivers)."""
        return self.direct + self.gamma_beta @ self.factor_means

    @property
    def residual_weights(self) -> Floats:
        """Turns the drivers into v; (L + 1, drivers)."""
        return _with_returns(self.mean_loadings)

    @property
    def regression_weights(self) -> Floats:
        """Turns [f, d] into v; (L + 1, K + drivers)."""
        return _with_returns(np.hstack([self.gamma_beta, self.direct]))


def _with_returns(slopes: Floats) -> Floats:
    """From slopes by (instrument, series), the weights on [Z, r] that leave the residuals."""
    return np.vstack([-slopes, np.eye(slopes.shape[1])[CONSTANT_SERIES]])


class FactorPosterior(NamedTuple):
    """Each period's factor posterior: precision R R', and mean λ + C g + R'⁻¹ U v."""

    root: Floats  # (K, K, T): R, lower triangular
    whitened: Floats  # (K, L + 1, T): U


def integrate_factors(
    data: PanelStatistics, gamma_beta: Floats, variance: float
) -> FactorPosterior:
    """Woodbury's identity for every period at once."""
    n_factors = gamma_beta.shape[1]
    whitened = packed.multiply(np.c_[gamma_beta.T / variance, np.zeros(n_factors)], data.packed)
    root = gamma_beta.T @ whitened[:, INSTRUMENTS]
    root[range(n_factors), range(n_factors)] += 1
    by_period.cholesky(root)
    by_period.solve(root, whitened)
    return FactorPosterior(root, whitened)


def _whitened_residuals(draw: FactorDraw, posterior: FactorPosterior, drivers: Floats) -> Floats:
    """U v, of shape (K, T)."""
    return np.einsum("kmt,mt->kt", draw.residual_weights.T @ posterior.whitened, drivers)


def recover_factors(
    draw: FactorDraw, posterior: FactorPosterior, drivers: Floats, noise: Floats
) -> Floats:
    """The factors (K, T): a draw for standard normal ``noise``, and their mean for zeros."""
    innovations = _whitened_residuals(draw, posterior, drivers) + noise
    by_period.back_solve(posterior.root, innovations)
    return innovations + draw.factor_means @ drivers


def recover_noise(
    draw: FactorDraw, posterior: FactorPosterior, drivers: Floats, factors: Floats
) -> Floats:
    """The inverse of :func:`recover_factors`."""
    placed = by_period.back_multiply(posterior.root, factors - draw.factor_means @ drivers)
    return placed - _whitened_residuals(draw, posterior, drivers)


def distances(data: PanelStatistics, draw: FactorDraw, posterior: FactorPosterior) -> Floats:
    """Each period's squared Mahalanobis distance, with its factors integrated out."""
    v = draw.residual_weights @ data.drivers
    inside = packed.quadratic(data.packed, v) / draw.variance[0]
    explained = (_whitened_residuals(draw, posterior, data.drivers) ** 2).sum(axis=0)
    return np.maximum(inside - explained, 0.0) + data.outside / draw.variance[1]


def radial_log_densities(distance: Floats, n_rows: Floats | int, dof: float | None) -> Floats:
    """Of a standard multivariate normal or Student-t, at a squared distance from its centre."""
    if dof is None:
        return -0.5 * (distance + n_rows * np.log(2 * np.pi))
    half = (dof + n_rows) / 2
    constant = gammaln(half) - gammaln(dof / 2) - n_rows / 2 * np.log(dof * np.pi)
    return constant - half * np.log1p(distance / dof)


def period_log_densities(
    data: PanelStatistics, draw: FactorDraw, posterior: FactorPosterior
) -> Floats:
    """Each period's log density, with its factors and its weight integrated out."""
    inside, outside = draw.variance
    log_determinant = 2 * np.log(np.diagonal(posterior.root)).sum(axis=1)
    log_determinant += data.rank * np.log(inside * data.lengths)
    log_determinant += (data.n_rows - data.rank) * np.log(outside)
    radial = radial_log_densities(distances(data, draw, posterior), data.n_rows, draw.dof)
    return radial - 0.5 * log_determinant


def kronecker_sum(matrices: Floats, n: int, series: Floats) -> Floats:
    """Σ_t A_t ⊗ s_t s_t', as (n, S, n, S), for packed (n, n) A_t and ``series`` (S, T)."""
    sums = inner_products(matrices, by_period.packed_outer(series), False)
    return by_period.unpack(sums, n, len(series))


def inside_squares(moments: Floats, draw: FactorDraw) -> float:
    """The squared residuals inside the instruments' span, from Σ_t A_t ⊗ [f, d][f, d]'."""
    flat = draw.regression_weights.ravel()
    return max(float(flat @ moments.reshape(len(flat), -1) @ flat), 0.0)
