"""The day on which each row of daily or coarser data was known.

Days end at midnight UTC, unless the user names another zone. A stamp that could be either the
start or the end of what its row describes is refused, since the wrong guess leaks the future.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from cryptobayes.checks import label
from cryptobayes.data.calendar import DAY, FRIDAY
from cryptobayes.data.periods import Periods, find_periods
from cryptobayes.errors import InputError

STAMPS = ("day", "start", "instant", "next_day")

_HOUR = pd.Timedelta(hours=1)
# Zones differ by multiples of this, and so do the times at which daily bars open.
_QUARTER_HOUR = pd.Timedelta(minutes=15)
# In UTC, midnights east of Greenwich fall at this time or later, and western ones earlier.
_FIRST_EASTERN_MIDNIGHT = 10 * _HOUR


class Stamps(NamedTuple):
    """Times on the writer's clock (NaT where unreadable) and in UTC, and if they state a time."""

    local: pd.DatetimeIndex
    utc: pd.DatetimeIndex
    timed: bool

    @classmethod
    def of(cls, index: pd.DatetimeIndex) -> Self:
        """The stamps of an index. Without a zone, its times are taken as UTC."""
        local = index.tz_localize(None).as_unit("us")
        if index.tz is None:
            return cls(local, local, has_times(local))
        return cls(local, index.tz_convert(None).as_unit("us"), True)

    def take(self, rows: np.ndarray) -> "Stamps":
        """The stamps at some positions, or where a mask is true."""
        local = self.local[rows]
        return Stamps(local, local if self.utc is self.local else self.utc[rows], self.timed)

    def in_zone(self, timezone: str | None) -> "Stamps":
        """The stamps as they would be if ``timezone`` were UTC, so that its days count."""
        if timezone is None or not self.timed:
            return self
        times = on_clock(self.utc, timezone)
        return Stamps(times, times, True)


@dataclass(frozen=True)
class Clues:
    """What a source says of its stamps, besides the stamps themselves."""

    name: str
    bars: bool = False  # whether it has opens, highs, lows or closes
    lone_price: str | None = None  # the heading of a price that may be a snapshot
    heading_says: Literal["start", "end"] | None = None  # as "open_time" and "week ending" do
    settled: str | None = None  # the spacing at which its stamps are known to be closes


def on_clock(utc: pd.DatetimeIndex, timezone: str | None) -> pd.DatetimeIndex:
    """What a clock in ``timezone``, if there is one, shows at these times."""
    if timezone is None:
        return utc
    return utc.tz_localize("UTC").tz_convert(timezone).tz_localize(None)


def has_times(stamps: pd.DatetimeIndex) -> bool:
    """Whether any stamp is not at midnight."""
    return bool((stamps > stamps.normalize()).any())


