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
    LEAST_PIVOT,
    CrossProducts,
    SpikeSlab,
    included_columns,
    posterior_system,
)

NO_GROUP = -1
# So many columns share one pass over the table.
_BATCH = 4


class Tableau(NamedTuple):
    """The table, in units of the prior sds, and its scratch arrays."""

    swept: Floats  # (block, column + 1, column + 1), lower triangles
    members: Ints  # columns, sorted by group
    bounds: Ints  # (group + 1,): where each group starts in members
    move: Ints  # scratch: the columns of a proposal
    trial: Floats  # scratch: their rows of the table
    batch: Floats  # scratch: the columns being swept
    at_pivot: Floats  # scratch: each of those as it stood at its own pivot


@kernel
def new_tableau(data: CrossProducts, prior: SpikeSlab, included: Ints) -> Tableau:
    """Build the table and sweep it on the included columns."""
    p = len(prior.group)
    n_groups = len(included)
    members = np.empty(p, np.int64)
    bounds = np.zeros(n_groups + 1, np.int64)
    widest = 0
    for g in range(n_groups):
        bounds[g + 1] = bounds[g]
        for j in range(p):
            if prior.group[j] == g:
                members[bounds[g + 1]] = j
                bounds[g + 1] += 1
        widest = max(widest, bounds[g + 1] - bounds[g])
    most_rows = 2 * widest + 1  # a swap's two groups, and the response
    table = Tableau(
        swept=np.empty(data.matrix.shape),
        members=members,
        bounds=bounds,
        move=np.empty(most_rows, np.int64),
        trial=np.empty((most_rows, most_rows)),
        batch=np.zeros((_BATCH, p + 1)),
        at_pivot=np.zeros((_BATCH, p + 1)),
    )
    for b in range(len(data.matrix)):
        posterior_system(data.matrix[b], prior, np.arange(p), table.swept[b])
    toggle(table, prior, included_columns(prior, included))
    return table


@inlined
def list_columns(table: Tableau, first: int, second: int) -> int:
    """Put the columns of two groups in ``table.move``, and count them. One may be NO_GROUP."""
    n = 0
    for g in (first, second):
        if g != NO_GROUP:
            for position in range(table.bounds[g], table.bounds[g + 1]):
                table.move[n] = table.members[position]
                n += 1
    return n


@inlined
def log_evidence_ratio(table: Tableau, n: int, data: CrossProducts, prior: SpikeSlab) -> float:
    """Log marginal likelihood after toggling the listed columns, less that of the current model."""
    swept = table.swept
    move = table.move
    trial = table.trial
    p = len(prior.group)
    move[n] = p  # the response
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
    """Sweep columns in, or out again."""
    swept = table.swept
    batch = table.batch
    at_pivot = table.at_pivot
    p = len(prior.group)
    for b in range(len(swept)):
        for start in range(0, len(columns), _BATCH):
            some = columns[start : start + _BATCH]
            for m, k in enumerate(some):
                for i in range(p + 1):
                    batch[m, i] = swept[b, max(i, k), min(i, k)]
            inverse = (
                _pivot(batch, at_pivot, some, 0),
                _pivot(batch, at_pivot, some, 1),
                _pivot(batch, at_pivot, some, 2),
                _pivot(batch, at_pivot, some, 3),
            )
            # The rest of the table takes the four rank-one updates together.
            for i in range(p + 1):
                u = at_pivot[0, i] * inverse[0]
                v = at_pivot[1, i] * inverse[1]
                w = at_pivot[2, i] * inverse[2]
                x = at_pivot[3, i] * inverse[3]
                for j in range(i + 1):
                    first_pair = u * at_pivot[0, j] + v * at_pivot[1, j]
                    second_pair = w * at_pivot[2, j] + x * at_pivot[3, j]
                    swept[b, i, j] -= first_pair + second_pair
            for m, k in enumerate(some):
                for i in range(p + 1):
                    swept[b, max(i, k), min(i, k)] = batch[m, i]
                swept[b, p, p] += math.copysign((prior.mean[k] / prior.sd[k]) ** 2, inverse[m])


@kernel
def _pivot(batch: Floats, at_pivot: Floats, columns: Ints, m: int) -> float:
    """Sweep the batch on its m-th column, if it has one; return 1 over the pivot, or else 0.

    A swept column is one whose pivot is negative.
    """
    if m >= len(columns):
        return 0.0
    k = columns[m]
    pivot = batch[m, k]
    if not (pivot > LEAST_PIVOT or -1 / LEAST_PIVOT < pivot < 0):
        raise FloatingPointError(ILL_CONDITIONED)
    inverse = 1 / pivot
    for i in range(batch.shape[1]):
        at_pivot[m, i] = batch[m, i]
        batch[m, i] *= abs(inverse)
    batch[m, k] = -inverse
    for other in range(len(columns)):
        if other != m:
            factor = batch[other, k] * inverse
            for i in range(batch.shape[1]):
                batch[other, i] -= factor * at_pivot[m, i]
            batch[other, k] = batch[m, columns[other]]
    return inverse
