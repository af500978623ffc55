"""Bars that are shorter than a day: when each one ends, and which longer periods they fill."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cryptobayes.data.calendar import DAY
from cryptobayes.data.dating import day_closed_by
from cryptobayes.data.periods import most_common

_MINUTE = pd.Timedelta(minutes=1)
# Daily stamps come an hour closer when the clocks change, and snapshots are not punctual.
_SHORTEST_DAY = np.timedelta64(20, "h")


class BarTimes(NamedTuple):
    """The times of one asset's bars, in order."""

    ends: pd.DatetimeIndex
    length: pd.Timedelta


def is_intraday(times: np.ndarray) -> bool:
    """Whether sorted, distinct times come several to a day, by more than a stray row."""
    days = times.astype("datetime64[D]")
    if not (days[1:] == days[:-1]).any():
        return False
    return bool((days[2:] == days[:-2]).any() or np.median(np.diff(times)) < _SHORTEST_DAY)


def bar_length(times: pd.DatetimeIndex) -> pd.Timedelta:
    """The usual distance between sorted, distinct times, up to a day. Bars may be missing."""
    if len(times) < 2:
        return DAY
    return min(pd.Timedelta(most_common(np.diff(times.to_numpy()))), DAY)


def are_last_moments(times: pd.DatetimeIndex) -> bool:
    """Whether the times are such as 10:59 or 10:04:59.999, which only the end of a bar can be."""
    some = times[:: len(times) // 100 + 1]
    return bool((times[:100].minute == 59).all() or (some.second == 59).all())


def bar_times(times: pd.DatetimeIndex, length: pd.Timedelta, *, starts: bool) -> BarTimes:
    """The ends of the bars that sorted, distinct ``times`` start, or else end."""
    if not starts:
        ends = times.floor("min") + _MINUTE if are_last_moments(times) else times
        return BarTimes(ends, length)
    ends = (times + length).to_numpy(copy=True)
    # A bar is over when the next one starts.
    ends[:-1] = np.minimum(ends[:-1], times[1:])
    if len(times) > 1:
        ends[-1] = min(ends[-1], times[-1] + (times[-1] - times[-2]))
    return BarTimes(pd.DatetimeIndex(ends), length)


def whole_days(bars: BarTimes, *, from_open: bool) -> pd.DatetimeIndex:
    """The day of each bar; NaT on a last day that is unfinished.

    With ``from_open``, also on a first day that the bars join late. A market's hours are taken
    from its other days, so that an exchange's day is finished at the end of its session.
    """
    days = day_closed_by(bars.ends)
    firsts = np.flatnonzero(np.r_[True, days[1:] != days[:-1]])
    lasts = np.r_[firsts[1:] - 1, len(days) - 1]
    dates = days[firsts]
    idle_after = pd.Series(dates + DAY - bars.ends[lasts], dates)
    idle_before = pd.Series(bars.ends[firsts] - bars.length - dates, dates)
    # A session that summer time has moved is as long as ever.
    idle = idle_before + idle_after
    if _is_cut_short(idle_after.iloc[::-1]) and _is_cut_short(idle.iloc[::-1]):
        days = days.where(days != dates[-1])
    if from_open and _is_cut_short(idle_before) and _is_cut_short(idle):
        days = days.where(days != dates[0])
    return days


def _is_cut_short(idle: pd.Series) -> bool:
    """Whether the first of these days has more time without bars than the days beside it."""
    others = idle.iloc[1:22]
    if others.empty:
        return idle.iloc[0] > pd.Timedelta(0)
    # Currencies trade around the clock, but stop early on Fridays.
    same_weekday = others[others.index.day_of_week == idle.index[0].day_of_week]
    usual = [each.quantile(0.5, "lower") for each in (others.iloc[:5], same_weekday) if len(each)]
    return idle.iloc[0] > max(usual)


def whole_steps(bars: BarTimes, step: pd.Timedelta, *, from_open: bool) -> pd.DatetimeIndex:
    """The end of the longer bar that each bar is part of; NaT as in :func:`whole_days`."""
    if bars.length == step:
        return bars.ends
    ends = bars.ends.ceil(step)
    whole = np.ones(len(ends), bool)
    if bars.ends[-1] < ends[-1]:
        whole &= ends != ends[-1]
    if from_open and bars.ends[0] - bars.length > ends[0] - step:
        whole &= ends != ends[0]
    return ends.where(whole)
