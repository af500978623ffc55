"""Passes over a symmetric matrix per period, stored as its lower triangle, row by row.

A panel's matrices outgrow the processor's cache, so each pass reads them once, a chunk of
periods at a time. Periods run along the last axis.
"""

import numpy as np

from cryptobayes.arrays import Floats
from cryptobayes.samplers.kernels.compiler import inlined, kernel
from cryptobayes.samplers.kernels.numerics.products import inner_products

_CHUNK = 256


@inlined
def position(i: int, j: int) -> int:
    """Where entry (i, j) of a symmetric matrix lies in its packed triangle."""
    row = max(i, j)
    return row * (row + 1) // 2 + min(i, j)


@kernel
def multiply(left: Floats, packed: Floats) -> Floats:
    """``left`` (K, n) times each (n, n) matrix, of shape (K, n, T)."""
    n_rows, n = left.shape
    n_periods = packed.shape[1]
    product = np.zeros((n_rows, n, n_periods))
    # Four terms are added per pass over the product. Those past the end get a weight of 0.
    weights = np.zeros((n_rows, n + 3))
    for k in range(n_rows):
        for i in range(n):
            weights[k, i] = left[k, i]
    for start in range(0, n_periods, _CHUNK):
        # An unsigned index spares numba its test for a negative one, so the loop vectorises.
        first = np.uint64(start)
        stop = np.uint64(min(start + _CHUNK, n_periods))
        for j in range(n):
            for i in range(0, n, 4):
                a = position(i, j)
                b = position(min(i + 1, n - 1), j)
                c = position(min(i + 2, n - 1), j)
                d = position(min(i + 3, n - 1), j)
                for k in range(n_rows):
                    w = weights[k, i], weights[k, i + 1], weights[k, i + 2], weights[k, i + 3]
                    for t in range(first, stop):
                        first_pair = w[0] * packed[a, t] + w[1] * packed[b, t]
                        second_pair = w[2] * packed[c, t] + w[3] * packed[d, t]
                        product[k, j, t] += first_pair + second_pair
    return product


@kernel
def quadratic(packed: Floats, vectors: Floats) -> Floats:
    """v'Av in each period, for ``vectors`` (n, T)."""
    total = np.zeros(packed.shape[1])
    for i in range(len(vectors)):
        for j in range(i + 1):
            entry = position(i, j)
            times = 1.0 if i == j else 2.0
            for t in range(len(total)):
                total[t] += times * packed[entry, t] * vectors[i, t] * vectors[j, t]
    return total


@kernel
def remainder_sums(packed: Floats, scale: float, rows: Floats, series: Floats) -> Floats:
    """Σ_t (``scale`` A - U'U) s_t, packed, for ``rows`` U (K, n, T) and each of ``series``."""
    n_rows, n, n_periods = rows.shape
    sums = np.zeros((len(packed), len(series)))
    chunk = np.empty((n, n_rows, _CHUNK))
    for start in range(0, n_periods, _CHUNK):
        stop = min(start + _CHUNK, n_periods)
        first = np.uint64(start)
        width = np.uint64(stop - start)
        weights = series[:, start:stop].copy()
        remainder = np.empty((n, stop - start))  # one row of the matrix at a time
        for i in range(n):
            for k in range(n_rows):
                for t in range(width):
                    chunk[i, k, t] = rows[k, i, first + t]
            for j in range(i + 1):
                entry = position(i, j)
                for t in range(width):
                    remainder[j, t] = scale * packed[entry, first + t]
                for k in range(n_rows):
                    for t in range(width):
                        remainder[j, t] -= chunk[i, k, t] * chunk[j, k, t]
            part = inner_products(remainder[: i + 1], weights, False)
            for j in range(i + 1):
                for s in range(len(series)):
                    sums[position(i, j), s] += part[j, s]
    return sums
