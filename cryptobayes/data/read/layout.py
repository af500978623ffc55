"""Where the table lies among a sheet's title lines, stacked headings and rows of units."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from cryptobayes.data.read.headings import role_of
from cryptobayes.data.read.numerals import is_number
from cryptobayes.data.read.stamps import is_date

type Row = Sequence[str]

SAMPLE_ROWS = 100


class Layout(NamedTuple):
    """The headings, if there are any, and the number of rows above the data."""

    headings: list[str]
    skip: int


def count_values(row: Row) -> int:
    """How many cells are numbers or dates, up to the two that make a row of data."""
    found = 0
    for cell in row:
        found += is_date(cell) or is_number(cell)
        if found == 2:
            break
    return found


def find_layout(rows: Sequence[Row]) -> Layout:
    """Take as headings the row above the data that names the most known columns."""
    top = next((i for i, row in enumerate(rows) if _is_data(row)), len(rows))
    candidates = [i for i in range(top) if _may_be_headings(rows[i])]
    if not candidates:
        return Layout([], next((i for i in range(top) if any(map(is_date, rows[i]))), top))
    best = max(candidates, key=lambda i: (*_score(rows[i]), i))
    skip = next((i for i in range(best + 1, top) if count_values(rows[i])), top)
    others = [rows[i] for i in candidates if best - 2 <= i < skip and i != best]
    return Layout(_merged(rows[best], others), skip)


def _is_data(row: Row) -> bool:
    named = any(role_of(cell)[0] == "date" for cell in row[:1])
    return not named and count_values(row) == 2 and any(map(is_number, row))


def _may_be_headings(row: Row) -> bool:
    return any(cell.strip() for cell in row[1:]) and not any(map(is_date, row))


def _score(row: Row) -> tuple[int, int]:
    known = sum(role_of(cell)[0] is not None for cell in row)
    return known, sum(any(map(str.isalpha, cell)) for cell in row)


def _merged(row: Row, others: Sequence[Row]) -> list[str]:
    """Complete the headings from the rows stacked with them."""
    headings = [cell.strip() for cell in row]
    for other in others:
        pairs = list(zip_longest(headings, map(str.strip, other[: len(headings)]), fillvalue=""))
        dated = any(role_of(heading)[0] == "date" for heading in headings)
        for i, (heading, extra) in enumerate(pairs):
            if not dated and role_of(extra)[0] == "date":
                headings[i] = extra
            elif heading and sum(heading == first for first, _ in pairs) > 1:
                headings[i] = f"{heading} {extra}".strip()
    return headings
