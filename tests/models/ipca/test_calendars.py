"""A panel's results depend on the order of its periods, and not on what their dates are."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pandas.tseries.holiday import GoodFriday, USFederalHolidayCalendar

import cryptobayes as cb
from tests.support import BRIEF, panel_frame, quick_fit

N_PERIODS = 40
HOLIDAYS = [*USFederalHolidayCalendar().holidays("1980", "2030"), *GoodFriday.dates("1980", "2030")]
TRADING_DAYS = pd.bdate_range("1980-01-01", "2029-12-31").difference(HOLIDAYS).as_unit("us")


def last_trading_days(period, start):
    days = TRADING_DAYS[start <= TRADING_DAYS].to_series()
    return pd.DatetimeIndex(days.groupby(days.index.to_period(period)).max()[:N_PERIODS])


CALENDARS = {
    "business-day": last_trading_days("D", "2023-12-11"),
    "weekly": last_trading_days("W", "2023-12-04"),
    "monthly": last_trading_days("M", "2021-06-01"),
    "quarterly": last_trading_days("Q", "2015-01-01"),
    "annual": last_trading_days("Y", "1985-01-01"),
}
DAILY = pd.date_range("2020-01-01", periods=N_PERIODS)
MARKET = np.random.default_rng(0).normal(0, 1e-3, len(TRADING_DAYS))
FACTOR = pd.DataFrame({"g": MARKET}, TRADING_DAYS)


def frame_on(dates):
    return panel_frame(N_PERIODS, 9).assign(date=dates.repeat(9))


def panel_on(dates, lag=1):
    return cb.Panel(frame_on(dates), "ret", ["a", "b"], lag=lag)


def compounded(dates):
    """The factor's return over each period, as that of a day."""
    level = (1 + FACTOR).cumprod().loc[dates]
    return level.pct_change().set_axis(DAILY).dropna()


@pytest.mark.parametrize("lag", [0, 1])
@pytest.mark.parametrize("name", CALENDARS)
def test_holidays_cost_no_row_and_dates_stay_true(name, lag):
    dates = CALENDARS[name]
    panel, daily = panel_on(dates, lag), panel_on(DAILY, lag)
    assert panel.calendar.name == name
    assert panel.dates.equals(dates[lag:])
    assert panel.faults.tolist() == daily.faults.tolist()
    np.testing.assert_array_equal(panel.returns, daily.returns)
    other = panel.with_characteristics(frame_on(dates).drop(columns="ret"))
    np.testing.assert_array_equal(other.instruments, daily.instruments)
    for t in range(1, N_PERIODS - 1):
        pd.testing.assert_frame_equal(
            panel.window(end=dates[t]).upcoming(), daily.window(end=DAILY[t]).upcoming()
        )


@pytest.mark.parametrize("name", CALENDARS)
def test_a_real_hole_is_still_a_gap(name):
    dates = CALENDARS[name]
    frame = frame_on(dates)
    panel = cb.Panel(frame[~frame["date"].isin(dates[10:18])], "ret", ["a"], lag=1)
    assert panel.dates.equals(dates[1:10].append(dates[19:]))


def results(dates, observed):
    model = cb.IPCA(panel_on(dates), 1, observed=observed, end=dates[-1])
    early = quick_fit(model.window(end=dates[29]), 10, tune=5, chains=1)
    forecast = early.forecast(seed=1).draws
    tables = {
        "factors": model.least_squares().factors,
        "scores": early.log_predictive(),
        "updated": early.update(model.panel).forecast(seed=1).draws,
        "held": cb.out_of_sample(early),
        "refitted": cb.out_of_sample(model, dates[30], refit_every=5),
        "traded": cb.pure_alpha(model, dates[30], risk_factors=observed, refit_every=5).returns,
        "spanning": cb.spanning(model.least_squares(), observed)["estimate"],
    }
    assert forecast["date"] == dates[30]
    return early.posterior, {"forecast": forecast, **tables}


@pytest.mark.parametrize("name", CALENDARS)
def test_fits_forecasts_and_tables_are_those_of_the_same_periods_as_days(name):
    dates = CALENDARS[name]
    posterior, tables = results(dates, FACTOR)
    daily_posterior, daily_tables = results(DAILY, compounded(dates))
    xr.testing.assert_allclose(posterior, daily_posterior, atol=1e-6)
    for key, table in tables.items():
        np.testing.assert_allclose(table, daily_tables[key], atol=1e-5, err_msg=key)


@pytest.mark.filterwarnings("ignore::cryptobayes.ConvergenceWarning")
@pytest.mark.parametrize("name", CALENDARS)
def test_studies_through_time_score_the_true_dates(name):
    dates = CALENDARS[name]
    model = cb.IPCA(panel_on(dates), 1)
    brief = BRIEF | {"draws": 10, "tune": 5, "chains": 2}
    backtest = cb.backtest(model, dates[30], refit_every=None, **brief)
    assert backtest.forecasts.index.unique("date").equals(dates[30:])
    table = cb.compare_factor_models(
        model, dates[30], observable=2, refit_every=10, cores=1, progressbar=False
    )
    assert np.isfinite(table["r_squared"]).all()
    days = (dates[-1] - dates[0]).days
    rolling = cb.rolling_spanning(model.least_squares(), FACTOR, days=days)
    assert rolling.index.unique("date").tolist() == [dates[-1]]


def test_a_first_period_that_the_factors_cover_in_part_is_left_out():
    dates = CALENDARS["annual"]
    observed = FACTOR["1990-11-01":]
    assert cb.IPCA(panel_on(dates), 1, observed=observed).dates[0].year == 1991
    with pytest.raises(cb.InputError, match="must cover 1989-12-29"):
        cb.IPCA(panel_on(dates), 1, observed=observed, start="1989")


def test_a_saved_fit_keeps_its_holidays(tmp_path):
    dates = CALENDARS["business-day"]
    eve = pd.Timestamp("2024-01-12")
    quick_fit(cb.IPCA(panel_on(dates), 1, end=eve), 10).save(tmp_path / "fit.nc")
    fit = cb.load(tmp_path / "fit.nc")
    assert fit.forecast(seed=1).draws["date"] == pd.Timestamp("2024-01-16")
    assert fit.model.panel.calendar == panel_on(dates).calendar
