"""Hamiltonian moves on a regime model's transitions, scales and tails, with the states summed out.

Given the state path these parameters barely move, because the path says far more about them
than the data do.
"""

import math
from typing import NamedTuple

import numpy as np

from cryptobayes.arrays import Floats, Ints
from cryptobayes.samplers.kernels.compiler import kernel
from cryptobayes.samplers.kernels.nhpg.filtering import (
    FilterPass,
    log_likelihood,
    run_filter,
    scores,
)
from cryptobayes.samplers.kernels.nhpg.state import Observations, RegimeParameters, RegimePriors
from cryptobayes.samplers.kernels.nhpg.vector import (
    Blocks,
    Expansion,
    blocks,
    expand,
    pack,
    sorted_positions,
    unpack,
)
from cryptobayes.samplers.kernels.regression.conjugate import factorise, is_in

_LEAPFROG_STEPS = 4
_FIRST_STEP_SIZE = 0.3
# Past this a log scale would overflow, and the posterior has no mass there.
_FARTHEST = 200.0


class Tuning(NamedTuple):
    """Learned during warm-up, then fixed."""

    expansion: Expansion  # averaged over the draws
    step_size: float


class _Target(NamedTuple):
    """The log posterior at one point of the vector."""

    log_density: float
    gradient: Floats
    prior_curvature: Floats  # a guess that does not depend on the point, as the metric may not


def first_tuning(data: Observations, priors: RegimePriors, theta: RegimeParameters) -> Tuning:
    """A guess from one point."""
    return Tuning(expand(data, priors, theta, run_filter(data, priors, theta)), _FIRST_STEP_SIZE)


@kernel
def hamiltonian_move(
    rng: np.random.Generator,
    data: Observations,
    priors: RegimePriors,
    theta: RegimeParameters,
    filtered: FilterPass,
    tuning: Tuning,
) -> tuple[FilterPass, float]:
    """Move ``theta`` in place; return the filter there, and the chance of acceptance.

    The excluded slabs are integrated out, so the caller must redraw them afterwards.
    """
    at = blocks(theta)
    start = pack(theta, at)
    order = sorted_positions(theta, at)
    free = _free_positions(priors, theta, at)
    target = _log_posterior(data, priors, theta, filtered, at, start)
    root = _metric_root(tuning.expansion.information, target.prior_curvature, order, free)

    # In coordinates where the metric is the identity, momentum is standard normal.
    momentum = np.empty(len(free))
    for i in range(len(free)):
        momentum[i] = rng.standard_normal()
    log_start = target.log_density - 0.5 * _dot(momentum, momentum)
    step_size = tuning.step_size * (0.5 + rng.random())

    vector = start.copy()
    moved = filtered
    valid = True
    _kick(momentum, 0.5 * step_size, target.gradient, root, free)
    for step in range(1, _LEAPFROG_STEPS + 1):
        valid = _drift(vector, step_size, momentum, root, free)
        if not valid:
            break
        unpack(vector, at, theta)
        moved = run_filter(data, priors, theta)
        target = _log_posterior(data, priors, theta, moved, at, vector)
        share = 1.0 if step < _LEAPFROG_STEPS else 0.5
        _kick(momentum, share * step_size, target.gradient, root, free)

    # If the order of σ has changed, the way back would have another metric.
    for i, position in enumerate(sorted_positions(theta, at)):
        valid &= position == order[i]
    log_end = target.log_density - 0.5 * _dot(momentum, momentum)
    chance = math.exp(min(log_end - log_start, 0.0)) if valid and math.isfinite(log_end) else 0.0
    if rng.random() < chance:
        return moved, chance
    unpack(start, at, theta)
    return filtered, chance


@kernel
def _free_positions(priors: RegimePriors, theta: RegimeParameters, at: Blocks) -> Ints:
    """All of the vector but the excluded slabs."""
    is_free = np.ones(at.size, np.bool_)
    for positions in at.stay:
        for j, i in enumerate(positions):
            is_free[i] = is_in(priors.transition, theta.transition_included, j)
    for j, i in enumerate(at.scale):
        is_free[i] = is_in(priors.scale, theta.scale_included, j)
    return np.nonzero(is_free)[0]


