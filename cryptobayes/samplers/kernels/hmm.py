"""Filtering, smoothing and path sampling in a hidden Markov chain with K states.

These know nothing of emissions. Dates run along the last axis, so that all but the recursions
themselves vectorise. For T dates:

- ``initial[k]`` is P(s_0 = k);
- ``transition[i, j, t]`` is P(s_t = j | s_{t-1} = i), and is not read at t = 0;
- ``log_emission[k, t]`` is log p(y_t | s_t = k), and 0 where y_t is missing.

Each recursion is called apart for two states, which lets the compiler unroll that case.
"""

import math
from typing import NamedTuple

import numpy as np

from cryptobayes.arrays import Floats, Ints
from cryptobayes.samplers.kernels.compiler import inlined, kernel
from cryptobayes.samplers.kernels.numerics.elementary import exp, log

# A state less likely than this cannot be reached: dividing by its chance would overflow.
_UNREACHABLE = 1e-300
_UNDERFLOW = 1e-100


class Filtered(NamedTuple):
    """What the forward pass knows at each date."""

    predicted: Floats  # (K, T): P(s_t | y_0..y_{t-1})
    filtered: Floats  # (K, T): P(s_t | y_0..y_t)
    log_density: Floats  # (T,): log p(y_t | y_0..y_{t-1}); their sum is the log-likelihood


@kernel
def forward_filter(initial: Floats, transition: Floats, log_emission: Floats) -> Filtered:
    """Run the forward algorithm."""
    n_states, n_dates = log_emission.shape
    shift, scale = np.full(n_dates, -np.inf), np.empty(n_dates)
    for k in range(n_states):
        for t in range(n_dates):
            shift[t] = log_emission[k, t] if log_emission[k, t] > shift[t] else shift[t]
    forward = Filtered(np.empty(log_emission.shape), np.empty(log_emission.shape), shift)
    for k in range(n_states):
        for t in range(n_dates):
            forward.filtered[k, t] = exp(log_emission[k, t] - shift[t])
    if n_states == 2:
        _forward(2, initial, transition, log_emission, forward, scale)
    else:
        _forward(n_states, initial, transition, log_emission, forward, scale)
    for t in range(n_dates):
        forward.log_density[t] += log(scale[t])
    return forward


@inlined
def _forward(
    n_states: int,
    initial: Floats,
    transition: Floats,
    log_emission: Floats,
    forward: Filtered,
    scale: Floats,
) -> None:
    """On entry ``filtered`` holds the emissions, each date's divided by exp(``log_density``)."""
    predicted, filtered, shift = forward
    for t in range(len(scale)):
        total = 0.0
        for j in range(n_states):
            chance = 0.0
            if t == 0:
                chance = initial[j]
            else:
                for i in range(n_states):
                    chance += filtered[i, np.uint64(t - 1)] * transition[i, j, t]
            predicted[j, t] = chance
            filtered[j, t] *= chance
            total += filtered[j, t]
        if not total > _UNDERFLOW:
            # An outlier that only an unlikely state explains: redo this date in logs.
            top, total = -np.inf, 0.0
            for j in range(n_states):
                reachable = predicted[j, t] > _UNREACHABLE
                filtered[j, t] = log_emission[j, t] + math.log(predicted[j, t] * reachable)
                top = max(top, filtered[j, t])
            for j in range(n_states):
                filtered[j, t] = (
                    math.exp(filtered[j, t] - top) if top > -np.inf else predicted[j, t]
                )
                total += filtered[j, t]
            shift[t] = top if math.isfinite(total) else np.nan
        scale[t] = total
        for j in range(n_states):
            filtered[j, t] /= total


@kernel
def smoothing_ratio(forward: Filtered, transition: Floats) -> Floats:
    """P(s_t | all of y) / P(s_t | y_0..y_{t-1}), of shape (K, T); 0 for an unreachable state.

    P(s_{t-1} = i, s_t = j | all of y) is ``filtered[i, t - 1] * transition[i, j, t]`` times this.
    """
    ratio = np.empty(forward.filtered.shape)
    for k in range(len(ratio)):
        for t in range(ratio.shape[1]):
            chance = forward.predicted[k, t]
            ratio[k, t] = forward.filtered[k, t] / chance if chance > _UNREACHABLE else 0.0
    if len(ratio) == 2:
        _backward(2, transition, ratio)
    else:
        _backward(len(ratio), transition, ratio)
    return ratio


@inlined
def _backward(n_states: int, transition: Floats, ratio: Floats) -> None:
    for later in range(ratio.shape[1] - 1, 0, -1):
        for i in range(n_states):
            onward = 0.0
            for j in range(n_states):
                onward += transition[i, j, np.uint64(later)] * ratio[j, np.uint64(later)]
            ratio[i, np.uint64(later - 1)] *= onward


def smooth(forward: Filtered, transition: Floats) -> Floats:
    """P(s_t | all of y), of shape (K, T)."""
    return forward.predicted * smoothing_ratio(forward, transition)


@kernel
def log_likelihood_and_gradient(
    initial: Floats, transition: Floats, log_emission: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """The log-likelihood, then its gradient in each argument (Fisher's identity)."""
    forward = forward_filter(initial, transition, log_emission)
    ratio, d_transition = smoothing_ratio(forward, transition), np.zeros(transition.shape)
    for i in range(len(initial)):
        for j in range(len(initial)):
            for t in range(1, ratio.shape[1]):
                d_transition[i, j, t] = forward.filtered[i, t - 1] * ratio[j, t]
    total = np.asarray(forward.log_density.sum())
    return total, ratio[:, 0].copy(), d_transition, forward.predicted * ratio


@kernel
def sample_path(rng: np.random.Generator, forward: Filtered, transition: Floats) -> Ints:
    """Draw the states from P(s_0..s_{T-1} | all of y), last date first."""
    n_states, n_dates = forward.filtered.shape
    path, weights = np.empty(n_dates, np.int64), np.empty(n_states)
    for t in range(n_dates - 1, -1, -1):
        for i in range(n_states):
            onward = transition[i, path[t + 1], t + 1] if t < n_dates - 1 else 1.0
            weights[i] = forward.filtered[i, t] * onward
        path[t] = choose(weights, rng.random())
    return path


@kernel
def prior_path(initial: Floats, transition: Floats, uniforms: Floats) -> Ints:
    """Turn one uniform per date into a draw of the states, with no data."""
    path = np.empty(len(uniforms), np.int64)
    for t in range(len(path)):
        path[t] = choose(transition[path[t - 1], :, t].copy() if t else initial, uniforms[t])
    return path


@inlined
def choose(weights: Floats, uniform: float) -> int:
    """Invert the distribution function of unnormalised ``weights``."""
    if len(weights) == 2:
        return int(weights[0] <= uniform * (weights[0] + weights[1]))
    threshold, chosen, cumulative = uniform * weights.sum(), 0, 0.0
    for k in range(len(weights) - 1):
        cumulative += weights[k]
        chosen += cumulative <= threshold
    return chosen
