"""From a table's stamped rows to one row per close, for each asset."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from cryptobayes.checks import label
from cryptobayes.data import intraday
from cryptobayes.data.calendar import DAY
from cryptobayes.data.dating import Clues, Stamps, closing_days, day_closed_by, on_clock
from cryptobayes.data.periods import spacing
from cryptobayes.data.read.clues import how_to_combine
from cryptobayes.data.read.table import Table
from cryptobayes.errors import InputError

# Snapshots are not punctual, but a day whose last one is this much early is unfinished.
_TOO_EARLY = pd.Timedelta(hours=3)


def read_values(table: Table, headings: Mapping[str, str], needed: str) -> pd.DataFrame:
    """Parse the columns with these ``headings``, by their keys. ``needed`` must have values."""
    values = {name: table.numbers(heading) for name, heading in headings.items()}
    if np.isnan(values[needed]).all():
        raise InputError(f"{table.name} has no values in column {headings[needed]!r}.")
    return pd.DataFrame(values, table.cells.index, copy=False)


def dated_rows(
    table: Table, values: pd.DataFrame, headings: Mapping[str, str], clues: Clues
) -> pd.DataFrame:
    """Add ``date`` to ``values``, with one sorted row per date and, if there is one, ``asset``.

    ``values`` has a row for each of the table's. Rows with no number at all are dropped.
    """
    stamps = table.stamps
    timezone = table.options.timezone if stamps.timed else None
    filled = values[list(headings)].notna().any(axis=1).to_numpy()
    if not filled.any():
        raise InputError(f"{table.name} has dates but no values in {', '.join(headings.values())}.")
    if not filled.all():
        stamps = stamps.take(filled)
        values = values[filled]

    if _is_intraday(stamps, values):
        rows = _from_intraday(table, _once(table, values.assign(date=stamps.utc)), headings, clues)
    elif table.options.step < DAY:
        raise InputError(
            f"{table.name} has at most a row a day, too few for "
            f"frequency={table.options.frequency!r}. Leave that out."
        )
    elif table.options.stamp == "instant":
        rows = _last_snapshots(_once(table, values.assign(date=stamps.utc)), timezone)
    else:
        days = closing_days(stamps.in_zone(timezone), table.options.stamp, clues)
        rows = values.assign(date=days)
        rows = _once(table, rows[days.notna()] if days.hasnans else rows)
    if rows.empty:
        raise InputError(f"{table.name} finishes no period. It needs the rows up to one's close.")
    # Until here, columns of floats are views of the source's, which may be the caller's own.
    return rows.sort_values(_keys(rows)).copy()


def _keys(rows: pd.DataFrame) -> list[str]:
    return ["date", "asset"] if "asset" in rows else ["date"]


def _is_intraday(stamps: Stamps, values: pd.DataFrame) -> bool:
    """Whether any asset has several rows a day."""
    if not stamps.timed:
        return False
    times = pd.Series(stamps.local)
    if not _several_a_day(times):
        return False
    if "asset" not in values:
        return True
    return any(_several_a_day(own) for _, own in times.groupby(values["asset"].array))


def _several_a_day(times: pd.Series) -> bool:
    ordered = np.sort(times.to_numpy())
    return intraday.is_intraday(ordered[np.r_[True, ordered[1:] != ordered[:-1]]])


def _from_intraday(
    table: Table, rows: pd.DataFrame, headings: Mapping[str, str], clues: Clues
) -> pd.DataFrame:
    if not rows["date"].is_monotonic_increasing:
        rows = rows.sort_values("date")
    starts = _stamps_are_starts(table, pd.DatetimeIndex(rows["date"]), clues)
    if starts or clues.bars:
        how = {name: how_to_combine(name, heading) for name, heading in headings.items()}
    elif table.options.step == DAY:
        return _last_snapshots(rows, table.options.timezone)
    else:
        how = dict.fromkeys(headings, "last")
    if "asset" not in rows:
        return _longer_bars(table, rows, how, starts)
    parts = [
        _longer_bars(table, own, how, starts).assign(asset=asset)
        for asset, own in rows.groupby("asset")
    ]
    return pd.concat(parts)


def _stamps_are_starts(table: Table, times: pd.DatetimeIndex, clues: Clues) -> bool:
    """Whether intraday stamps start bars, as exchanges' do, or are when the rows were known."""
    stamp = table.options.stamp
    if stamp == "instant" and clues.heading_says == "start":
        raise InputError(
            f"{table.name}: {table.date_column!r} holds the starts of bars, whose closes were not "
            "yet known. Leave out stamp='instant'."
        )
    if stamp in ("start", "instant"):
        return stamp == "start"
    if stamp is None:
        is_settled = clues.settled is not None and clues.settled == spacing(times)
        if is_settled or clues.heading_says == "end" or intraday.are_last_moments(times):
            return False
        if clues.bars or clues.heading_says == "start":
            return True
    raise InputError(
        f"{table.name} has several rows a day. Pass stamp='instant' if each stamp is the moment at "
        "which its row was known, as for snapshots, or stamp='start' if it starts a bar."
    )


