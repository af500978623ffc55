"""A jump of one group into or out of Γβ, with the factors and the rows' scales integrated out.

Weak factors adapt to whichever groups are in, so a jump given the factors may never be accepted.
This one proposes the group's rows from a normal approximation to their posterior, made at the
model without them, and shifts the other coefficients to compensate.
"""

import copy
from typing import NamedTuple

import numpy as np

from cryptobayes.arrays import Flags, Floats
from cryptobayes.samplers.kernels.ipca.blocks import FactorBlocks
from cryptobayes.samplers.kernels.ipca.likelihood import (
    INSTRUMENTS,
    FactorPosterior,
    PanelStatistics,
    integrate_factors,
    kronecker_sum,
    period_log_densities,
    radial_log_densities,
    recover_factors,
)
from cryptobayes.samplers.kernels.ipca.state import (
    BETA_EQUATION,
    FactorParameters,
    FactorPriors,
    coefficient_sd,
    coefficients_in,
    selected,
    set_slabs,
    slabs,
)
from cryptobayes.samplers.kernels.numerics import by_period

_SCALE_ROUNDS = 3
# Keeps the compensating regressions solvable when instruments are collinear.
_RIDGE = 1e-8


class _JumpState(NamedTuple):
    theta: FactorParameters
    posterior: FactorPosterior


def jump_group(
    rng: np.random.Generator,
    data: PanelStatistics,
    priors: FactorPriors,
    theta: FactorParameters,
    posterior: FactorPosterior,
    group: int,
) -> tuple[FactorPosterior, float]:
    """Try to add or drop a group, in place; return the factors' posterior, and the log ratio.

    Student-t weights must be in ``data.drivers``. The caller must redraw the rows' scales next.
    """
    blocks = priors.blocks
    n_factors = blocks.n_factors
    adding = not theta.beta_included[group]
    indicator = priors.gammas.families[BETA_EQUATION] + group
    rows = priors.by_instrument(priors.gammas.group)[:, blocks.beta.start] == indicator
    row_sd = priors.by_instrument(priors.gammas.sd)[rows, blocks.beta.start]
    proposed = copy.deepcopy(theta)
    proposed.beta_included[group] = adding
    free = coefficients_in(priors, theta if adding else proposed)
    compensation = _compensation(data, blocks, selected(priors, theta).factor_means, free, rows)
    current = slabs(priors, theta)
    sd = coefficient_sd(priors, theta)
    precision = free / sd**2

    def moved(loadings: Floats) -> _JumpState:
        slab = current + (compensation @ loadings) * free
        from_prior = sd[rows, blocks.beta] * rng.standard_normal((rows.sum(), n_factors))
        slab[rows, blocks.beta] = loadings.reshape(-1, n_factors) if adding else from_prior
        set_slabs(priors, proposed, slab)
        gamma_beta = selected(priors, proposed).gamma_beta
        return _JumpState(proposed, integrate_factors(data, gamma_beta, theta.variance[0]))

    def log_target(state: _JumpState) -> float:
        draw = selected(priors, state.theta)._replace(dof=None)
        log_prior = priors.gammas.log_size[BETA_EQUATION, state.theta.beta_included.sum()]
        log_prior -= 0.5 * (precision * slabs(priors, state.theta) ** 2).sum()
        return period_log_densities(data, draw, state.posterior).sum() + log_prior

    if adding:
        without = _JumpState(theta, posterior)
        mean, root = _proposal(data, priors, without, compensation, precision, row_sd)
        loadings = mean + np.linalg.solve(root.T, rng.standard_normal(len(mean)))
        within = moved(loadings)
    else:
        within = _JumpState(theta, posterior)
        loadings = current[rows, blocks.beta].ravel()
        without = moved(-loadings)
        mean, root = _proposal(data, priors, without, compensation, precision, row_sd)
    noise = (loadings - mean) @ root
    log_proposal = (np.log(np.diag(root) / np.sqrt(2 * np.pi)) - 0.5 * noise**2).sum()
    log_slab = _log_student(loadings.reshape(-1, n_factors), row_sd, priors.hyper.beta_dof)
    log_odds = log_target(within) - log_target(without) + priors.gammas.log_odds[indicator]
    log_odds += log_slab - log_proposal
    log_ratio = log_odds if adding else -log_odds
    if not -rng.standard_exponential() < log_ratio:
        return posterior, log_ratio
    set_slabs(priors, theta, slabs(priors, proposed))
    theta.beta_included[group] = adding
    return (within if adding else without).posterior, log_ratio


