"""Dates and times as people and programs write them."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from cryptobayes.data.dating import Stamps, has_times
from cryptobayes.data.periods import period_ends
from cryptobayes.data.read.numerals import as_text, plain

FIRST_YEAR, LAST_YEAR = 1800, 2199

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+"
_DAY = "|".join(
    [
        r"\d{1,4}(?:- ?\d\d?- ?|/\d\d?/|\. ?\d\d?\. ?)(?:\d{4}|\d\d?)\.?",
        r"\d{4}(?:[-/m]\d\d|[- ]?q[1-4])",
        r"\d{4}[年년] ?\d\d?[月월](?: ?\d\d?[日일])?",
        rf"\d{{1,4}}(?:st|nd|rd|th)?[-/. ]*{_MONTH}[-/., ]*\d{{1,4}}",
        rf"{_MONTH}[-/. ]+\d\d?(?:st|nd|rd|th)?[-/., ]+\d{{2,4}}",
        rf"{_MONTH}[-/. ]+\d{{4}}",
        rf"\d{{4}}[-/. ]+{_MONTH}",
    ]
)
_DATE = rf"'?(?:{_WEEKDAY})?(?P<day>{_DAY})"
_TIME = (
    r"(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?"
    r" ?(?:(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?"
)
_STAMP = re.compile(rf"{_DATE}(?:[t, ]+{_TIME})?", re.IGNORECASE)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?P<time>[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?P<utc>Z)?)?")
_DAY_FIRST = ("%d %m %Y", "%d %m %y", "%d %b %y")
_MONTH_FIRST = ("%m %d %Y", "%m %d %y")
_SHORT_YEAR_FIRST = ("%y %m %d",)
_FORMATS = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%b %d %y", "%Y %b %d", "%Y %m", "%b %Y", "%Y %b")
# Spreadsheets count days from 1899-12-30.
_SERIAL_DAY_OF_1970 = 25569


class AmbiguousOrder(Exception):
    """A cell is a different date when it is read day first or otherwise."""

    def __init__(self, position: int) -> None:
        self.position = position


def is_date(cell: str) -> bool:
    """Whether a cell has the shape of a written date, with or without a time."""
    return _STAMP.fullmatch(plain(cell)) is not None


def is_time(cell: str) -> bool:
    """Whether a cell is a time of day with no date."""
    return re.fullmatch(_TIME, plain(cell), re.IGNORECASE) is not None


def parse_stamps(column: pd.Series, dayfirst: bool | None, date_format: str | None) -> Stamps:
    """Read a column. One format must serve all its cells, so that no order is guessed per cell."""
    if column.dtype == "category":
        column = column.astype(column.cat.categories.dtype)
    if isinstance(column.dtype, pd.PeriodDtype):
        return Stamps.of(period_ends(pd.PeriodIndex(column)))
    if column.dtype.kind == "M":
        return Stamps.of(pd.DatetimeIndex(column))
    if date_format is None and (stamps := _from_program(column)) is not None:
        return stamps
    if len(column) > 100_000 and column.iloc[:: len(column) // 10_000].is_unique:
        # Fine bars repeat no stamp, and the search for repeats would take the most memory of all.
        return _from_cells(pd.Index(column), dayfirst, date_format)
    codes, cells = pd.factorize(column, use_na_sentinel=False)
    try:
        return _from_cells(cells, dayfirst, date_format).take(codes)
    except AmbiguousOrder as doubt:
        raise AmbiguousOrder(int((codes == doubt.position).argmax())) from None


def _from_program(column: pd.Series) -> Stamps | None:
    """Convert a column at once if it holds only numbers, or only ISO stamps of one length."""
    if column.dtype.kind in "iuf":
        return _from_numbers(column.to_numpy(float, na_value=np.nan))
    first = column.iloc[0]
    if column.dtype != "str" or not isinstance(first, str):
        return None
    iso = _ISO.fullmatch(first)
    try:
        if first.isdigit():
            return _from_numbers(np.asarray(pa.array(column).cast(pa.int64()), float))
        if iso is None or (column.str.len() != len(first)).any():
            return None
        times = pa.array(column).cast(pa.timestamp("us", "UTC" if iso["utc"] else None))
    except pa.ArrowInvalid:
        return None
    stamps = pd.DatetimeIndex(np.asarray(times))
    return Stamps(stamps, stamps, timed=iso["time"] is not None)


def _from_cells(cells: pd.Index, dayfirst: bool | None, date_format: str | None) -> Stamps:
    text = as_text(pd.Series(cells)).fillna("")
    if date_format is not None:
        return _from_format(text, date_format)
    numeric = text.str.fullmatch(r"-?[0-9]+(?:\.[0-9]*)?(?:[eE]\+?[0-9]+)?")
    if numeric.mean() > 0.5:
        return _from_numbers(text.where(numeric).astype(float).to_numpy())
    stamps = _from_text(text, dayfirst)
    if cells.dtype == "str":
        return stamps
    # A spreadsheet's dates come as midnights, which say nothing of the time.
    return stamps._replace(timed=has_times(stamps.local) or has_times(stamps.utc))


def _read(text: pd.Series, form: str) -> pd.Series:
    dates = pd.to_datetime(text, format=form, errors="coerce").dt.as_unit("us")
    if "%y" in form:
        # strptime would put the 1950s and 1960s in the future.
        dates = dates.mask(dates.dt.year >= 2050, dates - pd.DateOffset(years=100))
    if re.search("%[dejUWVcx]", form):
        return dates
    # A month's or a year's value is known only at its end.
    return dates + (pd.offsets.MonthEnd(0) if re.search("%[mbB]", form) else pd.offsets.YearEnd(0))


def _from_format(text: pd.Series, date_format: str) -> Stamps:
    if "%z" in date_format.lower():
        raise ValueError("time zones are read without it")
    stamps = pd.DatetimeIndex(_read(text, date_format))
    return Stamps(stamps, stamps, "%H" in date_format or "%I" in date_format)


def _from_numbers(values: np.ndarray) -> Stamps:
    """Read 20240131, a spreadsheet's serial days, or an epoch in any unit from seconds down."""
    stated = values[~np.isnan(values)]
    typical = np.median(stated[:: len(stated) // 1000 + 1]) if len(stated) else 0
    if FIRST_YEAR * 1e4 < typical < (LAST_YEAR + 1) * 1e4:
        codes, numbers = pd.factorize(values, use_na_sentinel=False)
        digits = pd.Series(numbers).map("{:.10g}".format)
        return _from_format(digits.where(digits.str.len() == 8, ""), "%Y%m%d").take(codes)
    if typical < 1e5:
        days = np.where((values > 1e4) & (values < 1e5), values - _SERIAL_DAY_OF_1970, np.nan)
        seconds = (days * 86400).round()
    else:
        # Units differ by 1,000, and the years from 1973 to 5138 span no more than that.
        scale = np.array([1, 1e3, 1e6, 1e9])[np.searchsorted([1e11, 1e14, 1e17], values)]
        seconds = np.where((values >= 1e8) & (values < 1e20), values / scale, np.nan)
    stamps = pd.DatetimeIndex((seconds * 1e6).round().astype("datetime64[us]"))
    return Stamps(stamps, stamps, bool(typical >= 1e5) or has_times(stamps))


def _from_text(text: pd.Series, dayfirst: bool | None) -> Stamps:
    """Read days and times of day apart, since bars have few distinct ones of either."""
    text = text.str.lower()
    day_codes, days = pd.factorize(text.str.replace(r"[t, ]+\d\d?:.*", "", regex=True))
    time_codes, times = pd.factorize(text.str.replace(r"^[^:]*(?:$|[t, ])", "", regex=True))
    try:
        dates = _days(pd.Series(days).str.extract(f"^{_DATE}$")["day"].fillna(""), dayfirst)
    except AmbiguousOrder as doubt:
        raise AmbiguousOrder(int((day_codes == doubt.position).argmax())) from None
    clock, offset = _times_of_day(pd.Series(times))
    local = pd.DatetimeIndex(dates.to_numpy()[day_codes] + clock[time_codes])
    utc = local - offset[time_codes] if offset.any() else local
    return Stamps(local, utc, timed=bool((times != "").any()))


def _times_of_day(text: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The time since midnight (0 if blank, and NaT if unreadable), and the offset from UTC."""
    parts = text.str.extract(f"^{_TIME}$")
    number = parts.drop(columns=["half", "sign"]).astype(float).fillna(0)
    hour = number["hour"]
    hour = hour.mask(parts["half"].notna(), hour % 12 + 12 * (parts["half"] == "pm"))
    seconds = (hour * 60 + number["minute"]) * 60 + number["second"]
    seconds = seconds.where(parts["hour"].notna() | (text == ""))
    offset = number["zone_hour"] * 60 + number["zone_minute"]
    offset = offset.mask(parts["sign"] == "-", -offset)
    clock = (seconds * 1000 // 1).to_numpy().astype("timedelta64[ms]")
    return clock, offset.to_numpy().astype("timedelta64[m]")


def _days(text: pd.Series, dayfirst: bool | None) -> pd.Series:
    """Read dates with the format that fits the most of them."""
    words = _as_words(text)
    n_stated = (words != "").sum()
    readings = []
    for form in _FORMATS:
        readings.append(_read(words, form))
        if readings[-1].count() == n_stated:
            return readings[-1]
    readings += [_read(words, form) for form in _doubtful_formats(dayfirst)]
    most = max(reading.count() for reading in readings)
    best, *rivals = (reading for reading in readings if reading.count() == most)
    if most < n_stated:
        return best
    for rival in rivals:
        differs = best.notna() & (rival != best)
        if differs.any():
            raise AmbiguousOrder(int(differs.argmax()))
    return best


def _as_words(text: pd.Series) -> pd.Series:
    """Write "january 30th, 2024" as "jan 30 2024", and a quarter as its last month."""
    text = text.str.replace(_MONTH, r" \1 ", regex=True)
    text = text.str.replace(r"(\d)(?:st|nd|rd|th|m)", r"\1 ", regex=True)
    if text.str.contains("q", regex=False).any():
        text = text.str.replace(r"q(\d)", lambda found: f" {3 * int(found[1])}", regex=True)
    return text.str.replace(r"[^0-9a-z]+", " ", regex=True).str.strip()


def _doubtful_formats(dayfirst: bool | None) -> tuple[str, ...]:
    if dayfirst is None:
        return _DAY_FIRST + _MONTH_FIRST + _SHORT_YEAR_FIRST
    return _DAY_FIRST if dayfirst else (*_MONTH_FIRST, "%d %b %y")
