import matplotlib
import matplotlib.dates
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure

import cryptobayes as cb
from cryptobayes.analysis.plots.style import date_axis
from cryptobayes.models.forecast import Forecast

CALENDARS = {
    "15-minute": pd.date_range("2024-03-01 10:00", periods=60, freq="15min"),
    "hourly": pd.date_range("2024-03-01 14:00", periods=60, freq="h"),
    "trading days": pd.bdate_range("2024-01-08", periods=62).drop(["2024-01-15", "2024-03-29"]),
    "quarterly": pd.date_range("2001-03-31", periods=60, freq="QE"),
    "annual": pd.date_range("1961-12-31", periods=60, freq="YE"),
}


def fan(dates, history=None):
    draws = np.random.default_rng(0).normal(size=(2, 50, len(dates)))
    forecast = Forecast(xr.DataArray(draws, {"date": dates}, ("chain", "draw", "date"), "y"))
    (ax,) = cb.plot_forecast(forecast, history, ax=Figure((8, 3.8)).subplots()).axes
    return ax


@pytest.mark.parametrize("h", [1, 7, 12])
@pytest.mark.parametrize("calendar", CALENDARS)
def test_a_fan_covers_its_own_dates_and_its_labels_are_apart(calendar, h):
    dates = CALENDARS[calendar]
    for history in (None, pd.Series(0.0, dates[:-h])):
        ax = fan(dates[-h:], history)
        for band in ax.collections:
            x = np.concatenate([path.vertices[:, 0] for path in band.get_paths()])
            assert set(x) == set(matplotlib.dates.date2num(dates[-h:]))
        boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
        assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_history_is_drawn_on_the_dates_that_a_model_gives_it():
    quarters = CALENDARS["quarterly"]
    hours = CALENDARS["hourly"]
    for dates, index in (
        (quarters, quarters.to_period("Q")),
        (quarters, quarters.tz_localize("Asia/Tokyo")),
        (hours, hours.tz_localize("UTC").tz_convert("Asia/Tokyo")),
    ):
        observed = fan(dates[-3:], pd.Series(0.0, index)).lines[1]
        np.testing.assert_allclose(
            observed.get_xydata()[:, 0], matplotlib.dates.date2num(dates), rtol=0, atol=1e-6
        )


@pytest.mark.parametrize("most", [None, 6])
def test_any_span_gets_a_readable_number_of_ticks(most):
    ax = Figure().subplots()
    date_axis(ax, most)
    for days in np.geomspace(0.001, 50_000, 200):
        ax.set_xlim(1000, 1000 + days)
        ticks = ax.get_xticks()
        assert 2 <= np.sum((ticks >= 1000) & (ticks <= 1000 + days)) <= (most or 13)


def test_ticks_ignore_matplotlibs_time_zone():
    def labels():
        return [each.get_text() for each in fan(CALENDARS["hourly"][:20]).get_xticklabels()]

    expected = labels()
    with matplotlib.rc_context({"timezone": "Asia/Kolkata"}):
        assert labels() == expected
        assert 19_783.75 in fan(CALENDARS["hourly"][:20]).get_xticks()  # 18:00 on 1 March
