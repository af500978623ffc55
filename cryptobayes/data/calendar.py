"""The calendar that a set of dates follows, so that lags and horizons can count periods."""

import datetime
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from cryptobayes.arrays import Ints
from cryptobayes.checks import label
from cryptobayes.errors import InputError

type DateLike = str | datetime.date | np.datetime64

MAX_YEARS = 200
MAX_PERIODS = 1_000_000
WEEKDAYS = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")
FRIDAY = WEEKDAYS.index("FRI")
DAY = pd.Timedelta(days=1)

# An exchange is seldom shut for more weekdays in a row than this. A longer hole is missing data.
_LONGEST_HOLIDAY = 6
# A daily series has two sevenths of its rows on weekends. Below this share, they are strays.
_FEWEST_WEEKEND_ROWS = 0.03
_MONTHS = ("DEC", "JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV")


class _Kind(NamedTuple):
    """A family of calendars."""

    name: str
    per_year: int
    days: tuple[int, int]  # the range of the usual distance between neighbouring dates
    codes: tuple[str, ...]  # pandas' names for its steps
    leeway: tuple[int, int]  # the days by which a holiday may bring a date forward, and put it off


class Cycle(NamedTuple):
    """A pattern that repeats, such as the days of the week."""

    name: str
    slots: int
    visits: float  # to each slot, in a week


def _anchored(prefixes: str, anchors: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f"{prefix}-{anchor}" for prefix in prefixes.split() for anchor in anchors)


_KINDS = (
    _Kind("annual", 1, (360, 371), _anchored("YE YS BYE BYS", _MONTHS), (5, 5)),
    _Kind("quarterly", 4, (85, 96), _anchored("QE QS BQE BQS", _MONTHS[:3]), (5, 5)),
    _Kind("monthly", 12, (26, 35), ("ME", "MS", "BME", "BMS"), (5, 5)),
    _Kind("weekly", 52, (6, 8), _anchored("W", WEEKDAYS), (4, 2)),
    _Kind("business-day", 252, (1, 3), ("B",), (0, 0)),
    _Kind("daily", 365, (1, 1), ("D",), (0, 0)),
)
_KIND_OF = {code: kind for kind in _KINDS for code in kind.codes}


