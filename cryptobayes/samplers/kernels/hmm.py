"""Filtering, smoothing and path sampling in a hidden Markov chain with K states.

These know nothing of emissions. Dates run along the last axis, so that all but the recursions
themselves vectorise. For T dates:

- ``initial[k]`` is P(s_0 = k);
- ``transition[i, j, t]`` is P(s_t = j | s_{t-1} = i), and is not read at t = 0;
- ``log_emission[k, t]`` is log p(y_t | s_t = k), and 0 where y_t is missing.

The recursions multiply probabilities, which is fast. It is also exact while every state is
predicted with a fair chance, since what underflows is then negligible beside what flows in from
the other states. Otherwise a state that has underflowed may be the only way to explain later data,
and the recursions of ``hmm_in_logs`` take over.

Each recursion is called apart for two states, which lets the compiler unroll that case.
"""

import math
from typing import NamedTuple

import numpy as np

from cryptobayes.arrays import Floats, Ints
from cryptobayes.samplers.kernels import hmm_in_logs
from cryptobayes.samplers.kernels.compiler import inlined, kernel
from cryptobayes.samplers.kernels.hmm_in_logs import SMALLEST_CHANCE, bounded_exp
from cryptobayes.samplers.kernels.numerics.elementary import exp, log


class Filtered(NamedTuple):
    """What the forward pass knows at each date."""

    predicted: Floats  # (K, T): P(s_t | y_0..y_{t-1})
    filtered: Floats  # (K, T): P(s_t | y_0..y_t)
    log_density: Floats  # (T,): log p(y_t | y_0..y_{t-1}); their sum is the log-likelihood
    in_logs: bool  # whether the pass had to work in logs; if not, the next two have no dates
    log_predicted: Floats  # (K, T)
    log_update: Floats  # (K, T): log p(y_t | s_t) - log_density, or log(filtered / predicted)


@kernel
def forward_filter(initial: Floats, transition: Floats, log_emission: Floats) -> Filtered:
    """Run the forward algorithm."""
    n_states, n_dates = log_emission.shape
    shift = np.full(n_dates, -np.inf)
    for k in range(n_states):
        for t in range(n_dates):
            shift[t] = log_emission[k, t] if log_emission[k, t] > shift[t] else shift[t]
    filtered = np.empty(log_emission.shape)
    for k in range(n_states):
        for t in range(n_dates):
            filtered[k, t] = exp(log_emission[k, t] - shift[t])

    predicted = np.empty(log_emission.shape)
    density = np.empty(n_dates)
    if n_states == 2:
        exact = _forward(2, initial, transition, predicted, filtered, density)
    else:
        exact = _forward(n_states, initial, transition, predicted, filtered, density)
    if not exact:
        return _filter_in_logs(initial, transition, log_emission)

    log_density = shift
    for t in range(n_dates):
        log_density[t] += log(density[t])
    no_logs = np.empty((n_states, 0))
    return Filtered(predicted, filtered, log_density, False, no_logs, no_logs)


@inlined
def _forward(
    n_states: int,
    initial: Floats,
    transition: Floats,
    predicted: Floats,
    filtered: Floats,
    density: Floats,
) -> bool:
    """Fill the last three, or give up and return False where underflow could matter.

    On entry ``filtered`` holds the emissions, each date's divided by its largest. ``density``
    comes out in the same units.
    """
    for t in range(len(density)):
        total = 0.0
        for j in range(n_states):
            if t == 0:
                chance = initial[j]
            else:
                chance = 0.0
                for i in range(n_states):
                    # An unsigned index spares numba its test for a negative one.
                    chance += filtered[i, np.uint64(t - 1)] * transition[i, j, t]
                if chance < SMALLEST_CHANCE:
                    return False
            predicted[j, t] = chance
            filtered[j, t] *= chance
            total += filtered[j, t]
        if not total >= SMALLEST_CHANCE:
            return False
        density[t] = total
        for j in range(n_states):
            filtered[j, t] /= total
    return True


@kernel
def _filter_in_logs(initial: Floats, transition: Floats, log_emission: Floats) -> Filtered:
    log_predicted, log_update, log_density = hmm_in_logs.forward(initial, transition, log_emission)
    predicted = np.empty(log_emission.shape)
    filtered = np.empty(log_emission.shape)
    for k in range(len(initial)):
        for t in range(len(log_density)):
            predicted[k, t] = exp(log_predicted[k, t])
            filtered[k, t] = exp(log_predicted[k, t] + log_update[k, t])
    return Filtered(predicted, filtered, log_density, True, log_predicted, log_update)


