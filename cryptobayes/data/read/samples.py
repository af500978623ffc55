"""What a column holds, judged by a sample of its cells."""

from collections.abc import Callable

import pandas as pd

from cryptobayes.data.read import numerals
from cryptobayes.data.read.stamps import is_date, is_time


def sample(column: pd.Series) -> list[str]:
    """Up to 50 cells that are not missing, from all along a column."""
    cells = numerals.stated(column.iloc[:: len(column) // 50 + 1])
    if len(cells) >= 5:
        return cells
    text = numerals.as_text(column.dropna()).dropna()
    return text.iloc[:: len(text) // 50 + 1].tolist()


def holds_numbers(column: pd.Series) -> bool:
    """Whether most cells are numbers."""
    if column.dtype.kind != "O":
        return column.dtype.kind in "biuf"
    return _mostly(column, lambda cell: numerals.is_number(cell) and not is_date(cell))


def holds_dates(column: pd.Series) -> bool:
    """Whether most cells are written or stored as dates. Epochs are not."""
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        return True
    return column.dtype.kind == "O" and _mostly(column, is_date)


def holds_times(column: pd.Series) -> bool:
    """Whether most cells are times of day with no date."""
    return column.dtype.kind == "O" and _mostly(column, is_time)


def _mostly(column: pd.Series, test: Callable[[str], bool]) -> bool:
    cells = sample(column)
    return 2 * sum(map(test, cells)) >= max(len(cells), 1)
