import numpy as np
import pytest
from scipy import stats

from cryptobayes.samplers.kernels.regression.polya_gamma import _below_series, draw_polya_gamma
from tests.support import Z_LIMIT

N = 400_000


def draws(z, trials=1, n=N):
    return draw_polya_gamma(np.random.default_rng(1), np.full(n, trials), np.full(n, float(z)))


def exact_moments(z):
    if abs(z) < 1e-3:
        return 1 / 4, 1 / 24
    tanh = np.tanh(z / 2)
    return tanh / (2 * z), (2 * tanh - z * (1 - tanh**2)) / (4 * z**3)


@pytest.mark.parametrize("z", [0, 1e-8, 0.5, -2, 3.12, 3.13, 6, 40, 178, -200, 1e3, 1e6])
@pytest.mark.parametrize("trials", [1, 3])
def test_mean_and_variance_are_exact(z, trials):
    omega, (mean, variance) = draws(z, trials), trials * np.array(exact_moments(z))
    for values, expected in ((omega, mean), ((omega - mean) ** 2, variance)):
        assert abs(values.mean() - expected) < Z_LIMIT * values.std() / np.sqrt(N)


@pytest.mark.parametrize("z", [0, 2.5, 5])
def test_distribution_matches_the_sum_of_gammas(z):
    weights = 1 / (2 * np.pi**2 * (np.arange(1, 100_001) - 0.5) ** 2 + z**2 / 2)
    gammas = np.random.default_rng(2).standard_exponential((60_000, 100))
    assert stats.ks_2samp(draws(z), gammas @ weights[:100] + weights[100:].sum()).pvalue > 1e-4


@pytest.mark.parametrize("x", [0.5, 0.64, 0.65, 0.9])
def test_the_series_decides_as_the_density_does(x):
    n = np.arange(200)
    density = np.sum((-1.0) ** n * np.pi * (n + 0.5) * np.exp(-((n + 0.5) ** 2) * np.pi**2 * x / 2))
    left, right = (2 / (np.pi * x)) ** 1.5 * np.exp(-0.5 / x), np.exp(-(np.pi**2) * x / 8)
    ratio = density / (np.pi / 2 * (left if x <= 0.64 else right))
    assert 0.994 < ratio < 1
    assert _below_series(ratio - 1e-9, x)
    assert not _below_series(ratio + 1e-9, x)


@pytest.mark.parametrize("z", [np.nan, np.inf, -np.inf])
def test_a_logit_that_is_not_finite_raises(z):
    with pytest.raises(FloatingPointError, match="finite logit"):
        draws(z, n=3)


def test_the_largest_logits_and_no_trials():
    np.testing.assert_allclose(draws(1e300, n=5), 0.5e-300)
    assert not draws(1, trials=0, n=5).any()
