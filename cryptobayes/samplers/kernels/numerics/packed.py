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
def _position(i: int, j: int) -> int:
    return max(i, j) * (max(i, j) + 1) // 2 + min(i, j)


@kernel
def multiply(left: Floats, packed: Floats) -> Floats:
    """``left`` (K, n) times each (n, n) matrix, of shape (K, n, T)."""
    (n_rows, n), n_periods = left.shape, packed.shape[1]
    product, weights = np.zeros((n_rows, n, n_periods)), np.zeros((n_rows, n + 3))
    for k in range(n_rows):
        for i in range(n):
            weights[k, i] = left[k, i]
    for start in range(0, n_periods, _CHUNK):
        first, stop = np.uint64(start), np.uint64(min(start + _CHUNK, n_periods))
        for j in range(n):
            for i in range(0, n, 4):
                a, b = _position(i, j), _position(min(i + 1, n - 1), j)
                c, d = _position(min(i + 2, n - 1), j), _position(min(i + 3, n - 1), j)
                for k in range(n_rows):
                    w = weights[k, i], weights[k, i + 1], weights[k, i + 2], weights[k, i + 3]
                    for t in range(first, stop):
                        product[k, j, t] += (w[0] * packed[a, t] + w[1] * packed[b, t]) + (
                            w[2] * packed[c, t] + w[3] * packed[d, t]
                        )
    return product


@kernel
def quadratic(packed: Floats, vectors: Floats) -> Floats:
    """v'Av in each period, for ``vectors`` (n, T)."""
    total = np.zeros(packed.shape[1])
    for i in range(len(vectors)):
        for j in range(i + 1):
            row, times = _position(i, j), 1.0 + (j < i)
            for t in range(len(total)):
                total[t] += times * packed[row, t] * vectors[i, t] * vectors[j, t]
    return total


@kernel
def remainder_sums(packed: Floats, scale: float, rows: Floats, series: Floats) -> Floats:
    """Σ_t (``scale`` A - U'U) s_t, packed, for ``rows`` U (K, n, T) and each of ``series``."""
    n_rows, n, n_periods = rows.shape
    sums, chunk = np.zeros((len(packed), len(series))), np.empty((n, n_rows, _CHUNK))
    for start in range(0, n_periods, _CHUNK):
        stop = min(start + _CHUNK, n_periods)
        weights, first = series[:, start:stop].copy(), np.uint64(start)
        remainder, width = np.empty((n, stop - start)), np.uint64(stop - start)
        for i in range(n):
            for k in range(n_rows):
                for t in range(width):
                    chunk[i, k, t] = rows[k, i, first + t]
            for j in range(i + 1):
                row = _position(i, j)
                for t in range(width):
                    remainder[j, t] = scale * packed[row, first + t]
                for k in range(n_rows):
                    for t in range(width):
                        remainder[j, t] -= chunk[i, k, t] * chunk[j, k, t]
            part = inner_products(remainder[: i + 1], weights, False)
            for j in range(i + 1):
                for s in range(len(series)):
                    sums[_position(i, j), s] += part[j, s]
    return sums
