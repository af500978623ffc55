"""Effects, their changes, and the volatility and residuals by date."""

import numpy as np
import pandas as pd
import pytest

import cryptobayes as cb
from tests.support import BRIEF, assert_mean, fit_at, noise_frame, switching_series

Y, X = switching_series()


def test_an_effect_weighs_each_state_by_its_share_of_the_dates():
    model = cb.NHPG(Y, 10 * X, own_history=False)
    fit = fit_at(
        model, mean_included=[1, 0], transition_included=1, variance=[0.1, 2], mean_slab=0.1
    )
    shares = cb.regimes(fit, "smoothed").mean().to_numpy()
    slopes = fit.posterior.isel(chain=0, draw=0)
    table = cb.effects(fit)
    mean = shares @ slopes["mean_coefficient"].sel(mean_term="a").to_numpy()
    towards_wild = (shares * [-1, 1]) @ slopes["transition_coefficient"][:, 1].to_numpy()
    assert table.loc[("mean", "a"), "per_unit"] == pytest.approx(mean)
    assert table.loc[("mean", "a"), "per_sd"] == pytest.approx(10 * mean * X["a"][:-1].std(ddof=0))
    assert table.loc[("transition", "a"), "per_unit"] == pytest.approx(towards_wild)
    assert table.loc[("mean", "b"), ["probability", "per_unit"]].tolist() == [0, 0]


@pytest.mark.filterwarnings("ignore::cryptobayes.errors.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(2))
def test_a_planted_break_is_found_at_its_date_and_size(seed):
    covariates = noise_frame(600, seed=seed)
    dates = covariates.index
    slope = 0.01 + 0.02 * (dates >= dates[400])
    noise = np.random.default_rng(seed + 7).normal(0, 0.02, 600)
    returns = slope * covariates["a"].shift(fill_value=0) + noise
    model = cb.NHPG.from_prices(np.exp(returns.cumsum()), covariates, states=1)
    table = cb.changes(model, [dates[400], dates[200]], **BRIEF | {"draws": 200})
    found = table.loc["mean", "a", dates[400]]
    assert (found["probability"] > 0.9, found["evidence"]) == (True, "for")
    assert found["per_unit"] == pytest.approx(0.02, abs=0.007)
    assert table["probability"].drop(found.name).max() < 0.9
    assert len(table) == 2 * 2 * 2


def test_a_change_needs_data_on_both_sides():
    with pytest.raises(cb.InputError, match="at least 10 periods before, between and after"):
        cb.changes(cb.NHPG(Y, X), "2030-01-01")


def test_a_covariate_that_stands_still_after_the_date_is_not_tested():
    dummy = pd.DataFrame({"event": X.index < X.index[20]}, X.index)
    with pytest.raises(cb.InputError, match="varies both before and after"):
        cb.changes(cb.NHPG(Y, dummy), X.index[60])


def test_volatility_is_that_of_the_forecast_from_the_day_before():
    price = np.exp(0.02 * Y.cumsum())
    model = cb.NHPG.from_prices(price, X, end=Y.index[-2])
    fit = fit_at(model, 4000, excess_dof=8, mean_included=1, scale_included=1)
    draws = fit.forecast(seed=1).draws
    later = fit.thinned(1).update(price)
    sd, residual = cb.volatility(later).iloc[-1], cb.residuals(later).iloc[-1]
    mean = np.log(price).diff().iloc[-1] - sd * residual
    assert_mean(draws, mean)
    assert_mean((draws - mean) ** 2, sd**2)


def test_a_missing_date_has_a_volatility_but_no_residual():
    fit = fit_at(cb.NHPG.from_prices(np.exp(0.02 * Y.cumsum()).drop(Y.index[50])))
    assert cb.volatility(fit).notna().all()
    assert pd.Index(cb.residuals(fit).isna().to_numpy().nonzero()[0]).tolist() == [49]
