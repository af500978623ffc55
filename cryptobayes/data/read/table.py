"""The one reader behind series, bars and markets: a table whose rows have stamps and numbers."""

import re
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from cryptobayes.data.dating import Stamps
from cryptobayes.data.read import date_columns, numerals, samples
from cryptobayes.data.read.headings import UNNAMED, listed, role_of, simplified
from cryptobayes.data.read.options import Options
from cryptobayes.data.read.sources import Source, read_cells
from cryptobayes.data.read.stamps import FIRST_YEAR, LAST_YEAR, AmbiguousOrder, parse_stamps
from cryptobayes.errors import InputError

_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|summe|average|mean|min|max|count)\W*", re.I)


class Table:
    """The dated rows of a source, in its own order. Columns are parsed when they are asked for."""

    def __init__(self, source: Source, options: Options) -> None:
        cells = read_cells(source, options)
        if cells.frame.empty:
            raise InputError(f"{cells.name} has no rows of data.")
        self.options = options
        self.name = cells.name
        self.settled = cells.settled
        self._unit = cells.unit
        self._separator = cells.separator
        self.cells = date_columns.with_bar_headings(cells.frame)
        self._as_written = self.cells

        self._join_date_parts()
        self.date_column, *others = date_columns.date_columns(
            self.cells, options.date_column, self.name
        )
        self._join_times()
        self.stamps = self._stamps(self.date_column)
        dated = self.stamps.local.notna()
        if not dated.all():
            self._check_undated(dated)
        for other in others:
            self._check_same_days(other)
        if not dated.all():
            self.keep(dated)
        self._check_years()

    def keep(self, rows: np.ndarray) -> None:
        """Let go of all but the rows where a mask is true."""
        self.cells = self.cells[rows]
        self.stamps = self.stamps.take(rows)

    def place(self, line: object) -> str:
        """Name a line of the source in a message."""
        return f"{self.name}, {self._unit} {line}"

    @cached_property
    def value_columns(self) -> list[str]:
        """The columns other than the dates and a saved row counter."""
        return [each for each in self.cells if each != self.date_column and not self._counts(each)]

    @cached_property
    def numeric_columns(self) -> list[str]:
        """The value columns that are mostly numbers, and are not other columns of dates."""
        return [
            heading
            for heading in self.value_columns
            if role_of(heading).name != "date" and samples.holds_numbers(self.cells[heading])
        ]

    def numbers(self, heading: str) -> np.ndarray:
        """Parse a column. A cell that is neither a number nor a missing mark is an error."""
        column = self.cells[heading]
        values = None
        if column.dtype == float:
            values = column.to_numpy()
        elif self.options.decimal != ",":
            values = numerals.clean_floats(column)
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
            fits_other_mark = numerals.fits(bare[[line]], "." if decimal == "," else ",").all()
            detail = f" with {decimal or '.'!r} as the decimal mark" if fits_other_mark else ""
            raise InputError(
                f"{self.place(line)}: {text[line][:60]!r} in column {heading!r} is not a number"
                f"{detail}. Correct or empty it."
            )
        signs = numerals.currencies(text)
        if len(signs) > 1:
            raise InputError(f"{self.name}: {heading!r} mixes {listed(signs)}. Use one currency.")
        return numerals.to_floats(bare, decimal or self._borrow_decimal_mark(bare, heading))

    def _borrow_decimal_mark(self, bare: pd.Series, heading: str) -> str:
        """Settle a column of numbers like 1.234 by the rest of the table."""
        doubtful = bare[bare.str.contains("[.,]")]
        if doubtful.empty:
            return "."
        texts = (numerals.split_typed(self.cells[other])[1] for other in self.numeric_columns)
        marks = {numerals.decimal_mark(numerals.bare(text)) for text in texts} - {None}
        if self._separator is not None and (self.cells.dtypes == "float64").any():
            # Only their decimal points made these columns of a text file numbers.
            marks.add(".")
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

    def _counts(self, heading: str) -> bool:
        """Whether a column is the row counter that pandas and R save."""
        if heading != self.cells.columns[0] or self.cells.shape[1] <= 2:
            return False
        is_unnamed = UNNAMED.fullmatch(heading) is not None
        return is_unnamed and all(map(str.isdigit, samples.sample(self.cells[heading])))

    def _join_date_parts(self) -> None:
        """Replace columns of years, months and days by one of dates, under the year's heading."""
        if self.options.date_column is not None or self.options.date_format is not None:
            return
        parts = date_columns.date_parts(self.cells)
        if parts:
            dates = date_columns.joined_parts(self.cells, parts)
            finer = [heading for part, heading in parts.items() if part != "year"]
            self.cells = self.cells.drop(columns=finer).assign(**{parts["year"]: dates})

    def _join_times(self) -> None:
        """Move a column of times of day into the column of dates."""
        heading = date_columns.time_column(self.cells, self.date_column)
        if heading is None:
            return
        dates = self.cells[self.date_column]
        if self.options.date_format is not None:
            dates = pd.Series(self._stamps(self.date_column).local, dates.index)
            self.options = replace(self.options, date_format=None)
        stamps = date_columns.joined_times(dates, self.cells[heading])
        self.cells = self.cells.drop(columns=heading)
        self.cells[self.date_column] = stamps

    def _stamps(self, heading: str) -> Stamps:
        column = self.cells[heading]
        try:
            return parse_stamps(column, self.options.dayfirst, self.options.date_format)
        except AmbiguousOrder as doubt:
            raise InputError(
                f"{self.place(column.index[doubt.position])}: the order of day and month in "
                f"{column.iloc[doubt.position]!r} is unclear. Pass dayfirst=True or False, or "
                "date_format=."
            ) from None
        except (ValueError, TypeError, re.error) as error:
            if self.options.date_format is None:
                raise
            raise InputError(f"date_format={self.options.date_format!r}: {error}.") from None

    def _check_undated(self, dated: np.ndarray) -> None:
        """Let blank rows, remarks and totals go, but no row that may be data with a bad date."""
        last_dated = self.cells.index[dated].max() if dated.any() else np.inf
        for line, *row in self._as_written[~dated].itertuples():
            cells = [numerals.plain(str(cell)) for cell in row if not pd.isna(cell)]
            if line > last_dated:
                is_harmless = _is_footer(cells)
            elif _is_headings(cells):
                self._check_same_headings(line, cells)
                is_harmless = True
            else:
                is_harmless = bool(dated.any()) and not re.search(r"\d", "".join(cells))
            if not is_harmless:
                raise InputError(
                    f"{self.place(line)}: {str(self.cells.at[line, self.date_column])[:60]!r} in "
                    f"column {self.date_column!r} is not a date, or is written unlike the others. "
                    "Correct or remove it, or pass date_format= or date_column=."
                )

    def _check_same_headings(self, line: int, cells: list[str]) -> None:
        own = [
            simplified(heading) for heading in self._as_written if not UNNAMED.fullmatch(heading)
        ]
        if [simplified(cell) for cell in cells if cell] != own:
            raise InputError(
                f"{self.place(line)} starts a table with other headings. Keep one table per file."
            )

    def _check_same_days(self, other: str) -> None:
        gap = self.stamps.local.normalize() - self._stamps(other).local.normalize()
        differs = abs(gap) > pd.Timedelta(0)
        if differs.any():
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


def _is_footer(cells: list[str]) -> bool:
    """Whether a row below the data is a remark or a total."""
    has_values = any(cell[:1].isdigit() or numerals.is_number(cell) for cell in cells)
    return not has_values or any(map(_SUMMARY.fullmatch, cells))


def _is_headings(cells: list[str]) -> bool:
    return sum(map(bool, cells)) > 1 and any(role_of(cell).name == "date" for cell in cells)
