"""What a panel is made from, and how a long frame becomes that."""

from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from cryptobayes.checks import label
from cryptobayes.data.calendar import Calendar
from cryptobayes.data.long_frame import KEYS, LongFrame
from cryptobayes.data.panel.cross_sections import CrossSections, cross_sections
from cryptobayes.data.panel.schedule import Schedule, period_ends
from cryptobayes.errors import InputError

# By the number of digits in a whole-number time: its format, and the period that it names.
_TIME_CODES = {4: ("%Y", "Y"), 6: ("%Y%m", "M"), 8: ("%Y%m%d", "D")}


class Contents(NamedTuple):
    """What a panel is made from. The defaults are for saved fits that lack those fields."""

    sections: CrossSections
    returns: np.ndarray  # of the used rows
    assets: pd.Index
    characteristics: tuple[str, ...]
    groups: dict[str, tuple[str, ...]]
    period: pd.DateOffset
    lag: int
    tally: pd.DataFrame  # counts of faults by date, with the columns (action, reason)
    left_out: dict[str, str]
    ends: pd.DatetimeIndex | None = None  # see Schedule; None if the calendar has no holidays
    holidays: bool = False
    skip: int | None = None  # days from the characteristics to the period's start, if recorded
    scaled: bool | None = None  # whether the returns are over their volatility, if recorded
    ranked: bool = True

    def schedule(self) -> Schedule:
        calendar = Calendar(self.period, self.holidays)
        ends = self.ends
        if ends is None:
            dates = np.union1d(self.sections.used.date, self.sections.idle.date)
            ends = period_ends(calendar, pd.DatetimeIndex(dates))
        return Schedule(calendar, ends, lag=self.lag, skip=self.skip or 0)


def with_entity_and_time(frame: pd.DataFrame) -> pd.DataFrame:
    """Name the two levels of an (entity, time) index ``asset`` and ``date``, if none are so named.

    Whole-number times are years, or are written as 202403 or 20240331.
    """
    if not isinstance(frame, pd.DataFrame) or frame.index.nlevels != 2:
        return frame
    if any(key in frame.columns for key in KEYS):
        return frame
    entity, time = (frame.index.get_level_values(level) for level in range(2))
    time_first = isinstance(entity, pd.DatetimeIndex | pd.PeriodIndex) or entity.name == "date"
    if time_first or time.name == "asset":
        entity, time = time, entity
    if pd.api.types.is_any_real_numeric_dtype(time) and len(time):
        time = _coded_dates(time)
    return frame.reset_index(drop=True).assign(asset=entity, date=time)


def _coded_dates(times: pd.Index) -> pd.DatetimeIndex:
    """The last day of the period that each number names."""
    codes, distinct = pd.factorize(times, use_na_sentinel=False)
    text = pd.Index([f"{time:.10g}" for time in distinct])
    pattern, period = _TIME_CODES.get(len(text[0]), _TIME_CODES[4])
    dates = pd.to_datetime(text, format=pattern, errors="coerce")
    faulty = text[dates.isna() | (text.str.len() != len(text[0]))]
    if len(faulty):
        raise InputError(
            f"The index is read as (entity, time), and its time {faulty[0]} is not like 2024, "
            "202403 or 20240331. Give the frame the columns 'date' and 'asset'."
        )
    return dates.to_period(period).to_timestamp(how="end").normalize()[codes]


