"""Which columns date a table's rows."""

import numpy as np
import pandas as pd

from cryptobayes.data.read import numerals
from cryptobayes.data.read.headings import (
    UNNAMED,
    find_heading,
    listed,
    role_of,
    simplified,
    with_role,
)
from cryptobayes.data.read.samples import holds_dates, holds_numbers, holds_times, sample
from cryptobayes.errors import InputError

_PARTS = {
    "year": ("year", "yyyy", "jahr", "ano", "annee", "年"),
    "quarter": ("quarter", "qtr"),
    "month": ("month", "mm", "monat", "mes", "mois", "月"),
    "day": ("day", "dd", "tag", "dia", "jour", "日"),
}
_BAR = ["open_time", "open", "high", "low", "close"]
# Other widths have an average price, and not the volume, after the close.
_WIDTHS_WITH_VOLUME = (6, 7, 11, 12)


def with_bar_headings(cells: pd.DataFrame) -> pd.DataFrame:
    """Name the columns of an exchange's bare bars: an epoch, then open, high, low and close."""
    if cells.shape[1] < len(_BAR) or not all(map(UNNAMED.fullmatch, cells.columns)):
        return cells
    head = cells.iloc[:1000, : len(_BAR)].apply(pd.to_numeric, errors="coerce")
    epochs, opens, highs, lows, closes = head.to_numpy(float).T
    in_order = (lows <= np.minimum(opens, closes)) & (highs >= np.maximum(opens, closes))
    if not (in_order & (epochs >= 1e8)).all():
        return cells
    names = [*_BAR, "volume"] if cells.shape[1] in _WIDTHS_WITH_VOLUME else _BAR
    return cells.set_axis([*names, *cells.columns[len(names) :]], axis=1)


def date_parts(cells: pd.DataFrame) -> dict[str, str]:
    """The headings of the year and of any finer parts, if these alone date the rows."""
    parts = {
        part: heading
        for part, words in _PARTS.items()
        for heading in cells
        if simplified(heading) in words
    }
    if "year" not in parts or ("day" in parts and "month" not in parts):
        return {}
    others = cells.columns.drop(list(parts.values()))
    is_dated = any(holds_dates(cells[heading]) for heading in cells)
    named = [heading for heading in with_role(others, "date") if not holds_times(cells[heading])]
    return {} if is_dated or named else parts


def joined_parts(cells: pd.DataFrame, parts: dict[str, str]) -> pd.Series:
    """Write a year and its parts as one date."""
    text = {
        part: numerals.as_text(cells[heading]).fillna("").str.removesuffix(".0")
        for part, heading in parts.items()
    }
    if "day" in parts:
        dates = text["year"] + "-" + text["month"] + "-" + text["day"]
    elif "month" in parts:
        dates = text["year"] + "-" + text["month"].str.zfill(2)
    elif "quarter" in parts:
        dates = text["year"] + "-Q" + text["quarter"].str.lstrip("Qq")
    else:
        dates = text["year"] + "-12"
    return dates.where(text["year"].str.isdigit(), text["year"])


def time_column(cells: pd.DataFrame, date_column: str) -> str | None:
    """The column of times of day that completes the dates, if there is one."""
    after = cells.columns.get_loc(date_column) + 1
    candidates = [*cells.columns[after : after + 1], *with_role(cells.columns, "date")]
    candidates += [heading for heading in cells if simplified(heading) == "time"]
    for heading in candidates:
        is_plain = role_of(heading).name == "date" or UNNAMED.fullmatch(heading)
        if is_plain and heading != date_column and holds_times(cells[heading]):
            return heading
    return None


def joined_times(dates: pd.Series, times: pd.Series) -> pd.Series:
    """Write dates and times of day as one stamp."""
    days = numerals.as_text(dates).str.removesuffix(" 00:00:00")
    days = days.str.replace(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", regex=True)
    return days + " " + numerals.as_text(times).fillna("")


def date_columns(cells: pd.DataFrame, wanted: str | None, name: str) -> list[str]:
    """The columns with the best claim to date the rows."""
    headings = list(cells.columns)
    if wanted is not None:
        return [find_heading(headings, wanted, name)]
    named = with_role(headings, "date")
    # A heading such as "time", unlike "date", is no proof against other columns of dates.
    is_certain = bool(named) and role_of(named[0]).tier == 0
    written = [each for each in (named if is_certain else headings) if holds_dates(cells[each])]
    if written or named:
        return written or named
    epochs = [each for each in headings if each in ("t", "x") and _holds_epochs(cells[each])]
    if epochs:
        return epochs
    if all(map(UNNAMED.fullmatch, headings)):
        raise InputError(
            f"{name} has neither headings nor a column of dates. It needs one date per "
            "line; if the dates are numbers, give their place, as in date_column='(1)'."
        )
    raise InputError(
        f"{name} has no column of dates among {listed(headings)}. "
        "Name it with date_column=, and if need be give its date_format=."
    )


def _holds_epochs(column: pd.Series) -> bool:
    """Whether the cells are seconds or milliseconds from this century."""
    lengths = {len(cell) if cell.isdigit() else 0 for cell in sample(column)}
    return holds_numbers(column) and lengths in ({10}, {13})
