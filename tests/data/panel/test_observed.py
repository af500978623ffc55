import numpy as np
import pandas as pd
import pytest

from cryptobayes.data.calendar import Calendar
from cryptobayes.data.panel.observed import covered, per_period
from cryptobayes.data.panel.schedule import Schedule, period_ends
from cryptobayes.errors import InputError

FACTORS = pd.DataFrame({"g": np.arange(1, 41) / 100}, pd.bdate_range("2021-01-04", periods=40))
DAYS = pd.date_range("2021-01-08", "2021-02-08")


def schedule(dates):
    calendar = Calendar.infer(dates, "The panel")
    return Schedule(calendar, period_ends(calendar, dates), lag=1, skip=0)


def on(factors, dates):
    return per_period(factors, schedule(dates), dates, "g")["g"]


def test_closed_days_are_missing_and_weeks_compound():
    daily = on(FACTORS, DAYS)
    np.testing.assert_allclose(daily[:4], [0.05, np.nan, np.nan, 0.06])
    weekly = on(FACTORS, DAYS[DAYS.day_of_week == 6])
    assert weekly["2021-01-17"] == pytest.approx(1.06 * 1.07 * 1.08 * 1.09 * 1.10 - 1)


@pytest.mark.parametrize(
    ("factors", "message"),
    [
        (FACTORS[:20], "must cover 2021-01-08 to 2021-02-08"),
        (FACTORS[::5], "too far apart for a daily panel"),
        (FACTORS.drop(FACTORS.index[8:16]), "no row between 2021-01-13 and 2021-01-26"),
        (FACTORS.assign(h=FACTORS["g"][:10]), "no 'h' on 2021-01-18"),
    ],
)
def test_faults(factors, message):
    with pytest.raises(InputError, match=message):
        on(factors, DAYS)


def test_a_return_on_the_panels_holiday_goes_to_its_next_period():
    dates = FACTORS.index.drop(pd.Timestamp("2021-01-18"))
    assert on(FACTORS, dates)["2021-01-19"] == pytest.approx(1.11 * 1.12 - 1)


@pytest.mark.parametrize(
    ("labels", "dates"),
    [
        (["03-15", "03-22", "03-29", "04-05"], ["03-15", "03-22", "03-28", "04-05"]),
        (["01-31", "02-29", "03-31", "04-30"], ["01-31", "02-29", "03-28", "04-30"]),
        (["03-31", "06-30", "09-30", "12-31"], ["03-28", "06-28", "09-30", "12-31"]),
    ],
)
@pytest.mark.parametrize("swap", [False, True])
def test_factors_of_the_panels_frequency_keep_their_period(labels, dates, swap):
    labels, dates = (pd.to_datetime([f"2024-{day}" for day in each]) for each in (labels, dates))
    if swap:
        labels, dates = dates, labels
    factors = pd.DataFrame({"g": [0.1, 0.2, 0.3, 0.4]}, labels)
    np.testing.assert_allclose(on(factors, dates), factors["g"])


def test_only_whole_periods_are_covered():
    years = pd.date_range("2015", periods=6, freq="YE")
    days = pd.bdate_range("2015-11-02", "2020-06-30")
    factors = pd.DataFrame({"g": 0.001}, days)
    assert covered(factors, schedule(years), years).equals(years[1:5])
    assert covered(factors["2018-01-02":], schedule(years), years).equals(years[3:5])
    with pytest.raises(InputError, match="no row between 2017-02-28 and 2017-10-02"):
        on(factors.drop(factors["2017-03":"2017-09"].index), years[1:5])
