import datetime

import pandas as pd
import pytest

from cryptobayes.data.calendar import Calendar, parse_span
from cryptobayes.errors import InputError


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("D", "daily"),
        ("B", "business-day"),
        ("W-FRI", "weekly"),
        ("ME", "monthly"),
        ("BMS", "monthly"),
        ("QS-JAN", "quarterly"),
        ("YE-DEC", "annual"),
        ("h", "hourly"),
        ("15min", "15-minute"),
    ],
)
def test_a_calendar_is_found_despite_holes(code, name):
    calendar = Calendar.infer(
        pd.date_range("2020-01-01", periods=30, freq=code).delete([7, 8]), "x"
    )
    assert (calendar.step.freqstr, calendar.name) == (code, name)


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        (["2020-01-01"], "too few"),
        (["2020-01-01", "2020-01-04", "2020-01-07"], "follow no"),
        (["2020-01-01", "2020-01-02", "2020-01-03", "9999-12-31"], "9999-12-31.*stray"),
    ],
)
def test_dates_without_a_calendar(dates, message):
    with pytest.raises(InputError, match=message):
        Calendar.infer(pd.to_datetime(dates), "x")


@pytest.mark.parametrize(
    ("value", "first", "last"),
    [
        ("2020", "2020-01-01", "2020-12-31"),
        ("2020-02", "2020-02-01", "2020-02-29"),
        ("2020-02-03T23:00:00-05:00", "2020-02-03", "2020-02-03"),
        (datetime.date(2020, 2, 3), "2020-02-03", "2020-02-03"),
    ],
)
def test_a_span_includes_all_that_its_ends_name(value, first, last):
    assert parse_span(value, value) == (pd.Timestamp(first), pd.Timestamp(last))


@pytest.mark.parametrize(
    ("start", "end", "message"),
    [
        ("01/02/2020", None, "start="),
        (None, 2020, "end="),
        (None, "", "end="),
        ("2021", "2020", "after"),
    ],
)
def test_a_bad_span(start, end, message):
    with pytest.raises(InputError, match=message):
        parse_span(start, end)


def test_a_long_closure_is_missing_data_and_a_short_one_a_holiday():
    weekdays = pd.bdate_range("2020", periods=60)
    dates = weekdays.delete([5, *range(20, 30)])
    assert list(Calendar.infer(dates, "x").complete(dates, "x")) == list(weekdays.delete(5))


def test_a_moved_friday_keeps_its_date_and_a_missing_one_is_added():
    fridays = pd.date_range("2024-03-01", periods=9, freq="W-FRI")
    moved = fridays.where(fridays != "2024-03-29", pd.Timestamp("2024-03-28"))
    calendar = Calendar.infer(moved.delete(6), "x")
    assert list(calendar.complete(moved.delete(6), "x")) == list(moved)
    assert list(calendar.before(moved[4], 2)) == list(fridays[2:4])
