"""The regime-switching regression's likelihood and its slopes, with the states summed out."""

from typing import NamedTuple

import numpy as np

from cryptobayes.arrays import Floats
from cryptobayes.samplers.kernels import hmm
from cryptobayes.samplers.kernels.compiler import kernel
from cryptobayes.samplers.kernels.nhpg.emission import (
    Emissions,
    emission_scores,
    emit,
    scale_coefficients,
)
from cryptobayes.samplers.kernels.nhpg.state import Observations, RegimeParameters, RegimePriors
from cryptobayes.samplers.kernels.numerics.elementary import exp
from cryptobayes.samplers.kernels.regression.conjugate import masked, predict


class FilterPass(NamedTuple):
    """One pass of the filter at given parameters, with all that went into it."""

    emissions: Emissions
    stay_logit: Floats  # (state, date)
    transition: Floats  # (state, state, date)
    forward: hmm.Filtered


class Scores(NamedTuple):
    """The log-likelihood's slope in each date's predictors."""

    stay: Floats  # (state, date): in the logit of staying
    scale: Floats  # (state, date): in the log scale
    tail: Floats  # (date,): in the log of the excess degrees of freedom


@kernel
def run_filter(data: Observations, priors: RegimePriors, theta: RegimeParameters) -> FilterPass:
    """Filter the series from a uniform first state."""
    stay = masked(priors.transition, theta.transition_included, theta.transition_slab)
    emissions = emit(data, priors, theta, scale_coefficients(priors, theta))
    return refilter(data, priors, emissions, stay, theta.destination)


@kernel
def refilter(
    data: Observations,
    priors: RegimePriors,
    emissions: Emissions,
    stay: Floats,
    destination: Floats,
) -> FilterPass:
    """Filter given emissions, under the transition coefficients ``stay`` (state, term)."""
    stay_logit = predict(stay, data.transition_design)
    for row in stay_logit:
        for t in range(len(row)):
            row[t] += priors.stay_offset
    transition = transition_matrices(stay_logit, destination)
    return _filter(emissions, stay_logit, transition)


@kernel
def reemit(filtered: FilterPass, emissions: Emissions) -> FilterPass:
    """Filter other emissions under the same transitions."""
    return _filter(emissions, filtered.stay_logit, filtered.transition)


@kernel
def _filter(emissions: Emissions, stay_logit: Floats, transition: Floats) -> FilterPass:
    uniform = np.full(len(transition), 1 / len(transition))
    forward = hmm.forward_filter(uniform, transition, emissions.log_density)
    return FilterPass(emissions, stay_logit, transition, forward)


@kernel
def log_likelihood(filtered: FilterPass) -> float:
    """Of the whole standardised series."""
    log_density = filtered.forward.log_density
    total = 0.0
    for t in range(len(log_density)):
        total += log_density[t]
    return total


def smoothed(filtered: FilterPass) -> Floats:
    """P(s_t | all of y), of shape (state, date)."""
    return hmm.smooth(filtered.forward, filtered.transition)


@kernel
def transition_matrices(stay_logit: Floats, destination: Floats) -> Floats:
    """Stay with the logit's chance, or else leave for a destination."""
    n_states, n_dates = stay_logit.shape
    transition = np.empty((n_states, n_states, n_dates))
    leave = np.empty(n_dates)
    for i in range(n_states):
        for t in range(n_dates):
            # Both chances come from the odds, so the smaller keeps its precision.
            odds = exp(-abs(stay_logit[i, t]))
            larger = 1 / (1 + odds)
            transition[i, i, t] = larger if stay_logit[i, t] >= 0 else odds * larger
            leave[t] = odds * larger if stay_logit[i, t] >= 0 else larger
        for other in range(n_states - 1):
            chance = transition[i, other + (other >= i)]
            share = destination[i, other]
            for t in range(n_dates):
                chance[t] = leave[t] * share
    return transition


@kernel
def scores(data: Observations, theta: RegimeParameters, filtered: FilterPass) -> Scores:
    """Fisher's identity: the slopes given the states, averaged over the smoothed states."""
    forward = filtered.forward
    ratios = hmm.smoothing_ratio(forward, filtered.transition)
    n_states, n_dates = ratios.shape
    stay = np.zeros((n_states, n_dates))
    chances = np.empty((n_states, n_dates))
    for k in range(n_states):
        before, after, ratio = forward.predicted[k], forward.filtered[k], ratios[k]
        staying = filtered.transition[k, k]
        for t in range(n_dates):
            chances[k, t] = before[t] * ratio[t]
        # The chance of having stayed, less what the logit expected from the chance of being there.
        for t in range(n_dates - 1):
            stay[k, t + 1] = staying[t + 1] * (after[t] * ratio[t + 1] - chances[k, t])
    scale, tail = emission_scores(data, theta, filtered.emissions, chances)
    return Scores(stay, scale, tail)