@dataclass(frozen=True)
class Calendar:
    """A regular grid of periods, and the ways in which a market departs from it.

    A holiday may move the date of a week, month, quarter or year by a few days, and the value
    keeps its true date. On business days, a holiday is no period at all.

    Attributes
    ----------
    step
        From one period to the next.
    holidays
        Whether a few weekdays in a row with no date are holidays, and not missing values.

    Examples
    --------
    >>> dates = pd.to_datetime(["2024-03-15", "2024-03-22", "2024-03-28", "2024-04-05"])
    >>> calendar = Calendar.infer(dates, "the price")
    >>> calendar.name, f"{calendar.after(dates[2], 1)[0]:%a %d %b}"
    ('weekly', 'Fri 05 Apr')
    """

    step: pd.DateOffset
    holidays: bool = False

    @classmethod
    def infer(cls, dates: pd.DatetimeIndex, name: str) -> Self:
        """Find the calendar of sorted, distinct ``dates``, which errors call ``name``.

        It may have holes, but most neighbouring dates must be one period apart.
        """
        if len(dates) < 2:
            raise InputError(f"{name} has {len(dates)} date(s), too few to tell its calendar.")
        check_span(dates[0], dates[-1], name)
        fitting = []
        for step in _likely_steps(dates, name):
            calendar = cls(step, holidays=step.freqstr == "B")
            grid, position = calendar._place(dates)
            distances = np.diff(position)
            if position.min() >= 0 and distances.min() > 0 and np.median(distances) == 1:
                fitting.append((np.mean(grid[position] == dates), calendar))
        share_on_grid, best = max(fitting, key=lambda pair: pair[0], default=(0.0, None))
        if best is None or share_on_grid <= 0.5:
            raise InputError(
                f"The dates of {name} follow no intraday, daily, business-day, weekly, monthly, "
                "quarterly or annual calendar. Put them on one, for example with cb.resample."
            )
        return best

    def check_weekends(self, dates: pd.DatetimeIndex, name: str) -> None:
        """Refuse a few weekend rows among trading days, which would make every weekend a gap."""
        weekend = dates[dates.day_of_week > FRIDAY]
        if self.name == "daily" and 0 < len(weekend) < _FEWEST_WEEKEND_ROWS * len(dates):
            raise InputError(
                f"{name} is of trading days, but for {len(weekend)} row(s) on weekends, such as "
                f"{weekend[0]:%A} {label(weekend[0])}. Drop those."
            )

    @property
    def intraday(self) -> bool:
        """Whether a period is shorter than a day."""
        return self.step.freqstr not in _KIND_OF

    @property
    def name(self) -> str:
        """Such as "hourly", "15-minute", "daily", "business-day" or "quarterly"."""
        if not self.intraday:
            return _KIND_OF[self.step.freqstr].name
        seconds = pd.Timedelta(self.step).total_seconds()
        if seconds == 3600:
            return "hourly"
        for unit, length in (("hour", 3600), ("minute", 60)):
            if seconds % length == 0:
                return f"{seconds / length:g}-{unit}"
        return f"{seconds:g}-second"

    @property
    def periods_per_year(self) -> float:
        """About how many there are."""
        if self.intraday:
            return 365 * DAY / pd.Timedelta(self.step)
        return _KIND_OF[self.step.freqstr].per_year

    @property
    def cycles(self) -> tuple[Cycle, ...]:
        """The seasons that periods go through: weekdays, and within a day, hours."""
        if not self.intraday:
            days = {"daily": 7, "business-day": 5}.get(self.name)
            return () if days is None else (Cycle("weekday", days, 1.0),)
        per_day = DAY / pd.Timedelta(self.step)
        hours = min(math.ceil(per_day), 24)
        return Cycle("weekday", 7, per_day), Cycle("hour", hours, 7 * per_day / hours)

    def phases(self, dates: pd.DatetimeIndex) -> Ints:
        """The slot of each date's period in each of the :attr:`cycles`, by (date, cycle)."""
        phases = np.empty((len(dates), len(self.cycles)), np.int64)
        # An intraday period is stamped at its close, and belongs to the day in which it opens.
        opens = dates - self.step if self.intraday else dates
        for i, cycle in enumerate(self.cycles):
            phases[:, i] = (
                opens.hour * cycle.slots // 24 if cycle.name == "hour" else opens.day_of_week
            )
        return phases

    def complete(self, dates: pd.DatetimeIndex, name: str) -> pd.DatetimeIndex:
        """``dates``, with a date added for each period between them that has none.

        Neighbouring rows are then one period apart, so a shift never joins distant dates.
        """
        grid, position = self._place(dates)
        distances = np.diff(position, prepend=-1)
        strays = dates[(position < 0) | (distances == 0)]
        if len(strays):
            raise InputError(
                f"{name} has a row for {strays[0]:%A} {label(strays[0])}, which is no date of a "
                f"{self.name} calendar ({self.step.freqstr})."
            )
        # Only a holiday on its last day brings a period's end forward. More, and it is not over.
        end = grid[position[-1]]
        never_shuts = (dates.day_of_week > FRIDAY).any()
        if end > dates[-1] and (never_shuts or np.busday_count(dates[-1].date(), end.date()) > 1):
            raise InputError(
                f"{name} ends on {dates[-1]:%A} {label(dates[-1])}, in the middle of a {self.name} "
                "period. Drop that row until the period is over."
            )
        is_period = np.ones(len(grid), bool)
        if self.holidays:
            for hole in np.flatnonzero((distances > 1) & (distances <= _LONGEST_HOLIDAY + 1)):
                is_period[position[hole] - distances[hole] + 1 : position[hole]] = False
        is_period[: position[0]] = is_period[position[-1] + 1 :] = False
        stamps = grid.to_numpy().copy()
        stamps[position] = dates
        complete = pd.DatetimeIndex(stamps[is_period], name="date")
        regular = grid[position[0] : position[-1] + 1]
        return regular if regular.equals(complete) else complete

    def after(self, date: pd.Timestamp, n: int) -> pd.DatetimeIndex:
        """The dates of the ``n`` periods that follow the one dated ``date``, holidays unknown."""
        return self._range(start=self.on_grid(date), periods=n + 1)[1:]

    def before(self, date: pd.Timestamp, n: int) -> pd.DatetimeIndex:
        """The dates of the ``n`` periods that precede the one dated ``date``, likewise."""
        return self._range(end=self.on_grid(date), periods=n + 1)[:-1]

    @property
    def _leeway(self) -> tuple[pd.Timedelta, pd.Timedelta]:
        early, late = (0, 0) if self.intraday else _KIND_OF[self.step.freqstr].leeway
        return early * DAY, late * DAY

    def _range(self, **ends: object) -> pd.DatetimeIndex:
        return pd.date_range(**ends, freq=self.step, name="date", unit="us")

    def on_grid(self, date: pd.Timestamp) -> pd.Timestamp:
        """The regular date of the period that is dated ``date``."""
        _, late = self._leeway
        return self.step.rollforward(date - late)

    def _place(self, dates: pd.DatetimeIndex) -> tuple[pd.DatetimeIndex, Ints]:
        """The grid around ``dates``, and the position of each on it: -1 if it is too far off."""
        early, late = self._leeway
        grid = self._range(start=dates[0] - late, end=dates[-1] + early)
        return grid, grid.get_indexer(dates - late, method="backfill", tolerance=early + late)


