import numpy as np
import pandas as pd
import pytest

from cryptobayes.checks import check_amount, check_count
from cryptobayes.data.frames import checked_frame, checked_series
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


@pytest.mark.parametrize("value", [True, -1, np.nan, np.inf, "1"])
def test_settings(value):
    with pytest.raises(InputError, match="n must be a whole number"):
        check_count(value, "n", 0, 9)
    with pytest.raises(InputError, match="n must be a number"):
        check_amount(value, "n")
