"""Reversible jumps between regressions, with coefficients and variances integrated out.

A proposal is evaluated on its own few rows of the tableau; only an accepted one touches all of it.
"""

import math

import numpy as np

from cryptobayes.arrays import Floats, Ints
from cryptobayes.samplers.kernels.compiler import inlined, kernel
from cryptobayes.samplers.kernels.regression.conjugate import (
    CrossProducts,
    SpikeSlab,
    draw_coefficients,
)
from cryptobayes.samplers.kernels.regression.tableau import (
    NO_GROUP,
    Tableau,
    list_columns,
    log_evidence_ratio,
    new_tableau,
    toggle,
)

FLIP, SWAP = 0, 1
PROPOSED, ACCEPTED = 0, 1
# 0 would give Metropolis's acceptance rule, and 1 Barker's.
_BARKER_WEIGHT = 0.2


def new_tally(n_families: int) -> Floats:
    """Counts of jumps, indexed by (family, FLIP or SWAP, PROPOSED or ACCEPTED)."""
    return np.zeros((n_families, 2, 2))


@kernel
def update_regression(
    rng: np.random.Generator,
    data: CrossProducts,
    prior: SpikeSlab,
    included: Ints,
    slab: Floats,
    tally: Floats,
) -> Floats:
    """Jump between models, then redraw the coefficients, in place; return the blocks' variances."""
    jump(rng, data, prior, included, tally)
    for b in range(len(slab)):
        for j in range(slab.shape[1]):
            slab[b, j] = rng.standard_normal()
    return draw_coefficients(rng, data, prior, included, slab)


@kernel
def jump(
    rng: np.random.Generator, data: CrossProducts, prior: SpikeSlab, included: Ints, tally: Floats
) -> None:
    """Update the indicators in place."""
    if len(included) == 0:
        return
    table = new_tableau(data, prior, included)
    for family in range(len(prior.log_size)):
        _jump_within(rng, table, data, prior, included, family, tally[family])


@kernel
def _jump_within(
    rng: np.random.Generator,
    table: Tableau,
    data: CrossProducts,
    prior: SpikeSlab,
    included: Ints,
    family: int,
    tally: Floats,
) -> None:
    """Try to add or drop every group of a family, and after each try to swap a random pair."""
    start = prior.families[family]
    n_groups = prior.families[family + 1] - start
    log_size = prior.log_size[family]
    size = 0
    for g in range(n_groups):
        size += included[start + g]
    for attempt in range(2 * n_groups):
        kind = attempt % 2
        if kind == FLIP:
            first = start + attempt // 2
            second = NO_GROUP
            change = 1 - 2 * included[first]
            log_ratio = log_size[size + change] - log_size[size] + change * prior.log_odds[first]
        elif 0 < size < n_groups:
            first = _nth(included, start, 1, int(rng.random() * size))
            second = _nth(included, start, 0, int(rng.random() * (n_groups - size)))
            change = 0
            log_ratio = prior.log_odds[second] - prior.log_odds[first]
        else:
            continue
        n = list_columns(table, first, second)
        log_ratio += log_evidence_ratio(table, n, data, prior)
        tally[kind, PROPOSED] += 1
        if accepts(rng.random(), log_ratio):
            tally[kind, ACCEPTED] += 1
            toggle(table, prior, table.move[:n])
            included[first] = 1 - included[first]
            if kind == SWAP:
                included[second] = 1
            size += change


@kernel
def accepts(uniform: float, log_ratio: float) -> bool:
    """Nearly Metropolis's rule, which itself would cycle on a fixed scan of equal models."""
    against = math.exp(-log_ratio)
    return uniform * (max(against, 1.0) + _BARKER_WEIGHT * min(against, 1.0)) < 1


@inlined
def _nth(included: Ints, start: int, value: int, n: int) -> int:
    """The position of the n-th indicator from ``start`` on that equals ``value``."""
    position = start - 1
    while n >= 0:
        position += 1
        n -= included[position] == value
    return position
