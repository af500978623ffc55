"""Hamiltonian moves on a regime model's transitions, scales and tails, with the states summed out.

Given the state path these parameters barely move, because the path says far more about them
than the data do. They travel as one vector: the transition slab, each state's log σ and scale
slopes, and the log of the excess degrees of freedom.

A chain may swap the states' labels at any time, so what warm-up learns is kept in order of σ.
"""

import math
from typing import NamedTuple

import numpy as np

from cryptobayes.arrays import Floats, Ints
from cryptobayes.samplers.kernels import hmm
from cryptobayes.samplers.kernels.compiler import kernel
from cryptobayes.samplers.kernels.nhpg.switching import (
    LOWEST_DOF,
    Chain,
    Observations,
    Parameters,
    Priors,
    log_student_constant,
    run_filter,
)
from cryptobayes.samplers.kernels.numerics.elementary import log
from cryptobayes.samplers.kernels.regression.conjugate import factorise, is_in, masked

_LEAPFROG_STEPS = 4
_FIRST_STEP_SIZE = 0.3
# Past this a log scale would overflow, and the posterior has no mass there.
_FARTHEST = 200.0


class Expansion(NamedTuple):
    """The log-likelihood to second order in the whole vector, with the states in order of σ."""

    centre: Floats
    slope: Floats
    information: Floats


class Tuning(NamedTuple):
    """Learned during warm-up, then fixed."""

    expansion: Expansion  # averaged over the draws
    step_size: float


class Scores(NamedTuple):
    """The log-likelihood's slope in each date's predictors."""

    stay: Floats  # (state, date): in the logit of staying
    scale: Floats  # (state, date): in the log scale
    tail: Floats  # (date,): in the log of the excess degrees of freedom


@kernel
def hamiltonian_move(
    rng: np.random.Generator,
    data: Observations,
    priors: Priors,
    theta: Parameters,
    chain: Chain,
    tuning: Tuning,
) -> tuple[Chain, float]:
    """Move ``theta`` in place; return the chain there, and the chance of acceptance.

    The excluded slabs are integrated out, so the caller must redraw them afterwards.
    """
    start, seat = _pack(theta), seats(theta)
    free = _free_positions(priors, theta, len(start))
    log_density, gradient, curvature = _log_posterior(data, priors, theta, chain, start)
    n = len(free)
    root = np.zeros((n + 1, n + 1))
    for i in range(n):
        for j in range(i + 1):
            root[i, j] = tuning.expansion.information[seat[free[i]], seat[free[j]]]
        root[i, i] += curvature[free[i]]
    factorise(root, 0.0)

    # In coordinates where the metric is the identity, momentum is standard normal.
    momentum, position, work = np.empty(n), start.copy(), np.empty(n)
    for i in range(n):
        momentum[i] = rng.standard_normal()
        log_density -= 0.5 * momentum[i] ** 2
    size, moved, log_ratio = tuning.step_size * (0.5 + rng.random()), chain, 0.0
    for step in range(_LEAPFROG_STEPS + 1):
        kick = size if 0 < step < _LEAPFROG_STEPS else 0.5 * size
        for i in range(n):
            work[i] = gradient[free[i]]
            for j in range(i):
                work[i] -= root[i, j] * work[j]
            work[i] /= root[i, i]
            momentum[i] += kick * work[i]
        if step == _LEAPFROG_STEPS:
            break
        inside = True
        for i in range(n - 1, -1, -1):
            work[i] = momentum[i]
            for j in range(i + 1, n):
                work[i] -= root[j, i] * work[j]
            work[i] /= root[i, i]
            position[free[i]] += size * work[i]
            inside &= abs(position[free[i]]) < _FARTHEST
        if not inside:
            log_ratio = -np.inf
            break
        _unpack(position, theta)
        moved = run_filter(data, priors, theta)
        log_ratio, gradient, _ = _log_posterior(data, priors, theta, moved, position)

    for i, now in enumerate(seats(theta)):
        if now != seat[i]:
            log_ratio = -np.inf  # The way back would have another metric.
    for i in range(n):
        log_ratio -= 0.5 * momentum[i] ** 2
    chance = math.exp(min(log_ratio - log_density, 0.0)) if math.isfinite(log_ratio) else 0.0
    if rng.random() < chance:
        return moved, chance
    _unpack(start, theta)
    return chain, chance


