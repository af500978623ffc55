"""The regime-switching regression as arrays, and its likelihood with the states summed out."""

import math
from typing import NamedTuple

import numpy as np

from cryptobayes.arrays import Flags, Floats, Ints
from cryptobayes.samplers.kernels import hmm
from cryptobayes.samplers.kernels.compiler import kernel
from cryptobayes.samplers.kernels.numerics.elementary import exp, log
from cryptobayes.samplers.kernels.regression.conjugate import SpikeSlab, masked, predict

LOWEST_DOF = 2.0


class Observations(NamedTuple):
    """A standardised series. Column t of each design is what is known when y_t is explained."""

    response: Floats  # (date,), 0 where not present
    present: Flags  # (date,)
    mean_design: Floats  # (term, date)
    transition_design: Floats  # (term, date): column t governs the move from t - 1 to t
    scale_design: Floats  # (term, date): no terms if each state's scale is constant


class Parameters(NamedTuple):
    """The unknowns, named as the PyMC model names them."""

    mean_included: Ints  # (candidate,)
    mean_slab: Floats  # (state, term)
    variance: Floats  # (state,)
    scale_slope: Floats  # (state, term): of the log scale
    excess_dof: Floats  # (1,): degrees of freedom above LOWEST_DOF; empty for normal tails
    transition_included: Ints  # (candidate,)
    transition_slab: Floats  # (state, term)
    destination: Floats  # (state, state - 1): where a leaver goes, among the other states


class Priors(NamedTuple):
    """The priors of ``Parameters``."""

    mean: SpikeSlab
    transition: SpikeSlab
    scale_sd: float
    dof_shape: float  # excess_dof is gamma
    dof_rate: float
    concentration: float  # of the symmetric Dirichlet on each row of destination


class Emissions(NamedTuple):
    """Each state's view of each date; all are of shape (state, date)."""

    log_scale: Floats  # apart from the state's σ
    square: Floats  # the squared residual over the squared scale
    log_density: Floats


class Chain(NamedTuple):
    """The hidden chain at given parameters."""

    emissions: Emissions
    stay_logit: Floats  # (state, date)
    transition: Floats  # (state, state, date)
    forward: hmm.Filtered


@kernel
def run_filter(data: Observations, priors: Priors, theta: Parameters) -> Chain:
    """Filter the series from a uniform first state."""
    stay = masked(priors.transition, theta.transition_included, theta.transition_slab)
    return refilter(data, emit(data, priors, theta), stay, theta.destination)


@kernel
def refilter(data: Observations, emissions: Emissions, stay: Floats, destination: Floats) -> Chain:
    """Filter given emissions, under the transition coefficients ``stay`` (state, term)."""
    stay_logit = predict(stay, data.transition_design)
    transition = transition_matrices(stay_logit, destination)
    uniform = np.full(len(stay), 1 / len(stay))
    forward = hmm.forward_filter(uniform, transition, emissions.log_density)
    return Chain(emissions, stay_logit, transition, forward)


@kernel
def transition_matrices(stay_logit: Floats, destination: Floats) -> Floats:
    """Stay with the logit's chance, or else leave for a destination."""
    n_states, n_dates = stay_logit.shape
    transition, leave = np.empty((n_states, n_states, n_dates)), np.empty(n_dates)
    for i in range(n_states):
        for t in range(n_dates):
            # Both chances come from the odds, so the smaller keeps its precision.
            odds = exp(-abs(stay_logit[i, t]))
            larger = 1 / (1 + odds)
            transition[i, i, t] = larger if stay_logit[i, t] >= 0 else odds * larger
            leave[t] = odds * larger if stay_logit[i, t] >= 0 else larger
        for other in range(n_states - 1):
            chance, share = transition[i, other + (other >= i)], destination[i, other]
            for t in range(n_dates):
                chance[t] = leave[t] * share
    return transition


@kernel
def emit(data: Observations, priors: Priors, theta: Parameters) -> Emissions:
    """Evaluate every state's regression on every date."""
    square = predict(masked(priors.mean, theta.mean_included, theta.mean_slab), data.mean_design)
    log_scale, log_density = predict(theta.scale_slope, data.scale_design), np.empty(square.shape)
    response, present = data.response, data.present
    student, dof = len(theta.excess_dof) > 0, LOWEST_DOF + theta.excess_dof.sum()
    for k in range(len(square)):
        precision, inverse_dof = 1 / theta.variance[k], 1 / dof
        constant = log_student_constant(dof) if student else -0.5 * math.log(2 * math.pi)
        constant += 0.5 * math.log(precision)
        squares, scales, densities = square[k], log_scale[k], log_density[k]
        for t in range(len(response)):
            squares[t] = (response[t] - squares[t]) ** 2 * precision
        for t in range(len(response) if len(data.scale_design) else 0):
            squares[t] *= exp(-2 * scales[t])
        for t in range(len(response)):
            penalty = (dof + 1) * log(1 + squares[t] * inverse_dof) if student else squares[t]
            density = constant - scales[t] - 0.5 * penalty
            densities[t] = density if present[t] else 0.0
    return Emissions(log_scale, square, log_density)


@kernel
def log_student_constant(dof: float) -> float:
    """The log density of a standard Student-t at 0."""
    return math.lgamma(0.5 * (dof + 1)) - math.lgamma(0.5 * dof) - 0.5 * math.log(dof * math.pi)
