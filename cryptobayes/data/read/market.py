"""A coin market, with a row per date and asset, from one table or a folder of them."""

import os
import unicodedata
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from cryptobayes.data.long_frame import check_size
from cryptobayes.data.read.closes import daily_rows
from cryptobayes.data.read.headings import find_heading, listed, snake_case, with_role
from cryptobayes.data.read.sources import SUFFIXES, Source
from cryptobayes.data.read.table import Options, Table
from cryptobayes.errors import InputError

_STANDARD = ("open", "high", "low", "close", "volume", "market_cap")


def read_market(
    source: Source,
    columns: Mapping[str, str] | None = None,
    *,
    exclude: Collection[str] = (),
    date_column: str | None = None,
    dayfirst: bool | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    stamp: str | None = None,
    timezone: str | None = None,
    duplicates: str | None = None,
    sheet: str | int | None = None,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    """Read daily data on many coins. Values are kept as they are; :func:`build_panel` cleans them.

    Parameters
    ----------
    source
        A text, Excel or Parquet file or a data frame with a row per date and asset, or a folder
        with a file per asset, named after it.
    columns
        The source's heading for any column that is not recognised, as in
        ``{"asset": "Token", "close": "PriceUSD"}``.
    exclude
        Assets to leave out, such as wrapped copies of other coins. Their files are not opened.
    date_column, dayfirst, date_format, decimal, stamp, timezone, duplicates, sheet, encoding
        As in :func:`read_series`.

    Returns
    -------
    pandas.DataFrame
        Sorted by ``date`` and ``asset``, with ``close``, whichever of ``open``, ``high``, ``low``,
        ``volume`` and ``market_cap`` exist, and the other numeric columns in snake case.

    Examples
    --------
    >>> table = pd.DataFrame({"Date": "2024-02-01", "Symbol": ["B", "A"], "Price": [2, 3]})
    >>> read_market(table)
            date asset  close
    0 2024-02-01     A    3.0
    1 2024-02-01     B    2.0
    """
    if not isinstance(columns, Mapping | None):
        raise InputError("columns must map our names to the source's, as in {'close': 'PriceUSD'}.")
    columns = dict(columns or {})
    date_column = columns.pop("date", date_column)
    options = Options(
        date_column, dayfirst, date_format, decimal, stamp, timezone, duplicates, sheet, encoding
    )
    if not isinstance(exclude, Collection):
        raise InputError(f"exclude must be a list of assets, not {exclude!r}.")
    unwanted = {
        _spelling(str(name)) for name in ([exclude] if isinstance(exclude, str) else exclude)
    }
    if isinstance(source, str | os.PathLike) and os.path.isdir(Path(source).expanduser()):
        market = _read_folder(Path(source).expanduser(), columns, unwanted, options)
    else:
        market = _read_long(Table(source, options), columns, unwanted)
    first = ["date", "asset", *(name for name in _STANDARD if name in market)]
    market = market[first + [name for name in market if name not in first]]
    market = market.astype({"asset": "str"}).reset_index(drop=True)
    # Arrow would keep the memory of the cells, where NumPy cannot use it for the panel.
    pa.default_memory_pool().release_unused()
    return market


def _read_long(table: Table, columns: dict[str, str], unwanted: set[str]) -> pd.DataFrame:
    headings = _headings(table, columns, ("asset", *_STANDARD))
    assets = _assets(table, headings.pop("asset"))
    dropped = assets.isin([name for name in assets.categories if _spelling(name) in unwanted])
    if dropped.all():
        raise InputError(f"exclude= leaves no asset of {table.name}.")
    values = _values(table, headings)
    values[dropped] = np.nan
    return daily_rows(table, values.assign(asset=assets))


def _read_folder(
    folder: Path, columns: dict[str, str], unwanted: set[str], options: Options
) -> pd.DataFrame:
    coins, rows = [], 0
    for asset, path in _files(folder, unwanted).items():
        try:
            table = Table(path, options)
            values = _values(table, _headings(table, columns, _STANDARD))
            coins.append(daily_rows(table, values).assign(asset=asset))
        except InputError as error:
            raise InputError(f"{error} To go without it, pass exclude=[{asset!r}].") from None
        rows += len(coins[-1])
        check_size(rows, coins[-1].shape[1], str(folder))
    return pd.concat(coins).sort_values("date", kind="stable")


def _files(folder: Path, unwanted: set[str]) -> dict[str, Path]:
    """The folder's tables by asset, in order, without hidden files and Excel's lock files."""
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"{folder} cannot be read: {error.strerror}.") from None
    files: dict[str, Path] = {}
    for path in paths:
        asset = unicodedata.normalize("NFC", path.stem)
        hidden = path.name.startswith((".", "~$"))
        if path.suffix.lower() in SUFFIXES and not hidden and _spelling(asset) not in unwanted:
            if asset in files:
                raise InputError(
                    f"{folder} has both {files[asset].name} and {path.name}. Keep one."
                )
            files[asset] = path
    if not files:
        raise InputError(f"{folder} has no CSV, Excel or Parquet file to read.")
    return dict(sorted(files.items()))


def _headings(table: Table, columns: dict[str, str], roles: tuple[str, ...]) -> dict[str, str]:
    """The table's heading for each column of the result."""
    found = {name: find_heading(table.cells, given, table.name) for name, given in columns.items()}
    free = [h for h in table.cells if h != table.date_column and h not in found.values()]
    for role in (role for role in roles if role not in found):
        choices = with_role(free, role)
        if len(choices) == 1:
            found[role] = choices[0]
        elif choices or role in ("asset", "close"):
            raise InputError(
                f"{table.name} has {'more than one' if choices else 'no'} column for {role!r} "
                f"among {listed(choices or table.cells)}. Name it with columns={{{role!r}: ...}}."
            )
    for heading in table.numeric_columns:
        if heading not in found.values():
            name = snake_case(heading)
            found[f"other_{name}" if name in (*found, "date", "asset") else name] = heading
    return found


def _values(table: Table, headings: dict[str, str]) -> pd.DataFrame:
    values = {name: table.numbers(heading) for name, heading in headings.items()}
    if np.isnan(values["close"]).all():
        raise InputError(f"{table.name} has no values in column {headings['close']!r}.")
    return pd.DataFrame(values, table.cells.index, copy=False)


def _assets(table: Table, heading: str) -> pd.Categorical:
    """Name each row's asset. Spellings such as "btc" and "BTC" merge unless they share a date."""
    codes, cells = pd.factorize(table.cells[heading], use_na_sentinel=False)
    names = pd.Series(
        ["" if pd.isna(cell) else unicodedata.normalize("NFC", str(cell)).strip() for cell in cells]
    )
    if (blank := (names == "").to_numpy()[codes]).any():
        line = table.cells.index[blank.argmax()]
        raise InputError(f"{table.place(line)}: {heading!r} is empty. Name the asset.")
    spellings = names.map(_spelling)
    for _, alike in names[spellings.duplicated(keep=False)].groupby(spellings):
        rows = np.isin(codes, alike.index)
        if not table.stamps.local[rows].has_duplicates:
            names[alike.index] = names[np.bincount(codes[rows]).argmax()]
    position, distinct = pd.factorize(names, sort=True)
    return pd.Categorical.from_codes(position[codes], distinct)


def _spelling(asset: str) -> str:
    return unicodedata.normalize("NFKC", asset).casefold().strip().rstrip(".")
