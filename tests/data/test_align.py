import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cryptobayes.data.align import align, resample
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
            align(series, max_gap=max_gap)
        return
    frame = align(series, max_gap=max_gap)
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


def test_resample_drops_partial_periods():
    daily = on_days({day: day for day in range(2, 17)}).rename("x")
    assert resample(daily).to_dict() == on_days({6: 6, 13: 13}).to_dict()
    assert resample(daily, how="sum").to_dict() == on_days({13: sum(range(7, 14))}).to_dict()
    assert (
        resample(daily, how="mean", week_end="TUE").to_dict() == on_days({8: 5, 15: 12}).to_dict()
    )
    assert resample(daily).name == "x"
    with pytest.raises(InputError, match="completes no monthly"):
        resample(daily, "monthly")


def test_resample_judges_each_column_by_its_own_calendar():
    stock = pd.Series(1.0, pd.bdate_range("2024-01-01", "2024-03-29"))
    coin = pd.Series(1.0, pd.date_range("2024-01-01", "2024-03-29"))
    months = resample(pd.DataFrame({"stock": stock, "coin": coin}), "monthly", "sum")
    assert months.index.day.tolist() == [31, 29, 31]
    np.testing.assert_array_equal(months, [[23, 31], [21, 29], [21, np.nan]])


def test_an_empty_week_is_missing_and_not_zero():
    daily = on_days(dict.fromkeys([*range(7), *range(14, 21)], 1))
    np.testing.assert_array_equal(resample(daily, how="sum"), [7, np.nan, 7])
