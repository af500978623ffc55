"""A jump of one group into or out of Γβ, with the factors and the rows' scales integrated out.

Weak factors adapt to whichever groups are in, so a jump given the factors may never be accepted.
This one proposes the group's rows from a normal approximation to their posterior, made at the
model without them, and moves the other coefficients to make room.
"""

import copy
from typing import NamedTuple

import numpy as np

from cryptobayes.arrays import Flags, Floats
from cryptobayes.samplers.kernels.ipca.likelihood import (
    Marginal,
    PanelStatistics,
    integrate_factors,
    kronecker_sum,
    period_log_densities,
    radial_log_densities,
    recover_factors,
)
from cryptobayes.samplers.kernels.ipca.state import (
    Parameters,
    Priors,
    coefficient_sd,
    coefficients_in,
    set_slabs,
    slabs,
    structure,
)
from cryptobayes.samplers.kernels.numerics import by_period

_SCALE_ROUNDS = 3
# Keeps the room-making regressions solvable when instruments are collinear.
_RIDGE = 1e-8


class _State(NamedTuple):
    theta: Parameters
    marginal: Marginal


def jump_group(
    rng: np.random.Generator,
    data: PanelStatistics,
    priors: Priors,
    theta: Parameters,
    marginal: Marginal,
    group: int,
) -> tuple[Marginal, float]:
    """Try to add or drop a group, in place; return the marginal, and the log acceptance ratio.

    Student-t weights must be in ``data.drivers``. The caller must redraw the rows' scales next.
    """
    k, adding = len(theta.premium), not theta.beta_included[group]
    index = priors.gammas.families[-2] + group
    rows = priors.gammas.group.reshape(len(theta.beta_slab), -1)[:, 0] == index
    other = copy.deepcopy(theta)
    other.beta_included[group] = adding
    free = coefficients_in(priors, theta if adding else other)
    room, current = _room(data, structure(priors, theta).factor_means, free, rows), slabs(theta)
    precision = free / coefficient_sd(priors, theta) ** 2
    row_sd = priors.gammas.sd.reshape(free.shape)[rows, 0]

    def moved(loadings: Floats) -> _State:
        slab = current + (room @ loadings) * free
        fresh = coefficient_sd(priors, theta)[rows, :k] * rng.standard_normal((rows.sum(), k))
        slab[rows, :k] = loadings.reshape(-1, k) if adding else fresh
        set_slabs(other, slab)
        gamma_beta = structure(priors, other).gamma_beta
        return _State(other, integrate_factors(data, gamma_beta, theta.variance[0]))

    def log_posterior(state: _State) -> float:
        model = structure(priors, state.theta)._replace(dof=np.empty(0))
        size = state.theta.beta_included.sum()
        log_prior = (
            priors.gammas.log_size[-1, size] - 0.5 * (precision * slabs(state.theta) ** 2).sum()
        )
        return period_log_densities(data, model, state.marginal).sum() + log_prior

    here, loadings = _State(theta, marginal), current[rows, :k].ravel()
    without = here if adding else moved(-loadings)
    mean, root = _proposal(data, priors, without, room, precision, row_sd)
    if adding:
        loadings = mean + np.linalg.solve(root.T, rng.standard_normal(len(mean)))
    within = moved(loadings) if adding else here
    noise = (loadings - mean) @ root
    log_proposal = (np.log(np.diag(root) / np.sqrt(2 * np.pi)) - 0.5 * noise**2).sum()
    log_odds = log_posterior(within) - log_posterior(without) + priors.gammas.log_odds[index]
    log_odds += _log_student(loadings.reshape(-1, k), row_sd, priors.hyper.beta_dof) - log_proposal
    log_ratio = log_odds if adding else -log_odds
    if not -rng.standard_exponential() < log_ratio:
        return marginal, log_ratio
    set_slabs(theta, slabs(other))
    theta.beta_included[group] = adding
    return (within if adding else without).marginal, log_ratio


def _room(data: PanelStatistics, factor_means: Floats, free: Flags, rows: Flags) -> Floats:
    """How [Γβ, κ, Γδ, Γα] moves with each new loading; of shape (L, columns, loading).

    The ``free`` entries give up whatever the new rows now explain, in the loadings and in the
    mean slopes. That depends on nothing which the jump changes, so its Jacobian is 1.
    """
    gram, k = data.total[:-1, :-1], len(factor_means)
    gram = gram + _RIDGE * np.trace(gram) * np.eye(len(gram))

    def spanned(target: Floats, by: Flags) -> Floats:
        part = np.zeros_like(target)
        part[by] = np.linalg.solve(gram[by][:, by], gram[by] @ target)
        return part

    new = np.eye(len(gram))[:, rows]
    new -= spanned(new, free[:, 0])
    columns = [new[:, :, None] * unit for unit in np.eye(k)]
    for by, means in zip(free.T[k:], factor_means.T, strict=False):
        columns.append(-spanned(new, by)[:, :, None] * means)
    return np.stack(columns, axis=1).reshape(*free.shape, -1)


def _proposal(
    data: PanelStatistics,
    priors: Priors,
    state: _State,
    room: Floats,
    precision: Floats,
    row_sd: Floats,
) -> tuple[Floats, Floats]:
    """The mean of the new loadings, and the Cholesky factor of their precision.

    The slope is exact. The curvature is that of a regression on the factors' posterior means.
    """
    model, (root, whitened) = structure(priors, state.theta), state.marginal
    (n, width), k, dof = precision.shape, len(model.premium), priors.hyper.beta_dof
    factors = recover_factors(model, state.marginal, data.drivers, np.zeros(whitened[:, 0].shape))
    moments = kronecker_sum(data.packed, n + 1, np.r_[factors, data.drivers]) / model.variance[0]
    slope = np.tensordot(moments[:-1, :width], model.regression_weights, 2)
    slope -= precision * slabs(state.theta)
    inverse = np.eye(k)[:, :, None].repeat(root.shape[-1], axis=-1)
    by_period.solve(root, inverse)
    slope[:, :k] -= (whitened[:, :-1] @ inverse.mT).sum(axis=0)

    room = room.reshape(n * width, -1)
    curvature = moments[:-1, :width, :-1, :width].reshape(n * width, -1) @ room
    curvature = room.T @ (curvature + precision.reshape(-1, 1) * room)
    slope, variance = slope.ravel() @ room, row_sd**2
    for _ in range(_SCALE_ROUNDS):
        covariance = np.linalg.inv(curvature + np.diag(1 / variance.repeat(k)))
        squares = ((covariance @ slope) ** 2 + np.diag(covariance)).reshape(-1, k).sum(axis=1)
        variance = (dof * row_sd**2 + squares) / (dof + k)
    curvature += np.diag(1 / variance.repeat(k))
    return np.linalg.solve(curvature, slope), np.linalg.cholesky(curvature)


def _log_student(rows: Floats, scale: Floats, dof: float) -> float:
    """The log density of multivariate Student-t rows."""
    k, distance = rows.shape[1], (rows**2).sum(axis=1) / scale**2
    return float((radial_log_densities(distance, k, np.array([dof])) - k * np.log(scale)).sum())
