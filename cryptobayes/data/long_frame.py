"""Checks on frames with a row per date and asset."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from cryptobayes.checks import label
from cryptobayes.data.frames import as_pandas, checked_dates, type_name
from cryptobayes.errors import InputError

MAX_ROWS = 20_000_000
MAX_VALUES = 600_000_000
KEYS = ("date", "asset")


class LongFrame(NamedTuple):
    """A checked frame. ``day`` and ``asset`` index ``dates`` and ``assets``, which are sorted."""

    dates: pd.DatetimeIndex
    assets: pd.Index
    day: np.ndarray
    asset: np.ndarray
    order: np.ndarray
    source: pd.DataFrame

    def numbers(self, column: str) -> np.ndarray:
        """One column as floats, sorted like ``day`` and ``asset``: by date, then by asset."""
        values = self.source[column].infer_objects()
        if values.dtype.kind not in "biuf" and values.notna().any():
            raise InputError(f"{column!r} holds {values.dtype} values; convert it to numbers.")
        array = values.to_numpy(dtype=float, na_value=np.nan)[self.order]
        if np.isinf(array).any():
            row = self.describe(int(np.isinf(array).argmax()))
            raise InputError(f"{column!r} is infinite for {row}. Correct it, or set it to NaN.")
        return array

    def describe(self, row: int) -> str:
        """Name a sorted row in a message."""
        return f"{self.assets[self.asset[row]]} on {label(self.dates[self.day[row]])}"


def checked_long_frame(frame: pd.DataFrame, name: str, columns: Sequence[str]) -> LongFrame:
    """Check the keys of ``frame``, and that it has ``columns``. Other columns are ignored."""
    frame = with_key_columns(frame, name)
    check_size(len(frame), len(columns), name)
    for column in (*KEYS, *columns):
        found = list(frame.columns).count(column)
        if found != 1:
            raise InputError(
                f"{name} needs one column {column!r}, and has {found}. "
                f"Its columns are {', '.join(map(str, frame.columns))}."
            )
    if frame.empty:
        raise InputError(f"{name} has no rows.")
    day, dates = _dates(frame["date"], name)
    asset, assets = _assets(frame["asset"], name)
    key = day * len(assets) + asset
    order = np.argsort(key, kind="stable")
    checked = LongFrame(dates, assets, day[order], asset[order], order, frame)
    repeated = np.flatnonzero(np.diff(key[order]) == 0)
    if len(repeated):
        raise InputError(
            f"{name} has more than one row for {checked.describe(repeated[0])}. Keep one."
        )
    return checked


def with_key_columns(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """Move ``date`` and ``asset`` from the index to the columns, if that is where they are."""
    frame = as_pandas(frame)
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{name} must be a pandas or polars DataFrame, not {type_name(frame)}.")
    levels = [key for key in KEYS if key in frame.index.names and key not in frame.columns]
    return frame.reset_index(levels) if levels else frame


def check_size(rows: int, columns: int, name: str) -> None:
    """Refuse a table that would not fit in memory."""
    if rows > MAX_ROWS or rows * columns > MAX_VALUES:
        raise InputError(
            f"{name} has {rows:,} rows and {columns:,} columns, over the limit of {MAX_ROWS:,} "
            f"rows and {MAX_VALUES:,} values. Keep fewer dates, assets or columns."
        )


def checked_names(names: Sequence[str], argument: str) -> tuple[str, ...]:
    """Return the names of characteristics, which must be distinct and not reserved."""
    if isinstance(names, str) or not pd.api.types.is_list_like(names):
        raise InputError(f"{argument} must be a list of column names, not {names!r}.")
    names = tuple(names)
    for name in names:
        if not isinstance(name, str):
            raise InputError(f"The name {name!r} in {argument} is not text. Rename the column.")
        if name in ("constant", *KEYS):
            raise InputError(f"{name!r} is reserved, and cannot be in {argument}. Rename it.")
        if names.count(name) > 1:
            raise InputError(f"{name!r} appears twice in {argument}. Keep one.")
    return names


def checked_groups(
    groups: Mapping[str, Sequence[str]] | None, names: tuple[str, ...]
) -> dict[str, tuple[str, ...]]:
    """Return groups that hold each of ``names`` once; one in no group becomes its own."""
    if not isinstance(groups, Mapping | None):
        raise InputError("groups must map each group's name to a list of characteristics.")
    groups = groups or {}
    result = {
        group: checked_names(groups[group], f"group {group!r}")
        for group in checked_names(list(groups), "groups")
    }
    grouped = checked_names([name for members in result.values() for name in members], "groups")
    for group, members in result.items():
        unknown = [name for name in members if name not in names]
        if unknown:
            raise InputError(
                f"The group {group!r} holds {unknown[0]!r}, which is no characteristic. "
                "Correct groups=."
            )
        if not members:
            raise InputError(f"The group {group!r} is empty. Correct groups=.")
    for name in names:
        if name not in grouped:
            if name in result:
                raise InputError(f"{name!r} names a group that it is not in. Rename the group.")
            result[name] = (name,)
    return result


def _dates(column: pd.Series, name: str) -> tuple[np.ndarray, pd.DatetimeIndex]:
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    if column.dtype == "category":
        distinct = pd.Index(np.asarray(distinct))
    if distinct.hasnans:
        raise InputError(f"{name} has a row with no date.")
    if distinct.inferred_type == "string":
        parsed = pd.to_datetime(distinct, format="%Y-%m-%d", errors="coerce")
        if not parsed.hasnans:
            distinct = parsed
    dates = checked_dates(distinct, name)
    if dates is None:
        raise InputError(
            f"The 'date' column of {name} holds {column.dtype} values, not dates. "
            "Convert it with pd.to_datetime."
        )
    position, dates = pd.factorize(dates, sort=True)
    return position[codes], dates.rename("date")


def _assets(column: pd.Series, name: str) -> tuple[np.ndarray, pd.Index]:
    codes, distinct = pd.factorize(column)
    if (codes < 0).any():
        raise InputError(f"{name} has a row with no asset. Name it or remove it.")
    position, assets = pd.factorize(pd.Index(distinct.tolist()), sort=True)
    return position[codes], assets.rename("asset")
