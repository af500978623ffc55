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
    included_columns,
    posterior_system,
)

FLIP, SWAP = 0, 1
_PANEL = 4
# 0 would give Metropolis's acceptance rule, and 1 Barker's.
_RELUCTANCE = 0.2


class _Tableau(NamedTuple):
    swept: Floats  # (block, column + 1, column + 1), lower triangles
    members: Ints  # columns, sorted by group
    bounds: Ints  # (group + 1,): where each group starts in members
    move: Ints  # scratch: the columns of a proposal
    trial: Floats  # scratch: their rows of the table
    panel: Floats  # scratch: the columns being swept, and each as it stood at its own pivot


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
            _sweep(table, prior, table.move[:n])
            included[first] = 1 - included[first]
            if kind == SWAP:
                included[second] = 1
            size += change


@kernel
def accepts(uniform: float, log_ratio: float) -> bool:
    """Nearly Metropolis's rule, which itself would cycle on a fixed scan of equal models."""
    against = math.exp(-log_ratio)
    return uniform * (max(against, 1.0) + _RELUCTANCE * min(against, 1.0)) < 1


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
    scratch = np.empty(room, np.int64), np.empty((room, room)), np.zeros((2, _PANEL, p + 1))
    table = _Tableau(np.empty(data.matrix.shape), members, bounds, *scratch)
    for b in range(len(data.matrix)):
        posterior_system(data.matrix[b], prior, np.arange(p), table.swept[b])
    _sweep(table, prior, included_columns(prior, included))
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
def _sweep(table: _Tableau, prior: SpikeSlab, columns: Ints) -> None:
    """Sweep columns in, or out again. Four at a time share one pass over the table."""
    swept, panel, p = table.swept, table.panel, len(prior.group)
    for b in range(len(swept)):
        for start in range(0, len(columns), _PANEL):
            some = columns[start : start + _PANEL]
            for m, k in enumerate(some):
                for i in range(p + 1):
                    panel[0, m, i] = swept[b, max(i, k), min(i, k)]
            inverse = (
                _pivot(panel, some, 0),
                _pivot(panel, some, 1),
                _pivot(panel, some, 2),
                _pivot(panel, some, 3),
            )
            for i in range(p + 1):
                u, v = panel[1, 0, i] * inverse[0], panel[1, 1, i] * inverse[1]
                w, x = panel[1, 2, i] * inverse[2], panel[1, 3, i] * inverse[3]
                for j in range(i + 1):
                    swept[b, i, j] -= (u * panel[1, 0, j] + v * panel[1, 1, j]) + (
                        w * panel[1, 2, j] + x * panel[1, 3, j]
                    )
            for m, k in enumerate(some):
                for i in range(p + 1):
                    swept[b, max(i, k), min(i, k)] = panel[0, m, i]
                swept[b, p, p] += math.copysign((prior.mean[k] / prior.sd[k]) ** 2, inverse[m])


@kernel
def _pivot(panel: Floats, columns: Ints, m: int) -> float:
    """Sweep the panel on its m-th column, if it has one; return 1 over the pivot, or else 0.

    A swept column is one whose pivot is negative.
    """
    if m >= len(columns):
        return 0.0
    k = columns[m]
    pivot = panel[0, m, k]
    if not (pivot > 0.5 or -2 < pivot < 0):
        raise FloatingPointError(ILL_CONDITIONED)
    inverse = 1 / pivot
    for i in range(panel.shape[2]):
        panel[1, m, i] = panel[0, m, i]
        panel[0, m, i] *= abs(inverse)
    panel[0, m, k] = -inverse
    for other in range(len(columns)):
        if other != m:
            factor = panel[0, other, k] * inverse
            for i in range(panel.shape[2]):
                panel[0, other, i] -= factor * panel[1, m, i]
            panel[0, other, k] = panel[0, m, columns[other]]
    return inverse
