"""When the values of a user's own series were known, by the rules that the readers follow."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cryptobayes.checks import check_choice, label
from cryptobayes.data.calendar import DAY
from cryptobayes.data.dating import STAMPS, Clues, Stamps, closing_days, has_times
from cryptobayes.data.frames import as_datetimes, checked_series
from cryptobayes.data.intraday import BarTimes, bar_length, bar_times, is_intraday
from cryptobayes.data.periods import settled_spacing, spacing
from cryptobayes.errors import InputError


class Known(NamedTuple):
    """A series without missing values, and the moment, in UTC, at which each was known."""

    values: pd.Series  # by closing day or, if intraday, by that moment
    moments: pd.DatetimeIndex
    intraday: bool

    @property
    def bars(self) -> BarTimes:
        return BarTimes(self.moments, bar_length(self.moments))


def when_known(
    series: pd.Series, name: str, stamp: str | None, trusted: pd.DatetimeIndex | None = None
) -> Known:
    """Check and date ``series``. Intraday stamps pass as closes if they are the ``trusted``."""
    if stamp is not None:
        check_choice(stamp, f"The stamp of {name!r}", STAMPS)
    index = as_datetimes(series.index, name)
    if index is None:
        raise InputError(f"{name} must be indexed by date; convert its index with pd.to_datetime.")
    # Checked by moment, since times of day are not yet a fault.
    values = checked_series(series.set_axis(index), name, intraday=True)
    stamps = Stamps.of(index.sort_values()).take(values.notna().to_numpy())
    is_trusted = trusted is not None and values.index.equals(trusted)
    values = values.dropna().rename(name)
    if values.empty:
        return Known(values, values.index, intraday=False)
    clues = Clues(repr(name), settled=settled_spacing(series))
    if is_intraday(stamps.local.to_numpy()):
        if stamp is None and (is_trusted or spacing(stamps.utc) == clues.settled):
            stamp = "instant"
        moments = _intraday_moments(stamps.utc, stamp, name)
        return Known(values.set_axis(moments), moments, intraday=True)
    try:
        days = closing_days(stamps, stamp, clues).rename("date")
    except InputError as error:
        advice = " That is an argument of cb.read_series." if "timezone=" in str(error) else ""
        raise InputError(f"{error}{advice}") from None
    values = values.set_axis(days)[days.notna()]
    if values.index.has_duplicates:
        day = values.index[values.index.duplicated()][0]
        raise InputError(f"{name} has more than one row for {label(day)}. Keep one.")
    return Known(values, day_ends(values.index, index), intraday=False)


def _intraday_moments(times: pd.DatetimeIndex, stamp: str | None, name: str) -> pd.DatetimeIndex:
    if stamp not in ("start", "instant"):
        raise InputError(
            f"{name!r} has several rows a day. Pass stamp='start' if each stamp starts a bar, "
            "as exchanges' do, or stamp='instant' if it is the moment at which the row was known."
        )
    return bar_times(times, bar_length(times), starts=stamp == "start").ends.rename("date")


def day_ends(days: pd.DatetimeIndex, source: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """When ``days`` end, in UTC: earlier if their ``source`` holds an eastern zone's midnights."""
    ends = days + DAY
    if source.tz is None or has_times(source.tz_localize(None)):
        return ends
    local_ends = ends.tz_localize(source.tz, np.zeros(len(ends), bool), "shift_forward")
    return pd.DatetimeIndex(np.minimum(ends, local_ends.tz_convert(None)))