def _likely_steps(dates: pd.DatetimeIndex, name: str) -> Iterator[pd.DateOffset]:
    """The steps that are about as long as the usual distance between neighbours."""
    distances = (dates[1:] - dates[:-1]).to_series()
    usual = distances.quantile(0.5, interpolation="lower")
    if usual < DAY:
        if (dates[-1] - dates[0]) / usual > MAX_PERIODS:
            raise InputError(
                f"{name} spans more than the limit of {MAX_PERIODS:,} periods of {usual}. "
                "Use a shorter span or longer bars."
            )
        yield to_offset(usual)
    for kind in _KINDS:
        if kind.days[0] <= usual.days <= kind.days[1]:
            yield from map(to_offset, kind.codes)


def check_span(first: pd.Timestamp, last: pd.Timestamp, name: str) -> None:
    """Refuse a span so long that only a mistyped date explains it, before a calendar is built."""
    if last.year - first.year > MAX_YEARS:
        raise InputError(
            f"{name} runs from {first:%Y-%m-%d} to {last:%Y-%m-%d}, over the limit of "
            f"{MAX_YEARS} years. Correct or remove the stray date."
        )


def parse_span(
    start: DateLike | None, end: DateLike | None, *, intraday: bool = False
) -> tuple[pd.Timestamp | None, pd.Timestamp | None]:
    """Read ``start`` and ``end``. As in pandas slices, ``end="2019"`` includes all of 2019.

    They come back as whole days or, for ``intraday`` data, as times in UTC.
    """
    first = _parse_date(start, "start", intraday)
    last = _parse_date(end, "end", intraday)
    if first is not None and last is not None and first > last:
        raise InputError(f"start ({label(first)}) is after end ({label(last)}).")
    return first, last


def _parse_date(value: DateLike | None, argument: str, intraday: bool) -> pd.Timestamp | None:
    if value is None:
        return None
    date = pd.NaT
    if isinstance(value, str):
        date = pd.to_datetime(value, format="ISO8601", errors="coerce")
        if argument == "end" and pd.notna(date) and date.tz is None:
            date = pd.Period(value).end_time.floor("us")
    elif isinstance(value, datetime.date | np.datetime64):
        date = pd.Timestamp(value)
    if pd.isna(date):
        raise InputError(f"{argument}={value!r} is not a date. Write it as YYYY-MM-DD.")
    if not intraday:
        return date.tz_localize(None).normalize()
    return date if date.tz is None else date.tz_convert(None)
