"""One dated series from a file or frame."""

import os
from pathlib import Path

import pandas as pd

from cryptobayes.data.periods import settled
from cryptobayes.data.read.closes import dated_rows, read_values
from cryptobayes.data.read.clues import find_clues
from cryptobayes.data.read.columns import keep_one_asset
from cryptobayes.data.read.files import stem
from cryptobayes.data.read.headings import find_heading, listed, simplified, with_role
from cryptobayes.data.read.options import Options
from cryptobayes.data.read.sources import Source
from cryptobayes.data.read.table import Table
from cryptobayes.errors import InputError


def read_series(
    source: Source,
    column: str | None = None,
    *,
    asset: str | None = None,
    frequency: str = "daily",
    date_column: str | None = None,
    dayfirst: bool | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    stamp: str | None = None,
    timezone: str | None = None,
    duplicates: str | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
) -> pd.Series:
    """Read one column of a table as a series, with each value on the date of its close.

    Separators, title lines, footers and the notation of dates and numbers are worked out from the
    file. Where it leaves a doubt, the error names the argument that settles it.

    Parameters
    ----------
    source
        The path of a text, JSON, Excel or Parquet file, which may be compressed, or a data frame.
    column
        The column of values. By default the close, or else the only column of numbers.
    asset
        The asset whose rows to take, if the table has several.
    frequency
        "daily" sums finer rows up to days, and leaves coarser ones as they are. "hourly", or a step
        such as "15min" or "4h", keeps times of day: each row is stamped at its close, in UTC.
    date_column
        The column of dates.
    dayfirst
        Whether 01/02/2024 is in February.
    date_format
        A ``strptime`` format, such as "%y%m%d", for dates that are not recognised.
    decimal
        The decimal mark, "." or ",".
    stamp
        What a stamp marks. "day": the day on which its row was known. "start": the start of a bar,
        day, week, month, quarter or year, which is then dated at its end. "instant": the moment at
        which the row was known, so that midnight closes the day before. "next_day": the day after
        the one that the row describes, whatever its time.
    timezone
        The zone whose days count, such as "Asia/Tokyo"; by default UTC. Times without a zone are
        taken as UTC.
    duplicates
        "first" or "last": which row to keep, in the file's order, where two disagree on a date.
    sheet
        The name or position of a workbook's sheet or a JSON file's table, if there are several.
    encoding
        The encoding of a text file that is not in UTF-8, UTF-16 or Windows-1252.

    Returns
    -------
    pandas.Series
        Floats on a sorted index named "date", without the dates whose value is missing. It is
        named after the file, or after ``asset`` or a frame's column.

    Examples
    --------
    >>> table = pd.DataFrame({"Date": ["2 Feb 2024", "1 Feb 2024"], "Close": ["$1,250.5", "$980"]})
    >>> read_series(table).tolist()
    [980.0, 1250.5]
    """
    options = Options(
        frequency=frequency,
        date_column=date_column,
        dayfirst=dayfirst,
        date_format=date_format,
        decimal=decimal,
        stamp=stamp,
        timezone=timezone,
        duplicates=duplicates,
        sheet=sheet,
        encoding=encoding,
    )
    table = Table(source, options)
    heading = (
        _value_column(table) if column is None else find_heading(table.cells, column, table.name)
    )
    if heading == table.date_column:
        raise InputError(f"{table.name}: {heading!r} holds the dates. Choose another column=.")
    keep_one_asset(table, asset)
    headings = {"value": heading}
    values = read_values(table, headings, needed="value")
    rows = dated_rows(table, values, headings, find_clues(table, headings))
    name = stem(Path(source)) if isinstance(source, str | os.PathLike) else heading
    series = rows.set_index("date")["value"].rename(asset or name)
    return settled(series, series.index)


def _value_column(table: Table) -> str:
    others = table.value_columns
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
