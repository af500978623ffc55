import numpy as np
import pandas as pd
import pytest

from cryptobayes.data.read.series import read_series
from cryptobayes.data.resample import resample
from cryptobayes.errors import InputError

MONDAY = pd.Timestamp("2024-01-01")


def on_days(values):
    return pd.Series(values.values(), MONDAY + pd.to_timedelta(list(values), "D"), dtype=float)


def by_day(series):
    return {f"{date:%Y-%m-%d}": value for date, value in series.items()}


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


def test_quarters_and_years():
    ones = pd.Series(1.0, pd.date_range("2023-11-15", "2025-02-01"))
    assert resample(ones, "quarterly", "sum").tolist() == [91, 91, 92, 92]
    assert by_day(resample(ones.cumsum(), "annual")) == {"2023-12-31": 47, "2024-12-31": 413}


def test_a_week_falls_in_the_month_in_which_it_ends():
    mondays = pd.date_range(MONDAY, periods=10, freq="W-MON")
    weeks = pd.Series(np.arange(1.0, 11), mondays)
    assert by_day(resample(weeks, "monthly")) == {"2024-01-31": 4, "2024-02-29": 8}
    assert resample(weeks, "monthly", stamp="day").tolist() == [5, 9]


def test_months_that_are_stamped_at_their_starts_fill_their_own_quarters():
    months = pd.Series(np.arange(1.0, 8), pd.date_range(MONDAY, periods=7, freq="MS"))
    assert by_day(resample(months, "quarterly", "sum")) == {"2024-03-31": 6, "2024-06-30": 15}


def test_hours_become_whole_days():
    opens = pd.Series(1.0, pd.date_range("2024-01-01 20:00", "2024-01-04 07:00", freq="h"))
    with pytest.raises(InputError, match="stamp='start'"):
        resample(opens, "daily")
    sums = resample(opens, "daily", "sum", stamp="start")
    assert by_day(sums) == {"2024-01-02": 24, "2024-01-03": 24}
    closes = read_series(opens.cumsum(), stamp="start", frequency="hourly")
    assert by_day(resample(closes, "daily")) == {
        "2024-01-01": 4,
        "2024-01-02": 28,
        "2024-01-03": 52,
    }
    with pytest.raises(InputError, match="stamp='start'"):
        resample(closes.resample("4h").last(), "daily")
