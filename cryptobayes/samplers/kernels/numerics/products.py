"""Inner products between a few long rows, which is where most of a sweep's arithmetic lies.

BLAS first copies its operands into panels. With so few rows that takes longer than the product.
"""

import numpy as np

from cryptobayes.arrays import Floats
from cryptobayes.samplers.kernels.compiler import inlined, kernel

type Four = tuple[float, float, float, float]

# So many columns at a time stay in the cache while every pair of rows passes over them.
_COLUMNS = 2048


@kernel
def inner_products(left: Floats, right: Floats, symmetric: bool) -> Floats:
    """``left @ right.T``. If that is known to be ``symmetric``, only half of it is computed."""
    n, length = left.shape
    m = len(right)
    padded = np.zeros((n + 3, m + 3))  # filled in tiles of four by four
    for start in range(0, length, _COLUMNS):
        stop = min(start + _COLUMNS, length)
        for i in range(0, n, 4):
            a0, a1, a2, a3 = _four_rows(left, i, start, stop)
            n_needed = i + 1 if symmetric else m
            for j in range(0, n_needed, 4):
                b0, b1, b2, b3 = _four_rows(right, j, start, stop)
                # Sixteen sums in registers, from eight loads.
                s0 = s1 = s2 = s3 = (0.0, 0.0, 0.0, 0.0)
                for t in range(stop - start):
                    b = b0[t], b1[t], b2[t], b3[t]
                    s0 = _add(s0, a0[t], b)
                    s1 = _add(s1, a1[t], b)
                    s2 = _add(s2, a2[t], b)
                    s3 = _add(s3, a3[t], b)
                for row, sums in enumerate((s0, s1, s2, s3)):
                    for column in range(4):
                        padded[i + row, j + column] += sums[column]
    product = np.empty((n, m))
    for i in range(n):
        for j in range(m):
            product[i, j] = padded[j, i] if symmetric and j > i else padded[i, j]
    return product


@inlined
def _four_rows(rows: Floats, i: int, start: int, stop: int) -> tuple[Floats, ...]:
    """From the i-th on; the last row stands in for those past the end."""
    last = len(rows) - 1
    return (
        rows[i, start:stop],
        rows[min(i + 1, last), start:stop],
        rows[min(i + 2, last), start:stop],
        rows[min(i + 3, last), start:stop],
    )


@inlined
def _add(sums: Four, a: float, b: Four) -> Four:
    return sums[0] + a * b[0], sums[1] + a * b[1], sums[2] + a * b[2], sums[3] + a * b[3]
