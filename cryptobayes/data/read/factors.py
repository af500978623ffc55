"""Returns of observed factors: reading Kenneth French's files, and a panel's calendar for them."""

import io
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd

from cryptobayes.checks import label
from cryptobayes.data.calendar import Calendar
from cryptobayes.data.frames import checked_frame
from cryptobayes.errors import InputError

MAX_BYTES = 50_000_000
# The longest closure of the New York Stock Exchange since 1933 left seven days between closes.
_LONGEST_GAP = pd.Timedelta(days=7)
_DAILY_ROWS = re.compile(r"^,.*\n(?:\s*\d{8}\s*,.*\n)+", re.MULTILINE)


def read_equity_factors(*paths: str | os.PathLike[str]) -> pd.DataFrame:
    """Read daily CSV files of Kenneth French's data library, or every one in a folder.

    Returns
    -------
    pandas.DataFrame
        A row per trading day that all the files have, and a column per factor, as fractions.
        ``Mkt-RF`` is named ``MKT``, other names are in capitals, and ``RF`` is left out.
    """
    places = [Path(path).expanduser() for path in paths]
    files = [
        file
        for place in places
        for file in (sorted(place.glob("*.[cC][sS][vV]")) if place.is_dir() else [place])
    ]
    if not files:
        raise InputError("Give read_equity_factors at least one CSV file, or a folder with some.")
    table = pd.concat([_read_french(file) for file in files], axis=1, join="inner")
    table = checked_frame(table.drop(columns="RF", errors="ignore"), "The set of factor files")
    return table.rename(columns={"MKT-RF": "MKT"}).dropna()


def _read_french(path: Path) -> pd.DataFrame:
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is not a file of at most {MAX_BYTES:,} bytes.")
    found = _DAILY_ROWS.search(path.read_text(encoding="latin-1") + "\n")
    try:
        table = pd.read_csv(io.StringIO(found[0] if found else ""), index_col=0).astype(float)
        dates = pd.to_datetime(table.index.astype(str), format="%Y%m%d")
    except ValueError:
        raise InputError(
            f"{path.name} is not one of French's daily CSV files: it needs a heading row that "
            "starts with a comma, then rows of a YYYYMMDD date and numbers."
        ) from None
    table = table.set_axis(dates).rename(columns=lambda name: name.strip().upper())
    return table.where(table > -99.99) / 100


def checked_factors(factors: pd.DataFrame | pd.Series, name: str) -> pd.DataFrame:
    """Return dated factor returns, without the dates on which all are missing."""
    table = checked_frame(factors, name).dropna(how="all")
    if len(table) < 2:
        raise InputError(f"{name} needs factor returns on at least two dates.")
    return table


def per_period(
    factors: pd.DataFrame, dates: pd.DatetimeIndex, period: pd.DateOffset, name: str
) -> pd.DataFrame:
    """Compound checked factor returns over the periods that end on ``dates``.

    A period in which the factors' market never opened gets NaN.
    """
    calendar = pd.date_range(dates[0] - period, dates[-1], freq=period)
    if factors.index[0] > dates[0] or factors.index[-1] < dates[-1]:
        raise InputError(
            f"{name} runs from {label(factors.index[0])} to {label(factors.index[-1])}, and must "
            f"cover {label(dates[0])} to {label(dates[-1])}. Choose a start and end within it."
        )
    first = max(factors.index.searchsorted(calendar[0], "right") - 1, 0)
    around = factors.index[first : factors.index.searchsorted(dates[-1]) + 1]
    _check_spacing(around, calendar, name)
    rows = factors.loc[calendar[0] + pd.Timedelta(days=1) : dates[-1]]
    if rows.isna().any(axis=None):
        date, column = rows.isna().stack().idxmax()
        raise InputError(f"{name} has no {column!r} on {label(date)}. Fill it, or drop the factor.")
    grouped = (1 + rows).groupby(calendar[calendar.searchsorted(rows.index)])
    return (grouped.prod() - 1).reindex(dates)


def _check_spacing(around: pd.DatetimeIndex, calendar: pd.DatetimeIndex, name: str) -> None:
    gaps, longest = around[1:] - around[:-1], (calendar[1:] - calendar[:-1]).max()
    if len(gaps) > 4 and gaps.min() > longest:
        kind = Calendar(calendar.freq).name
        raise InputError(f"{name} has its dates too far apart for a {kind} panel.")
    if len(gaps) and gaps.max() > max(longest, _LONGEST_GAP):
        at = int(np.argmax(gaps))
        raise InputError(
            f"{name} has no row between {label(around[at])} and {label(around[at + 1])}, which is "
            "too long for a market holiday. Fill the gap, or choose other dates."
        )
