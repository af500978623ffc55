"""Conjugate spike-and-slab regressions: their statistics, priors and coefficient draws.

Several regressions, the blocks, share one vector of inclusion indicators. Each is seen only
through its weighted cross products.
"""

import math
from typing import NamedTuple

import numpy as np

from cryptobayes.arrays import Floats, Ints
from cryptobayes.samplers.kernels.compiler import inlined, kernel
from cryptobayes.samplers.kernels.numerics.products import inner_products

ILL_CONDITIONED = "Collinear columns are too large for their prior scale. Standardise them."


class CrossProducts(NamedTuple):
    """Sufficient statistics of each block's regression of y on X with weights W."""

    matrix: Floats  # (block, column + 1, column + 1): [X y]' W [X y]
    n_rows: Floats  # (block,)


class SpikeSlab(NamedTuple):
    """The prior: a coefficient is 0 if its group is out, else N(mean, variance * sd²).

    The noise variance is inverse-gamma in each block, or known to be 1 if its shape is 0.
    """

    group: Ints  # (column,): the column's indicator, or -1 if it is always in
    mean: Floats  # (column,)
    sd: Floats  # (column,)
    log_odds: Floats  # (group,)
    families: Ints  # (family + 1,): where each equation's run of groups starts
    log_size: Floats  # (family, group + 1): further log prior of so many groups of a family
    variance_shape: float = 0.0
    variance_scale: float = 0.0


@kernel
def cross_products(
    design: Floats, response: Floats, weight: Floats, block: Ints, n_blocks: int
) -> CrossProducts:
    """Sum each block's rows of ``design`` (column, row). Rows in a negative block are left out."""
    p, n_rows = design.shape
    matrix, count = np.empty((n_blocks, p + 1, p + 1)), np.zeros(n_blocks)
    scaled, root = np.empty((p + 1, n_rows)), np.empty(n_rows)
    for b in range(n_blocks):
        n = 0
        for t in range(n_rows):
            root[t] = math.sqrt(weight[t]) if block[t] == b else 0.0
            scaled[p, t] = root[t] * response[t] if block[t] == b else 0.0
            n += block[t] == b
        for j in range(p):
            for t in range(n_rows):
                scaled[j, t] = root[t] * design[j, t]
        count[b], product = n, inner_products(scaled, scaled, True)
        for i in range(p + 1):
            for j in range(p + 1):
                matrix[b, i, j] = product[i, j]
    return CrossProducts(matrix, count)


@kernel
def predict(coefficients: Floats, design: Floats) -> Floats:
    """``coefficients @ design``, of shape (block, row), at no cost for the excluded columns."""
    fitted = np.zeros((len(coefficients), design.shape[1]))
    for b in range(len(coefficients)):
        for j in range(len(design)):
            coefficient = coefficients[b, j]
            if coefficient != 0:
                for t in range(design.shape[1]):
                    fitted[b, t] += coefficient * design[j, t]
    return fitted


@inlined
def is_in(prior: SpikeSlab, included: Ints, column: int) -> bool:
    """Whether a column is in the model."""
    return prior.group[column] < 0 or included[prior.group[column]] == 1


@kernel
def masked(prior: SpikeSlab, included: Ints, slab: Floats) -> Floats:
    """The coefficients ``indicator * slab``, of shape (block, column)."""
    coefficients = np.zeros(slab.shape)
    for j in range(slab.shape[1]):
        if is_in(prior, included, j):
            for b in range(len(slab)):
                coefficients[b, j] = slab[b, j]
    return coefficients


@kernel
def posterior_system(matrix: Floats, prior: SpikeSlab, columns: Ints, out: Floats) -> None:
    """Write the lower triangle of [[precision, h], [h', y'Wy]] for some columns into ``out``.

    Coefficients are in units of their prior sd, so the precision is X'WX + I, and its inverse
    times h is the posterior mean.
    """
    k, p = len(columns), len(matrix) - 1
    for i in range(k):
        row = columns[i]
        for j in range(i + 1):
            out[i, j] = matrix[row, columns[j]] * prior.sd[row] * prior.sd[columns[j]]
        out[i, i] += 1.0
        out[k, i] = matrix[p, row] * prior.sd[row] + prior.mean[row] / prior.sd[row]
    out[k, k] = matrix[p, p]