def _longer_bars(
    table: Table, rows: pd.DataFrame, how: dict[str, str], starts: bool
) -> pd.DataFrame:
    """Combine one asset's sorted rows into the days, or shorter steps, that were asked for."""
    step = table.options.step
    times = pd.DatetimeIndex(rows["date"])
    bars = intraday.bar_times(times, intraday.bar_length(times), starts=starts)
    from_open = set(how.values()) != {"last"}
    if step == DAY:
        local = bars._replace(ends=on_clock(bars.ends, table.options.timezone))
        dates = intraday.whole_days(local, from_open=from_open)
    elif bars.length > 1.1 * step or (starts and step % bars.length):
        raise InputError(
            f"{table.name} has rows {bars.length.total_seconds() / 60:g} minutes apart, which do "
            f"not fill frequency={table.options.frequency!r}. Choose a multiple of that."
        )
    else:
        dates = intraday.whole_steps(bars, step, from_open=from_open)
    periods = rows.groupby(dates.rename("date"))
    columns = {
        name: periods[name].sum(min_count=1) if method == "sum" else periods[name].agg(method)
        for name, method in how.items()
    }
    return pd.DataFrame(columns).reset_index()


def _last_snapshots(rows: pd.DataFrame, timezone: str | None) -> pd.DataFrame:
    """Close each day, midnight included, with its last snapshot, unless that came early."""
    rows = rows.sort_values("date")
    moments = on_clock(pd.DatetimeIndex(rows["date"]), timezone)
    rows = rows.assign(date=day_closed_by(moments))
    is_last = ~rows.duplicated(_keys(rows), keep="last").to_numpy()
    rows = rows[is_last]
    clock = moments[is_last] - rows["date"]
    usual = clock.groupby(rows["asset"]).transform("median") if "asset" in rows else clock.median()
    return rows[clock >= usual - _TOO_EARLY]


def _once(table: Table, rows: pd.DataFrame) -> pd.DataFrame:
    """Count a repeated row once, and let ``duplicates`` choose between rows that disagree."""
    keys = _keys(rows)
    dates = rows["date"].to_numpy()
    if (dates[1:] > dates[:-1]).all():
        return rows
    repeated = rows.duplicated(keys, keep=False)
    if not repeated.any():
        return rows
    distinct = rows[repeated].drop_duplicates()
    clashes = distinct[distinct.duplicated(keys, keep=False)].sort_values(keys, kind="stable")
    if len(clashes) and table.options.duplicates is None:
        raise _clash(table, clashes, is_usual=len(clashes) > max(len(rows) / 2, 3))
    return rows.drop_duplicates(keys, keep=table.options.duplicates or "first")


def _clash(table: Table, clashes: pd.DataFrame, is_usual: bool) -> InputError:
    what = label(clashes["date"].iloc[0])
    if "asset" in clashes:
        what = f"{clashes['asset'].iloc[0]} on {what}"
    if is_usual:
        remedy = (
            "So do most rows. If they are finer bars, name the column with their times by "
            "date_column=. If they are different series, keep the rows of one."
        )
    else:
        remedy = "Remove one, or pass duplicates='first' or 'last' (in the file's order)."
    return InputError(
        f"{table.place(clashes.index[0])} and {clashes.index[1]} give different values for "
        f"{what}. {remedy}"
    )
