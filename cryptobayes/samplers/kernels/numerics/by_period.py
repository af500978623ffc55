"""Small linear algebra for many periods at once. Periods run along the last axis, and vectorise."""

import math

import numpy as np

from cryptobayes.arrays import Floats
from cryptobayes.samplers.kernels.compiler import kernel
from cryptobayes.samplers.kernels.numerics.packed import position


@kernel
def cholesky(matrix: Floats) -> None:
    """Overwrite the lower triangle of each (K, K) matrix with its Cholesky factor."""
    for i in range(len(matrix)):
        for j in range(i + 1):
            entry = matrix[i, j]
            for m in range(j):
                _subtract_product(entry, matrix[i, m], matrix[j, m])
            if j < i:
                _divide(entry, matrix[j, j])
            else:
                for t in range(len(entry)):
                    entry[t] = math.sqrt(entry[t])


@kernel
def solve(root: Floats, right: Floats) -> None:
    """Overwrite ``right`` (K, columns, T) with R⁻¹ times it, for lower-triangular ``root`` R."""
    for column in range(right.shape[1]):
        for i in range(len(root)):
            for m in range(i):
                _subtract_product(right[i, column], root[i, m], right[m, column])
            _divide(right[i, column], root[i, i])


@kernel
def back_solve(root: Floats, right: Floats) -> None:
    """Overwrite ``right`` (K, T) with R'⁻¹ times it."""
    for i in range(len(root) - 1, -1, -1):
        for m in range(i + 1, len(root)):
            _subtract_product(right[i], root[m, i], right[m])
        _divide(right[i], root[i, i])


@kernel
def back_multiply(root: Floats, right: Floats) -> Floats:
    """R' times ``right`` (K, T), which undoes ``back_solve``."""
    product = np.zeros(right.shape)
    for i in range(len(root)):
        for m in range(i, len(root)):
            for t in range(right.shape[1]):
                product[i, t] += root[m, i, t] * right[m, t]
    return product


@kernel
def _subtract_product(target: Floats, first: Floats, second: Floats) -> None:
    for t in range(len(target)):
        target[t] -= first[t] * second[t]


@kernel
def _divide(target: Floats, divisor: Floats) -> None:
    for t in range(len(target)):
        target[t] /= divisor[t]


@kernel
def packed_outer(rows: Floats) -> Floats:
    """The lower triangle of each period's outer product, row by row."""
    n, n_periods = rows.shape
    packed = np.empty((n * (n + 1) // 2, n_periods))
    for i in range(n):
        for j in range(i + 1):
            entry = position(i, j)
            for t in range(n_periods):
                packed[entry, t] = rows[i, t] * rows[j, t]
    return packed


@kernel
def unpack(packed: Floats, n_outer: int, n_inner: int) -> Floats:
    """Expand a matrix whose two axes are each a packed triangle."""
    full = np.empty((n_outer, n_inner, n_outer, n_inner))
    for a in range(n_outer):
        for b in range(n_outer):
            row = packed[position(a, b)]
            for i in range(n_inner):
                for j in range(i + 1):
                    full[a, i, b, j] = full[a, j, b, i] = row[position(i, j)]
    return full
