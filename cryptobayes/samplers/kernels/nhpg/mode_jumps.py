"""Independence Metropolis-Hastings jumps between a regime model's modes.

A mode's proposal is the prior times a Gaussian stand-in for the likelihood, so it is drawn as any
regression is, and the prior cancels from the ratio. The real likelihood has the states summed out.
The scale equation and the tails are held, and destinations are proposed from their prior.
"""

import math
from typing import NamedTuple

import numpy as np

from cryptobayes.arrays import Floats, Ints
from cryptobayes.samplers.kernels.compiler import kernel
from cryptobayes.samplers.kernels.hmm import choose
from cryptobayes.samplers.kernels.nhpg.filtering import (
    log_likelihood,
    run_filter,
)
from cryptobayes.samplers.kernels.nhpg.state import Observations, RegimeParameters, RegimePriors
from cryptobayes.samplers.kernels.nhpg.sweep import draw_destinations
from cryptobayes.samplers.kernels.regression.conjugate import (
    CrossProducts,
    SpikeSlab,
    draw_coefficients,
    log_evidence,
    masked,
)


class StandIns(NamedTuple):
    """One equation at each mode."""

    chance: Floats  # (mode, candidate): of being included
    matrix: Floats  # (mode, state, term + 1, term + 1): as in CrossProducts
    n_rows: Floats  # (mode, state)


class Mixture(NamedTuple):
    """The proposal: a mode by its weight, then the states' labels at random."""

    weight: Floats  # (mode,)
    mean: StandIns
    transition: StandIns
    labellings: Ints  # (state!, state): every permutation


@kernel
def jump_between_modes(
    rng: np.random.Generator,
    data: Observations,
    priors: RegimePriors,
    theta: RegimeParameters,
    mixture: Mixture,
    tries: int,
) -> tuple[RegimeParameters, int]:
    """Return the parameters after ``tries`` proposals, and how many were accepted."""
    current = _log_likelihood(data, priors, theta) - _log_mixture_gain(mixture, priors, theta)
    jumps = 0
    for _ in range(tries):
        mode = choose(mixture.weight, rng.random())
        trial = _propose(rng, mixture, mode, priors, theta)
        needed = current - rng.standard_exponential()
        fit = _log_likelihood(data, priors, trial)
        # The mixture's density is at least this one mode's part, which settles most rejections.
        if fit - math.log(mixture.weight[mode]) - _log_gain(mixture, mode, priors, trial) > needed:
            importance = fit - _log_mixture_gain(mixture, priors, trial)
            if importance > needed:
                theta = trial
                current = importance
                jumps += 1
    return theta, jumps


@kernel
def log_importance(
    rng: np.random.Generator,
    data: Observations,
    priors: RegimePriors,
    theta: RegimeParameters,
    mixture: Mixture,
    draws: int,
) -> Floats:
    """Log importance weights (mode, draw), whose means estimate the modes' relative masses."""
    weights = np.empty((len(mixture.weight), draws))
    for mode in range(len(weights)):
        for i in range(draws):
            trial = _propose(rng, mixture, mode, priors, theta)
            gain = _log_gain(mixture, mode, priors, trial)
            weights[mode, i] = _log_likelihood(data, priors, trial) - gain
    return weights


@kernel
def _log_likelihood(data: Observations, priors: RegimePriors, theta: RegimeParameters) -> float:
    return log_likelihood(run_filter(data, priors, theta))


@kernel
def _propose(
    rng: np.random.Generator,
    mixture: Mixture,
    mode: int,
    priors: RegimePriors,
    held: RegimeParameters,
) -> RegimeParameters:
    labels = mixture.labellings[int(rng.random() * len(mixture.labellings))]
    mean_included, mean_slab, variance = _draw(rng, mixture.mean, mode, priors.mean, labels)
    stay_included, stay_slab, _ = _draw(rng, mixture.transition, mode, priors.transition, labels)
    destination = np.full(held.destination.shape, priors.concentration)
    draw_destinations(rng, destination)
    return RegimeParameters(
        mean_included=mean_included,
        mean_slab=mean_slab,
        variance=variance,
        scale_included=held.scale_included,
        scale_slab=held.scale_slab,
        scale_slope=held.scale_slope,
        excess_dof=held.excess_dof,
        transition_included=stay_included,
        transition_slab=stay_slab,
        destination=destination,
    )


@kernel
def _draw(
    rng: np.random.Generator, stand_ins: StandIns, mode: int, prior: SpikeSlab, labels: Ints
) -> tuple[Ints, Floats, Floats]:
    included = np.empty(stand_ins.chance.shape[1], np.int64)
    for g in range(len(included)):
        included[g] = rng.random() < stand_ins.chance[mode, g]
    slab = np.empty((len(labels), len(prior.sd)))
    variance = np.empty(len(labels))
    for k, source in enumerate(labels):
        for j in range(len(prior.sd)):
            slab[k, j] = rng.standard_normal()
        state = slice(source, source + 1)
        regression = CrossProducts(stand_ins.matrix[mode][state], stand_ins.n_rows[mode][state])
        variance[k] = draw_coefficients(rng, regression, prior, included, slab[k : k + 1])[0]
    return included, slab, variance


@kernel
def _log_mixture_gain(mixture: Mixture, priors: RegimePriors, theta: RegimeParameters) -> float:
    total = -np.inf
    for mode, weight in enumerate(mixture.weight):
        total = np.logaddexp(total, math.log(weight) + _log_gain(mixture, mode, priors, theta))
    return total


@kernel
def _log_gain(mixture: Mixture, mode: int, priors: RegimePriors, theta: RegimeParameters) -> float:
    """The log of a mode's proposal density over the prior, up to a constant that modes share."""
    n_states = len(theta.variance)
    pairs = np.zeros((n_states, n_states))
    shared = _add_gains(
        pairs, mixture.mean, mode, priors.mean, theta.mean_included, theta.mean_slab, theta.variance
    )
    included, slab = theta.transition_included, theta.transition_slab
    unit = np.ones(n_states)
    shared += _add_gains(pairs, mixture.transition, mode, priors.transition, included, slab, unit)
    total = -np.inf
    for labels in mixture.labellings:
        gain = shared
        for k in range(n_states):
            gain += pairs[k, labels[k]]
        total = np.logaddexp(total, gain)
    return total


@kernel
def _add_gains(
    pairs: Floats,
    stand_ins: StandIns,
    mode: int,
    prior: SpikeSlab,
    included: Ints,
    slab: Floats,
    variance: Floats,
) -> float:
    """Add to ``pairs[k, source]`` the log of that source state's stand-in, at state k's values.

    Return what no labelling changes: the indicators' gain, less the stand-ins' evidence.
    """
    regression = CrossProducts(stand_ins.matrix[mode], stand_ins.n_rows[mode])
    coefficients = masked(prior, included, slab)
    p = len(prior.sd)
    for k in range(len(slab)):
        for source in range(len(slab)):
            matrix = regression.matrix[source]
            squares = matrix[p, p]
            for i in range(p):
                fitted = -2 * matrix[p, i]
                for j in range(p):
                    fitted += matrix[i, j] * coefficients[k, j]
                squares += coefficients[k, i] * fitted
            log_variance = regression.n_rows[source] * math.log(variance[k])
            pairs[k, source] -= 0.5 * (squares / variance[k] + log_variance)
    shared = -prior.log_size[0, included.sum()] - log_evidence(regression, prior, included)
    for g, chance in enumerate(stand_ins.chance[mode]):
        shared += math.log(chance) - prior.log_odds[g] if included[g] else math.log(1 - chance)
    return shared
