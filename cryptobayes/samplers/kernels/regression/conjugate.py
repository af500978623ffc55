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
# In units of the prior sds every pivot is at least 1, unless rounding has swamped the prior.
LEAST_PIVOT = 0.5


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
    matrix = np.empty((n_blocks, p + 1, p + 1))
    count = np.zeros(n_blocks)
    root_weight = np.empty(n_rows)
    scaled = np.empty((p + 1, n_rows))
    for b in range(n_blocks):
        n_in_block = 0
        for t in range(n_rows):
            root_weight[t] = math.sqrt(weight[t]) if block[t] == b else 0.0
            scaled[p, t] = root_weight[t] * response[t] if block[t] == b else 0.0
            n_in_block += block[t] == b
        count[b] = n_in_block
        for j in range(p):
            for t in range(n_rows):
                scaled[j, t] = root_weight[t] * design[j, t]
        product = inner_products(scaled, scaled, True)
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
    k = len(columns)
    p = len(matrix) - 1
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
    columns = included_columns(prior, included)
    k = len(columns)
    prior_squares = 0.0
    for j in columns:
        prior_squares += (prior.mean[j] / prior.sd[j]) ** 2
    variance = np.ones(len(slab))
    for b in range(len(slab)):
        root, residual = _posterior_root(data.matrix[b], prior, columns)
        if prior.variance_shape > 0:
            shape = prior.variance_shape + 0.5 * data.n_rows[b]
            scale = prior.variance_scale + 0.5 * max(residual + prior_squares, 0.0)
            variance[b] = scale / rng.standard_gamma(shape)
        sigma = math.sqrt(variance[b])
        # With precision LL', the draw is L'⁻¹(L⁻¹h + σz). The last row of root holds L⁻¹h.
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
    columns = included_columns(prior, included)
    shape = prior.variance_shape
    scale = prior.variance_scale
    total = 0.0
    for b in range(len(data.matrix)):
        root, residual = _posterior_root(data.matrix[b], prior, columns)
        for i in range(len(columns)):
            total -= math.log(root[i, i])
        if shape > 0:
            updated_shape = shape + 0.5 * data.n_rows[b]
            updated_scale = scale + 0.5 * max(residual, 0.0)
            total += math.lgamma(updated_shape) - updated_shape * math.log(updated_scale)
            total -= math.lgamma(shape) - shape * math.log(scale)
        else:
            total -= 0.5 * residual
    return total


@kernel
def included_columns(prior: SpikeSlab, included: Ints) -> Ints:
    """The columns that are in the model, in order."""
    columns = np.empty(len(prior.group), np.int64)
    k = 0
    for j in range(len(prior.group)):
        if is_in(prior, included, j):
            columns[k] = j
            k += 1
    return columns[:k]


@kernel
def _posterior_root(matrix: Floats, prior: SpikeSlab, columns: Ints) -> tuple[Floats, float]:
    """The factorised posterior system of some columns, and the sum of squares that they leave."""
    root = np.empty((len(columns) + 1, len(columns) + 1))
    posterior_system(matrix, prior, columns, root)
    residual = factorise(root, LEAST_PIVOT)
    return root, residual


@kernel
def factorise(system: Floats, least_pivot: float) -> float:
    """Cholesky in place, which leaves L⁻¹h in the last row; return y'Wy - |L⁻¹h|²."""
    k = len(system) - 1
    remainder = 0.0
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
