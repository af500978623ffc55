"""Reversible jumps between regressions, with coefficients and variances integrated out.

The posterior system is kept swept (Goodnight, 1979) on the included columns. Adding or dropping
a column is then one pivot, which multiplies the precision's determinant by the pivot's size. A
proposal is priced on its own few rows; only an accepted one touches the whole table.
"""

import math
from typing import NamedTuple

import numpy as np

from cryptobayes.samplers.kernels.compiler import Floats, Ints, inlined, kernel
from cryptobayes.samplers.kernels.regression import (
    ILL_CONDITIONED,
    CrossProducts,
    SpikeSlab,
    draw_coefficients,
    is_in,
    posterior_system,
)

FLIP, SWAP = 0, 1


class _Tableau(NamedTuple):
    swept: Floats  # (block, column + 1, column + 1), lower triangles
    members: Ints  # columns, sorted by group
    bounds: Ints  # (group + 1,): where each group starts in members
    move: Ints  # scratch: the columns of a proposal
    trial: Floats  # scratch: their rows of the table
    pivot_column: Floats  # scratch


def new_tally(n_families: int) -> Floats:
    """Counts of jumps, indexed by (family, FLIP or SWAP, proposed or accepted)."""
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
    if len(included):
        table = _start(data, prior, included)
        for family in range(len(prior.log_size)):
            _jump_within(rng, table, data, prior, included, family, tally[family])


@kernel
def _jump_within(
    rng: np.random.Generator,
    table: _Tableau,
    data: CrossProducts,
    prior: SpikeSlab,
    included: Ints,
    family: int,
    tally: Floats,
) -> None:
    """Try to add or drop every group of a family, and after each try to swap a random pair."""
    lowest, n_groups = prior.families[family], prior.families[family + 1] - prior.families[family]
    size, log_size = 0, prior.log_size[family]
    for g in range(n_groups):
        size += included[lowest + g]
    for attempt in range(2 * n_groups):
        kind, first, second = attempt % 2, lowest + attempt // 2, -1
        if kind == FLIP:
            change = 1 - 2 * included[first]
            log_ratio = log_size[size + change] - log_size[size] + change * prior.log_odds[first]
        elif 0 < size < n_groups:
            first = _nth(included, lowest, 1, int(rng.random() * size))
            second = _nth(included, lowest, 0, int(rng.random() * (n_groups - size)))
            change, log_ratio = 0, prior.log_odds[second] - prior.log_odds[first]
        else:
            continue
        n = _list_columns(table, first, second)
        log_ratio += _log_evidence_ratio(table, n, data, prior)
        tally[kind, 0] += 1
        if accepts(rng.random(), log_ratio):
            tally[kind, 1] += 1
            for i in range(n):
                _pivot(table, prior, table.move[i])
            included[first] = 1 - included[first]
            if kind == SWAP:
                included[second] = 1
            size += change


@kernel
def accepts(uniform: float, log_ratio: float) -> bool:
    """Barker's rule. Metropolis's would cycle when a fixed scan meets equally likely models."""
    return uniform * (1 + math.exp(-log_ratio)) < 1


@kernel
def _start(data: CrossProducts, prior: SpikeSlab, included: Ints) -> _Tableau:
    """Build the table and sweep it on the included columns."""
    p, n_groups = len(prior.group), len(included)
    members, bounds, widest = np.empty(p, np.int64), np.zeros(n_groups + 1, np.int64), 0
    for g in range(n_groups):
        bounds[g + 1] = bounds[g]
        for j in range(p):
            if prior.group[j] == g:
                members[bounds[g + 1]] = j
                bounds[g + 1] += 1
        widest = max(widest, bounds[g + 1] - bounds[g])
    room = 2 * widest + 1
    scratch = np.empty(room, np.int64), np.empty((room, room)), np.empty(p + 1)
    table = _Tableau(np.empty(data.matrix.shape), members, bounds, *scratch)
    for b in range(len(data.matrix)):
        posterior_system(data.matrix[b], prior, np.arange(p), table.swept[b])
    for j in range(p):
        if is_in(prior, included, j):
            _pivot(table, prior, j)
    return table


@inlined
def _nth(included: Ints, start: int, value: int, n: int) -> int:
    """The position of the n-th indicator from ``start`` on that equals ``value``."""
    position = start - 1
    while n >= 0:
        position += 1
        n -= included[position] == value
    return position


@inlined
def _list_columns(table: _Tableau, first: int, second: int) -> int:
    """Put the columns of one or two groups in ``table.move``; return how many there are."""
    n = 0
    for g in (first, second):
        if g >= 0:
            for position in range(table.bounds[g], table.bounds[g + 1]):
                table.move[n] = table.members[position]
                n += 1
    return n


@inlined
def _log_evidence_ratio(table: _Tableau, n: int, data: CrossProducts, prior: SpikeSlab) -> float:
    """Log marginal likelihood after toggling the listed columns, less that of the current model."""
    swept, move, trial = table.swept, table.move, table.trial
    p = move[n] = len(prior.group)
    log_ratio = 0.0
    for b in range(len(swept)):
        for i in range(n + 1):
            for j in range(i + 1):
                trial[i, j] = swept[b, max(move[i], move[j]), min(move[i], move[j])]
        trial[n, n] = 0.0
        for k in range(n):
            pivot = trial[k, k]
            log_ratio -= 0.5 * math.log(abs(pivot))
            trial[n, n] += math.copysign((prior.mean[move[k]] / prior.sd[move[k]]) ** 2, pivot)
            for i in range(k + 1, n + 1):
                factor = trial[i, k] / pivot
                for j in range(k + 1, i + 1):
                    trial[i, j] -= factor * trial[j, k]
        added_squares = trial[n, n]
        if prior.variance_shape > 0:
            before = 2 * prior.variance_scale + swept[b, p, p]
            shape = prior.variance_shape + 0.5 * data.n_rows[b]
            log_ratio -= shape * math.log1p(added_squares / before)
        else:
            log_ratio -= 0.5 * added_squares
    return log_ratio


@kernel
def _pivot(table: _Tableau, prior: SpikeSlab, k: int) -> None:
    """Sweep column k in, or out again: a swept column is one whose pivot is negative."""
    swept, column, p = table.swept, table.pivot_column, len(prior.group)
    for b in range(len(swept)):
        pivot = swept[b, k, k]
        if not (pivot > 0.5 or -2 < pivot < 0):
            raise FloatingPointError(ILL_CONDITIONED)
        for i in range(p + 1):
            column[i] = swept[b, max(i, k), min(i, k)]
        inverse = 1 / pivot
        for i in range(p + 1):
            factor = column[i] * inverse
            for j in range(i + 1):
                swept[b, i, j] -= factor * column[j]
        for i in range(p + 1):
            swept[b, max(i, k), min(i, k)] = column[i] * abs(inverse)
        swept[b, k, k] = -inverse
        swept[b, p, p] += math.copysign((prior.mean[k] / prior.sd[k]) ** 2, pivot)