@kernel
def draw_coefficients(
    rng: np.random.Generator,
    data: CrossProducts,
    prior: SpikeSlab,
    included: Ints,
    slab: Floats,
) -> Floats:
    """Turn standard normals in ``slab`` (block, column) into a draw given the model, in place.

    Each block's variance is drawn first, with the coefficients integrated out, and returned.
    Excluded coefficients come from their prior, which scales with it.
    """
    columns, variance = included_columns(prior, included), np.ones(len(slab))
    k, prior_squares = len(columns), 0.0
    for j in columns:
        prior_squares += (prior.mean[j] / prior.sd[j]) ** 2
    for b in range(len(slab)):
        root, residual = _posterior_root(data.matrix[b], prior, columns)
        if prior.variance_shape > 0:
            shape, squares = prior.variance_shape + 0.5 * data.n_rows[b], residual + prior_squares
            variance[b] = (prior.variance_scale + 0.5 * max(squares, 0.0)) / rng.standard_gamma(
                shape
            )
        sigma = math.sqrt(variance[b])
        for i in range(k):
            root[k, i] += sigma * slab[b, columns[i]]
        for j in range(len(prior.group)):
            slab[b, j] = prior.mean[j] + sigma * prior.sd[j] * slab[b, j]
        for i in range(k - 1, -1, -1):
            value = root[k, i] / root[i, i]
            slab[b, columns[i]] = value * prior.sd[columns[i]]
            for j in range(i):
                root[k, j] -= value * root[i, j]
    return variance


@kernel
def log_evidence(data: CrossProducts, prior: SpikeSlab, included: Ints) -> float:
    """The log marginal likelihood of one model under zero prior means, less the terms in 2π."""
    columns, total = included_columns(prior, included), 0.0
    shape, scale = prior.variance_shape, prior.variance_scale
    for b in range(len(data.matrix)):
        root, residual = _posterior_root(data.matrix[b], prior, columns)
        for i in range(len(columns)):
            total -= math.log(root[i, i])
        if shape > 0:
            updated = shape + 0.5 * data.n_rows[b]
            total += math.lgamma(updated) - updated * math.log(scale + 0.5 * max(residual, 0.0))
            total -= math.lgamma(shape) - shape * math.log(scale)
        else:
            total -= 0.5 * residual
    return total


@kernel
def included_columns(prior: SpikeSlab, included: Ints) -> Ints:
    """The columns that are in the model, in order."""
    columns, k = np.empty(len(prior.group), np.int64), 0
    for j in range(len(prior.group)):
        columns[k] = j
        k += is_in(prior, included, j)
    return columns[:k]


@kernel
def _posterior_root(matrix: Floats, prior: SpikeSlab, columns: Ints) -> tuple[Floats, float]:
    root = np.empty((len(columns) + 1, len(columns) + 1))
    posterior_system(matrix, prior, columns, root)
    # The prior keeps every pivot at 1 or more, unless rounding has swamped it.
    return root, factorise(root, 0.5)


@kernel
def factorise(system: Floats, least_pivot: float) -> float:
    """Cholesky in place, which leaves L⁻¹h in the last row; return y'Wy - |L⁻¹h|²."""
    k, remainder = len(system) - 1, 0.0
    for i in range(k + 1):
        for j in range(i + 1):
            remainder = system[i, j]
            for m in range(j):
                remainder -= system[i, m] * system[j, m]
            if j < i:
                system[i, j] = remainder / system[j, j]
        if i < k:
            if not remainder > least_pivot:
                raise FloatingPointError(ILL_CONDITIONED)
            system[i, i] = math.sqrt(remainder)
    return remainder
