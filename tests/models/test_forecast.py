import numpy as np
import pandas as pd
import pytest
import xarray as xr

import cryptobayes as cb
from cryptobayes.data.covariate_process import CovariateProcess
from cryptobayes.models.nhpg.forecast import RegimeForecast
from tests.support import assert_mean, noise_frame, quick_fit, small_panel, switching_series

Y, X = switching_series()
PRICE, CUT = 20 * np.exp(0.02 * Y.cumsum()), Y.index[-8]


def test_risk_measures_and_crossings():
    first = np.linspace(50, 150, 101)
    paths = np.column_stack([first, np.full(101, 100.0)])[None]
    draws = xr.DataArray(np.log(paths), dims=("chain", "draw", "date"), name="log_price")
    forecast = RegimeForecast(draws, 0 * draws, 2, 100.0, True)
    np.testing.assert_allclose(forecast.value_at_risk(0.905), [0.405, 0], atol=1e-12)
    np.testing.assert_allclose(forecast.expected_shortfall(0.905), [0.455, 0], atol=1e-12)
    # A path that has come back has still crossed.
    np.testing.assert_allclose(forecast.crossing(140.5), 10 / 101)
    np.testing.assert_allclose(forecast.crossing(69.5), 20 / 101)
    with pytest.raises(cb.InputError, match="confidence"):
        forecast.value_at_risk(0.05)


def test_simulated_covariates_keep_their_persistence_and_correlation():
    known = noise_frame(3000) @ np.array([[1, 0.8], [0, 0.6]])
    known[0] = known[0].ewm(alpha=0.1, adjust=False).mean()
    process, start = CovariateProcess.measure(known), np.full((4000, 1, 2), 5.0)
    paths = process.paths(start, 1, 3, np.random.default_rng(0))
    assert (paths[:, 0] == 5).all()
    np.testing.assert_allclose(process.persistence, [0.9, 0], atol=0.04)
    assert_mean(paths[None, :, 1], 5 * process.persistence + process.shocks.mean(axis=0))
    assert np.corrcoef(paths[:, 1].T)[0, 1] == pytest.approx(0.8, abs=0.03)


@pytest.mark.parametrize("kind", [cb.Logit, cb.NHPG])
def test_update_takes_new_rows_or_whole_series_without_a_refit(kind):
    fit = quick_fit(kind.from_prices(PRICE[:CUT], X[:CUT]), 20)
    whole, only_new = fit.update(PRICE, X), fit.update(PRICE[-7:], X[-7:])
    stepwise = fit.update(PRICE[:-3], X).update(PRICE[-3:])
    expected = whole.forecast(3, seed=1).draws
    assert expected["date"][0] == Y.index[-1] + pd.Timedelta(days=1)
    for other in (only_new, stepwise):
        xr.testing.assert_equal(other.forecast(3, seed=1).draws, expected)
    assert whole.model.constants is fit.model.constants
    assert f"learned from the data up to {CUT:%Y-%m-%d}" in repr(whole)
    assert fit.model.dates[-1] == CUT


def test_a_crash_in_the_update_widens_the_forecast():
    fit = quick_fit(cb.NHPG.from_prices(PRICE[:100], X), 300)
    calm, crash = (
        fit.update(PRICE[100:101] * 0 + PRICE.iloc[99] * x).forecast(seed=1) for x in (1, 0.85)
    )
    assert crash.value_at_risk().item() > 1.5 * calm.value_at_risk().item()


@pytest.mark.parametrize("which", ["median", "top"])
def test_one_model_alone(market, which):
    fit = quick_fit(cb.Logit(market.events, market.covariates), 300)
    alone = fit.refit(which, seed=1, cores=1, progressbar=False)
    assert cb.coefficients(alone)["probability"].tolist() == [1, 1, 0, 1, 0, 0]
    row = market.covariates[-1:].shift(1, "D")
    first, second = (fit.forecast(1, x, model=which, seed=1) for x in (row, row.assign(gold=2.0)))
    xr.testing.assert_equal(first.probability, second.probability)


def test_event_probabilities_of_new_rows():
    fit = quick_fit(cb.Logit.from_prices(PRICE, X))
    rows = X.iloc[[-1, 0], ::-1].set_axis(["latest", "other"])
    table = cb.event_probabilities(fit, rows)
    np.testing.assert_allclose(table.loc["latest"], fit.forecast().summary((0.05, 0.95)).iloc[0])
    with pytest.raises(cb.InputError, match="a value for each of a, b"):
        cb.event_probabilities(fit, X[["a"]])


def test_portfolios_and_updates_of_a_panel():
    panel = small_panel(30, 8)
    fit = quick_fit(cb.IPCA(panel.window(end=panel.dates[-5]), 2))
    forecast = fit.update(panel.window(end=panel.dates[-2])).forecast(seed=1)
    assert forecast.draws["date"] == panel.dates[-1]
    spread = forecast.portfolio({"c3": 1, "c0": -0.5}).draws
    np.testing.assert_allclose(spread, forecast.draws[..., 3] - 0.5 * forecast.draws[..., 0])
    parts = forecast.expected().xs("mean", axis=1, level=1)
    np.testing.assert_allclose(
        parts["expected_return"], parts["mispricing"] + parts["risk_compensation"]
    )
    with pytest.raises(cb.InputError, match="'DOGE'"):
        forecast.portfolio({"DOGE": 1})


@pytest.mark.parametrize("kind", [cb.Logit, cb.NHPG])
def test_a_forecast_starts_from_a_last_price_that_follows_a_gap(kind):
    forecast = quick_fit(kind.from_prices(PRICE.drop(PRICE.index[-2]), X), 20).forecast(seed=1)
    assert forecast.draws["date"] == PRICE.index[-1] + pd.Timedelta(days=1)
    assert getattr(forecast, "last", PRICE.iloc[-1]) == PRICE.iloc[-1]


def test_update_keeps_the_calendar_and_the_prices_that_waited_for_covariates():
    fit = quick_fit(cb.NHPG.from_prices(PRICE[:-5], X[:-18]), 10)
    assert "'a' ends on 2020-04-11, but the price runs to 2020-04-24" in repr(fit)
    assert fit.update(PRICE[-5:], X[-18:]).model.sample.response.notna().all()
    with pytest.raises(cb.InputError, match="are daily, but the model is weekly"):
        quick_fit(cb.NHPG.from_prices(PRICE[:100].asfreq("W")), 10).update(PRICE)
