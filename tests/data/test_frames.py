import numpy as np
import pandas as pd
import polars as pl
import pytest

from cryptobayes.checks import check_amount, check_count
from cryptobayes.data.frames import checked_frame, checked_series
from cryptobayes.data.long_frame import checked_long_frame
from cryptobayes.data.read.series import read_series
from cryptobayes.errors import InputError

DAYS = pd.to_datetime(["2024-01-02", "2024-01-01"])


@pytest.mark.parametrize(
    "index",
    [DAYS, DAYS.date, DAYS.to_period("D"), DAYS.tz_localize("Asia/Tokyo"), DAYS.astype(object)],
)
def test_any_kind_of_date_gives_the_same_sorted_copy(index):
    series = pd.Series([2, None], index, dtype="Int64", name="x")
    expected = pd.Series([np.nan, 2.0], DAYS[::-1].rename("date"), name="x")
    pd.testing.assert_series_equal(checked_series(series, "y"), expected)
    assert series.iloc[0] == 2


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        ([1, 2], "not list"),
        (pd.DataFrame({"a": [1, 2]}), "indexed by date"),
        (pd.DataFrame({"a": [1, 2]}, DAYS[[0, 0]]), "more than one row for 2024-01-02"),
        (pd.DataFrame({"a": [1, 2]}, DAYS + pd.Timedelta(hours=1)), "times of day"),
        (pd.DataFrame({"a": [1, 2]}, DAYS.where([True, False])), "no date"),
        (pd.DataFrame({"a": [1, np.inf]}, DAYS), "'a' is infinite at 2024-01-01"),
        (pd.DataFrame({"a": ["1", "2"]}, DAYS), "'a' holds str"),
        (pd.DataFrame({"a": [1j, 2]}, DAYS), "'a' holds complex"),
        (pd.DataFrame({1: [1, 2], "1": [1, 2]}, DAYS), "two columns '1'"),
    ],
)
def test_faults(frame, message):
    with pytest.raises(InputError, match=message):
        checked_frame(frame, "X")


def test_polars_frames_are_accepted_and_its_other_types_named():
    table = pl.DataFrame({"day": DAYS.date.tolist(), "x": [2, 1]})
    expected = pd.Series([1.0, 2.0], DAYS[::-1].rename("date"), name="x")
    pd.testing.assert_series_equal(checked_series(table, "y"), expected)
    pd.testing.assert_frame_equal(checked_frame(table, "X"), expected.to_frame())
    long = table.rename({"day": "date"}).with_columns(asset=pl.lit("A"))
    assert checked_long_frame(long, "The market", ["x"]).numbers("x").tolist() == [1, 2]
    with pytest.raises(InputError, match=r"not polars\.LazyFrame"):
        checked_frame(table.lazy(), "X")
    with pytest.raises(InputError, match=r"not polars\.Series"):
        checked_series(table["x"], "y")


@pytest.mark.parametrize("rule", ["MS", "QS", "W-MON", "W-SUN"])
def test_plain_dates_pass_as_they_are(rule):
    series = pd.Series(1.0, pd.date_range("2024-01-01", periods=9, freq=rule))
    assert checked_series(series, "y").index.equals(series.index)


@pytest.mark.parametrize(
    ("zone", "written_in", "first_close"),
    [("Asia/Hong_Kong", "UTC", "2024-01-01"), ("America/New_York", None, "2024-01-02")],
)
def test_days_that_would_be_dated_early_are_sent_to_the_reader(zone, written_in, first_close):
    starts = pd.date_range("2024-01-01", periods=14, tz=zone)
    series = pd.Series(1.0, starts.tz_convert(written_in or zone), name="x")
    long = pd.DataFrame({"date": series.index, "asset": "A", "x": 1.0})
    with pytest.raises(InputError, match=r"cb\.read_series"):
        checked_series(series, "y", intraday=None)
    with pytest.raises(InputError, match=r"cb\.read_market"):
        checked_long_frame(long, "The market", ["x"])
    dated = checked_series(read_series(series, stamp="start"), "y")
    assert dated.index.equals(pd.date_range(first_close, periods=14))


def test_a_western_exchanges_sessions_keep_their_dates():
    days = pd.bdate_range("2024-01-01", periods=14)
    series = pd.Series(1.0, days.tz_localize("America/New_York"))
    assert checked_series(series, "y").index.equals(days)


def test_times_of_day_come_back_in_utc():
    hours = pd.date_range("2024-01-01", periods=3, freq="h")
    tokyo = hours.tz_localize("UTC").tz_convert("Asia/Tokyo")
    mixed = pd.Index([*tokyo[:2], tokyo[2].tz_convert("Europe/Rome")], dtype=object)
    for index in (tokyo, tokyo.astype(object), mixed, hours.to_period() - 1):
        assert checked_series(pd.Series(1.0, index), "y", intraday=None).index.equals(hours)


@pytest.mark.parametrize("value", [True, -1, np.nan, np.inf, "1"])
def test_settings(value):
    with pytest.raises(InputError, match="n must be a whole number"):
        check_count(value, "n", 0, 9)
    with pytest.raises(InputError, match="n must be a number"):
        check_amount(value, "n")
