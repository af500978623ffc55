"""Where the table lies among a sheet's title lines, stacked headings and rows of units."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from cryptobayes.data.read.headings import role_of
from cryptobayes.data.read.numerals import is_number
from cryptobayes.data.read.stamps import is_date

type Row = Sequence[str]

SAMPLE_ROWS = 100


class Header(NamedTuple):
    """The headings, if there are any, and the number of rows above the data."""

    headings: list[str]
    rows: int


def count_values(row: Row) -> int:
    """How many cells are numbers or dates, up to the two that make a row of data."""
    found = 0
    for cell in row:
        found += is_date(cell) or is_number(cell)
        if found == 2:
            break
    return found


def find_header(rows: Sequence[Row]) -> Header:
    """Take as headings the row above the data that names the most known columns."""
    first_data = next((i for i, row in enumerate(rows) if _is_data(row)), len(rows))
    candidates = [i for i in range(first_data) if _may_be_headings(rows[i])]
    if not candidates:
        dated = [i for i in range(first_data) if any(map(is_date, rows[i]))]
        return Header([], min(dated, default=first_data))
    best = max(candidates, key=lambda i: (_count_known(rows[i]), _count_words(rows[i]), i))
    with_values = [i for i in range(best + 1, first_data) if count_values(rows[i])]
    n_rows = min(with_values, default=first_data)
    stacked = [rows[i] for i in candidates if best - 2 <= i < n_rows and i != best]
    return Header(_merged(rows[best], stacked), n_rows)


def _is_data(row: Row) -> bool:
    if count_values(row) < 2 or role_of(row[0]).name == "date":
        return False
    if any(map(is_date, row)):
        return any(map(is_number, row))
    # Without a date, "1M" and "3M" are the headings of terms, and not millions.
    return any(is_number(cell) and not cell.strip()[-1].isalpha() for cell in row)


def _may_be_headings(row: Row) -> bool:
    return any(cell.strip() for cell in row[1:]) and not any(map(is_date, row))


def _count_known(row: Row) -> int:
    return sum(role_of(cell).name is not None for cell in row)


def _count_words(row: Row) -> int:
    return sum(any(map(str.isalpha, cell)) for cell in row)


def _merged(row: Row, stacked: Sequence[Row]) -> list[str]:
    """Complete the headings from the rows stacked with them."""
    headings = [cell.strip() for cell in row]
    for other in stacked:
        before = headings.copy()
        has_date = any(role_of(heading).name == "date" for heading in before)
        extras = map(str.strip, other[: len(before)])
        for i, (heading, extra) in enumerate(zip_longest(before, extras, fillvalue="")):
            if not has_date and role_of(extra).name == "date":
                headings[i] = extra
            elif heading and before.count(heading) > 1:
                headings[i] = f"{heading} {extra}".strip()
    return headings
