"""What a series remembers of itself, and the regression terms that this memory gives.

Fits and simulations both take their terms from here, so a forecast continues the model that was
fitted. The memory before date t holds, in order:

- y_{t-1};
- volatility: exponentially weighted means of the absolute residuals;
- leverage: the same of the signed residuals, each over the slowest volatility;
- the season's recent values, by which it has inflated or deflated the fast volatility;
- for each cycle, such as the week, and each slot in it, such as Monday, the weighted mean of the
  absolute residuals over that same volatility; and how many values each slot has seen.

A missing value leaves the means as they were. The terms come in the same order, with one for each
cycle: the log of the coming slot's mean over that of all slots.
"""

import math
from typing import NamedTuple

import numpy as np

from cryptobayes.arrays import Floats, Ints
from cryptobayes.samplers.kernels.compiler import inlined, kernel

# Positions in a memory, and among its terms.
LAST = 0
FIRST_VOLATILITY = 1

# Volatility is floored at this share of the residuals' sd, or a flat spell would send its log
# towards minus infinity.
_FLOOR = 0.05
# In the leverage and the season, a residual counts as from and up to so many volatilities.
_SMALLEST_RATIO = 0.01
_LARGEST_RATIO = 5.0
# A slot's mean starts at 1, with the weight of so many weeks, and then has this half-life.
_SEASON_PRIOR_WEEKS = 8
_SEASON_HALF_LIFE_WEEKS = 26


class Autoregression(NamedTuple):
    """Constants of y_t = intercept + persistence * y_{t-1} + scale * residual_t, and its memory."""

    intercept: float
    persistence: float
    scale: float
    decay: Floats  # (half-life,): the weight that each volatility keeps per period
    ceiling: Floats  # (half-life,): without one, simulated volatility could feed on itself
    leverage_decay: Floats  # (half-life,)
    slots: Ints  # (cycle,): how many it has
    visits: Floats  # (cycle,): to each slot, in a week


class TermScaling(NamedTuple):
    """How a memory's terms are standardised.

    The last value counts only within a range. Whatever a state's slope on it, the term is then
    bounded, and cannot make a path explode.
    """

    centre: Floats  # (term,); empty for a model without own history
    spread: Floats  # (term,)
    lowest_lag: float
    highest_lag: float


def first_memory(rule: Autoregression, size: float) -> Floats:
    """The memory of a series that has shown nothing but its residuals' mean ``size``."""
    parts = [np.full(1, np.nan), np.full(len(rule.decay), size), np.zeros(len(rule.leverage_decay))]
    if len(rule.slots):
        parts.append(np.zeros(1))
    parts += [np.repeat([1.0, 0.0], n_slots) for n_slots in rule.slots]
    return np.concatenate(parts)


@inlined
def baseline(rule: Autoregression, memory: Floats) -> float:
    """The autoregression's mean for the next date; NaN if it needs a last value that is missing."""
    if rule.persistence == 0:
        return rule.intercept
    return rule.intercept + rule.persistence * memory[LAST]


@kernel
def advance(rule: Autoregression, memory: Floats, phase: Ints, y: float) -> None:
    """Take in one more value, in place. ``phase`` is its date's slot in each cycle."""
    residual = y - baseline(rule, memory)
    memory[LAST] = y
    if not len(rule.decay):
        return
    ratio = residual / memory[_first_leverage(rule) - 1]
    if len(rule.slots):
        _advance_season(rule, memory, phase, abs(ratio))
    if math.isfinite(residual):
        for h, decay in enumerate(rule.decay):
            weighted = decay * memory[FIRST_VOLATILITY + h] + (1 - decay) * abs(residual)
            memory[FIRST_VOLATILITY + h] = min(max(weighted, _FLOOR * rule.scale), rule.ceiling[h])
        for h, decay in enumerate(rule.leverage_decay):
            i = _first_leverage(rule) + h
            signed = min(max(ratio, -_LARGEST_RATIO), _LARGEST_RATIO)
            memory[i] = decay * memory[i] + (1 - decay) * signed


