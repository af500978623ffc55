"""The recursions of ``hmm`` in logs, for chains in which a state is all but impossible.

That takes transitions of 0 or nearly 0, as in a left-to-right chain. The arrays are those of
``hmm``, which decides when these are needed.
"""

import math

import numpy as np

from cryptobayes.arrays import Floats
from cryptobayes.samplers.kernels.compiler import inlined, kernel
from cryptobayes.samplers.kernels.numerics.elementary import exp

# Underflow loses up to 1e-307, which is still nothing after two divisions by this.
SMALLEST_CHANCE = 1e-100
# Far enough below the largest float for a sum over dates to stay finite.
_LOG_BOUND = math.log(1e300)


@kernel
def forward(
    initial: Floats, transition: Floats, log_emission: Floats
) -> tuple[Floats, Floats, Floats]:
    """``log_predicted``, ``log_update`` and ``log_density``, as ``hmm.Filtered`` defines them."""
    n_states, n_dates = log_emission.shape
    log_predicted = np.empty((n_states, n_dates))
    log_update = np.empty((n_states, n_dates))
    log_density = np.empty(n_dates)
    log_filtered = np.empty(n_states)
    filtered = np.empty(n_states)
    for t in range(n_dates):
        likeliest = 0
        top = -np.inf
        for j in range(n_states):
            if t == 0:
                log_predicted[j, t] = math.log(initial[j])
            else:
                log_predicted[j, t] = _log_dot(transition[:, j, t], filtered, log_filtered)
            log_joint = log_predicted[j, t] + log_emission[j, t]
            if log_joint > top or math.isnan(log_joint):
                likeliest = j
                top = log_joint

        # Emissions are taken relative to the likeliest state's, lest huge ones round off the rest.
        # A value that no state can emit teaches nothing about the state.
        possible = top != -np.inf
        offset = log_predicted[likeliest, t] if possible else 0.0
        total = 0.0
        for j in range(n_states):
            relative = log_emission[j, t] - log_emission[likeliest, t] if possible else 0.0
            log_update[j, t] = relative - offset
            filtered[j] = math.exp(log_predicted[j, t] + log_update[j, t])
            total += filtered[j]
        log_total = math.log(total)
        log_density[t] = top + log_total
        for j in range(n_states):
            filtered[j] /= total
            log_update[j, t] -= log_total
            log_filtered[j] = log_predicted[j, t] + log_update[j, t]
    return log_predicted, log_update, log_density


@kernel
def backward(log_update: Floats, transition: Floats) -> Floats:
    """The log of ``hmm.smoothing_ratio``, with no bound."""
    n_states, n_dates = log_update.shape
    log_ratio = log_update.copy()
    log_later = np.empty(n_states)
    later = np.empty(n_states)
    for t in range(n_dates - 1, 0, -1):
        for j in range(n_states):
            log_later[j] = log_ratio[j, t]
            later[j] = math.exp(log_later[j])
        for i in range(n_states):
            log_ratio[i, t - 1] += _log_dot(transition[i, :, t], later, log_later)
    return log_ratio


@kernel
def gradient(
    log_predicted: Floats, log_update: Floats, transition: Floats
) -> tuple[Floats, Floats, Floats]:
    """The log-likelihood's slopes in ``initial``, ``transition`` and ``log_emission``."""
    n_states, n_dates = log_update.shape
    log_ratio = backward(log_update, transition)
    d_initial = np.empty(n_states)
    d_transition = np.zeros(transition.shape)
    d_log_emission = np.empty((n_states, n_dates))
    for i in range(n_states):
        d_initial[i] = bounded_exp(log_ratio[i, 0])
        for j in range(n_states):
            for t in range(n_dates - 1):
                log_filtered = log_predicted[i, t] + log_update[i, t]
                d_transition[i, j, t + 1] = bounded_exp(log_filtered + log_ratio[j, t + 1])
        for t in range(n_dates):
            d_log_emission[i, t] = bounded_exp(log_predicted[i, t] + log_ratio[i, t])
    return d_initial, d_transition, d_log_emission


@inlined
def bounded_exp(x: float) -> float:
    """exp(x), or 1e300 if that is less."""
    return exp(_LOG_BOUND if x > _LOG_BOUND else x)


@inlined
def _log_dot(weights: Floats, values: Floats, log_values: Floats) -> float:
    """log(weights @ values), from ``log_values`` if ``values`` have left the range of a float."""
    total = 0.0
    for i in range(len(weights)):
        total += weights[i] * values[i]
    if SMALLEST_CHANCE < total < np.inf:
        return math.log(total)

    top = -np.inf
    for i in range(len(weights)):
        if weights[i] != 0:
            top = max(top, log_values[i])
    if top == -np.inf:
        return top
    total = 0.0
    for i in range(len(weights)):
        if weights[i] != 0:
            total += weights[i] * math.exp(log_values[i] - top)
    return top + math.log(total)
