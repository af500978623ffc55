"""A regression's posterior system, kept swept (Goodnight, 1979) on the included columns.

Adding or dropping a column is then one pivot, which multiplies the precision's determinant by the
pivot's size. Between excluded columns the table holds the precision that the included ones leave,
and between an excluded and an included one, the slope of the first on the second.
"""

import math
from typing import NamedTuple

import numpy as np

from cryptobayes.arrays import Floats, Ints
from cryptobayes.samplers.kernels.compiler import inlined, kernel
from cryptobayes.samplers.kernels.regression.conjugate import (
    ILL_CONDITIONED,
    CrossProducts,
    SpikeSlab,
    included_columns,
    posterior_system,
)

_PANEL = 4


class Tableau(NamedTuple):
    """The table, in units of the prior sds, and room to work on it."""

    swept: Floats  # (block, column + 1, column + 1), lower triangles
    members: Ints  # columns, sorted by group
    bounds: Ints  # (group + 1,): where each group starts in members
    move: Ints  # scratch: the columns of a proposal
    trial: Floats  # scratch: their rows of the table
    panel: Floats  # scratch: the columns being swept, and each as it stood at its own pivot


@kernel
def new_tableau(data: CrossProducts, prior: SpikeSlab, included: Ints) -> Tableau:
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
    table = Tableau(np.empty(data.matrix.shape), members, bounds, *scratch)
    for b in range(len(data.matrix)):
        posterior_system(data.matrix[b], prior, np.arange(p), table.swept[b])
    toggle(table, prior, included_columns(prior, included))
    return table


@inlined
def list_columns(table: Tableau, first: int, second: int) -> int:
    """Put the columns of one or two groups in ``table.move``; return how many there are."""
    n = 0
    for g in (first, second):
        if g >= 0:
            for position in range(table.bounds[g], table.bounds[g + 1]):
                table.move[n] = table.members[position]
                n += 1
    return n


@inlined
def log_evidence_ratio(table: Tableau, n: int, data: CrossProducts, prior: SpikeSlab) -> float:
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
def toggle(table: Tableau, prior: SpikeSlab, columns: Ints) -> None:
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
