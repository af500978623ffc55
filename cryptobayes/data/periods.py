"""Dates that may be the first days of weeks, months, quarters or years, and those periods' ends."""

from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from cryptobayes.data.calendar import DAY, WEEKDAYS

# The key in a result's ``attrs`` that says that its stamps are already those of the closes.
SETTLED = "cryptobayes_closes"

type Custom = Literal["start", "end", "either"]

_ONE_DAY = np.timedelta64(1, "D")
_ONE_MONTH = np.timedelta64(1, "M")
_MONTHS = {1: "month", 3: "quarter", 6: "half-year", 12: "year"}
# A month's first trading day is seldom later.
_LATEST_FIRST_DAY = 4
# Other weekdays are used both ways: Google Trends starts weeks on Sunday, and pandas ends them.
_WEEKLY_CUSTOM: dict[str, Custom] = {"MON": "start", "FRI": "end"}
# Holidays move some dates, so not all need be regular.
_REGULAR_SHARE = 0.75
# Fewer dates can be evenly spaced by chance, as a Friday and a Monday are.
_FEWEST_FOR_ODD_LENGTHS = 5


class Periods(NamedTuple):
    """The periods that some dates would open."""

    name: str  # such as "week" or "quarter"
    anchor: str  # where the dates fall: on a weekday such as "MON", or on the "first" of a month
    custom: Custom  # which end of such a period vendors stamp
    last_days: pd.Series  # by date; NaT for a last period that is still running


def most_common(values: np.ndarray) -> Any:
    """The mode, and the smallest one if there are several."""
    distinct, counts = np.unique(values, return_counts=True)
    return distinct[counts.argmax()]


def find_periods(dates: pd.DatetimeIndex) -> Periods | None:
    """The periods that whole days, in any order, would open. None if they are daily or uneven."""
    days = np.sort(pd.unique(dates.to_numpy())).astype("datetime64[D]")
    if len(days) < 2:
        return None
    gap = int(most_common(np.diff(days).astype(int)))
    if gap == 1:
        return None
    return _of_months(days) or _of_days(days, gap)


def _of_months(days: np.ndarray) -> Periods | None:
    months = days.astype("datetime64[M]")
    # Vendors add a last row for the day of the download.
    regular = slice(max(len(days) - 1, 2))
    length = int(most_common(np.diff(months[regular]).astype(int)))
    day_of_month = (days - months).astype(int) + 1
    if length not in _MONTHS:
        return None
    if np.mean(day_of_month[regular] <= _LATEST_FIRST_DAY) < _REGULAR_SHARE:
        if len(days) < 3 or np.ptp(day_of_month) > _LATEST_FIRST_DAY:
            return None
        ends = pd.DatetimeIndex(days) + pd.DateOffset(months=length) - DAY
        return Periods(_MONTHS[length], "other", "end", _by_date(days, ends.to_numpy()))
    position = months.astype(int) % length
    months_late = (position - most_common(position[regular])) % length
    first_months = months - months_late * _ONE_MONTH
    ends = (first_months + length * _ONE_MONTH).astype("datetime64[D]") - _ONE_DAY
    return Periods(_MONTHS[length], "first", "start", _by_date(days, ends))


def _of_days(days: np.ndarray, length: int) -> Periods | None:
    if length != 7 and len(days) < _FEWEST_FOR_ODD_LENGTHS:
        return None
    position = days.astype(int) % length
    days_late = (position - most_common(position)) % length
    if np.mean(days_late[: max(len(days) - 1, 2)] == 0) < _REGULAR_SHARE:
        return None
    first_days = days - days_late * _ONE_DAY
    anchor = WEEKDAYS[pd.Timestamp(first_days[0]).weekday()] if length % 7 == 0 else "other"
    return Periods(
        name="week" if length == 7 else f"{length}-day period",
        anchor=anchor,
        custom=_WEEKLY_CUSTOM.get(anchor, "either"),
        last_days=_by_date(days, first_days + (length - 1) * _ONE_DAY),
    )


def _by_date(days: np.ndarray, ends: np.ndarray) -> pd.Series:
    """Index the periods' ends by date. Rows that share a period are daily, and keep their dates."""
    dates = pd.DatetimeIndex(days).as_unit("us")
    last_days = pd.Series(ends, dates).dt.as_unit("us")
    in_last_period = last_days == last_days.iloc[-1]
    last_days = last_days.mask(last_days.duplicated(keep=False), dates)
    if in_last_period.sum() == 2:
        # The second row is the quote at the time of the download.
        return last_days.mask(in_last_period)
    return last_days


def period_ends(periods: pd.PeriodIndex) -> pd.DatetimeIndex:
    """The last day of each period or, if they are shorter than a day, the moment that ends it."""
    following = (periods + 1).to_timestamp()
    if (following - periods.to_timestamp()).min() < DAY:
        return following
    return following - DAY


def spacing(stamps: pd.DatetimeIndex) -> str | None:
    """Name the spacing of stamps, if it is one that could be mistaken for the starts of bars."""
    times = pd.unique(stamps.dropna().to_numpy())
    if (times != times.astype("datetime64[D]")).any():
        return str(pd.Timedelta(most_common(np.diff(np.sort(times))))) if len(times) > 1 else None
    periods = find_periods(pd.DatetimeIndex(times))
    return None if periods is None or periods.custom == "end" else periods.anchor


def settled[Dated: (pd.Series, pd.DataFrame)](data: Dated, stamps: pd.DatetimeIndex) -> Dated:
    """Note on a result that its stamps are closes, so that nothing asks or moves them again.

    pandas hands ``attrs`` on to whatever is derived from the result. The note names the spacing,
    and so lapses when the data are resampled by other means.
    """
    name = spacing(stamps)
    data.attrs = {} if name is None else {SETTLED: name}
    return data


def settled_spacing(data: pd.Series | pd.DataFrame) -> str | None:
    """The spacing at which the stamps of ``data`` are known to be closes."""
    if isinstance(data.index, pd.PeriodIndex):
        return spacing(period_ends(data.index))
    # pandas' "W-SUN" means weeks that end on Sunday, but people use "W-MON" for their starts.
    rule = getattr(data.index, "freqstr", None) or ""
    if rule.startswith("W-") and rule != "W-MON":
        return rule.removeprefix("W-")
    return data.attrs.get(SETTLED)
