"""From stamped rows to one row per day: which day's close each stamp stands for."""

import numpy as np
import pandas as pd

from cryptobayes.checks import label
from cryptobayes.data.read.headings import role_of, simplified
from cryptobayes.data.read.table import Table
from cryptobayes.errors import InputError

_HOUR, _DAY = pd.Timedelta(hours=1), pd.Timedelta(days=1)


def daily_rows(table: Table, values: pd.DataFrame) -> pd.DataFrame:
    """Add ``date`` to ``values``, and keep one row per date and, if there is one, ``asset``.

    ``values`` is indexed like the table's cells. Rows with no number at all are dropped.
    """
    assets = ["asset"] if "asset" in values else []
    filled = values.drop(columns=assets).notna().any(axis=1).to_numpy()
    if not filled.any():
        raise InputError(f"{table.name} has dates but no values in {', '.join(values.columns)}.")
    stamps, values = _on_clock(table)[filled], values[filled]
    if table.options.stamp == "next_day":
        stamps -= _DAY
    if table.options.stamp == "instant":
        rows = _last_of_each_day(table, _once(table, values.assign(date=stamps), assets), assets)
    else:
        if table.options.stamp is None:
            _check_stamps_name_days(table, stamps)
        rows = _once(table, values.assign(date=_named_days(stamps)), assets)
    return rows.sort_values(["date", *assets])


def _on_clock(table: Table) -> pd.DatetimeIndex:
    stamps, zone = table.stamps, table.options.timezone
    if zone is None or not stamps.timed:
        return stamps.local.as_unit("us")
    return stamps.utc.tz_localize("UTC").tz_convert(zone).tz_localize(None).as_unit("us")


def _check_stamps_name_days(table: Table, stamps: pd.DatetimeIndex) -> None:
    """Refuse stamps that may stand for the day before or after the one that they show."""
    if not table.stamps.timed:
        return
    clock = stamps - stamps.normalize()
    headings = table.cells.columns
    prices = [h for h in headings if "price" in simplified(h) or role_of(h) == ("close", 2)]
    bars = any(role_of(h)[0] in ("open", "high", "low", "close") for h in headings.drop(prices))
    bars |= any(role_of(h)[0] in ("open", "high", "low") for h in prices)
    if prices and not bars and np.mean(clock < _HOUR) > 0.5:
        raise InputError(
            f"{table.name}: {prices[0]!r} is stamped at midnight, so it may be a snapshot, which "
            "closes the day before. Pass stamp='instant' if so, or stamp='day' if each row holds "
            "the close of the day that it names."
        )
    if table.options.timezone is None and clock.isin([22 * _HOUR, 23 * _HOUR]).all():
        raise InputError(
            f"{table.name}: stamps such as {stamps[0]} may be the next day's midnight in another "
            "time zone. Pass timezone= if so, or stamp='day' to keep the dates as written."
        )


def _named_days(stamps: pd.DatetimeIndex) -> pd.DatetimeIndex:
    days = stamps.normalize()
    # Midnights written in a zone with summer time fall an hour short for part of the year.
    drifting = set((stamps - days).unique()) == {0 * _HOUR, 23 * _HOUR}
    return stamps.round("D") if drifting else days


def _last_of_each_day(table: Table, rows: pd.DataFrame, assets: list[str]) -> pd.DataFrame:
    """Close each day, midnight included, with its last snapshot, unless that came early."""
    rows = rows.sort_values("date")
    stamps = rows["date"]
    rows = rows.assign(date=stamps.dt.ceil("D") - _DAY)
    earlier = rows.duplicated(["date", *assets], keep="last")
    if earlier.any() and {"open", "high", "low"} & set(rows.columns):
        raise InputError(
            f"{table.name} has several bars for {label(rows['date'][earlier].iloc[0])}, and the "
            "last one is not the day's. Combine them into daily bars first."
        )
    rows = rows[~earlier]
    clock = stamps[~earlier] - rows["date"]
    by_asset = clock.groupby(rows["asset"] if assets else np.zeros(len(rows)))
    return rows[clock >= by_asset.transform("median") - 3 * _HOUR]


def _once(table: Table, rows: pd.DataFrame, assets: list[str]) -> pd.DataFrame:
    """Count a repeated row once, and let ``duplicates`` choose between rows that disagree."""
    keys = ["date", *assets]
    repeated = rows.duplicated(keys, keep=False)
    if not repeated.any():
        return rows
    distinct = rows[repeated].drop_duplicates()
    clashes = distinct[distinct.duplicated(keys, keep=False)].sort_values(keys, kind="stable")
    if len(clashes) and table.options.duplicates is None:
        what = " on ".join([*clashes[assets].iloc[0], label(clashes["date"].iloc[0])])
        intraday = table.stamps.timed and table.options.stamp != "instant"
        raise InputError(
            f"{table.place(clashes.index[0])} and {clashes.index[1]} give different values for "
            f"{what}. Remove one, or pass duplicates='first' or 'last' (in the file's order)"
            + (", or stamp='instant' for each day's last snapshot." if intraday else ".")
        )
    return rows.drop_duplicates(keys, keep=table.options.duplicates or "first")
