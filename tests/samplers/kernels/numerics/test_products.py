import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cryptobayes.samplers.kernels.numerics import packed
from cryptobayes.samplers.kernels.numerics.products import inner_products

SIZES = st.integers(0, 9)
LENGTHS = st.sampled_from([0, 1, 7, 256, 300, 4500])


@given(SIZES, SIZES, LENGTHS)
def test_inner_products_are_a_matrix_product(n, m, length):
    rng = np.random.default_rng(length)
    left, right = rng.normal(size=(n, length)), rng.normal(size=(m, length))
    np.testing.assert_allclose(inner_products(left, right, False), left @ right.T, atol=1e-9)
    np.testing.assert_allclose(inner_products(left, left, True), left @ left.T, atol=1e-9)


@given(st.integers(1, 9), SIZES, LENGTHS)
def test_passes_over_packed_matrices_match_the_full_ones(n, k, length):
    rng = np.random.default_rng(length)
    full = rng.normal(size=(n, n, length))
    full = full + full.transpose(1, 0, 2)
    lower, left = np.tril_indices(n), rng.normal(size=(k, n))
    vectors, rows = rng.normal(size=(n, length)), rng.normal(size=(k, n, length))
    remainder = 0.3 * full - np.einsum("kit,kjt->ijt", rows, rows)
    for ours, theirs in [
        (packed.multiply(left, full[lower]), np.einsum("ki,ijt->kjt", left, full)),
        (packed.quadratic(full[lower], vectors), np.einsum("it,ijt,jt->t", vectors, full, vectors)),
        (packed.remainder_sums(full[lower], 0.3, rows, vectors), remainder[lower] @ vectors.T),
    ]:
        np.testing.assert_allclose(ours, theirs, atol=1e-9)
