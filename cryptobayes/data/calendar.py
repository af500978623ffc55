"""The calendar that a set of dates follows, so that lags and horizons can count periods."""

import datetime

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from cryptobayes.errors import InputError

type DateLike = str | datetime.date | np.datetime64

MAX_YEARS = 200
WEEKDAYS = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")

_WEEKS = tuple(f"W-{day}" for day in WEEKDAYS)
# Coarsest first: month ends are days too, but would fill few of them.
_CALENDARS = (
    ("monthly", 27, ("ME", "MS", "BME", "BMS")),
    ("weekly", 7, _WEEKS),
    ("business-day", 1, ("B",)),
    ("daily", 1, ("D",)),
)


def infer_period(dates: pd.DatetimeIndex, name: str) -> pd.DateOffset:
    """Return the step of the calendar that sorted, distinct ``dates`` lie on.

    The calendar may have holes, but most neighbouring dates must be one period apart.
    """
    if len(dates) < 2:
        raise InputError(f"{name} has {len(dates)} date(s), too few to tell its calendar.")
    check_span(dates[0], dates[-1], name)
    closest = (dates[1:] - dates[:-1]).min().days
    for _, shortest, codes in _CALENDARS:
        for code in codes if closest >= shortest else ():
            position = pd.date_range(dates[0], dates[-1], freq=code).get_indexer(dates)
            if position.min() >= 0 and np.median(np.diff(position)) == 1:
                return to_offset(code)
    raise InputError(
        f"The dates of {name} follow no daily, business-day, weekly or monthly calendar. "
        "Put them on one, for example with cb.resample."
    )


def check_span(first: pd.Timestamp, last: pd.Timestamp, name: str) -> None:
    """Refuse a span so long that only a mistyped date explains it, before a calendar is built."""
    if last.year - first.year > MAX_YEARS:
        raise InputError(
            f"{name} runs from {first:%Y-%m-%d} to {last:%Y-%m-%d}, over the limit of "
            f"{MAX_YEARS} years. Correct or remove the stray date."
        )


def describe_period(period: pd.DateOffset) -> str:
    """Name a calendar step: "daily", "business-day", "weekly" or "monthly"."""
    return next(label for label, _, codes in _CALENDARS if period.freqstr in codes)


def parse_span(
    start: DateLike | None, end: DateLike | None
) -> tuple[pd.Timestamp | None, pd.Timestamp | None]:
    """Read ``start`` and ``end``. As in pandas slices, ``end="2019"`` includes all of 2019."""
    first, last = _parse_date(start, "start"), _parse_date(end, "end")
    if first is not None and last is not None and first > last:
        raise InputError(f"start ({first:%Y-%m-%d}) is after end ({last:%Y-%m-%d}).")
    return first, last


def _parse_date(value: DateLike | None, argument: str) -> pd.Timestamp | None:
    if value is None:
        return None
    date = pd.NaT
    if isinstance(value, str):
        date = pd.to_datetime(value, format="ISO8601", errors="coerce")
        if argument == "end" and pd.notna(date):
            date = pd.Period(value).end_time
    elif isinstance(value, datetime.date | np.datetime64):
        date = pd.Timestamp(value)
    if pd.isna(date):
        raise InputError(f"{argument}={value!r} is not a date. Write it as YYYY-MM-DD.")
    return date.tz_localize(None).normalize()
