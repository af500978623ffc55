"""The one reader behind series and markets: a table whose rows have stamps and hold numbers."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cryptobayes.checks import check_choice
from cryptobayes.data.read import numerals
from cryptobayes.data.read.headings import find_heading, listed, role_of, simplified, with_role
from cryptobayes.data.read.sources import Source, read_cells
from cryptobayes.data.read.stamps import (
    FIRST_YEAR,
    LAST_YEAR,
    AmbiguousOrder,
    Stamps,
    is_date,
    parse_stamps,
)
from cryptobayes.errors import InputError

_CHOICES = {
    "decimal": (".", ","),
    "stamp": ("day", "instant", "next_day"),
    "duplicates": ("first", "last"),
}
_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|summe|average|mean|min|max|count)\W*", re.I)
_UNNAMED = re.compile(r"\(\d+\)|Unnamed: \d+|index")


@dataclass(frozen=True)
class Options:
    """The arguments that settle what a file leaves in doubt; see :func:`read_series`."""

    date_column: str | None = None
    dayfirst: bool | None = None
    date_format: str | None = None
    decimal: str | None = None
    stamp: str | None = None
    timezone: str | None = None
    duplicates: str | None = None
    sheet: str | int | None = None
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        for name, allowed in _CHOICES.items():
            if getattr(self, name) is not None:
                check_choice(getattr(self, name), name, allowed)
        if not isinstance(self.dayfirst, bool | None):
            raise InputError(f"dayfirst must be True or False, not {self.dayfirst!r}.")
        try:
            pd.Timestamp(0, tz=self.timezone)
        except (KeyError, TypeError, ValueError, OSError):
            raise InputError(
                f"timezone={self.timezone!r} is unknown. Write it like 'Europe/Berlin'."
            ) from None


class Table:
    """The dated rows of a source, in its own order. Columns are parsed when they are asked for."""

    def __init__(self, source: Source, options: Options) -> None:
        self.options = options
        self.cells, self.name, self._unit, self._separator = read_cells(
            source, options.encoding, options.sheet
        )
        if self.cells.empty:
            raise InputError(f"{self.name} has no rows of data.")
        self.date_column, *others = self._date_columns()
        stamps = self._stamps(self.date_column)
        dated = stamps.local.notna()
        if not dated.all():
            self._check_undated(dated)
        for other in others:
            self._check_same_days(stamps, other)
        self.stamps = stamps
        if not dated.all():
            self.cells = self.cells[dated]
            self.stamps = Stamps(stamps.local[dated], stamps.utc[dated], stamps.timed)
        self._check_years()

    def place(self, line: object) -> str:
        """Name a line of the source in a message."""
        return f"{self.name}, {self._unit} {line}"

    @cached_property
    def numeric_columns(self) -> list[str]:
        """The columns that are mostly numbers, other than dates and a saved row counter."""
        return [
            heading
            for heading in self.cells
            if heading != self.date_column
            and role_of(heading)[0] != "date"
            and self._is_numeric(heading)
            and not self._is_counter(heading)
        ]

    def numbers(self, heading: str) -> np.ndarray:
        """Parse a column. A cell that is neither a number nor a missing mark is an error."""
        column = self.cells[heading]
        values = numerals.clean_floats(column) if self.options.decimal != "," else None
        if values is None:
            typed, text = numerals.split_typed(column)
            values = typed.to_numpy(copy=True)
            if len(text):
                values[column.index.get_indexer(text.index)] = self._parse(text, heading)
        if np.isinf(values).any():
            line = column.index[np.isinf(values).argmax()]
            raise InputError(f"{self.place(line)}: {heading!r} is infinite. Correct or empty it.")
        return values

    def _parse(self, text: pd.Series, heading: str) -> np.ndarray:
        bare = numerals.bare(text)
        decimal = self.options.decimal or numerals.decimal_mark(bare)
        wrong = ~numerals.fits(bare, decimal or ".")
        if wrong.any():
            line = wrong.idxmax()
            other = numerals.fits(bare[[line]], "." if decimal == "," else ",").all()
            raise InputError(
                f"{self.place(line)}: {text[line][:60]!r} in column {heading!r} is not a number"
                f"{f' with {decimal or "."!r} as the decimal mark' if other else ''}. "
                "Correct or empty it."
            )
        if len(signs := numerals.currencies(text)) > 1:
            raise InputError(f"{self.name}: {heading!r} mixes {listed(signs)}. Use one currency.")
        return numerals.to_floats(bare, decimal or self._borrow_decimal_mark(bare, heading))

    def _borrow_decimal_mark(self, bare: pd.Series, heading: str) -> str:
        """Settle a column of numbers like 1.234 by the rest of the table."""
        doubtful = bare[bare.str.contains("[.,]")]
        if doubtful.empty:
            return "."
        texts = (numerals.split_typed(self.cells[other])[1] for other in self.numeric_columns)
        marks = {numerals.decimal_mark(numerals.bare(text)) for text in texts} - {None}
        if len(marks) == 1:
            return str(marks.pop())
        # Where the comma marks decimals, fields are split by another sign or dates have points.
        dotted = re.match(r"\d+\.\d+\.", str(self.cells[self.date_column].iloc[0]))
        points_only = not doubtful.str.contains(",").any()
        if points_only and not marks and not dotted and self._separator in (",", None):
            return "."
        raise InputError(
            f"{self.place(doubtful.index[0])}: the mark in {doubtful.iloc[0]!r} in column "
            f"{heading!r} could set off decimals or thousands. Pass decimal='.' or decimal=','."
        )

    def _sample(self, heading: str) -> list[str]:
        """Up to 50 cells that are not missing, from all along a column."""
        column = self.cells[heading]
        cells = numerals.stated(column.iloc[:: len(column) // 50 + 1])
        if len(cells) >= 5:
            return cells
        text = numerals.as_text(column.dropna()).dropna()
        return text.iloc[:: len(text) // 50 + 1].tolist()

    def _is_numeric(self, heading: str) -> bool:
        kind = self.cells[heading].dtype.kind
        if kind != "O":
            return kind in "biuf"
        sample = self._sample(heading)
        numbers = sum(numerals.is_number(cell) and not is_date(cell) for cell in sample)
        return 2 * numbers >= max(len(sample), 1)

    def _is_counter(self, heading: str) -> bool:
        first = heading == self.cells.columns[0] and _UNNAMED.fullmatch(heading) is not None
        return first and self.cells.shape[1] > 2 and all(map(str.isdigit, self._sample(heading)))

    def _holds_dates(self, heading: str) -> bool:
        dtype = self.cells[heading].dtype
        if dtype.kind != "O" or isinstance(dtype, pd.PeriodDtype):
            return dtype.kind in "MO"
        sample = self._sample(heading)
        return 2 * sum(map(is_date, sample)) >= max(len(sample), 1)

    def _date_columns(self) -> list[str]:
        """The columns with the best claim to date the rows."""
        headings = list(self.cells.columns)
        if self.options.date_column is not None:
            return [find_heading(headings, self.options.date_column, self.name)]
        named = with_role(headings, "date")
        written = [heading for heading in named if self._holds_dates(heading)]
        if not (named and role_of(named[0])[1] == 0):
            # A heading such as "time" is no proof against other columns of dates.
            written = list(filter(self._holds_dates, headings))
        if written or named:
            return written or named
        if all(map(_UNNAMED.fullmatch, headings)):
            raise InputError(
                f"{self.name} has neither headings nor a column of dates. It needs one date per "
                "line; if the dates are numbers, give their place, as in date_column='(1)'."
            )
        raise InputError(
            f"{self.name} has no column of dates among {listed(headings)}. "
            "Name it with date_column=, and if need be give its date_format=."
        )

    def _stamps(self, heading: str) -> Stamps:
        column = self.cells[heading]
        if column.dtype == "category":
            column = column.astype(column.cat.categories.dtype)
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
        try:
            stamps = parse_stamps(distinct, self.options.dayfirst, self.options.date_format)
        except AmbiguousOrder as doubt:
            row = (codes == doubt.args[0]).argmax()
            raise InputError(
                f"{self.place(column.index[row])}: the order of day and month in "
                f"{column.iloc[row]!r} is unclear. Pass dayfirst=True or False, or date_format=."
            ) from None
        except (ValueError, TypeError, re.error) as error:
            if self.options.date_format is None:
                raise
            raise InputError(f"date_format={self.options.date_format!r}: {error}.") from None
        return Stamps(stamps.local[codes], stamps.utc[codes], stamps.timed)

    def _check_undated(self, dated: np.ndarray) -> None:
        """Let blank rows, remarks and totals go, but no row that may be data with a bad date."""
        last = self.cells.index[dated].max() if dated.any() else np.inf
        for line, *row in self.cells[~dated].itertuples():
            cells = [numerals.plain(str(cell)) for cell in row if not pd.isna(cell)]
            if line > last:
                stated = [cell for cell in cells if cell[:1].isdigit() or numerals.is_number(cell)]
                harmless = not stated or any(map(_SUMMARY.fullmatch, cells))
            elif sum(map(bool, cells)) > 1 and any(role_of(cell)[0] == "date" for cell in cells):
                self._check_same_headings(line, cells)
                continue
            else:
                harmless = bool(dated.any()) and not re.search(r"\d", "".join(cells))
            if not harmless:
                raise InputError(
                    f"{self.place(line)}: {str(self.cells.at[line, self.date_column])[:60]!r} in "
                    f"column {self.date_column!r} is not a date, or is written unlike the others. "
                    "Correct or remove it, or pass date_format= or date_column=."
                )

    def _check_same_headings(self, line: int, cells: list[str]) -> None:
        named = [heading for heading in self.cells if not _UNNAMED.fullmatch(heading)]
        if [simplified(cell) for cell in cells if cell] != list(map(simplified, named)):
            raise InputError(
                f"{self.place(line)} starts a table with other headings. Keep one table per file."
            )

    def _check_same_days(self, stamps: Stamps, other: str) -> None:
        gap = stamps.local.normalize() - self._stamps(other).local.normalize()
        if (differs := abs(gap) > pd.Timedelta(0)).any():
            raise InputError(
                f"{self.place(self.cells.index[differs.argmax()])}: {self.date_column!r} and "
                f"{other!r} give different dates. Choose one with date_column=."
            )

    def _check_years(self) -> None:
        local = self.stamps.local
        for row in (local.argmin(), local.argmax()):
            if not FIRST_YEAR <= local[row].year <= LAST_YEAR:
                raise InputError(
                    f"{self.place(self.cells.index[row])}: the year {local[row].year} is not from "
                    f"{FIRST_YEAR} to {LAST_YEAR}. Correct or remove that date."
                )
