"""States that differ in their regression, and hardly in σ."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression

import cryptobayes as cb
from tests.support import noise_frame, quick_fit


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("slopes", [(2, -2), (2, 0, -2)])
def test_regimes_that_differ_only_in_their_slopes(seed, slopes):
    X = noise_frame(300, ["x"], seed)
    state = np.arange(300) // 50 % len(slopes)
    y = np.take(slopes, state) * X["x"] + np.random.default_rng(seed + 9).normal(0, 0.5, 300)
    fit = quick_fit(cb.NHPG(y, X, lag=0, states=len(slopes), own_history=False), 200)
    found = fit.posterior["mean_coefficient"].sel(mean_term="x").mean(["chain", "draw"]).to_numpy()
    np.testing.assert_allclose(np.sort(found), np.sort(slopes), atol=0.25)
    label = np.abs(found - np.array(slopes)[:, None]).argmin(axis=1)
    assert cb.regimes(fit, "smoothed").to_numpy()[np.arange(300), label[state]].mean() > 0.95
    assert (fit.posterior["sigma"].median(["chain", "draw"]).diff("state") > 0).all()


@pytest.mark.filterwarnings("ignore::pytest.PytestUnknownMarkWarning")
def test_hamiltons_quarterly_growth():
    from statsmodels.tsa.regime_switching.tests.test_markov_autoregression import rgnp

    growth = pd.Series(rgnp, pd.period_range("1951Q2", periods=len(rgnp), freq="Q"))
    fit = quick_fit(cb.NHPG(growth, own_history=False), 1000, sweeps=3)
    slump = int(fit.posterior["mean_coefficient"].median(["chain", "draw"])[:, 0].argmin("state"))
    ours = cb.regimes(fit, "smoothed")[slump]
    theirs = MarkovRegression(np.array(rgnp), 2, switching_variance=True).fit()
    expected = theirs.smoothed_marginal_probabilities[:, theirs.params[2:4].argmin()]
    assert np.ptp(ours) > 0.75
    assert np.corrcoef(ours, expected)[0, 1] > 0.95
    assert list(fit.forecast(2).summary().index) == list(
        pd.to_datetime(["1985-03-31", "1985-06-30"])
    )
