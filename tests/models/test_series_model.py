"""Calendars, scenarios and updates, for both models of a series."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import cryptobayes as cb
from tests.support import fit_at, noise_frame, quick_fit, switching_series

Y, X = switching_series(152)
PRICE = 20 * np.exp(0.02 * Y.cumsum())
FRIDAY, SUNDAY, CUT = map(pd.Timestamp, ["2020-05-29", "2020-05-31", "2020-04-15"])
TRENDING = X.assign(b=X["b"].cumsum() + np.arange(len(X)))

each_model = pytest.mark.parametrize("kind", [cb.Logit, cb.NHPG])


@pytest.fixture(scope="module")
def fit():
    return quick_fit(cb.NHPG.from_prices(PRICE[:CUT], X[:CUT]), 200)


def crashed(price, date, by=0.85):
    return price.mask(price.index >= date, by * price)


def risk(fit):
    return fit.forecast(seed=1).value_at_risk().item()


# Scenarios


def effects(X, column, values):
    """Of each value of a covariate on the next return, at a slope of 1 per standard deviation."""
    model = cb.NHPG.from_prices(PRICE, X, lag=0)
    slab = np.tile([0, 0, column == "a", column == "b"], (2, 1))
    fit = fit_at(model, mean_included=1, transition_included=0, scale_included=0, mean_slab=slab)
    row = X[-1:].shift(1, "D")
    draws = [fit.forecast(1, row.assign(**{column: x}), seed=1).draws.item() for x in values]
    return (np.array(draws) - draws[0]) / model.constants.history.rule.scale


def test_a_covariate_that_does_not_trend_is_used_as_given():
    shocks = np.array([0, -10, -20, -40])
    np.testing.assert_allclose(effects(X, "a", shocks), shocks / X["a"][1:].std(ddof=0))


def test_a_larger_shock_to_a_trending_covariate_has_a_larger_effect():
    b = TRENDING["b"]
    assert (
        np.diff(effects(TRENDING, "b", b.max() + b.std() * np.array([-1, 0, 1, 3, 6]))) > 0
    ).all()


@each_model
def test_real_values_in_an_update_are_used_as_they_are(kind):
    model = kind.from_prices(PRICE[:CUT], X[:CUT])
    constants = model.updated(PRICE, X).constants
    far = np.array([[30.0, -30.0]])
    np.testing.assert_allclose(constants.carried(far), constants.covariates.standardise(far))


# Covariates that end before the price


def test_mondays_run_sees_a_sunday_crash(fit):
    calm, crash = (fit.update(p, X[:FRIDAY]) for p in (PRICE, crashed(PRICE, SUNDAY, 0.7)))
    forecast = crash.forecast(seed=1)
    assert forecast.draws["date"] == SUNDAY + pd.Timedelta(days=1)
    assert forecast.last == pytest.approx(0.7 * PRICE[SUNDAY])
    assert risk(crash) > 1.2 * risk(calm)
    assert "expected values since: 'a' (2020-05-29), 'b' (2020-05-29)" in repr(crash)


@each_model
def test_over_a_weekend_a_level_stays_and_a_change_is_about_nothing(kind):
    known = kind.from_prices(PRICE, TRENDING[:FRIDAY]).sample.known
    assert known.index[-1] == SUNDAY
    assert known.loc[SUNDAY, "b"] == pytest.approx(known.loc[FRIDAY, "b"], abs=3)
    assert abs(known.loc[SUNDAY, "a"]) < 0.3


def test_a_covariate_that_falls_far_short_is_named(fit):
    short = X.assign(b=X["b"][:"2020-05-10"])
    message = "'b' ends on 2020-05-10, but the price runs to 2020-05-31"
    with pytest.raises(cb.InputError, match=message):
        fit.update(PRICE, short)
    cut_short = quick_fit(cb.NHPG.from_prices(PRICE, short), 10)
    assert message in repr(cut_short)
    with pytest.warns(UserWarning, match=message):
        cut_short.forecast()


# Updates


@pytest.mark.parametrize(
    ("price", "covariates", "message"),
    [
        (20 * np.exp(0.02 * switching_series(152, seed=5)[0].cumsum()), X, "with the price"),
        (100 * PRICE, X, "with the price"),
        (100 * PRICE[CUT:], X, "with the price"),
        (PRICE, X.rename(columns={"a": "b", "b": "a"}), "with the covariate 'a'"),
    ],
)
def test_another_series_is_refused(fit, price, covariates, message):
    with pytest.raises(cb.InputError, match=f"disagree {message}"):
        fit.update(price, covariates)


def test_a_price_that_jumps_fivefold_must_show_that_it_is_the_same(fit):
    collapsed = crashed(PRICE, CUT + pd.Timedelta(days=1), 0.05)
    with pytest.raises(cb.InputError, match="pass some of the earlier closes too"):
        fit.update(collapsed[CUT:][1:], X)
    assert fit.update(collapsed[CUT:], X).model.dates[-1] == SUNDAY


def test_another_vendors_rounding_is_taken(fit):
    assert fit.update(PRICE.round(2), X.round(2)).model.dates[-1] == SUNDAY


@pytest.mark.parametrize("first", [None, CUT])
def test_a_revised_last_close_is_taken(fit, first):
    revised = fit.update(crashed(PRICE, CUT)[first:CUT])
    assert revised.forecast(seed=1).last == pytest.approx(0.85 * PRICE[CUT])


def test_a_rerun_gives_the_same_forecast(fit):
    once = fit.update(PRICE, X)
    for again in (once.update(PRICE, X), once.update(PRICE[-3:]), once.update(PRICE[:CUT])):
        xr.testing.assert_equal(again.forecast(3, seed=1).draws, once.forecast(3, seed=1).draws)


@each_model
def test_fitting_an_updated_model_is_fitting_a_fresh_one(kind):
    updated = quick_fit(kind.from_prices(PRICE[:50], TRENDING[:50]), 10).update(PRICE, TRENDING)
    fresh = kind.from_prices(PRICE, TRENDING)
    xr.testing.assert_equal(quick_fit(updated.model, 10).posterior, quick_fit(fresh, 10).posterior)
    narrowed = updated.model.with_chances(lambda _: 1.0)
    np.testing.assert_equal(narrowed.constants.covariates, fresh.constants.covariates)


# Calendars


def trading_days(n=150):
    days = pd.bdate_range("2020-01-01", periods=n + 3)
    return days.delete([20, 70, n + 1])


def test_a_holiday_is_no_gap():
    price = PRICE[:150].set_axis(trading_days())
    model = cb.NHPG.from_prices(price, X[:150].set_axis(price.index))
    np.testing.assert_allclose(model.sample.response, np.log(price).diff()[1:])
    np.testing.assert_array_equal(model.sample.covariates, X[:149])
    assert model.design.present.all()


@pytest.mark.parametrize("calendar", ["trading days", "a missing close"])
def test_a_crash_after_a_day_with_no_close_raises_the_risk(calendar):
    # The last closes lie in a calm spell.
    if calendar == "trading days":
        price = PRICE[:133].set_axis(trading_days(133))
    else:
        price = PRICE[:134].drop(PRICE.index[132])
    fit = quick_fit(cb.NHPG.from_prices(price[:-1]), 300)
    calm, crash = (fit.update(price[-1:] * 0 + x * price.iloc[-2]) for x in (1.001, 0.8))
    assert risk(crash) > 1.3 * risk(calm)


@each_model
@pytest.mark.parametrize("freq", ["15min", "h", "W-FRI", "BME", "QE", "YE"])
def test_every_calendar_fits_updates_and_forecasts(kind, freq):
    regular = pd.date_range("1950", periods=63, freq=freq)
    dates = regular[:60]
    if freq in ("W-FRI", "BME"):
        dates = dates.where(np.arange(60) % 10 != 9, dates - pd.offsets.BDay())
    price, covariates = PRICE[:60].set_axis(dates), X[:60].set_axis(dates)
    fit = quick_fit(kind.from_prices(price, covariates, end=dates[-2]), 10)
    updated = fit.update(price[-1:], covariates[-1:])
    assert list(updated.model.dates) == list(dates[1:])
    np.testing.assert_array_equal(updated.model.sample.covariates, covariates[:-1])
    assert list(updated.forecast(3).summary().index) == list(regular[-3:])


def test_a_stray_saturday_among_trading_days_is_refused():
    dates = trading_days().union([pd.Timestamp("2020-02-01")])
    with pytest.raises(cb.InputError, match="such as Saturday 2020-02-01"):
        cb.NHPG.from_prices(PRICE[:151].set_axis(dates))


def test_a_weeks_true_close_replaces_the_day_befores():
    fridays = pd.date_range("2020", periods=40, freq="W-FRI")
    weekly = PRICE[:40].set_axis(fridays)
    model = cb.NHPG.from_prices(weekly.rename({fridays[-1]: fridays[-1] - pd.Timedelta(days=1)}))
    assert list(model.updated(weekly[-2:], None).dates) == list(fridays[1:])


@pytest.mark.parametrize(("freq", "days_early"), [("W-FRI", 3), ("W-SUN", 1)])
def test_a_week_that_is_not_over_is_refused(freq, days_early):
    dates = pd.date_range("2020", periods=40, freq=freq)
    weekly = PRICE[:40].set_axis(dates[:-1].append(dates[-1:] - pd.Timedelta(days=days_early)))
    with pytest.raises(cb.InputError, match="in the middle of a weekly period"):
        cb.NHPG.from_prices(weekly)


def test_hours_in_any_zone_are_the_same_hours():
    hours = pd.date_range("2024-03-30", periods=100, freq="h", tz="UTC")
    covariates = noise_frame(100).set_axis(hours.tz_convert("Asia/Tokyo"))
    price = PRICE[:100].set_axis(hours.tz_convert("Europe/London"))
    model = cb.NHPG.from_prices(price, covariates, end="2024-04-01")
    assert list(model.dates) == list(hours[1:72].tz_localize(None))
    np.testing.assert_array_equal(model.sample.covariates, covariates[:71])


def test_every_return_of_the_sp_500_is_used(real_data):
    price = cb.read_series(real_data / "series" / "sp500.csv")["2015":]
    fit = quick_fit(cb.NHPG.from_prices(price), 50)
    assert fit.idata["observed_data"].sizes["date"] == len(price) - 1 == 2697
    assert 0.003 < risk(fit) < 0.03