@kernel
def smoothing_ratio(forward: Filtered, transition: Floats) -> Floats:
    """P(s_t | all of y) / P(s_t | y_0..y_{t-1}), of shape (K, T).

    P(s_{t-1} = i, s_t = j | all of y) is ``filtered[i, t - 1] * transition[i, j, t]`` times this.
    The ratio stops at 1e300, so for a state less likely than 1e-300 that product falls short.
    ``smooth`` and ``log_likelihood_and_gradient`` are exact there too.
    """
    n_states, n_dates = forward.filtered.shape
    ratio = np.empty((n_states, n_dates))
    if forward.in_logs:
        log_ratio = hmm_in_logs.backward(forward.log_update, transition)
        for k in range(n_states):
            for t in range(n_dates):
                ratio[k, t] = bounded_exp(log_ratio[k, t])
        return ratio

    for k in range(n_states):
        for t in range(n_dates):
            chance = forward.predicted[k, t]
            ratio[k, t] = forward.filtered[k, t] / chance if chance > 0 else 0.0
    if n_states == 2:
        _backward(2, transition, ratio)
    else:
        _backward(n_states, transition, ratio)
    return ratio


@inlined
def _backward(n_states: int, transition: Floats, ratio: Floats) -> None:
    """On entry ``ratio`` holds filtered / predicted."""
    for later in range(ratio.shape[1] - 1, 0, -1):
        for i in range(n_states):
            onward = 0.0
            for j in range(n_states):
                onward += transition[i, j, np.uint64(later)] * ratio[j, np.uint64(later)]
            ratio[i, np.uint64(later - 1)] *= onward


def smooth(forward: Filtered, transition: Floats) -> Floats:
    """P(s_t | all of y), of shape (K, T)."""
    if forward.in_logs:
        return np.exp(forward.log_predicted + hmm_in_logs.backward(forward.log_update, transition))
    return forward.predicted * smoothing_ratio(forward, transition)


@kernel
def log_likelihood_and_gradient(
    initial: Floats, transition: Floats, log_emission: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """The log-likelihood, then its gradient in each argument (Fisher's identity).

    The slope in a probability of 0 can be too large for a float. It then stops at 1e300, so that
    the chain rule's product with 0 is 0 and not NaN.
    """
    forward = forward_filter(initial, transition, log_emission)
    total = np.asarray(forward.log_density.sum())
    if forward.in_logs:
        d_initial, d_transition, d_log_emission = hmm_in_logs.gradient(
            forward.log_predicted, forward.log_update, transition
        )
        return total, d_initial, d_transition, d_log_emission

    n_states, n_dates = log_emission.shape
    ratio = smoothing_ratio(forward, transition)
    d_initial = np.empty(n_states)
    d_transition = np.zeros(transition.shape)
    for i in range(n_states):
        # This is ratio[i, 0], without the division by an initial probability that may be 0.
        d_initial[i] = math.exp(log_emission[i, 0] - forward.log_density[0])
        if n_dates > 1:
            onward = 0.0
            for j in range(n_states):
                onward += transition[i, j, 1] * ratio[j, 1]
            d_initial[i] *= onward
        for j in range(n_states):
            for t in range(1, n_dates):
                d_transition[i, j, t] = forward.filtered[i, t - 1] * ratio[j, t]
    return total, d_initial, d_transition, forward.predicted * ratio


@kernel
def sample_path(rng: np.random.Generator, forward: Filtered, transition: Floats) -> Ints:
    """Draw the states from P(s_0..s_{T-1} | all of y), last date first."""
    if forward.in_logs:
        return _sample_path_in_logs(rng, forward, transition)
    n_states, n_dates = forward.filtered.shape
    path = np.empty(n_dates, np.int64)
    weights = np.empty(n_states)
    for t in range(n_dates - 1, -1, -1):
        for i in range(n_states):
            onward = transition[i, path[t + 1], t + 1] if t < n_dates - 1 else 1.0
            weights[i] = forward.filtered[i, t] * onward
        path[t] = choose(weights, rng.random())
    return path


@kernel
def _sample_path_in_logs(rng: np.random.Generator, forward: Filtered, transition: Floats) -> Ints:
    n_states, n_dates = forward.filtered.shape
    path = np.empty(n_dates, np.int64)
    weights = np.empty(n_states)
    for t in range(n_dates - 1, -1, -1):
        top = -np.inf
        for i in range(n_states):
            onward = transition[i, path[t + 1], t + 1] if t < n_dates - 1 else 1.0
            weights[i] = forward.log_predicted[i, t] + forward.log_update[i, t] + math.log(onward)
            top = max(top, weights[i])
        for i in range(n_states):
            weights[i] = math.exp(weights[i] - top)
        path[t] = choose(weights, rng.random())
    return path


@kernel
def prior_path(initial: Floats, transition: Floats, uniforms: Floats) -> Ints:
    """Turn one uniform per date into a draw of the states, with no data."""
    path = np.empty(len(uniforms), np.int64)
    for t in range(len(path)):
        chances = initial if t == 0 else transition[path[t - 1], :, t].copy()
        path[t] = choose(chances, uniforms[t])
    return path


@inlined
def choose(weights: Floats, uniform: float) -> int:
    """Invert the distribution function of unnormalised ``weights``."""
    if len(weights) == 2:
        return int(weights[0] <= uniform * (weights[0] + weights[1]))
    threshold = uniform * weights.sum()
    chosen = 0
    cumulative = 0.0
    for k in range(len(weights) - 1):
        cumulative += weights[k]
        chosen += cumulative <= threshold
    return chosen
