"""Placebos, prior sensitivity and the logit's thresholds."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import cryptobayes as cb
from cryptobayes.data.synthetic.surrogates import surrogate_series, with_surrogate_characteristics
from tests.support import BRIEF, assert_mean, noise_frame, quick_fit

pytestmark = pytest.mark.filterwarnings("ignore::cryptobayes.errors.ConvergenceWarning")


def test_surrogate_series_keep_persistence_and_correlation_but_not_the_dates():
    shocks = noise_frame(4000) @ np.array([[1, 0.8], [0, 0.6]])
    real = shocks.apply(lambda column: lfilter([1], [1, -0.5, -0.3], column))
    rng = np.random.default_rng(0)
    sets = [surrogate_series(real, rng) for _ in range(20)]
    for statistic in (
        lambda x: x[0].autocorr(),
        lambda x: x[1].autocorr(3),
        lambda x: x[0].corr(x[1]),
    ):
        values = [statistic(each) for each in sets]
        assert abs(np.mean(values) - statistic(real)) < 2 * np.std(values)
    assert_mean([[each[0].corr(real[0]) for each in sets]], 0)


def test_surrogate_characteristics_are_other_assets_own(market):
    real = market.panel.window(end="2022-01-20")
    both = with_surrogate_characteristics(real, np.random.default_rng(0)).instruments
    np.testing.assert_allclose(both[:, :6], real.instruments)
    ours, theirs = np.split(both[:, 1:].reshape(19, 150, 10).swapaxes(0, 1), 2, axis=-1)
    assert {each.tobytes() for each in ours} == {each.tobytes() for each in theirs}
    assert not (ours == theirs).all(axis=(1, 2)).any()


@pytest.mark.parametrize(
    ("make", "equations"),
    [
        (lambda market: cb.Logit(market.events, market.covariates), ["logit"]),
        (
            lambda market: cb.NHPG.from_prices(market.price, market.covariates),
            ["mean", "transition", "scale"],
        ),
        (lambda market: cb.IPCA(market.panel, 2, end="2022-10"), ["alpha", "beta"]),
    ],
)
def test_surrogates_of_real_effects_stay_out(market, make, equations):
    table = cb.placebo(make(market), 4, **BRIEF)
    summary = table.summary()
    assert list(summary.index) == equations
    assert (summary["surrogates"] == 4 * 5).all()
    assert (summary["above_0.9"] <= 0.1).all()
    assert "How often noise gets in" in repr(table)


@pytest.mark.slow
def test_the_placebo_exposes_a_spurious_regression():
    walks = noise_frame(300, "abcde").cumsum()
    model = cb.NHPG(walks.pop("e"), walks, own_history=False, tails="normal")
    assert cb.placebo(model, 1, **BRIEF).summary().loc["mean", "above_0.9"] >= 0.5


def test_results_do_not_depend_on_the_number_of_workers(market):
    model = cb.Logit(market.events, market.covariates)
    serial, parallel = (cb.placebo(model, 2, **BRIEF | {"cores": cores}) for cores in (1, 2))
    pd.testing.assert_frame_equal(serial, parallel)


def test_prior_sensitivity_moves_the_odds_as_theory_says(market):
    priors = cb.LogitPriors(selection=cb.Selection({"dollar": 1}, always="equities"))
    model = cb.Logit(
        market.events, market.covariates[["equities", "dollar", "gold"]], priors=priors
    )
    table = cb.prior_sensitivity(model, (0.5, 2), (0.5, 0.8), **BRIEF | {"draws": 3000})
    assert list(table.index) == [("logit", "gold")]
    odds = (table / (1 - table)).iloc[0]
    # Four times the prior odds multiply them by four; a slab four times as wide divides them by it.
    assert odds[0.8, 0.5] / odds[0.5, 0.5] == pytest.approx(4, rel=0.2)
    assert odds[0.8, 0.5] / odds[0.8, 2] == pytest.approx(4, rel=0.2)


def test_replication_error_is_that_of_replicated_series(market):
    model = cb.Logit.from_prices(market.price, market.covariates)
    errors, inclusion = cb.logit_thresholds(model, [0, 0.03], **BRIEF | {"draws": 300})
    assert list(inclusion) == [0, 0.03]
    rate = (market.price.pct_change().dropna() >= 0.03).mean()
    assert errors.loc[0.03, "no_covariates"] == pytest.approx(2 * rate * (1 - rate))
    fit = quick_fit(model, 300)
    tree = fit.posterior_predictive(seed=1)
    wrong = tree["posterior_predictive"]["event"] != tree["observed_data"]["event"]
    assert_mean(wrong.mean("date"), cb.replication_error(fit)["error"])
    assert cb.covariate_correlations(model).equals(market.covariates[:-1].corr())


def test_one_warning_covers_all_the_fits_that_fail(market):
    with pytest.warns(cb.ConvergenceWarning, match="of 3 fits") as caught:
        cb.placebo(cb.IPCA(market.panel, 2, end="2022-02"), 3, **BRIEF | {"draws": 6, "tune": 0})
    assert [each.filename for each in caught] == [__file__]


def test_table_3_on_bitcoin(real_data):
    price, X = (
        cb.read_series(real_data / "series/btc_usd.csv"),
        cb.regime_covariates(real_data / "series"),
    )
    model = cb.Logit.from_prices(price, X, lag=0, own_history=False, start="2017", end="2019-10-17")
    errors = cb.logit_thresholds(model, **BRIEF | {"draws": 300}).errors
    np.testing.assert_allclose(100 * errors["error"], [48.9, 46.8, 37.9, 29.3, 23.0, 17.7], atol=1)
