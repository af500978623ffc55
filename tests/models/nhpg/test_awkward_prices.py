"""Prices that repeat, halt, collapse or have hardly begun."""

import numpy as np
import pandas as pd
import pytest

import cryptobayes as cb
from tests.support import BRIEF, fit_at, noise_frame, quick_fit

each_seed = pytest.mark.parametrize("seed", range(2))


def returns(n, seed):
    return 0.03 * np.random.default_rng(seed).standard_t(4, n)


def price_of(*stretches):
    logs = np.cumsum(np.concatenate(stretches))
    return pd.Series(np.exp(logs), pd.date_range("2021", periods=len(logs)), name="coin")


def spreads(forecast, *horizons):
    """The width of the 90% interval of the log return to each horizon."""
    totals = forecast.draws.cumsum("date").isel(date=[h - 1 for h in horizons])
    return np.ptp(totals.quantile([0.05, 0.95], ["chain", "draw"]).to_numpy(), axis=0)


def assert_in_scale(fit, price):
    sd = np.log(price).diff().std()
    sigma = fit.posterior["sigma"].median(["chain", "draw"])
    assert 0.005 * sd < sigma.min() <= sigma.max() < 5 * sd
    assert 0.5 * sd < spreads(fit.forecast(30, seed=1), 30)[0] < 100 * sd


@each_seed
def test_a_halted_spell_is_missing_and_counted(seed):
    price = price_of(returns(300, seed), np.zeros(100))
    fit = quick_fit(cb.NHPG.from_prices(price), 200)
    assert "missing, as the price was halted: 98" in repr(fit)
    assert fit.model.dates[-1] == price.index[-1]
    assert_in_scale(fit, price)
    assert cb.Logit.from_prices(price).events.index[-1] == price.index[301]


@each_seed
@pytest.mark.parametrize("as_returns", [False, True])
def test_a_peg_rounded_to_four_decimals(seed, as_returns):
    size = 2e-4 * np.exp(2.5 * np.sin(np.arange(400) / 30))
    shocks = size * np.random.default_rng(seed).standard_t(3, 400)
    price = (1 + pd.Series(shocks, pd.date_range("2021", periods=400)).ewm(com=1).mean()).round(4)
    assert (price.diff() == 0).mean() > 0.25
    model = cb.NHPG.from_prices(price)
    if as_returns:
        model = cb.NHPG(np.log(price).diff(), tails="student", scale="volatility")
    assert_in_scale(quick_fit(model, 200), price)


def test_a_price_that_hardly_ever_moves_is_refused_by_name():
    with pytest.raises(cb.InputError, match=r"'coin' is constant but for 2 .* pegged or halted"):
        cb.NHPG.from_prices(price_of(np.zeros(50), [0.01, -0.01], np.zeros(50)))


@pytest.mark.filterwarnings("ignore::cryptobayes.errors.ConvergenceWarning")
def test_a_backtest_runs_through_a_halt():
    price = price_of(returns(150, 0), np.zeros(60), returns(40, 1))
    result = cb.backtest(cb.NHPG.from_prices(price), "2021-05-01", refit_every=50, **BRIEF)
    assert np.isfinite(result.scores).all(axis=None)


def test_tether(real_data):
    price = cb.read_series(real_data / "coin_folders" / "coinmarketcap" / "USDT.csv")
    fit = quick_fit(cb.NHPG.from_prices(price), 200)
    assert fit.posterior["sigma"].max() < np.log(price).diff().std()
    assert fit.forecast(30, seed=1).value_at_risk(0.95).iloc[-1] < 0.1


@each_seed
def test_paths_stay_finite_after_a_collapse(seed):
    price = price_of(returns(300, seed), [-0.1, -0.2, -0.4, -0.8, -1.2, -1.9])
    forecast = quick_fit(cb.NHPG.from_prices(price), 200).forecast(1000, seed=1)
    for values in (forecast.draws, forecast.prices, forecast.summary(), forecast.value_at_risk()):
        assert np.isfinite(values).all(axis=None)
    first, month, year = spreads(forecast, 1, 30, 365)
    assert first < 10
    assert month < 2 * np.sqrt(30) * first
    assert year < 1.5 * np.sqrt(365 / 30) * month


@each_seed
def test_a_young_coins_spread_grows_as_the_root_of_time(seed):
    price = price_of(0.025 + 2.5 * returns(70, seed))
    forecast = quick_fit(cb.NHPG.from_prices(price), 500).forecast(360, seed=1)
    short, long = spreads(forecast, 10, 360)
    assert long / short == pytest.approx(6, rel=0.4)
    growth = forecast.prices.isel(date=89) / price.iloc[-1]
    assert growth.median() < 1.6
    assert growth.quantile(0.99) < 50


@pytest.mark.parametrize("response", ["level", "log_price"])
def test_no_slope_on_the_own_lag_makes_a_level_explode(response):
    model = cb.NHPG(price_of(returns(100, 0)), response=response, scale="constant")
    fit = fit_at(model, 20, mean_slab=[[0, 30], [0, 30]], variance=1)
    assert (fit.posterior["mean_coefficient"].sel(mean_term="own_lag") > 2).all()
    assert np.abs(fit.forecast(1000, seed=1).draws).max() < 1e4


def test_a_simulated_price_keeps_the_gaps_and_gives_its_returns_back():
    price = price_of(returns(60, 0)).drop(pd.date_range("2021-01-20", periods=3))
    model = cb.NHPG.from_prices(price)
    response = model.sample.response + 0.01 * noise_frame(59)["a"].to_numpy()
    pd.testing.assert_series_equal(
        model.with_response(response.to_numpy()).sample.response, response, check_names=False
    )