def first_tuning(data: Observations, priors: Priors, theta: Parameters) -> Tuning:
    """A guess from one point."""
    return Tuning(expand(data, priors, theta, run_filter(data, priors, theta)), _FIRST_STEP_SIZE)


def expand(data: Observations, priors: Priors, theta: Parameters, chain: Chain) -> Expansion:
    """The expansion at ``theta``. The dates' scores give the information, as outer products."""
    stay, scale, tail = scores(data, theta, chain)
    scale_design = np.vstack([np.ones_like(tail), data.scale_design])
    blocks = [
        *(row * data.transition_design for row in stay),
        *(row * scale_design for row in scale),
    ]
    order = np.argsort(seats(theta))
    by_date = np.vstack(blocks + [tail] * len(theta.excess_dof))[order]
    coefficients = masked(priors.transition, theta.transition_included, theta.transition_slab)
    centre = _pack(theta._replace(transition_slab=coefficients))[order]
    return Expansion(centre, by_date.sum(axis=1), by_date @ by_date.T)


@kernel
def scores(data: Observations, theta: Parameters, chain: Chain) -> Scores:
    """Fisher's identity: the slopes given the states, averaged over the smoothed states."""
    ratio, (n_states, n_dates) = (
        hmm.smoothing_ratio(chain.forward, chain.transition),
        chain.stay_logit.shape,
    )
    stay, scale = np.zeros((n_states, n_dates)), np.empty((n_states, n_dates))
    tail, student, excess = np.zeros(n_dates), len(theta.excess_dof) > 0, theta.excess_dof.sum()
    dof, present = LOWEST_DOF + excess, data.present
    # numba has no digamma. A rough slope only bends the path, and the move stays exact.
    constant = (log_student_constant(1.001 * dof) - log_student_constant(0.999 * dof)) / (
        0.002 * dof
    )
    for k in range(n_states):
        predicted, filtered = chain.forward.predicted[k], chain.forward.filtered[k]
        surprise, stays, squares = ratio[k], chain.transition[k, k], chain.emissions.square[k]
        for t in range(n_dates - 1):
            was_here, still_here = predicted[t] * surprise[t], filtered[t] * surprise[t + 1]
            stay[k, t + 1] = stays[t + 1] * (still_here - was_here)
        for t in range(n_dates):
            here = predicted[t] * surprise[t] * present[t]
            pull = squares[t] * (dof + 1) / (dof + squares[t]) if student else squares[t]
            scale[k, t] = here * (pull - 1)
            if student:
                slope = constant + 0.5 * (pull * (1 / dof) - log(1 + squares[t] * (1 / dof)))
                tail[t] += here * excess * slope
    return Scores(stay, scale, tail)