@kernel
def _metric_root(information: Floats, prior_curvature: Floats, order: Ints, free: Ints) -> Floats:
    """The lower Cholesky factor L of the free entries' posterior precision, in the top left."""
    root = np.zeros((len(free) + 1, len(free) + 1))
    for i in range(len(free)):
        for j in range(i + 1):
            root[i, j] = information[order[free[i]], order[free[j]]]
        root[i, i] += prior_curvature[free[i]]
    factorise(root, 0.0)
    return root


@kernel
def _kick(momentum: Floats, size: float, gradient: Floats, root: Floats, free: Ints) -> None:
    """Add ``size`` times L⁻¹ gradient to the momentum."""
    force = np.empty(len(free))
    for i in range(len(free)):
        force[i] = gradient[free[i]]
        for j in range(i):
            force[i] -= root[i, j] * force[j]
        force[i] /= root[i, i]
        momentum[i] += size * force[i]


@kernel
def _drift(vector: Floats, size: float, momentum: Floats, root: Floats, free: Ints) -> bool:
    """Add ``size`` times L'⁻¹ momentum to the vector; return whether it is still in range."""
    velocity = np.empty(len(free))
    inside = True
    for i in range(len(free) - 1, -1, -1):
        velocity[i] = momentum[i]
        for j in range(i + 1, len(free)):
            velocity[i] -= root[j, i] * velocity[j]
        velocity[i] /= root[i, i]
        vector[free[i]] += size * velocity[i]
        inside &= abs(vector[free[i]]) < _FARTHEST
    return inside


@kernel
def _log_posterior(
    data: Observations,
    priors: RegimePriors,
    theta: RegimeParameters,
    filtered: FilterPass,
    at: Blocks,
    vector: Floats,
) -> _Target:
    """At ``vector``, which ``theta`` and ``filtered`` must match."""
    slopes = scores(data, theta, filtered)
    total = log_likelihood(filtered)
    gradient = np.zeros(at.size)
    curvature = np.ones(at.size)
    for k in range(len(theta.variance)):
        for j, i in enumerate(at.stay[k]):
            if is_in(priors.transition, theta.transition_included, j):
                curvature[i] = priors.transition.sd[j] ** -2
                total -= 0.5 * curvature[i] * vector[i] ** 2
                gradient[i] = _dot(slopes.stay[k], data.transition_design[j])
                gradient[i] -= curvature[i] * vector[i]

        power, squares = _sigma_prior(priors, theta, k)
        i = at.log_sigma[k]
        curvature[i] = 2 * power
        total -= power * vector[i] + 0.5 * squares / theta.variance[k]
        gradient[i] = _sum(slopes.scale[k]) - power + squares / theta.variance[k]

        for j, i in enumerate(at.scale_slope[k]):
            curvature[i] = priors.scale_sd**-2
            total -= 0.5 * curvature[i] * vector[i] ** 2
            gradient[i] = _dot(slopes.scale[k], data.volatility_design[j])
            gradient[i] -= curvature[i] * vector[i]

    for j, i in enumerate(at.scale):
        if is_in(priors.scale, theta.scale_included, j):
            curvature[i] = priors.scale.sd[j] ** -2
            total -= 0.5 * curvature[i] * vector[i] ** 2
            gradient[i] = -curvature[i] * vector[i]
            for k in range(len(theta.variance)):
                gradient[i] += _dot(slopes.scale[k], data.scale_design[j])

    for j, i in enumerate(at.log_excess_dof):
        curvature[i] = priors.dof_shape
        total += priors.dof_shape * vector[i] - priors.dof_rate * theta.excess_dof[j]
        gradient[i] = _sum(slopes.tail) + priors.dof_shape - priors.dof_rate * theta.excess_dof[j]
    return _Target(total, gradient, curvature)


@kernel
def _sigma_prior(priors: RegimePriors, theta: RegimeParameters, state: int) -> tuple[float, float]:
    """(a, b) in the density σ^-a exp(-b / 2σ²) of log σ, given the state's mean coefficients.

    σ² is inverse-gamma, and scales the prior of those that are included.
    """
    power = 2 * priors.mean.variance_shape
    squares = 2 * priors.mean.variance_scale
    for j in range(len(priors.mean.sd)):
        if is_in(priors.mean, theta.mean_included, j):
            power += 1
            squares += (theta.mean_slab[state, j] / priors.mean.sd[j]) ** 2
    return power, squares


# As plain loops these vectorise, which numba's own sum does not.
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
