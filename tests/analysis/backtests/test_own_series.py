"""A user's own model is backtested and chosen with no edit of the package."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cryptobayes as cb
from cryptobayes.analysis.backtests.run import scoring_of
from cryptobayes.analysis.backtests.scoring import Scoring
from cryptobayes.models.base import Model
from tests.own_models import Linear, Robust, RobustPriors
from tests.support import BRIEF, noise_frame

pytestmark = pytest.mark.filterwarnings("ignore::cryptobayes.errors.ConvergenceWarning")

X = noise_frame(400)
SIGNAL = X["a"].shift(fill_value=0)
Y = SIGNAL + noise_frame(400, seed=1)["a"]
START = Y.index[380]


def test_the_scores_are_those_of_the_models_known_predictive():
    result = cb.backtest(Linear(Y, X), START, refit_every=None, horizons=[1, 3], **BRIEF)
    sigma = Y[1:380].std()
    table = result.at(1).loc["model"]
    np.testing.assert_allclose(table["observed"], Y.diff()[START:])
    # The slope and the intercept are each known to within sigma / sqrt(380), or 0.07.
    expected = stats.norm.logpdf(Y[START:], SIGNAL[START:], sigma)
    assert np.abs(table["log_score"] - expected).mean() < 0.1
    # The median of 100 draws has an error of 1.25 * sigma / 10, or 0.18.
    assert (table["forecast"] + Y.shift()[START:] - SIGNAL[START:]).abs().max() < 0.8
    np.testing.assert_allclose(result.at(3).loc["model", "observed"], Y.diff(3)[382:])


def test_the_baselines_are_those_of_an_nhpg_of_the_same_series():
    own, regimes = (
        cb.backtest(kind(Y, X), START, refit_every=10, **BRIEF | {"tune": 0, "draws": 5}).forecasts
        for kind in (Robust, cb.NHPG)
    )
    for baseline in ("random_walk", "garch_t"):
        pd.testing.assert_series_equal(*(f["log_score"][baseline] for f in (own, regimes)))


def test_no_forecast_uses_data_from_after_its_origin():
    sign = np.where(Y.index > Y.index[390], -3, 1)
    before, after = (
        cb.backtest(Linear(*data), START, refit_every=8, horizons=2, **BRIEF).at()["forecast"]
        for data in ((Y, X), (Y * sign, X * sign[:, None]))
    )
    known = before.index.get_level_values("date") <= Y.index[392]
    np.testing.assert_array_equal(before[known], after[known])
    assert (before != after)[~known]["model"].all()


def test_choose_finds_the_true_lag_among_a_models_own_fields():
    priors = [RobustPriors(), RobustPriors(selection=cb.Selection({"b": 0.1}))]
    table = cb.choose(
        Robust(Y, X, start=Y.index[5]), Y.index[200], lag=[1, 2], priors=priors, **BRIEF
    )
    assert list(table.index.get_level_values("lag")) == [1, 1, 2, 2]


def test_a_models_own_scoring_reaches_the_workers():
    def forecasts(fit, later, origins, horizons, rng):
        observed = later.sample.response[len(fit.model.dates) :]
        return {
            (name, 1): pd.DataFrame({"observed": observed, "miss": (observed - guess).abs()})
            for name, guess in (("model", 0), ("one", 1))
        }

    class Scored(Linear):
        scoring = Scoring(forecasts, lambda t: t[["miss"]].mean(), {"miss": -1}, lambda *_: None)

    result = cb.backtest(Scored(Y, X), START, refit_every=10, **BRIEF | {"cores": 2})
    assert result.scores.loc["one", "miss"] == pytest.approx((Y[START:] - 1).abs().mean())


def test_a_model_with_no_scoring_is_told_so():
    other = type("Other", (Model,), dict.fromkeys(Model.__abstractmethods__))()
    with pytest.raises(cb.InputError, match="Other does not say how"):
        scoring_of(other)
    with pytest.raises(cb.InputError, match="lag=0"):
        cb.backtest(Linear(Y, X, lag=0), START)
