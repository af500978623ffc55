"""What a series remembers of itself, and the regression terms that this memory gives.

The memory before date t is y_{t-1}, then one exponentially weighted mean of the absolute
residuals per half-life. A missing value leaves those means as they were. Fits and simulations
both take their terms from here, so a forecast continues the model that was fitted.
"""

import math
from typing import NamedTuple

import numpy as np

from cryptobayes.arrays import Floats
from cryptobayes.samplers.kernels.compiler import inlined, kernel

# Positions in a memory, and among its terms.
LAST = 0
FIRST_VOLATILITY = 1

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


class TermScaling(NamedTuple):
    """How a memory becomes standardised terms: the last value, then each log volatility.

    The last value counts only within a range. Whatever a state's slope on it, the term is then
    bounded, and cannot make a path explode.
    """

    centre: Floats  # (term,); empty for a model without own history
    spread: Floats  # (term,)
    lowest_lag: float
    highest_lag: float


@inlined
def baseline(rule: Autoregression, memory: Floats) -> float:
    """The autoregression's mean for the next date; NaN if it needs a last value that is missing."""
    if rule.persistence == 0:
        return rule.intercept
    return rule.intercept + rule.persistence * memory[LAST]


@kernel
def advance(rule: Autoregression, memory: Floats, y: float) -> None:
    """Take in one more value, in place."""
    size = abs(y - baseline(rule, memory))
    if math.isfinite(size):
        for h, decay in enumerate(rule.decay):
            weighted = decay * memory[FIRST_VOLATILITY + h] + (1 - decay) * size
            memory[FIRST_VOLATILITY + h] = min(max(weighted, _FLOOR * rule.scale), rule.ceiling[h])
    memory[LAST] = y


@kernel
def write_terms(scaling: TermScaling, memory: Floats, terms: Floats) -> None:
    """Write a memory's terms into the start of ``terms``. A missing last value gives 0."""
    for j in range(len(scaling.centre)):
        if j >= FIRST_VOLATILITY:
            value = math.log(memory[j])
        elif math.isnan(memory[LAST]):
            value = scaling.centre[LAST]
        else:
            value = min(max(memory[LAST], scaling.lowest_lag), scaling.highest_lag)
        terms[j] = (value - scaling.centre[j]) / scaling.spread[j]


@kernel
def remember(rule: Autoregression, start: Floats, y: Floats) -> Floats:
    """The memory before each date and after the last, of shape (date + 1, position)."""
    memories = np.empty((len(y) + 1, len(start)))
    memory = start.copy()
    for t in range(len(y) + 1):
        for j in range(len(memory)):
            memories[t, j] = memory[j]
        if t < len(y):
            advance(rule, memory, y[t])
    return memories


@kernel
def own_terms(scaling: TermScaling, memories: Floats) -> Floats:
    """The terms of each of ``memories``, a row each."""
    terms = np.empty((len(memories), len(scaling.centre)))
    for t in range(len(memories)):
        write_terms(scaling, memories[t], terms[t])
    return terms


@kernel
def residuals(rule: Autoregression, memories: Floats, y: Floats) -> Floats:
    """The standardised residual of each value, given the memory before it."""
    residual = np.empty(len(y))
    for t in range(len(y)):
        residual[t] = (y[t] - baseline(rule, memories[t])) / rule.scale
    return residual
