"""Dates and times as people and programs write them."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from cryptobayes.data.read.numerals import as_text, plain

FIRST_YEAR, LAST_YEAR = 1800, 2199

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+"
_DAY = (
    r"\d{1,4}(?:-\d\d?-|/\d\d?/|\. ?\d\d?\. ?)(?:\d{4}|\d\d?)\.?|\d{4}-\d\d|\d{4}年\d\d?月\d\d?日"
    rf"|\d{{1,4}}(?:st|nd|rd|th)?[-/. ]*{_MONTH}[-/., ]*\d{{1,4}}"
    rf"|{_MONTH}[-/. ]+\d\d?(?:st|nd|rd|th)?[-/., ]+\d{{2,4}}|{_MONTH}[-/. ]+\d{{4}}"
)
_STAMP = re.compile(
    rf"'?(?:{_WEEKDAY})?(?P<day>{_DAY})"
    r"(?:[t, ]+(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?P<utc>z|utc|gmt)? ?(?:(?P<sign>[-+])(?P<h>\d\d):?(?P<m>\d\d)?)?)?",
    re.IGNORECASE,
)
_DAY_FIRST = ("%d %m %Y", "%d %m %y", "%d %b %y")
_MONTH_FIRST = ("%m %d %Y", "%m %d %y")
_SHORT_YEAR_FIRST = ("%y %m %d",)
_FORMATS = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%b %d %y", "%Y %b %d", "%Y %m", "%b %Y")


class Stamps(NamedTuple):
    """Times on the writer's clock (NaT where unreadable) and in UTC, and if they state a time."""

    local: pd.DatetimeIndex
    utc: pd.DatetimeIndex
    timed: bool


class AmbiguousOrder(Exception):
    """The cell at the given position is a different date when read day first or otherwise."""


def is_date(cell: str) -> bool:
    """Whether a cell has the shape of a written date, with or without a time."""
    return _STAMP.fullmatch(plain(cell)) is not None


def parse_stamps(values: pd.Index, dayfirst: bool | None, date_format: str | None) -> Stamps:
    """Read distinct cells. One format must serve them all, so that no order is guessed per cell."""
    if isinstance(values, pd.PeriodIndex):
        values = values.to_timestamp(how="end").normalize()
    if isinstance(values, pd.DatetimeIndex):
        local = values.tz_localize(None)
        timed = values.tz is not None or _has_times(local)
        return Stamps(local, local if values.tz is None else values.tz_convert(None), timed)
    text = as_text(pd.Series(values)).fillna("")
    if date_format is not None:
        return _from_format(text, date_format)
    if text.str.fullmatch(r"\d{4}-\d\d-\d\d").all():
        return _from_format(text, "%Y-%m-%d")
    numeric = text.str.fullmatch(r"-?[0-9]+(?:\.[0-9]*)?(?:[eE]\+?[0-9]+)?")
    if numeric.mean() > 0.5:
        return _from_numbers(text.where(numeric).astype(float).to_numpy())
    stamps = _from_text(text, dayfirst)
    # A spreadsheet's dates come as midnights, which say nothing of the time.
    return stamps if values.dtype == "str" else stamps._replace(timed=_has_times(stamps.local))


def _has_times(stamps: pd.DatetimeIndex) -> bool:
    return bool((stamps > stamps.normalize()).any())


def _read(text: pd.Series, form: str) -> pd.Series:
    dates = pd.to_datetime(text, format=form, errors="coerce").dt.as_unit("us")
    if "%y" in form:
        # strptime would put the 1950s and 1960s in the future.
        dates = dates.mask(dates.dt.year >= 2050, dates - pd.DateOffset(years=100))
    if re.search("%[mbB]", form) and "%d" not in form:
        # A month's value is known only at its end.
        dates += pd.offsets.MonthEnd(0)
    return dates


def _from_format(text: pd.Series, date_format: str) -> Stamps:
    if "%z" in date_format.lower():
        raise ValueError("time zones are read without it")
    stamps = pd.DatetimeIndex(_read(text, date_format))
    return Stamps(stamps, stamps, "%H" in date_format or "%I" in date_format)


def _from_numbers(values: np.ndarray) -> Stamps:
    """Read 20240131, a spreadsheet's serial days, or an epoch in any unit from seconds down."""
    typical = np.nanmedian(values)
    if FIRST_YEAR * 1e4 < typical < (LAST_YEAR + 1) * 1e4:
        digits = pd.Series(values).map("{:.10g}".format)
        return _from_format(digits.where(digits.str.len() == 8, ""), "%Y%m%d")
    if typical < 1e5:
        seconds = np.where(
            (values > 1e4) & (values < 1e5), (values - 25569) * 86400, np.nan
        ).round()
    else:
        # Units differ by 1,000, and the years from 1973 to 5138 span no more than that.
        scale = 1000.0 ** np.searchsorted([1e11, 1e14, 1e17], values)
        seconds = np.where((values >= 1e8) & (values < 1e20), values / scale, np.nan)
    stamps = pd.DatetimeIndex((seconds * 1000).round().astype("datetime64[ms]"))
    return Stamps(stamps, stamps, typical >= 1e5 or _has_times(stamps))


def _from_text(text: pd.Series, dayfirst: bool | None) -> Stamps:
    parts = text.str.lower().str.extract(f"^(?:{_STAMP.pattern})$")
    hour, minute, second, zone_hour, zone_minute = (
        parts[name].astype(float).fillna(0) for name in ("hour", "minute", "second", "h", "m")
    )
    hour = hour.mask(parts["half"].notna(), hour % 12 + 12 * (parts["half"] == "pm"))
    clock = pd.to_timedelta(((hour * 60 + minute) * 60 + second) * 1000 // 1, unit="ms")
    offset = (zone_hour * 60 + zone_minute) * np.where(parts["sign"] == "-", -1, 1)
    local = _days(parts["day"].fillna(""), dayfirst) + clock.dt.as_unit("us")
    utc = local - pd.to_timedelta(offset, unit="min").dt.as_unit("us")
    return Stamps(pd.DatetimeIndex(local), pd.DatetimeIndex(utc), parts["hour"].notna().any())


def _days(text: pd.Series, dayfirst: bool | None) -> pd.Series:
    text = text.str.replace(_MONTH, r" \1 ", regex=True)
    text = text.str.replace(r"(\d)(?:st|nd|rd|th)", r"\1", regex=True)
    text = text.str.replace(r"[^0-9a-z]+", " ", regex=True).str.strip()
    orders = {True: _DAY_FIRST, False: (*_MONTH_FIRST, "%d %b %y")}
    doubtful = (
        _DAY_FIRST + _MONTH_FIRST + _SHORT_YEAR_FIRST if dayfirst is None else orders[dayfirst]
    )
    readings: dict[str, pd.Series] = {}
    for form in (*_FORMATS, *doubtful):
        readings[form] = _read(text, form)
        if form in _FORMATS and readings[form].count() == (text != "").sum():
            return readings[form]
    most = max(reading.count() for reading in readings.values())
    best, *rivals = (reading for reading in readings.values() if reading.count() == most)
    for rival in rivals if most == (text != "").sum() else ():
        if (differs := best.notna() & (rival != best)).any():
            raise AmbiguousOrder(int(differs.argmax()))
    return best
