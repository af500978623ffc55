"""One asset's opens, highs, lows, closes and volumes."""

from collections.abc import Mapping

import pandas as pd

from cryptobayes.checks import check_choice
from cryptobayes.data.periods import settled
from cryptobayes.data.read.closes import dated_rows, read_values
from cryptobayes.data.read.clues import find_clues
from cryptobayes.data.read.columns import BAR, checked_columns, find_columns, keep_one_asset
from cryptobayes.data.read.headings import listed
from cryptobayes.data.read.options import Options
from cryptobayes.data.read.sources import Source
from cryptobayes.data.read.table import Table
from cryptobayes.errors import InputError


def read_bars(
    source: Source,
    columns: Mapping[str, str] | None = None,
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
) -> pd.DataFrame:
    """Read an asset's bars, each dated at its close. Finer bars are summed up to days.

    A day takes its first open, highest high, lowest low, last close and total volume. A first or
    last day that the bars cover only in part is left out.

    Parameters
    ----------
    source
        As in :func:`read_series`. Stamps within a day are taken as the starts of the bars, unless
        their heading or ``stamp="instant"`` says that they are the ends.
    columns
        The source's heading for any column that is not recognised, as in ``{"volume": "Qty"}``.
    asset
        The asset whose rows to take, if the table has several.
    frequency
        "daily", "hourly", or a step such as "15min" or "4h". Times are in UTC, without a zone.
    date_column, dayfirst, date_format, decimal, stamp, timezone, duplicates, sheet, encoding
        As in :func:`read_series`.

    Returns
    -------
    pandas.DataFrame
        ``close`` and whichever of ``open``, ``high``, ``low`` and ``volume`` the source has, on a
        sorted index named "date". Bars without a close are left out.

    Examples
    --------
    >>> opens = pd.date_range("2024-03-01", periods=3, freq="12h")
    >>> table = pd.DataFrame({"open_time": opens, "high": [5, 4, 9], "close": [2, 3, 8]})
    >>> read_bars(table).reset_index()
            date  high  close
    0 2024-03-01   5.0    3.0
    """
    columns = checked_columns(columns)
    options = Options(
        frequency=frequency,
        date_column=columns.pop("date", date_column),
        dayfirst=dayfirst,
        date_format=date_format,
        decimal=decimal,
        stamp=stamp,
        timezone=timezone,
        duplicates=duplicates,
        sheet=sheet,
        encoding=encoding,
    )
    for name in columns:
        check_choice(name, "Each key of columns", ("date", *BAR))
    table = Table(source, options)
    headings = find_columns(table, columns, BAR)
    if len(headings) == 1:
        raise InputError(
            f"{table.name} has no open, high, low or volume among {listed(table.cells)}. "
            "Name them with columns=, or read the closes alone with read_series."
        )
    keep_one_asset(table, asset)
    values = read_values(table, headings, needed="close")
    rows = dated_rows(table, values, headings, find_clues(table, headings))
    bars = rows.dropna(subset="close").set_index("date")[[name for name in BAR if name in rows]]
    return settled(bars, bars.index)
