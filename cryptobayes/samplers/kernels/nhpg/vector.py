"""The parameters that move with the states summed out, as one unconstrained vector.

Only this file knows the vector's layout. A chain may swap the states' labels at any time, so what
warm-up learns about the vector is kept with the states in order of σ.
"""

import math
from typing import NamedTuple

import numpy as np

from cryptobayes.arrays import Floats, Ints
from cryptobayes.samplers.kernels.compiler import kernel
from cryptobayes.samplers.kernels.nhpg.emission import scale_coefficients
from cryptobayes.samplers.kernels.nhpg.filtering import FilterPass, scores
from cryptobayes.samplers.kernels.nhpg.state import Observations, RegimeParameters, RegimePriors
from cryptobayes.samplers.kernels.regression.conjugate import masked


class Blocks(NamedTuple):
    """The positions of each parameter in the vector."""

    stay: Ints  # (state, term): the transition slab
    log_sigma: Ints  # (state,)
    scale_slope: Ints  # (state, term)
    scale: Ints  # (term,): the scale slab
    log_excess_dof: Ints  # (1,), or empty for normal tails
    size: int


class Expansion(NamedTuple):
    """The log-likelihood to second order in the vector, with the states in order of σ."""

    centre: Floats
    slope: Floats
    information: Floats


@kernel
def blocks(theta: RegimeParameters) -> Blocks:
    """Every state's transitions, then each state's σ with its slopes, then what they all share."""
    n_states, n_stay = theta.transition_slab.shape
    n_slopes = theta.scale_slope.shape[1]
    stay = np.arange(n_states * n_stay).reshape(n_states, n_stay)
    log_sigma = np.empty(n_states, np.int64)
    scale_slope = np.empty((n_states, n_slopes), np.int64)
    for k in range(n_states):
        log_sigma[k] = stay.size + k * (1 + n_slopes)
        for j in range(n_slopes):
            scale_slope[k, j] = log_sigma[k] + 1 + j
    n_by_state = stay.size + log_sigma.size + scale_slope.size
    scale = np.arange(n_by_state, n_by_state + len(theta.scale_slab))
    size = n_by_state + len(scale) + len(theta.excess_dof)
    log_excess_dof = np.arange(n_by_state + len(scale), size)
    return Blocks(stay, log_sigma, scale_slope, scale, log_excess_dof, size)


@kernel
def pack(theta: RegimeParameters, at: Blocks) -> Floats:
    """The vector of ``theta``."""
    vector = np.empty(at.size)
    for k in range(len(theta.variance)):
        for j, i in enumerate(at.stay[k]):
            vector[i] = theta.transition_slab[k, j]
        vector[at.log_sigma[k]] = 0.5 * math.log(theta.variance[k])
        for j, i in enumerate(at.scale_slope[k]):
            vector[i] = theta.scale_slope[k, j]
    for j, i in enumerate(at.scale):
        vector[i] = theta.scale_slab[j]
    for j, i in enumerate(at.log_excess_dof):
        vector[i] = math.log(theta.excess_dof[j])
    return vector


@kernel
def unpack(vector: Floats, at: Blocks, theta: RegimeParameters) -> None:
    """Write the vector into ``theta``."""
    for k in range(len(theta.variance)):
        for j, i in enumerate(at.stay[k]):
            theta.transition_slab[k, j] = vector[i]
        theta.variance[k] = math.exp(2 * vector[at.log_sigma[k]])
        for j, i in enumerate(at.scale_slope[k]):
            theta.scale_slope[k, j] = vector[i]
    for j, i in enumerate(at.scale):
        theta.scale_slab[j] = vector[i]
    for j, i in enumerate(at.log_excess_dof):
        theta.excess_dof[j] = math.exp(vector[i])


@kernel
def sorted_positions(theta: RegimeParameters, at: Blocks) -> Ints:
    """Where each entry of the vector goes once the states are in order of σ."""
    position = np.arange(at.size)
    for k, own in enumerate(theta.variance):
        rank = 0
        for other, variance in enumerate(theta.variance):
            rank += variance < own or (variance == own and other < k)
        for j, i in enumerate(at.stay[k]):
            position[i] = at.stay[rank, j]
        position[at.log_sigma[k]] = at.log_sigma[rank]
        for j, i in enumerate(at.scale_slope[k]):
            position[i] = at.scale_slope[rank, j]
    return position


def expand(
    data: Observations, priors: RegimePriors, theta: RegimeParameters, filtered: FilterPass
) -> Expansion:
    """The expansion at ``theta``. The dates' scores give the information, as outer products."""
    at = blocks(theta)
    slopes = scores(data, theta, filtered)
    by_date = np.empty((at.size, len(data.response)))
    by_date[at.stay] = slopes.stay[:, None] * data.transition_design
    by_date[at.log_sigma] = slopes.scale
    by_date[at.scale_slope] = slopes.scale[:, None] * data.volatility_design
    by_date[at.scale] = slopes.scale.sum(axis=0) * data.scale_design
    by_date[at.log_excess_dof] = slopes.tail
    stay = masked(priors.transition, theta.transition_included, theta.transition_slab)
    (scale,) = scale_coefficients(priors, theta)
    centre = pack(theta._replace(transition_slab=stay, scale_slab=scale), at)
    order = np.argsort(sorted_positions(theta, at))
    by_date = by_date[order]
    return Expansion(centre[order], by_date.sum(axis=1), by_date @ by_date.T)