@kernel
def _log_posterior(
    data: Observations, priors: Priors, theta: Parameters, chain: Chain, position: Floats
) -> tuple[float, Floats, Floats]:
    """The log density at ``position``, its gradient, and a fixed guess at the prior's curvature."""
    slopes, total = scores(data, theta, chain), _sum(chain.forward.log_density)
    gradient, curvature, i = np.zeros(len(position)), np.ones(len(position)), 0
    for k in range(len(theta.variance)):
        for j in range(len(data.transition_design)):
            if is_in(priors.transition, theta.transition_included, j):
                curvature[i] = priors.transition.sd[j] ** -2
                total -= 0.5 * curvature[i] * position[i] ** 2
                gradient[i] = _dot(slopes.stay[k], data.transition_design[j])
                gradient[i] -= curvature[i] * position[i]
            i += 1
    for k in range(len(theta.variance)):
        # σ² is inverse-gamma, and scales the prior of the state's included mean coefficients.
        power, squares = 2 * priors.mean.variance_shape, 2 * priors.mean.variance_scale
        for j in range(len(data.mean_design)):
            if is_in(priors.mean, theta.mean_included, j):
                power += 1
                squares += (theta.mean_slab[k, j] / priors.mean.sd[j]) ** 2
        total -= power * position[i] + 0.5 * squares / theta.variance[k]
        gradient[i] = _sum(slopes.scale[k]) - power + squares / theta.variance[k]
        curvature[i] = 2 * power
        i += 1
        for j in range(len(data.scale_design)):
            curvature[i] = priors.scale_sd**-2
            total -= 0.5 * curvature[i] * position[i] ** 2
            gradient[i] = _dot(slopes.scale[k], data.scale_design[j]) - curvature[i] * position[i]
            i += 1
    for excess in theta.excess_dof:
        total += priors.dof_shape * position[i] - priors.dof_rate * excess
        gradient[i] = _sum(slopes.tail) + priors.dof_shape - priors.dof_rate * excess
        curvature[i] = priors.dof_shape
    return total, gradient, curvature


@kernel
def _sum(values: Floats) -> float:
    total = 0.0
    for t in range(len(values)):
        total += values[t]
    return total


@kernel
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for t in range(len(first)):
        total += first[t] * second[t]
    return total


@kernel
def _pack(theta: Parameters) -> Floats:
    (n_states, n_terms), n_slopes = theta.transition_slab.shape, theta.scale_slope.shape[1]
    position = np.empty(n_states * (n_terms + 1 + n_slopes) + len(theta.excess_dof))
    for k in range(n_states):
        for j in range(n_terms):
            position[k * n_terms + j] = theta.transition_slab[k, j]
        first = n_states * n_terms + k * (1 + n_slopes)
        position[first] = 0.5 * math.log(theta.variance[k])
        for j in range(n_slopes):
            position[first + 1 + j] = theta.scale_slope[k, j]
    if len(theta.excess_dof):
        position[-1] = math.log(theta.excess_dof[0])
    return position


@kernel
def _unpack(position: Floats, theta: Parameters) -> None:
    (n_states, n_terms), n_slopes = theta.transition_slab.shape, theta.scale_slope.shape[1]
    for k in range(n_states):
        for j in range(n_terms):
            theta.transition_slab[k, j] = position[k * n_terms + j]
        first = n_states * n_terms + k * (1 + n_slopes)
        theta.variance[k] = math.exp(2 * position[first])
        for j in range(n_slopes):
            theta.scale_slope[k, j] = position[first + 1 + j]
    if len(theta.excess_dof):
        theta.excess_dof[0] = math.exp(position[-1])


@kernel
def seats(theta: Parameters) -> Ints:
    """Where each entry of the vector goes once the states are in order of σ."""
    (n_states, n_terms), n_scales = theta.transition_slab.shape, 1 + theta.scale_slope.shape[1]
    seat = np.arange(n_states * (n_terms + n_scales) + len(theta.excess_dof))
    for k, own in enumerate(theta.variance):
        shift = -k
        for other, variance in enumerate(theta.variance):
            shift += variance < own or (variance == own and other < k)
        for j in range(n_terms):
            seat[k * n_terms + j] += shift * n_terms
        for j in range(n_scales):
            seat[n_states * n_terms + k * n_scales + j] += shift * n_scales
    return seat


@kernel
def _free_positions(priors: Priors, theta: Parameters, size: int) -> Ints:
    """All of the vector but the excluded transition slabs."""
    n_slab, n_terms = theta.transition_slab.size, theta.transition_slab.shape[1]
    free, n = np.empty(size, np.int64), 0
    for i in range(size):
        if i >= n_slab or is_in(priors.transition, theta.transition_included, i % n_terms):
            free[n] = i
            n += 1
    return free[:n]
