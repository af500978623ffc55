import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

from cryptobayes.analysis.backtests.scoring import diebold_mariano
from tests.support import Z_LIMIT

SAMPLES = 1_000


def score_differences(n, horizon, rng):
    """By (date, sample): the log scores of two equally good forecasters of GARCH-t returns.

    Each knows the variance, but errs persistently about the mean and the scale.
    """
    shape = (n + horizon + 100, SAMPLES)
    shocks = rng.standard_t(4, shape) / np.sqrt(2)
    variance = np.ones(shape)
    for t in range(1, len(variance)):
        variance[t] = 0.03 + (0.88 + 0.09 * shocks[t - 1] ** 2) * variance[t - 1]
    returns = pd.DataFrame(np.sqrt(variance) * shocks)
    totals = returns.rolling(horizon).sum().shift(1 - horizon).to_numpy()
    sd = np.sqrt(horizon + (variance - 1) * (1 - 0.97**horizon) / 0.03)

    def log_score():
        errors = signal.lfilter([np.sqrt(1 - 0.9**2)], [1, -0.9], rng.normal(size=(2, *shape)), 1)
        scale = sd * np.exp(0.2 * errors[1]) / np.sqrt(2)
        return stats.t.logpdf(totals, 4, 0.1 * sd * errors[0], scale)

    return pd.DataFrame(log_score() - log_score())[100 : 100 + n]


def rejections(differences, horizon):
    p_values = [diebold_mariano(each, horizon)["p_value"] for _, each in differences.items()]
    return np.mean(np.array(p_values) < 0.05)


@pytest.mark.parametrize("horizon", [1, 7, 30])
@pytest.mark.parametrize("n", [120, 730])
def test_diebold_mariano_has_its_nominal_size(n, horizon):
    size = rejections(score_differences(n, horizon, np.random.default_rng(0)), horizon)
    assert abs(size - 0.05) < Z_LIMIT * np.sqrt(0.05 * 0.95 / SAMPLES)


def test_diebold_mariano_finds_a_gain_of_five_standard_errors():
    differences = score_differences(730, 7, np.random.default_rng(0))
    assert rejections(differences + 5 * differences.mean().std(), 7) > 0.9


@given(st.integers(1, 200), st.integers(1, 40), st.floats(1e-6, 1e6))
def test_diebold_mariano_is_symmetric_unit_free_and_silent_on_too_few_dates(n, horizon, unit):
    gains = pd.Series(np.random.default_rng(n).normal(size=n))
    p_value, mirrored = (diebold_mariano(x, horizon)["p_value"] for x in (gains, -unit * gains))
    assert np.isnan(p_value) == (n < 3 * horizon)
    assert mirrored == pytest.approx(p_value, nan_ok=True)
