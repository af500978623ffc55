import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cryptobayes.data.align import align
from cryptobayes.data.read.series import read_series
from cryptobayes.data.resample import resample
from cryptobayes.errors import InputError

MONDAY = pd.Timestamp("2024-01-01")


def on_days(values):
    return pd.Series(values.values(), MONDAY + pd.to_timedelta(list(values), "D"), dtype=float)


observations = st.dictionaries(st.integers(0, 25), st.integers(1, 99), min_size=1, max_size=20)


@given(a=observations, b=observations, max_gap=st.integers(0, 12))
def test_each_day_takes_the_latest_earlier_value_or_is_refused(a, b, max_gap):
    days = range(max(min(a), min(b)), min(max(a), max(b)) + 1)
    latest = [[max(day for day in seen if day <= today) for today in days] for seen in (a, b)]
    series = {"a": on_days(a), "b": on_days(b)}
    if not days or (np.array(days) - latest).max() > max_gap:
        with pytest.raises(InputError, match="hole" if days else "share no date"):
            align(series, max_gap=max_gap, stamp="day")
        return
    frame = align(series, max_gap=max_gap, stamp="day")
    assert (frame.index - MONDAY).days.tolist() == list(days)
    assert frame.to_dict("list") == {"a": [a[d] for d in latest[0]], "b": [b[d] for d in latest[1]]}


@pytest.mark.parametrize(
    ("kind", "expected"), [("pct", [0, 0, 1]), ("diff", [0, 0, 4]), ("log_diff", [0, 0, np.log(2)])]
)
def test_a_change_falls_on_the_day_that_it_becomes_known(kind, expected):
    frame = align({"x": on_days({4: 4, 7: 8}), "y": on_days({5: 1, 9: 1})}, {"x": kind})
    assert frame.index[0] == pd.Timestamp("2024-01-06")
    np.testing.assert_allclose(frame["x"], expected)


def test_a_hole_is_named_and_can_be_avoided():
    series = {"oil": on_days({0: 1, 1: np.nan, 20: 2, 21: 3})}
    with pytest.raises(InputError, match=r"'oil'.*2024-01-01 and 2024-01-21.*19 days"):
        align(series)
    assert align(series, start="2024-01-21")["oil"].tolist() == [2, 3]
    assert align(series, end="2024-01-02")["oil"].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("series", "transform", "message"),
    [
        ({}, None, "by name"),
        ({"x": on_days({0: np.nan})}, None, "'x' has no values"),
        ({"x": on_days({0: 1})}, {"y": "pct"}, "names 'y'"),
        ({"x": on_days({0: 1})}, {"x": "log"}, "transform of 'x'"),
        ({"x": on_days({0: 0, 1: 1})}, {"x": "pct"}, "'x' is 0 on 2024-01-01"),
        ({"x": on_days({0: 1, 1: -3})}, {"x": "log_diff"}, "'x' is -3 on 2024-01-02"),
        ({"x": pd.Series([1, 2], pd.to_datetime(["2024-01-01", "9999-01-01"]))}, None, "stray"),
    ],
)
def test_faults(series, transform, message):
    with pytest.raises(InputError, match=message):
        align(series, transform)


TO_FRIDAY = on_days({day: day for day in range(5)})
TO_SUNDAY = on_days({day: day for day in range(7)})


@pytest.mark.parametrize("span", [{"end": "2024-01-07"}, {"on": TO_SUNDAY.index}])
def test_fridays_values_are_carried_to_sunday_or_the_short_series_is_named(span):
    series = {"coin": TO_SUNDAY, "gold": TO_FRIDAY}
    frame = align(series, **span)
    assert frame.to_dict("list") == {"coin": [0, 1, 2, 3, 4, 5, 6], "gold": [0, 1, 2, 3, 4, 4, 4]}
    assert align(series, {"gold": "diff"}, **span)["gold"].tolist() == [1, 1, 1, 1, 0, 0]
    with pytest.raises(InputError, match=r"'gold' ends on 2024-01-05, 2 days.*end='2024-01-05'"):
        align(series, max_gap=1, **span)
    assert len(align(series, max_gap=1, **span | {"end": "2024-01-05"})) == 5


@pytest.mark.parametrize("on", ["2024", TO_SUNDAY, TO_SUNDAY.to_frame()])
def test_on_must_hold_dates(on):
    with pytest.raises(InputError, match=r"on=price\.index"):
        align({"gold": TO_FRIDAY}, on=on)


def test_no_date_is_invented_unless_it_is_asked_for():
    assert align({"coin": TO_SUNDAY, "gold": TO_FRIDAY}).index[-1] == TO_FRIDAY.index[-1]


# A value is the number of days from MONDAY to its close, so a row shows when it was known.
CLOCK = on_days({day: day for day in range(731)})