def pair(
    table: LongFrame,
    returns: str,
    *,
    names: tuple[str, ...],
    groups: dict[str, tuple[str, ...]],
    facts: tuple[str | None, ...],
    lag: int,
    rank: bool,
) -> Contents:
    """Put each row's characteristics beside the return that comes ``lag`` periods later."""
    calendar = Calendar.infer(table.dates, "The panel")
    ends = period_ends(calendar, table.dates)
    position = ends.get_indexer(table.dates)[table.day]
    n_assets = len(table.assets)
    key = position * n_assets + table.asset
    own = table.numbers(returns)
    outcome = _look_up(own, find_rows(key, key + lag * n_assets))

    # A missing value can take the middle rank, but nothing can stand in for it as it is.
    eligible = np.ones(len(key), bool) if rank else _complete(table, names)
    used = eligible & ~np.isnan(outcome)
    if not used.any():
        needed = "" if rank else " with every characteristic"
        raise InputError(
            f"With lag={lag}, no row of the panel{needed} is matched by a return in {returns!r}."
        )

    faults = {("dropped", "no return"): position[eligible & ~used] + lag}
    after_gap = ~np.isnan(own) & (find_rows(key, key - n_assets) < 0)
    if lag:
        faults["dropped", "no row in the period before"] = position[after_gap]
    else:
        listed = pd.Series(table.asset).duplicated().to_numpy()
        faults["kept", "return follows a gap in its asset's rows"] = position[after_gap & listed]
    if not rank:
        faults["dropped", "a characteristic is missing"] = position[~eligible] + lag
    counts = {fault: np.bincount(at, minlength=len(ends)) for fault, at in faults.items()}

    rows = slice(None) if eligible.all() else eligible
    columns = (
        (slice(None), column, table.numbers(name)[rows])
        for column, name in enumerate(names + facts)
        if name is not None
    )
    date = ends.to_numpy()[position[rows] + lag]
    return Contents(
        sections=cross_sections(
            date, table.asset[rows], used[rows], len(names), columns, rank=rank
        ),
        returns=outcome[used],
        assets=table.assets,
        characteristics=names,
        groups=groups,
        period=calendar.step,
        lag=lag,
        tally=pd.DataFrame(counts, ends).iloc[1:-1],
        left_out={},
        ends=ends,
        holidays=calendar.holidays,
        skip=0,
        scaled=False,
        ranked=rank,
    )


def _complete(table: LongFrame, names: tuple[str, ...]) -> np.ndarray:
    """Whether each row has a value in every one of those columns."""
    complete = np.ones(len(table.day), bool)
    for name in names:
        complete &= ~np.isnan(table.numbers(name))
    return complete


def pair_again(contents: Contents, table: LongFrame, names: tuple[str, ...]) -> CrossSections:
    """The eligible rows of ``contents``, with the columns of ``table`` as characteristics."""
    used, idle = contents.sections
    date = np.concatenate([used.date, idle.date])
    asset = np.concatenate([used.asset, idle.asset])
    is_used = np.arange(len(date)) < len(used.date)
    codes, distinct = pd.factorize(pd.DatetimeIndex(date))
    measured = contents.schedule().measured_on(distinct)
    day = table.dates.get_indexer(measured)[codes]
    code = table.assets.get_indexer(contents.assets)[asset]
    wanted = np.where((day >= 0) & (code >= 0), day * len(table.assets) + code, -1)
    row = find_rows(table.day * len(table.assets) + table.asset, wanted)
    if (row[is_used] < 0).all():
        raise InputError(
            "The frame has none of the panel's dates and assets. Its dates should run from "
            f"{label(measured.min())}, and its assets be named like {contents.assets[0]!r}."
        )
    facts = np.concatenate([used.facts, idle.facts]).T
    values = chain((_look_up(table.numbers(name), row) for name in names), facts)
    columns = ((slice(None), column, each) for column, each in enumerate(values))
    used, idle = cross_sections(date, asset, is_used, len(names), columns, rank=contents.ranked)
    if contents.ranked:
        return CrossSections(used, idle)
    if not used.observed.all():
        at, column = np.argwhere(~used.observed)[0]
        raise InputError(
            f"The frame has no {names[column]!r} for {contents.assets[asset[at]]} on "
            f"{label(measured[codes[at]])}, and with rank=False nothing can stand in for it."
        )
    return CrossSections(used, idle.take(idle.observed.all(axis=1)))


def find_rows(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each of ``wanted`` is in the sorted ``keys``, or -1."""
    row = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return np.where(keys[row] == wanted, row, -1)


def _look_up(values: np.ndarray, row: np.ndarray) -> np.ndarray:
    return np.where(row >= 0, values[row], np.nan)
