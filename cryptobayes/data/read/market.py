"""A coin market, with a row per date and asset, from one table or a folder of them."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from cryptobayes.data.long_frame import check_size
from cryptobayes.data.periods import settled
from cryptobayes.data.read import files
from cryptobayes.data.read.closes import dated_rows, read_values
from cryptobayes.data.read.clues import find_clues
from cryptobayes.data.read.columns import (
    STANDARD,
    checked_columns,
    find_columns,
    read_assets,
    spelling,
)
from cryptobayes.data.read.headings import listed, snake_case
from cryptobayes.data.read.options import Options
from cryptobayes.data.read.sources import Source
from cryptobayes.data.read.table import Table
from cryptobayes.data.read.wide import HeadingsByAsset, wide_headings
from cryptobayes.errors import InputError

# What else people keep in a folder of coins. Any other file must be read, or excluded.
_NOT_DATA = (".md", ".rst", ".pdf", ".docx", ".png", ".jpg", ".svg", ".py", ".r", ".ipynb", ".sh")
_NOT_COINS = re.compile(r"(\.|~\$|__).*|(readme|licen[cs]e)(\.txt)?|thumbs\.db|desktop\.ini", re.I)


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
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read daily data on many coins. Values are kept as they are; :func:`build_panel` cleans them.

    Parameters
    ----------
    source
        A file or data frame with a row per date and asset, or with a column per asset; or a folder
        with a file per asset, named after it. Finer bars are summed up as in :func:`read_bars`.
    columns
        The source's heading for any column that is not recognised, as in
        ``{"asset": "Token", "close": "PriceUSD"}``.
    exclude
        Assets to leave out, such as wrapped copies of other coins. Their files are not opened.
        A name that matches no asset is an error.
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
    columns = checked_columns(columns)
    options = Options(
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
    if not isinstance(exclude, Collection):
        raise InputError(f"exclude must be a list of assets, not {exclude!r}.")
    unwanted = [exclude] if isinstance(exclude, str) else [str(name) for name in exclude]
    if isinstance(source, str | os.PathLike) and os.path.isdir(Path(source).expanduser()):
        market = _read_folder(Path(source).expanduser(), columns, unwanted, options)
    else:
        market = _read_table(Table(source, options), columns, unwanted)
    first = ["date", "asset", *(name for name in STANDARD if name in market)]
    market = market[first + [name for name in market if name not in first]]
    market = market.astype({"asset": "str"}).reset_index(drop=True)
    # Arrow would keep the memory of the cells, where NumPy cannot use it for the panel.
    pa.default_memory_pool().release_unused()
    return settled(market, pd.DatetimeIndex(market["date"]))


def _wanted(assets: Iterable[str], unwanted: list[str], source: str) -> list[str]:
    """The assets that are not excluded."""
    assets = list(assets)
    present = {spelling(asset) for asset in assets}
    for name in unwanted:
        if spelling(name) not in present:
            raise InputError(
                f"exclude= names {name!r}, which {source} does not have. Correct or remove it; "
                f"the assets are {listed(assets)}."
            )
    excluded = {spelling(name) for name in unwanted}
    wanted = [asset for asset in assets if spelling(asset) not in excluded]
    if not wanted:
        raise InputError(f"exclude= leaves no asset of {source}.")
    return wanted


def _read_table(table: Table, columns: dict[str, str], unwanted: list[str]) -> pd.DataFrame:
    by_asset = None if columns else wide_headings(table)
    if by_asset is not None:
        return _read_wide(table, by_asset, unwanted)
    headings = _headings(table, columns, ("asset", *STANDARD))
    assets = read_assets(table, headings.pop("asset"))
    if unwanted:
        kept = assets.isin(_wanted(assets.categories, unwanted, table.name))
        table.keep(kept)
        assets = assets[kept]
    values = read_values(table, headings, needed="close").assign(asset=assets)
    return dated_rows(table, values, headings, find_clues(table, headings))


def _read_wide(table: Table, by_asset: HeadingsByAsset, unwanted: list[str]) -> pd.DataFrame:
    assets = sorted(_wanted(by_asset, unwanted, table.name))
    headings = {name: name for asset in assets for name in by_asset[asset]}
    check_size(len(table.cells) * len(assets), len(headings), table.name)
    coins = []
    for asset in assets:
        try:
            coins.append(read_values(table, by_asset[asset], needed="close"))
        except InputError as error:
            raise _with_way_out(error, asset) from None
    n_rows = len(table.cells)
    values = pd.concat(coins)
    values["asset"] = pd.Categorical.from_codes(np.arange(len(assets)).repeat(n_rows), assets)
    clues = find_clues(table, headings)
    if not clues.bars:
        clues = replace(clues, lone_price=by_asset[assets[0]]["close"])
    table.stamps = table.stamps.take(np.tile(np.arange(n_rows), len(assets)))
    return dated_rows(table, values, headings, clues)


def _read_folder(
    folder: Path, columns: dict[str, str], unwanted: list[str], options: Options
) -> pd.DataFrame:
    coins = []
    n_rows = 0
    for asset, path in _files(folder, unwanted).items():
        try:
            table = Table(path, options)
            headings = _headings(table, columns, STANDARD)
            values = read_values(table, headings, needed="close")
            rows = dated_rows(table, values, headings, find_clues(table, headings))
        except InputError as error:
            raise _with_way_out(error, asset) from None
        coins.append(rows.assign(asset=asset))
        n_rows += len(rows)
        check_size(n_rows, coins[-1].shape[1], str(folder))
    return pd.concat(coins).sort_values("date", kind="stable")


def _with_way_out(error: InputError, asset: str) -> InputError:
    return InputError(f"{error} To go without it, pass exclude=[{asset!r}].")


def _files(folder: Path, unwanted: list[str]) -> dict[str, Path]:
    """The folder's files by asset, in order."""
    try:
        paths = sorted(filter(_may_hold_a_coin, folder.iterdir()))
    except OSError as error:
        raise InputError(f"{folder} cannot be read: {error.strerror}.") from None
    if not paths:
        raise InputError(f"{folder} has no CSV, JSON, Excel or Parquet file to read.")
    by_asset: dict[str, list[Path]] = {}
    for path in paths:
        by_asset.setdefault(unicodedata.normalize("NFC", files.stem(path)), []).append(path)
    chosen = {}
    for asset in sorted(_wanted(by_asset, unwanted, str(folder))):
        path, *others = by_asset[asset]
        if others:
            raise InputError(f"{folder} has both {path.name} and {others[0].name}. Keep one.")
        chosen[asset] = path
    return chosen


def _may_hold_a_coin(path: Path) -> bool:
    return path.suffix.lower() not in _NOT_DATA and not _NOT_COINS.fullmatch(path.name)


def _headings(table: Table, columns: dict[str, str], roles: tuple[str, ...]) -> dict[str, str]:
    """The table's heading for each column of the result."""
    found = find_columns(table, columns, roles)
    for heading in table.numeric_columns:
        if heading not in found.values():
            name = snake_case(heading)
            is_taken = name in (*found, "date", "asset")
            found[f"other_{name}" if is_taken else name] = heading
    return found