def assert_known(frame, staleness):
    age = (frame.index - MONDAY).days - frame["x"]
    assert (age.min(), age.max()) == (0, staleness)


@pytest.mark.parametrize(("period", "staleness"), [("W", 6), ("M", 30), ("Q", 91)])
def test_a_period_counts_from_its_end(period, staleness):
    by_period = CLOCK[:-3].groupby(CLOCK[:-3].index.to_period(period)).last()[:-1]
    starts = by_period.to_timestamp()
    for series in (by_period, starts, starts.tz_localize("Asia/Hong_Kong")):
        assert_known(align({"x": series}, max_gap=99), staleness)


@pytest.mark.parametrize("rule", ["W-MON", "MS"])
def test_rows_on_a_prices_period_starts_hold_nothing_later(rule):
    price = CLOCK.resample(rule, closed="left", label="left").last()
    for series in (CLOCK, price):
        frame = align({"x": series}, max_gap=31, on=price.index)
        assert frame.index[-1] == price.index[-1]
        assert (frame["x"] <= (frame.index - MONDAY).days).all()
    paired = align({"x": price}, max_gap=0, on=price.index, stamp="day")
    np.testing.assert_array_equal(paired["x"], price)


def test_sundays_need_a_stamp_unless_they_are_known_to_end_weeks():
    ends = CLOCK[6::7].set_axis(pd.DatetimeIndex(CLOCK.index[6::7].to_numpy()))
    starts = ends + 6
    with pytest.raises(InputError, match=r"'x'.*Sunday.*stamp='start'.*stamp='day'"):
        align({"x": starts})
    assert_known(align({"x": starts}, stamp={"x": "start"}), 6)
    assert_known(align({"x": ends}, stamp="day"), 6)
    for series in (
        resample(CLOCK),
        CLOCK[:-3].resample("W").last(),
        read_series(ends, stamp="day"),
    ):
        assert_known(align({"x": series * 1}), 6)


def test_what_a_reader_settled_holds_until_the_dates_change():
    mondays = read_series(CLOCK[::7], stamp="day")
    assert_known(align({"x": mondays}), 6)
    frame = align({"x": mondays.resample("MS").last()}, max_gap=31)
    assert (frame["x"] <= (frame.index - MONDAY).days).all()


def test_eastern_midnights():
    hong_kong = CLOCK.tz_localize("Asia/Hong_Kong")
    assert_known(align({"x": hong_kong}), 0)
    with pytest.raises(InputError, match="stamp='start'"):
        align({"x": hong_kong.tz_convert("UTC")})
    assert_known(align({"x": hong_kong.tz_convert("UTC")}, stamp="start"), 0)
    # Hong Kong's day ends eight hours before UTC's, which is therefore not yet known.
    frame = align({"utc": CLOCK, "x": hong_kong}, on=hong_kong.index)
    assert_known(frame, 0)
    assert (frame["utc"] == frame["x"] - 1).all()


def test_hours_take_a_daily_value_once_its_day_has_ended():
    hours = pd.date_range("2024-01-01 12:00", "2024-01-04 05:00", freq="h")
    own = pd.Series(np.arange(len(hours), dtype=float), hours)
    for on in (hours, hours.tz_localize("UTC").tz_convert("Asia/Tokyo")):
        frame = align({"daily": CLOCK, "own": own}, on=on, max_gap=0)
        assert frame.index.equals(hours[12:])
        assert frame["daily"].tolist() == [0] * 24 + [1] * 24 + [2] * 6
        assert frame["own"].tolist() == own[12:].tolist()


def test_hours_from_another_source_than_the_rows_need_their_stamp():
    opens = pd.Series(np.arange(1.0, 61), pd.date_range(MONDAY, periods=60, freq="h"), name="close")
    price = read_series(opens, frequency="hourly")
    with pytest.raises(InputError, match="stamp='start'"):
        align({"x": opens}, on=price.index)
    assert align({"x": opens}, on=price.index, stamp="start")["x"].tolist() == price.tolist()
    assert align({"x": price}, on=price.index[5:])["x"].tolist() == price[5:].tolist()


def test_hours_become_days_once_their_stamps_are_settled():
    opens = pd.Series(np.arange(1.0, 61), pd.date_range(MONDAY, periods=60, freq="h"))
    with pytest.raises(InputError, match=r"stamp='start'.*stamp='instant'"):
        align({"x": opens})
    assert align({"x": opens}, stamp="start")["x"].tolist() == [24, 48]
    assert align({"x": opens.shift(freq="h")}, stamp="instant")["x"].tolist() == [24, 48]
    assert align({"x": opens.to_period()})["x"].tolist() == [24, 48]
