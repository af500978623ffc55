import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import cryptobayes as cb
from tests.support import assert_mean, noise_frame, quick_fit

X = noise_frame(60)
EVENTS = X["a"] + noise_frame(60, seed=1)["a"] * 2 > 0


def test_inclusion_matches_quadrature_over_all_models():
    priors = cb.LogitPriors(intercept_sd=0.8, slab_sd=0.6, selection=cb.Selection({"b": 0.7}))
    fit = quick_fit(cb.Logit(EVENTS, X, priors=priors), 4000)
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    grid = np.array(list(itertools.product(nodes, repeat=3))) * [0.8, 0.6, 0.6]
    weight = np.array(list(itertools.product(weights, repeat=3))).prod(axis=1)
    design = np.column_stack([np.ones(60), stats.zscore(X)]) * (2 * EVENTS.to_numpy() - 1)[:, None]
    models = np.array([[1, 0, 0], [1, 0, 1], [1, 1, 0], [1, 1, 1]])
    evidence = [weight @ special.expit(grid * each @ design.T).prod(axis=1) for each in models]
    evidence = np.array(evidence) * [0.3, 0.7, 0.3, 0.7]
    assert_mean(fit.posterior["logit_included"], evidence @ models[:, 1:] / evidence.sum())


def test_coefficients_are_in_the_users_units():
    raw = X * [1000, 0.01] + [5e4, -3]
    fit = quick_fit(cb.Logit(EVENTS, raw))
    coefficient = fit.posterior["logit_coefficient"].to_numpy()
    chance = special.expit(coefficient[..., :1] + coefficient[..., 1:] @ raw.to_numpy().T)
    expected = stats.bernoulli.logpmf(EVENTS.to_numpy(int), chance).sum(axis=-1)
    np.testing.assert_allclose(fit.posterior["loglik"], expected)


def test_events_from_prices():
    dates = pd.to_datetime(
        ["2020-01-03", "2020-01-04", "2020-01-05", "2020-01-06", "2020-01-08", "2020-01-09"]
    )
    price = pd.Series([110, 121, 121, 145.2, 500, 450], dates)
    model = cb.Logit.from_prices(price, threshold=0.1, own_history=False)
    np.testing.assert_array_equal(model.sample.response, [1, 0, 1, np.nan, np.nan, 0])


@pytest.mark.parametrize("lag", [0, 1, 3])
def test_lag_says_which_date_explains_the_event(lag):
    walk = pd.concat({k: X["a"].shift(-k) for k in (0, 1, 3)}, axis=1).fillna(0)
    price = np.exp(0.01 * X["a"].cumsum())
    fit = quick_fit(cb.Logit.from_prices(price, walk, lag=lag, own_history=False))
    assert cb.inclusion(fit)["probability"].idxmax() == ("logit", str(lag))


def test_any_index_will_do_and_rows_pair_by_label():
    plain = X.reset_index(drop=True)
    fit = quick_fit(cb.Logit(EVENTS.reset_index(drop=True), plain.iloc[::-1]))
    assert cb.inclusion(fit).equals(cb.inclusion(quick_fit(cb.Logit(EVENTS, X))))
    with pytest.raises(cb.InputError, match="indexed by date"):
        fit.forecast()


def test_complete_separation_has_a_finite_posterior():
    table = cb.coefficients(quick_fit(cb.Logit(X["a"] > 0, X), 300))
    assert 0 < table.loc[("logit", "a"), "lower"] < table.loc[("logit", "a"), "upper"] < 20


def test_more_covariates_than_rows():
    fit = quick_fit(cb.Logit(EVENTS[:12], noise_frame(12, [f"x{i}" for i in range(40)])))
    assert np.isfinite(fit.posterior["logit_coefficient"]).all()
    assert len(cb.inclusion(fit)) == 40


def test_twin_columns_share_their_probability():
    included = quick_fit(cb.Logit(EVENTS, X.assign(twin=X["a"])), 3000).posterior["logit_included"]
    assert_mean(included.sel(logit_candidate="a") - included.sel(logit_candidate="twin"), 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0 * EVENTS, X), "never happens"),
        ((0 * EVENTS + 1, X), "always happens"),
        ((2 * EVENTS, X), "must be 0 or 1"),
    ],
)
def test_bad_events(arguments, message):
    with pytest.raises(cb.InputError, match=message):
        cb.Logit(*arguments)


def test_forecast_uses_the_known_covariates_and_then_the_given_ones():
    model = cb.Logit(EVENTS, X, lag=1, end=X.index[-4])
    fit = quick_fit(model)
    forecast, coefficient = (
        fit.forecast(3, X, seed=1),
        fit.posterior["logit_coefficient"].to_numpy(),
    )
    expected = special.expit(coefficient[..., :1] + coefficient[..., 1:] @ X.to_numpy()[-4:-1].T)
    np.testing.assert_allclose(forecast.probability, expected)
    np.testing.assert_allclose(fit.forecast(3, seed=1).probability[..., 0], expected[..., 0])
    assert_mean(forecast.draws - forecast.probability, 0)
    chance = np.where(EVENTS[-3:], expected, 1 - expected).mean(axis=(0, 1))
    np.testing.assert_allclose(fit.log_predictive(), np.log(chance))


def test_an_ordinary_regression_extrapolates():
    fit = quick_fit(cb.Logit(EVENTS, X))
    coefficient, rows = fit.posterior["logit_coefficient"].to_numpy(), X[:1] + 9
    expected = special.expit(coefficient @ [1, *rows.iloc[0]]).mean()
    assert cb.event_probabilities(fit, rows)["mean"].item() == pytest.approx(expected)