def _compensation(
    data: PanelStatistics, blocks: FactorBlocks, factor_means: Floats, free: Flags, rows: Flags
) -> Floats:
    """How every coefficient moves with each new loading; of shape (L, column, loading).

    The ``free`` entries give up whatever the new rows now explain, in the loadings and in the
    mean slopes. That depends on nothing which the jump changes, so its Jacobian is 1.
    """
    gram = data.total[INSTRUMENTS, INSTRUMENTS]
    gram = gram + _RIDGE * np.trace(gram) * np.eye(len(gram))

    def spanned(target: Floats, by: Flags) -> Floats:
        part = np.zeros_like(target)
        part[by] = np.linalg.solve(gram[by][:, by], gram[by] @ target)
        return part

    new = np.eye(len(gram))[:, rows]
    new -= spanned(new, free[:, blocks.beta.start])
    columns = [new[:, :, None] * unit for unit in np.eye(blocks.n_factors)]
    # Without an alpha, the last driver has no direct column.
    for by, means in zip(free.T[blocks.direct], factor_means.T, strict=False):
        columns.append(-spanned(new, by)[:, :, None] * means)
    return np.stack(columns, axis=1).reshape(*free.shape, -1)


def _proposal(
    data: PanelStatistics,
    priors: FactorPriors,
    state: _JumpState,
    compensation: Floats,
    precision: Floats,
    row_sd: Floats,
) -> tuple[Floats, Floats]:
    """The mean of the new loadings, and the Cholesky factor of their precision."""
    n_factors = priors.blocks.n_factors
    dof = priors.hyper.beta_dof
    gradient, information = _quadratic_approximation(data, priors, state, precision)
    compensation = compensation.reshape(precision.size, -1)
    gradient = gradient.ravel() @ compensation
    curvature = information @ compensation + precision.reshape(-1, 1) * compensation
    curvature = compensation.T @ curvature

    # A few rounds of EM find the variance of each Student-t row.
    variance = row_sd**2
    for _ in range(_SCALE_ROUNDS):
        covariance = np.linalg.inv(curvature + np.diag(1 / variance.repeat(n_factors)))
        squares = (covariance @ gradient) ** 2 + np.diag(covariance)
        row_squares = squares.reshape(-1, n_factors).sum(axis=1)
        variance = (dof * row_sd**2 + row_squares) / (dof + n_factors)
    curvature += np.diag(1 / variance.repeat(n_factors))
    return np.linalg.solve(curvature, gradient), np.linalg.cholesky(curvature)


def _quadratic_approximation(
    data: PanelStatistics, priors: FactorPriors, state: _JumpState, precision: Floats
) -> tuple[Floats, Floats]:
    """The log target's gradient in every coefficient, and the information in the data.

    The gradient is exact. The information is that of a regression on the factors' posterior means.
    """
    blocks = priors.blocks
    draw = selected(priors, state.theta)
    root, whitened = state.posterior
    n_periods = len(data.rank)
    no_noise = np.zeros((blocks.n_factors, n_periods))
    factors = recover_factors(draw, state.posterior, data.drivers, no_noise)
    moments = kronecker_sum(data.packed, len(data.total), np.concatenate([factors, data.drivers]))
    moments = moments[INSTRUMENTS, : blocks.n_columns] / draw.variance[0]
    gradient = np.tensordot(moments, draw.regression_weights, 2)
    gradient -= precision * slabs(priors, state.theta)
    # The factors' posterior covariance adds the gradient of the log determinant.
    inverse_root = np.eye(blocks.n_factors)[:, :, None].repeat(n_periods, axis=-1)
    by_period.solve(root, inverse_root)
    gradient[:, blocks.beta] -= (whitened[:, INSTRUMENTS] @ inverse_root.mT).sum(axis=0)
    return gradient, moments[:, :, INSTRUMENTS, : blocks.n_columns].reshape(precision.size, -1)


def _log_student(rows: Floats, scale: Floats, dof: float) -> float:
    """The log density of multivariate Student-t rows."""
    width = rows.shape[1]
    distance = (rows**2).sum(axis=1) / scale**2
    return float((radial_log_densities(distance, width, dof) - width * np.log(scale)).sum())
