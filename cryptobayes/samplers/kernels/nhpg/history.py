"""What a series remembers of itself, and simulation that updates that memory as it goes.

The memory before date t is y_{t-1}, then one exponentially weighted mean of the absolute
residuals per half-life. A missing value leaves those means as they were.
"""

import math
from typing import NamedTuple

import numpy as np

from cryptobayes.arrays import Flags, Floats, Ints
from cryptobayes.samplers.kernels.compiler import kernel
from cryptobayes.samplers.kernels.hmm import choose
from cryptobayes.samplers.kernels.nhpg.switching import transition_matrices

# Volatility is floored at this share of the residuals' sd, or a flat spell would send its log
# towards minus infinity.
_FLOOR = 0.05


class Autoregression(NamedTuple):
    """Constants of y_t = intercept + persistence * y_{t-1} + scale * residual_t."""

    intercept: float
    persistence: float
    scale: float
    decay: Floats  # (half-life,): the weight that each volatility keeps per period
    ceiling: Floats  # (half-life,): without one, simulated volatility could feed on itself


class Dynamics(NamedTuple):
    """One parameter draw over the dates to simulate, in the units of the standardised residual."""

    mean: Floats  # (state, date): the mean, apart from own history
    lag_slope: Floats  # (state,): per unit of y_{t-1}
    stay_logit: Floats  # (state, date): apart from own history
    stay_slope: Floats  # (state, half-life): per unit of log volatility
    log_sigma: Floats  # (state,): apart from own history
    sigma_slope: Floats  # (state, half-life): per unit of log volatility
    destination: Floats  # (state, state - 1)


@kernel
def remember(rule: Autoregression, start: Floats, y: Floats) -> Floats:
    """The memory before each date and after the last, of shape (date + 1, 1 + half-life)."""
    memories, memory = np.empty((len(y) + 1, len(start))), start.copy()
    for t in range(len(y) + 1):
        for j in range(len(memory)):
            memories[t, j] = memory[j]
        if t < len(y):
            _advance(rule, memory, y[t])
    return memories


@kernel
def _advance(rule: Autoregression, memory: Floats, y: float) -> None:
    size = abs(y - rule.intercept - rule.persistence * memory[0])
    if math.isfinite(size):
        for h in range(len(rule.decay)):
            weighted = rule.decay[h] * memory[1 + h] + (1 - rule.decay[h]) * size
            memory[1 + h] = min(max(weighted, _FLOOR * rule.scale), rule.ceiling[h])
    memory[0] = y


@kernel
def simulate_series(
    rule: Autoregression,
    starts: Floats,
    before: Floats,
    dynamics: Dynamics,
    uniforms: Floats,
    shocks: Floats,
    given: Floats,
    drawn: Flags,
) -> tuple[Floats, Ints]:
    """Turn a uniform and a unit shock per date into the series and its states.

    The dates are several equal stretches end to end. Each has a row of ``starts``, its first
    memory, and a row of ``before``: the state probabilities at the date before it, or an empty row
    for a uniform first state. Dates that are not ``drawn`` keep their ``given`` value.
    """
    n_states, n_dates = dynamics.mean.shape
    y, path, memory = given.copy(), np.empty(n_dates, np.int64), starts[0].copy()
    logit, log_sigma, chances = np.empty((n_states, 1)), np.empty(n_states), np.empty(n_states)
    for t in range(n_dates):
        stretch, step = divmod(t, n_dates // len(starts))
        for j in range(0 if step else len(memory)):
            memory[j] = starts[stretch, j]
        for k in range(n_states):
            logit[k, 0], log_sigma[k] = dynamics.stay_logit[k, t], dynamics.log_sigma[k]
        for h in range(len(rule.decay)):
            log_volatility = math.log(memory[1 + h])
            for k in range(n_states):
                logit[k, 0] += dynamics.stay_slope[k, h] * log_volatility
                log_sigma[k] += dynamics.sigma_slope[k, h] * log_volatility
        transition = transition_matrices(logit, dynamics.destination)
        for j in range(n_states):
            chances[j] = transition[path[t - 1], j, 0] if step else 1.0 * (before.size == 0)
            for i in range(0 if step else before.shape[1]):
                chances[j] += before[stretch, i] * transition[i, j, 0]
        state = path[t] = choose(chances, uniforms[t])
        if drawn[t]:
            last = 0.0 if math.isnan(memory[0]) else memory[0]
            residual = dynamics.mean[state, t] + dynamics.lag_slope[state] * last
            residual += math.exp(log_sigma[state]) * shocks[t]
            y[t] = rule.intercept + rule.persistence * last + rule.scale * residual
        _advance(rule, memory, y[t])
    return y, path