@kernel
def _advance_season(rule: Autoregression, memory: Floats, phase: Ints, ratio: float) -> None:
    recent = _recent_season(rule)
    season = 0.0
    for cycle, n_slots in enumerate(rule.slots):
        season += _season(rule, memory, cycle, phase[cycle])
        if math.isfinite(ratio):
            mean = _first_slot(rule, cycle) + phase[cycle]
            count = mean + n_slots
            memory[count] += 1
            # An even average at first, and an exponentially weighted one once that forgets faster.
            gain = max(
                1 / (memory[count] + _SEASON_PRIOR_WEEKS * rule.visits[cycle]),
                math.log(2) / (_SEASON_HALF_LIFE_WEEKS * rule.visits[cycle]),
            )
            size = min(max(ratio, _SMALLEST_RATIO), _LARGEST_RATIO)
            memory[mean] += gain * (size - memory[mean])
    memory[recent] = rule.decay[0] * memory[recent] + (1 - rule.decay[0]) * season


@kernel
def write_terms(
    rule: Autoregression, scaling: TermScaling, memory: Floats, phase: Ints, terms: Floats
) -> None:
    """Write the terms for a date in ``phase`` into the start of ``terms``."""
    for j in range(len(scaling.centre)):
        if j == LAST and math.isnan(memory[LAST]):
            value = scaling.centre[LAST]
        elif j == LAST:
            value = min(max(memory[LAST], scaling.lowest_lag), scaling.highest_lag)
        elif j < _first_leverage(rule):
            value = math.log(memory[j])
        elif j <= _recent_season(rule):
            value = memory[j]
        else:
            cycle = j - _recent_season(rule) - 1
            value = _season(rule, memory, cycle, phase[cycle])
        terms[j] = (value - scaling.centre[j]) / scaling.spread[j]


@kernel
def _season(rule: Autoregression, memory: Floats, cycle: int, slot: int) -> float:
    first = _first_slot(rule, cycle)
    total = 0.0
    for i in range(rule.slots[cycle]):
        total += memory[first + i]
    return math.log(memory[first + slot] * rule.slots[cycle] / total)


@inlined
def _first_leverage(rule: Autoregression) -> int:
    return FIRST_VOLATILITY + len(rule.decay)


@inlined
def _recent_season(rule: Autoregression) -> int:
    return _first_leverage(rule) + len(rule.leverage_decay)


@inlined
def _first_slot(rule: Autoregression, cycle: int) -> int:
    first = _recent_season(rule) + 1
    for earlier in range(cycle):
        first += 2 * rule.slots[earlier]
    return first


@kernel
def remember(rule: Autoregression, start: Floats, phases: Ints, y: Floats) -> Floats:
    """The memory before each date and after the last, of shape (date + 1, position)."""
    memories = np.empty((len(y) + 1, len(start)))
    memory = start.copy()
    for t in range(len(y) + 1):
        for j in range(len(memory)):
            memories[t, j] = memory[j]
        if t < len(y):
            advance(rule, memory, phases[t], y[t])
    return memories


@kernel
def own_terms(rule: Autoregression, scaling: TermScaling, memories: Floats, phases: Ints) -> Floats:
    """The terms of each of ``memories``, a row each."""
    terms = np.empty((len(memories), len(scaling.centre)))
    for t in range(len(memories)):
        write_terms(rule, scaling, memories[t], phases[t], terms[t])
    return terms


@kernel
def residuals(rule: Autoregression, memories: Floats, y: Floats) -> Floats:
    """The standardised residual of each value, given the memory before it."""
    residual = np.empty(len(y))
    for t in range(len(y)):
        residual[t] = (y[t] - baseline(rule, memories[t])) / rule.scale
    return residual
