"""Series from different calendars on one calendar."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from cryptobayes.checks import check_choice, check_count, label
from cryptobayes.data.calendar import DAY, DateLike, check_span, parse_span
from cryptobayes.data.dating import has_times
from cryptobayes.data.frames import as_datetimes, as_pandas, checked_dates, dated_series
from cryptobayes.data.intraday import whole_days
from cryptobayes.data.known import Known, day_ends, when_known
from cryptobayes.data.periods import settled
from cryptobayes.errors import InputError

TRANSFORMS = ("level", "pct", "diff", "log_diff")


class _Rows(NamedTuple):
    """The rows of a result, and the moment, in UTC, by which each one's values must be known."""

    dates: pd.DatetimeIndex
    moments: pd.DatetimeIndex

    def take(self, rows: np.ndarray | slice) -> "_Rows":
        return _Rows(self.dates[rows], self.moments[rows])


def align(
    series: Mapping[str, pd.Series],
    transform: Mapping[str, str] | None = None,
    max_gap: int = 7,
    *,
    start: DateLike | None = None,
    end: DateLike | None = None,
    on: pd.Index | None = None,
    stamp: str | Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Put dated series on one calendar: by default the days that all of them cover.

    Values are carried forward, never backward, so row t is known at the close of t. A value that is
    stamped on the first day of its week, month, quarter or year counts from that period's end.

    Parameters
    ----------
    series
        The series by name.
    transform
        By name: "level" (the default), "pct" (0.01 is 1%), "diff" or "log_diff". Changes are
        taken from row to row after carrying, so they are 0 while a market is shut.
    max_gap
        The most days for which a value may be carried, over a hole or past a series' end.
    start
        A later first date, for example to avoid a hole. Earlier values are still carried into it.
    end
        The last date, which may be up to ``max_gap`` days after a series ends.
    on
        The dates or times of the rows, such as a price's index. The rows run to the last of them,
        or to ``end``. Within a day, a daily value counts only once its day has ended.
    stamp
        What the stamps mark, as in :func:`read_series`, for all the series or by name.

    Returns
    -------
    pandas.DataFrame
        A row per date and a column per series, with no missing value.

    Examples
    --------
    >>> stock = pd.Series([100.0, 150.0], pd.to_datetime(["2024-01-05", "2024-01-08"]))
    >>> align({"stock": stock}, {"stock": "pct"}, end="2024-01-09")["stock"].tolist()
    [0.0, 0.0, 0.5, 0.0]
    """
    check_count(max_gap, "max_gap", 0, 3660)
    named = _named(series)
    kinds = dict.fromkeys(named, "level") | _by_name(transform, "transform", named)
    for name, kind in kinds.items():
        check_choice(kind, f"The transform of {name!r}", TRANSFORMS)
    if isinstance(stamp, str):
        stamp = dict.fromkeys(named, stamp)
    stamps = _by_name(stamp, "stamp", named)

    if on is None:
        known = {name: _daily(each) for name, each in _known(named, stamps, None).items()}
        rows = _common_days(known, kinds, *parse_span(start, end))
    else:
        rows = _given_rows(on)
        # A series with the very times of the rows shares their convention, whichever it is.
        known = _known(named, stamps, trusted=rows.dates)
        rows = _covered(rows, known, *parse_span(start, end, intraday=has_times(rows.dates)))

    # Changes need one row before the first that is kept.
    kept = slice(0 if set(kinds.values()) == {"level"} else 1, None)
    columns = {}
    for name, kind in kinds.items():
        needed = rows.take(kept) if kind == "level" else rows
        columns[name] = _transformed(_carried(known[name], needed, max_gap), kind)
    return settled(pd.DataFrame(columns, rows.dates[kept]), rows.dates)


def _named(series: Mapping[str, pd.Series]) -> dict[str, pd.Series]:
    series = as_pandas(series, index_by_date=True)
    if not isinstance(series, Mapping | pd.DataFrame) or not len(series.keys()):
        raise InputError('align needs series by name, as in align({"gold": gold}).')
    return {name: dated_series(values, str(name)) for name, values in series.items()}


def _by_name(
    choices: Mapping[str, str] | None, argument: str, names: Mapping[str, object]
) -> dict[str, str]:
    if not isinstance(choices, Mapping | None):
        raise InputError(f'{argument} must be given by name, as in {argument}={{"gold": ...}}.')
    for name in choices or {}:
        if name not in names:
            raise InputError(
                f"{argument} names {name!r}, but the series are {', '.join(map(repr, names))}."
            )
    return dict(choices or {})


def _known(
    named: dict[str, pd.Series], stamps: dict[str, str], trusted: pd.DatetimeIndex | None
) -> dict[str, Known]:
    known = {}
    for name, values in named.items():
        known[name] = when_known(values, str(name), stamps.get(name), trusted)
        if known[name].values.empty:
            raise InputError(f"{name!r} has no values. Leave it out.")
    return known


def _daily(known: Known) -> Known:
    """Keep the last value of each finished day."""
    if not known.intraday:
        return known
    closes = known.values.groupby(whole_days(known.bars, from_open=False)).last()
    if closes.empty:
        raise InputError(f"{known.values.name!r} finishes no day. Pass its times as on=.")
    return Known(closes, closes.index + DAY, intraday=False)


def _common_days(
    known: dict[str, Known],
    kinds: dict[str, str],
    start: pd.Timestamp | None,
    end: pd.Timestamp | None,
) -> _Rows:
    """The days that all series cover, or up to ``end``; for changes, from one day earlier."""
    starts = [] if start is None else [(start, "start is")]
    ends = []
    for name, each in known.items():
        first_change = each.values.index[0] + DAY
        first = each.values.index[0] if kinds[name] == "level" else first_change
        starts.append((first, f"{name!r} starts on"))
        ends.append((each.values.index[-1], f"{name!r} ends on"))
    first, why_first = max(starts)
    last, why_last = min(ends) if end is None else (end, "end is")
    if first > last:
        raise InputError(
            f"The series share no date: {why_first} {label(first)}, but {why_last} {label(last)}."
        )
    check_span(first, last, "The common span")
    if set(kinds.values()) != {"level"}:
        first -= DAY
    days = pd.date_range(first, last, name="date", unit="us")
    return _Rows(days, days + DAY)


def _given_rows(on: pd.Index) -> _Rows:
    """Take ``on`` as it stands. If it holds the starts of periods, the rows are only cautious."""
    index = as_datetimes(pd.Index(on), "on") if np.ndim(on) == 1 else None
    if index is None:
        raise InputError("on must hold dates, as in on=price.index.")
    index = index.unique().sort_values()
    dates = checked_dates(index, "on", intraday=None)
    assert dates is not None
    return _Rows(dates, dates if has_times(dates) else day_ends(dates, index))


def _covered(
    rows: _Rows, known: dict[str, Known], start: pd.Timestamp | None, end: pd.Timestamp | None
) -> _Rows:
    """The rows from ``start`` to ``end`` by which every series has begun."""
    rows = rows.take(rows.dates.slice_indexer(start, end))
    rows = rows.take(rows.moments >= max(each.moments[0] for each in known.values()))
    if len(rows.dates) < 2:
        raise InputError("The series cover fewer than two of the dates that are asked for.")
    return rows


def _carried(known: Known, rows: _Rows, max_gap: int) -> pd.Series:
    source = known.moments.searchsorted(rows.moments, side="right") - 1
    stale = source[(rows.moments - known.moments[source]).days > max_gap]
    if len(stale):
        raise _too_stale(known.values, stale[0], rows.dates[-1], max_gap)
    return known.values.iloc[source].set_axis(rows.dates)


def _too_stale(values: pd.Series, position: int, last: pd.Timestamp, max_gap: int) -> InputError:
    before = values.index[position]
    if position == len(values) - 1:
        return InputError(
            f"{values.name!r} ends on {label(before)}, {(last - before).days} days before "
            f"{label(last)}. Add its newer values, raise max_gap (now {max_gap}), or stop with "
            f"end='{label(before)}'."
        )
    after = values.index[position + 1]
    return InputError(
        f"{values.name!r} has no value between {label(before)} and {label(after)}, a hole of "
        f"{(after - before).days - 1} days. Raise max_gap (now {max_gap}), or avoid the hole "
        "with start= or end=."
    )


def _transformed(values: pd.Series, kind: str) -> pd.Series:
    if kind == "level":
        return values
    if kind == "diff":
        return values.diff().iloc[1:]
    bases = values.iloc[:-1] if kind == "pct" else values
    unfit = bases[bases <= 0]
    if len(unfit):
        raise InputError(
            f"{values.name!r} is {unfit.iloc[0]:g} on {label(unfit.index[0])}, and {kind!r} needs "
            "positive values. Use 'diff', or remove that value."
        )
    changes = values.pct_change() if kind == "pct" else np.log(values).diff()
    return changes.iloc[1:]
