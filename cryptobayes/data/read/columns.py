"""The columns of prices and of assets in a table."""

import unicodedata
from collections.abc import Mapping

import numpy as np
import pandas as pd

from cryptobayes.data.read.headings import find_heading, listed, with_role
from cryptobayes.data.read.table import Table
from cryptobayes.errors import InputError

BAR = ("open", "high", "low", "close", "volume")
STANDARD = (*BAR, "market_cap")


def checked_columns(columns: Mapping[str, str] | None) -> dict[str, str]:
    """A copy of the user's ``columns`` argument."""
    if not isinstance(columns, Mapping | None):
        raise InputError("columns must map our names to the source's, as in {'close': 'PriceUSD'}.")
    return dict(columns or {})


def find_columns(table: Table, columns: dict[str, str], roles: tuple[str, ...]) -> dict[str, str]:
    """The table's heading for each of the user's ``columns``, and for the ``roles`` that it has."""
    found = {name: find_heading(table.cells, given, table.name) for name, given in columns.items()}
    free = [heading for heading in table.value_columns if heading not in found.values()]
    for role in roles:
        if role in found:
            continue
        choices = with_role(free, role)
        if len(choices) == 1:
            found[role] = choices[0]
        elif choices or role in ("asset", "close"):
            raise InputError(
                f"{table.name} has {'more than one' if choices else 'no'} column for {role!r} "
                f"among {listed(choices or table.cells)}. Name it with columns={{{role!r}: ...}}."
            )
    return found


def spelling(asset: str) -> str:
    """What the spellings of one asset's name have in common."""
    return unicodedata.normalize("NFKC", asset).casefold().strip().rstrip(".")


def read_assets(table: Table, heading: str) -> pd.Categorical:
    """Name each row's asset. Spellings such as "btc" and "BTC" merge unless they share a date."""
    codes, cells = pd.factorize(table.cells[heading], use_na_sentinel=False)
    names = pd.Series(
        ["" if pd.isna(cell) else unicodedata.normalize("NFC", str(cell)).strip() for cell in cells]
    )
    is_blank = (names == "").to_numpy()[codes]
    if is_blank.any():
        line = table.cells.index[is_blank.argmax()]
        raise InputError(f"{table.place(line)}: {heading!r} is empty. Name the asset.")
    spellings = names.map(spelling)
    for _, alike in names[spellings.duplicated(keep=False)].groupby(spellings):
        rows = np.isin(codes, alike.index)
        if not table.stamps.local[rows].has_duplicates:
            names[alike.index] = names[np.bincount(codes[rows]).argmax()]
    position, distinct = pd.factorize(names, sort=True)
    return pd.Categorical.from_codes(position[codes], distinct)


def keep_one_asset(table: Table, asset: str | None) -> None:
    """Keep the rows of ``asset``. Without one, refuse to splice a market's coins into a series."""
    headings = with_role(table.value_columns, "asset")
    if asset is not None:
        _keep_asset(table, str(asset), headings)
        return
    for heading in headings:
        if heading in table.numeric_columns:
            continue
        cells = table.cells[heading].dropna().unique()
        names = list(
            {spelling(str(cell)): str(cell) for cell in cells if str(cell).strip()}.values()
        )
        if len(names) > 1:
            raise InputError(
                f"{table.name} holds several assets in {heading!r} ({listed(names[:3])}). "
                f"Choose one, as in asset={names[0]!r}, or read them all with read_market."
            )


def _keep_asset(table: Table, asset: str, headings: list[str]) -> None:
    if not headings:
        raise InputError(f"{table.name} has no column of assets. Leave out asset=.")
    assets = read_assets(table, headings[0])
    names = assets.categories.tolist()
    alike = (
        [asset] if asset in names else [each for each in names if spelling(each) == spelling(asset)]
    )
    if len(alike) != 1:
        raise InputError(f"{table.name} has no asset {asset!r}. Choose from {listed(names)}.")
    table.keep(np.asarray(assets == alike[0]))
