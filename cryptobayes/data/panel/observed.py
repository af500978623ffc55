"""Returns of observed factors, put on a panel's periods."""

import numpy as np
import pandas as pd

from cryptobayes.checks import label
from cryptobayes.data.calendar import DAY, Calendar
from cryptobayes.data.frames import checked_frame
from cryptobayes.data.panel.schedule import Schedule
from cryptobayes.errors import InputError

# The longest closure of the New York Stock Exchange since 1933 left seven days between closes.
_LONGEST_CLOSURE = 7 * DAY
# Dates this many usual steps apart have lost one between them.
_HOLE = 1.5


def checked_factors(factors: pd.DataFrame | pd.Series, name: str, fewest: int = 2) -> pd.DataFrame:
    """Return dated factor returns, without the dates on which all are missing."""
    table = checked_frame(factors, name).dropna(how="all")
    if len(table) < fewest:
        raise InputError(f"{name} needs factor returns on at least {fewest} dates.")
    return table


def covered(factors: pd.DataFrame, schedule: Schedule, dates: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """Those of a panel's ``dates`` whose whole periods lie within the span of the factors."""
    calendar = _calendar_of(factors)
    known = _redated(factors.index, calendar, schedule)
    # The factors' first day may follow a holiday, such as New Year's Day.
    opening = calendar.before(factors.index[0], 1 + calendar.holidays)[0]
    begun = known[0] <= dates
    if calendar.name != schedule.calendar.name:
        begun &= opening <= schedule.previous(dates)
    return dates[begun & _reached(known, calendar, dates)]


def per_period(
    factors: pd.DataFrame, schedule: Schedule, dates: pd.DatetimeIndex, name: str
) -> pd.DataFrame:
    """Compound checked factor returns over the periods that end on ``dates``.

    A period in which the factors' market never opened gets NaN.
    """
    calendar = _calendar_of(factors)
    factors = factors.set_axis(_redated(factors.index, calendar, schedule))
    known = factors.index
    if known[0] > dates[0] or not _reached(known, calendar, dates).all():
        raise InputError(
            f"{name} runs from {label(known[0])} to {label(known[-1])}, and must "
            f"cover {label(dates[0])} to {label(dates[-1])}. Choose a start and end within it."
        )
    ends = schedule.ends[schedule.ends.slice_indexer(schedule.previous(dates)[0], dates[-1])]
    first = max(known.searchsorted(ends[0], "right") - 1, 0)
    _check_spacing(known[first : known.searchsorted(ends[-1]) + 1], ends, schedule.calendar, name)
    rows = factors[(known > ends[0]) & (known <= ends[-1])]
    if rows.isna().any(axis=None):
        date, column = rows.isna().stack().idxmax()
        raise InputError(f"{name} has no {column!r} on {label(date)}. Fill it, or drop the factor.")
    grouped = (1 + rows).groupby(ends[ends.searchsorted(rows.index)])
    return (grouped.prod() - 1).reindex(dates)


def _calendar_of(factors: pd.DataFrame) -> Calendar:
    """Their own, or a daily one if their dates are too irregular to have one."""
    try:
        return Calendar.infer(factors.index, "The factors")
    except InputError:
        return Calendar(pd.offsets.Day())


def _reached(known: pd.DatetimeIndex, calendar: Calendar, dates: pd.DatetimeIndex) -> np.ndarray:
    """Whether the factors run up to each date. On trading days, Friday's reach Sunday."""
    if calendar.holidays:
        return dates < calendar.after(known[-1], 1)[0]
    return dates <= known[-1]


def _redated(known: pd.DatetimeIndex, calendar: Calendar, schedule: Schedule) -> pd.DatetimeIndex:
    """Give factors of the panel's own frequency the panel's date for each period.

    A return for March that is dated the 31st belongs to a panel's March that ends on the 28th.
    """
    panel = schedule.calendar
    weekly = panel.name == "weekly"
    if calendar.name != panel.name or panel.name in ("daily", "business-day"):
        return known
    if weekly and calendar.step != panel.step:
        return known
    ends = pd.Series(schedule.ends, [panel.after(end, 1)[0] for end in schedule.ends])
    matched = pd.DatetimeIndex(ends.reindex([panel.after(date, 1)[0] for date in known]))
    same = matched.notna() if weekly else matched.month == known.month
    return known.where(~same, matched)


def _check_spacing(
    known: pd.DatetimeIndex, ends: pd.DatetimeIndex, calendar: Calendar, name: str
) -> None:
    gaps = known[1:] - known[:-1]
    if gaps.empty:
        return
    longest_period = (ends[1:] - ends[:-1]).max()
    if len(gaps) > 4 and gaps.min() > longest_period:
        raise InputError(f"{name} has its dates too far apart for a {calendar.name} panel.")
    if gaps.max() > max(_HOLE * min(gaps.median(), longest_period), _LONGEST_CLOSURE):
        at = int(np.argmax(gaps))
        raise InputError(
            f"{name} has no row between {label(known[at])} and {label(known[at + 1])}, which is "
            "too long for a market holiday. Fill the gap, or choose other dates."
        )