def day_closed_by(moments: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """The day in which each moment falls. Midnight closes the day before."""
    return moments.ceil("D") - DAY


def closing_days(stamps: Stamps, stamp: str | None, clues: Clues) -> pd.DatetimeIndex:
    """Date each row, given the user's ``stamp`` argument. NaT marks an unfinished period."""
    if stamp == "day":
        return _days_shown(stamps.local)
    if stamp == "next_day":
        return _days_shown(stamps.local) - DAY
    if stamp == "instant":
        return day_closed_by(stamps.utc)
    if stamp == "start":
        return _from_starts(stamps.utc)
    if not stamps.timed:
        return _from_days(stamps.local, clues)
    _check_not_snapshots(stamps, clues)
    if _are_midnights(stamps.local):
        _check_days_end_in_time(stamps, clues)
        return _from_days(_days_shown(stamps.local), clues)
    if _are_midnights(stamps.utc):
        return _from_days(_days_shown(stamps.utc), clues)
    return _from_times_of_day(stamps, clues)


def _clock(times: pd.DatetimeIndex) -> pd.TimedeltaIndex:
    return times - times.normalize()


def _drift(times: pd.DatetimeIndex) -> bool:
    """Midnights written in a zone with summer time fall an hour short for part of the year."""
    return set(_clock(times).unique()) == {0 * _HOUR, 23 * _HOUR}


def _are_midnights(times: pd.DatetimeIndex) -> bool:
    return np.mean(_clock(times) < _QUARTER_HOUR) > 0.5 or _drift(times)


def _days_shown(times: pd.DatetimeIndex) -> pd.DatetimeIndex:
    return times.round("D") if _drift(times) else times.normalize()


def _last_days(days: pd.DatetimeIndex, periods: Periods) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(periods.last_days.reindex(days))


def _from_starts(starts: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """The day in which each bar ends."""
    starts = starts.floor(_QUARTER_HOUR)
    one_day_bars = starts.ceil("D")
    # A month that starts at a western midnight ends a few hours into the next month.
    first_days = one_day_bars.where(_clock(starts) >= _FIRST_EASTERN_MIDNIGHT, starts.normalize())
    periods = find_periods(first_days)
    if periods is None:
        return one_day_bars
    return _last_days(first_days, periods) + (one_day_bars - first_days)


def _may_be_starts(periods: Periods | None, clues: Clues) -> bool:
    if periods is None or periods.anchor == clues.settled or clues.heading_says == "end":
        return False
    return clues.heading_says == "start" or periods.custom != "end"


def _from_days(days: pd.DatetimeIndex, clues: Clues) -> pd.DatetimeIndex:
    """Keep dates that name days, and move those that open longer periods to their ends."""
    periods = find_periods(days)
    if periods is None or not _may_be_starts(periods, clues):
        return days
    if periods.custom == "start" or clues.heading_says == "start":
        return _last_days(days, periods)
    raise InputError(
        f"{clues.name}: dates such as {days[0]:%A} {label(days[0])} may be the first or the last "
        f"day of a {periods.name}. Pass stamp='start' if they are the first, as for Google "
        "Trends and exchanges' bars, or stamp='day' if each row was known on its date."
    )


def _from_times_of_day(stamps: Stamps, clues: Clues) -> pd.DatetimeIndex:
    shown = stamps.local.normalize()
    known = pd.DatetimeIndex(np.maximum(shown, stamps.utc.normalize()))
    clock = _clock(stamps.utc)
    may_open_bars = (clock % _QUARTER_HOUR == pd.Timedelta(0)) & (stamps.local > shown)
    if np.mean(may_open_bars) <= 0.5 or clues.heading_says == "end" or _are_sessions(shown):
        return known
    if clues.heading_says == "start":
        return _from_starts(stamps.utc)
    eastern = clock.median() >= _FIRST_EASTERN_MIDNIGHT
    raise InputError(
        f"{clues.name}: stamps such as {label(stamps.local[may_open_bars][0])} may mark the start "
        "or the end of what each row describes. Pass stamp='start' for the start, or "
        "stamp='instant' for the moment at which the row was known."
        + (" If they are midnights of another zone, timezone= can name it." if eastern else "")
    )


def _are_sessions(days: pd.DatetimeIndex) -> bool:
    """Whether the dates are an exchange's weekdays. Eastern midnights in UTC skip Fridays."""
    days = days.unique().sort_values()
    passes_a_weekend = (days[:-1].day_of_week == FRIDAY).any()
    return passes_a_weekend and not has_weekends(days) and days.diff().median() <= 7 * DAY


def has_weekends(days: pd.DatetimeIndex) -> bool:
    """Whether more than a few stray dates are Saturdays or Sundays."""
    return bool(np.mean(days.day_of_week > FRIDAY) > 0.05)


def _check_not_snapshots(stamps: Stamps, clues: Clues) -> None:
    """Refuse midnights that may be the moments at which the days before them closed."""
    says_end = clues.heading_says == "end"
    if clues.heading_says == "start" or (clues.lone_price is None and not says_end):
        return
    if max(np.mean(_clock(times) < _HOUR) for times in (stamps.local, stamps.utc)) <= 0.5:
        return
    is_daily = find_periods(stamps.local.normalize()) is None
    if says_end or (is_daily and not _is_western(stamps)):
        otherwise = "stamp='day' if each row holds the close of the day that it names"
    else:
        otherwise = "stamp='start' if each row holds the close of the period that starts then"
    subject = "each close" if clues.lone_price is None else repr(clues.lone_price)
    raise InputError(
        f"{clues.name}: {subject} is stamped at midnight, so it may be a snapshot, which closes "
        f"the day before. Pass stamp='instant' if so, or {otherwise}."
    )


def _is_western(stamps: Stamps) -> bool:
    return bool((stamps.utc > stamps.local).any())


def _check_days_end_in_time(stamps: Stamps, clues: Clues) -> None:
    """Refuse western days that may end after midnight UTC. An exchange's sessions do not."""
    if not _is_western(stamps):
        return
    days = stamps.local.normalize()
    long_periods = _may_be_starts(find_periods(days), clues)
    if long_periods or has_weekends(days):
        raise InputError(
            f"{clues.name} is stamped at midnights west of Greenwich, so its rows may close after "
            "midnight UTC. Pass stamp='start' if each stamp starts a period of trading around the "
            "clock. For an exchange that shuts earlier, "
            + ("name its zone with timezone=." if long_periods else "pass stamp='day'.")
        )
