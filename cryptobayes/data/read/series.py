"""One dated series from a file or frame."""

from pathlib import Path

import pandas as pd

from cryptobayes.data.read.closes import daily_rows
from cryptobayes.data.read.headings import find_heading, listed, simplified, with_role
from cryptobayes.data.read.sources import Source
from cryptobayes.data.read.table import Options, Table
from cryptobayes.errors import InputError


def read_series(
    source: Source,
    column: str | None = None,
    *,
    date_column: str | None = None,
    dayfirst: bool | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    stamp: str | None = None,
    timezone: str | None = None,
    duplicates: str | None = None,
    sheet: str | int | None = None,
    encoding: str = "utf-8",
) -> pd.Series:
    """Read one column of a table as a series by date.

    Separators, title lines, footers and the notation of dates and numbers are worked out from the
    file. Where it leaves a doubt, the error names the argument that settles it.

    Parameters
    ----------
    source
        The path of a text, Excel (.xlsx) or Parquet file, or a data frame.
    column
        The column of values. By default the close, or else the only column of numbers.
    date_column
        The column of dates.
    dayfirst
        Whether 01/02/2024 is in February.
    date_format
        A ``strptime`` format, such as "%y%m%d", for dates that are not recognised.
    decimal
        The decimal mark, "." or ",".
    stamp
        "day" if a stamp names the day that its row describes. "instant" if it is the moment of a
        snapshot: each day then takes its last snapshot, and midnight closes the day before.
        "next_day" if each row, whatever its time, describes the day before its date.
    timezone
        The zone whose days count, such as "Asia/Tokyo". Times without a zone are taken as UTC.
        By default each stamp keeps the date that it shows.
    duplicates
        "first" or "last": which row to keep, in the file's order, where two disagree on a date.
    sheet
        The name or position of a workbook's sheet, if several hold data.
    encoding
        The encoding of a text file.

    Returns
    -------
    pandas.Series
        Floats on a sorted index named "date", without the dates whose value is missing. It is
        named after the file's stem, or after a frame's column.

    Examples
    --------
    >>> table = pd.DataFrame({"Date": ["2 Feb 2024", "1 Feb 2024"], "Close": ["$1,250.5", "$980"]})
    >>> read_series(table).tolist()
    [980.0, 1250.5]
    """
    options = Options(
        date_column, dayfirst, date_format, decimal, stamp, timezone, duplicates, sheet, encoding
    )
    table = Table(source, options)
    heading = (
        _value_column(table) if column is None else find_heading(table.cells, column, table.name)
    )
    if heading == table.date_column:
        raise InputError(f"{table.name}: {heading!r} holds the dates. Choose another column=.")
    values = pd.DataFrame({"value": table.numbers(heading)}, table.cells.index)
    if values["value"].isna().all():
        raise InputError(f"{table.name} has no values in column {heading!r}.")
    _check_one_asset(table)
    name = heading if isinstance(source, pd.DataFrame | pd.Series) else Path(source).stem
    return daily_rows(table, values).set_index("date")["value"].rename(name)


def _value_column(table: Table) -> str:
    others = table.cells.columns.drop(table.date_column).tolist()
    choices = (
        with_role(others, "close")
        or [heading for heading in others if simplified(heading) == "value"]
        or table.numeric_columns
        or others
    )
    if not choices:
        raise InputError(f"{table.name} has dates but no column of values.")
    if len(choices) > 1:
        raise InputError(
            f"{table.name} has several columns that could hold the values: {listed(choices)}. "
            "Choose one with column=."
        )
    return choices[0]


def _check_one_asset(table: Table) -> None:
    """Refuse a market's table, whose coins could otherwise be spliced into one series."""
    for heading in with_role(table.cells, "asset"):
        if heading not in table.numeric_columns:
            names = table.cells[heading].dropna().astype("str").str.strip().str.upper().unique()
            if len(names := [name for name in names if name]) > 1:
                raise InputError(
                    f"{table.name} holds several assets in {heading!r} ({listed(names[:3])}). "
                    "Read it with read_market, or keep the rows of one."
                )
