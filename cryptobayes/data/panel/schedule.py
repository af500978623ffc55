"""When each period of a panel ends, and when its characteristics were measured."""

from typing import NamedTuple

import pandas as pd

from cryptobayes.data.calendar import DAY, Calendar


class Schedule(NamedTuple):
    """The true dates of a panel's periods, which holidays may have moved or removed."""

    calendar: Calendar
    ends: pd.DatetimeIndex  # of every period with a row, those between, and one on either side
    lag: int
    skip: int

    def previous(self, dates: pd.DatetimeIndex) -> pd.DatetimeIndex:
        """The end of the period before each of ``dates``."""
        return self.ends[self.ends.searchsorted(dates) - 1]

    def following(self, date: pd.Timestamp) -> pd.Timestamp:
        """The end of the period after ``date``."""
        return self.ends[self.ends.searchsorted(date, "right")]

    def measured_on(self, dates: pd.DatetimeIndex) -> pd.DatetimeIndex:
        """The dates of the characteristics that explain the returns of ``dates``."""
        return self.previous(dates) - self.skip * DAY if self.lag else dates


def period_ends(calendar: Calendar, dates: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """``dates``, the periods missing between them, and one more on either side."""
    inside = calendar.complete(dates, "The panel")
    return calendar.before(dates[0], 1).append([inside, calendar.after(dates[-1], 1)])
