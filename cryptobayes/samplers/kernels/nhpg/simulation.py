"""Simulate the regime-switching regression, updating its own history as it goes."""

import math
from typing import NamedTuple

import numpy as np

from cryptobayes.arrays import Flags, Floats, Ints
from cryptobayes.samplers.kernels.compiler import inlined, kernel
from cryptobayes.samplers.kernels.hmm import choose
from cryptobayes.samplers.kernels.nhpg.emission import draw_emission, scale_coefficients
from cryptobayes.samplers.kernels.nhpg.history import (
    Autoregression,
    TermScaling,
    advance,
    baseline,
    write_terms,
)
from cryptobayes.samplers.kernels.nhpg.state import RegimeParameters, RegimePriors
from cryptobayes.samplers.kernels.regression.conjugate import masked

NO_STATE = -1


class Columns(NamedTuple):
    """Each equation's terms, as positions in a date's row: own history, other terms, and then 1."""

    mean: Ints
    transition: Ints
    scale: Ints
    volatility: Ints


class Origins(NamedTuple):
    """Where each path starts."""

    memory: Floats  # (path, position)
    state: Ints  # (path,): on the date before; after NO_STATE, the first state is uniform


class Steps(NamedTuple):
    """What is settled beforehand about the dates to simulate."""

    exogenous: Floats  # (path, step, term): the standardised terms that y does not move
    phases: Ints  # (path, step, cycle)
    is_given: Flags  # (step,): whether the date keeps its value, and is not drawn
    given: Floats  # (step,)


@kernel
def simulate(
    rng: np.random.Generator,
    rule: Autoregression,
    scaling: TermScaling,
    columns: Columns,
    priors: RegimePriors,
    theta: RegimeParameters,
    origins: Origins,
    steps: Steps,
) -> tuple[Floats, Ints]:
    """The series in its own units, and its states, both by (path, step)."""
    mean = masked(priors.mean, theta.mean_included, theta.mean_slab)
    stay = masked(priors.transition, theta.transition_included, theta.transition_slab)
    scale = scale_coefficients(priors, theta)[0]
    n_paths, n_steps, n_exogenous = steps.exogenous.shape
    n_own = len(scaling.centre)
    y = np.empty((n_paths, n_steps))
    states = np.empty((n_paths, n_steps), np.int64)
    row = np.ones(n_own + n_exogenous + 1)
    for path in range(n_paths):
        memory = origins.memory[path].copy()
        state = origins.state[path]
        for t in range(n_steps):
            phase = steps.phases[path, t]
            write_terms(rule, scaling, memory, phase, row)
            for j in range(n_exogenous):
                row[n_own + j] = steps.exogenous[path, t, j]

            # One uniform for each date, so that no path's course changes another's random numbers.
            uniform = rng.random()
            if state == NO_STATE:
                state = int(uniform * len(mean))
            else:
                stay_logit = priors.stay_offset + _combine(stay[state], row, columns.transition)
                leaving = 1 / (1 + math.exp(stay_logit))
                if uniform < leaving:
                    other = choose(theta.destination[state], uniform / leaving)
                    state = other + (other >= state)

            if steps.is_given[t]:
                y[path, t] = steps.given[t]
            else:
                location = _combine(mean[state], row, columns.mean)
                log_scale = _combine(scale, row, columns.scale)
                log_scale += _combine(theta.scale_slope[state], row, columns.volatility)
                residual = draw_emission(rng, theta, state, location, log_scale)
                y[path, t] = baseline(rule, memory) + rule.scale * residual
            states[path, t] = state
            advance(rule, memory, phase, y[path, t])
    return y, states


@inlined
def _combine(coefficients: Floats, row: Floats, columns: Ints) -> float:
    total = 0.0
    for j in range(len(columns)):
        total += coefficients[j] * row[columns[j]]
    return total
