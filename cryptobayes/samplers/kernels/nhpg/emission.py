"""The distribution of y_t given its state: Normal or Student-t, with a moving scale.

No other kernel knows its form. The PyMC graph states it again, and the tests compare the two.
"""

import math
from typing import NamedTuple

import numpy as np

from cryptobayes.arrays import Floats, Ints
from cryptobayes.samplers.kernels.compiler import inlined, kernel
from cryptobayes.samplers.kernels.nhpg.state import Observations, RegimeParameters, RegimePriors
from cryptobayes.samplers.kernels.numerics.elementary import exp, log
from cryptobayes.samplers.kernels.regression.conjugate import masked, predict

# Above this, the variance exists.
LOWEST_DOF = 2.0


class Emissions(NamedTuple):
    """Each state's view of each date; all are of shape (state, date)."""

    log_scale: Floats  # apart from the state's σ
    square: Floats  # the squared residual over the squared scale
    log_density: Floats  # 0 on a date with no value


class EmissionScores(NamedTuple):
    """The slopes of the log-likelihood in each date's emission."""

    scale: Floats  # (state, date): in the log scale
    tail: Floats  # (date,): in the log of the excess degrees of freedom


@kernel
def scale_coefficients(priors: RegimePriors, theta: RegimeParameters) -> Floats:
    """``indicator * slab`` of the scale equation, as one row."""
    slab = theta.scale_slab.reshape(1, len(theta.scale_slab))
    return masked(priors.scale, theta.scale_included, slab)


@kernel
def emit(
    data: Observations, priors: RegimePriors, theta: RegimeParameters, scale: Floats
) -> Emissions:
    """Evaluate every state's regression on every date, under the coefficients ``scale``."""
    # The fitted means become the squares in place.
    square = predict(masked(priors.mean, theta.mean_included, theta.mean_slab), data.mean_design)
    log_scale = predict(theta.scale_slope, data.volatility_design)
    shared = predict(scale, data.scale_design)[0]
    relative_precision = np.ones(len(shared))
    log_density = np.empty(square.shape)
    response, present = data.response, data.present
    student = _is_student(theta)
    dof = _dof(theta)
    inverse_dof = 1 / dof
    for k in range(len(square)):
        precision = 1 / theta.variance[k]
        constant = _log_student_constant(dof) if student else -0.5 * math.log(2 * math.pi)
        constant += 0.5 * math.log(precision)
        squares, scales, densities = square[k], log_scale[k], log_density[k]
        for t in range(len(response)):
            scales[t] += shared[t]
        # Where all states share their slopes, the first state's exponentials serve the others.
        if len(data.volatility_design) or (k == 0 and len(data.scale_design)):
            for t in range(len(response)):
                relative_precision[t] = exp(-2 * scales[t])
        for t in range(len(response)):
            squares[t] = (response[t] - squares[t]) ** 2 * precision * relative_precision[t]
        for t in range(len(response)):
            penalty = (dof + 1) * log(1 + squares[t] * inverse_dof) if student else squares[t]
            density = constant - scales[t] - 0.5 * penalty
            densities[t] = density if present[t] else 0.0
    return Emissions(log_scale, square, log_density)


@kernel
def emission_scores(
    data: Observations, theta: RegimeParameters, emissions: Emissions, smoothed: Floats
) -> EmissionScores:
    """The slopes given the states, averaged over their ``smoothed`` probabilities (state, date)."""
    n_states, n_dates = smoothed.shape
    scale = np.empty((n_states, n_dates))
    tail = np.zeros(n_dates)
    student = _is_student(theta)
    dof = _dof(theta)
    excess = theta.excess_dof.sum()
    # numba has no digamma. A rough slope only bends a Hamiltonian path, and the move stays exact.
    rise = _log_student_constant(1.001 * dof) - _log_student_constant(0.999 * dof)
    constant_slope = rise / (0.002 * dof)
    present = data.present
    for k in range(n_states):
        chances, squares = smoothed[k], emissions.square[k]
        for t in range(n_dates):
            chance = chances[t] * present[t]
            weighted = squares[t] * (dof + 1) / (dof + squares[t]) if student else squares[t]
            scale[k, t] = chance * (weighted - 1)
            if student:
                slope = 0.5 * (weighted * (1 / dof) - log(1 + squares[t] * (1 / dof)))
                tail[t] += chance * excess * (constant_slope + slope)
    return EmissionScores(scale, tail)


@kernel
def draw_precisions(
    rng: np.random.Generator, theta: RegimeParameters, emissions: Emissions, path: Ints
) -> Floats:
    """Each date's precision relative to its state's, given which the emission is Normal.

    A Student-t variable is a Normal one with a gamma precision, which is drawn here.
    """
    precision = np.ones(len(path))
    if theta.scale_slope.size or theta.scale_slab.size:
        for t in range(len(path)):
            precision[t] = exp(-2 * emissions.log_scale[path[t], t])
    if _is_student(theta):
        dof = _dof(theta)
        for t in range(len(path)):
            square = emissions.square[path[t], t]
            precision[t] *= 2 * rng.standard_gamma(0.5 * (dof + 1)) / (dof + square)
    return precision


@kernel
def draw_emission(
    rng: np.random.Generator, theta: RegimeParameters, state: int, mean: float, log_scale: float
) -> float:
    """One value in ``state``. ``log_scale`` is apart from that state's σ."""
    shock = rng.standard_t(_dof(theta)) if _is_student(theta) else rng.standard_normal()
    return mean + math.sqrt(theta.variance[state]) * math.exp(log_scale) * shock


@inlined
def _is_student(theta: RegimeParameters) -> bool:
    return len(theta.excess_dof) > 0


@inlined
def _dof(theta: RegimeParameters) -> float:
    return LOWEST_DOF + theta.excess_dof.sum()


@kernel
def _log_student_constant(dof: float) -> float:
    """The log density of a standard Student-t at 0."""
    return math.lgamma(0.5 * (dof + 1)) - math.lgamma(0.5 * dof) - 0.5 * math.log(dof * math.pi)
