"""Series from different calendars on one daily calendar, and daily data on a coarser one."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from cryptobayes.checks import check_choice, check_count, label
from cryptobayes.data.calendar import WEEKDAYS, Calendar, DateLike, check_span, parse_span
from cryptobayes.data.frames import checked_frame, checked_series
from cryptobayes.errors import InputError

TRANSFORMS = ("level", "pct", "diff", "log_diff")
_DAY = pd.Timedelta(days=1)


def align(
    series: Mapping[str, pd.Series],
    transform: Mapping[str, str] | None = None,
    max_gap: int = 7,
    *,
    start: DateLike | None = None,
    end: DateLike | None = None,
    on: pd.DatetimeIndex | None = None,
) -> pd.DataFrame:
    """Put dated series on one daily calendar, over the span that all of them cover.

    Values are carried forward, never backward, so row t is known at the close of day t.

    Parameters
    ----------
    series
        The series by name.
    transform
        By name: "level" (the default), "pct" (0.01 is 1%), "diff" or "log_diff". Changes are
        taken from day to day after carrying, so they are 0 while a market is shut.
    max_gap
        The most days for which a value may be carried. A longer hole is an error.
    start, end
        Narrow the span, for example to avoid a hole. Earlier values are still carried into it.
    on
        Keep only these dates, and take changes from one to the next. For a weekly or monthly
        price, pass its index, so that a change covers the whole period.

    Returns
    -------
    pandas.DataFrame
        A row per day and a column per series, with no missing value.

    Examples
    --------
    >>> stock = pd.Series([100.0, 150.0], pd.to_datetime(["2024-01-05", "2024-01-08"]))
    >>> align({"stock": stock}, {"stock": "pct"})["stock"].tolist()
    [0.0, 0.0, 0.5]
    """
    check_count(max_gap, "max_gap", 0, 3660)
    observed = _observations(series)
    kinds = _transforms(transform, observed)
    if on is not None:
        days = _common_days(observed, dict.fromkeys(kinds, "level"), *parse_span(start, end))
        days = days[days.isin(on)]
        if len(days) < 2:
            raise InputError("The series cover fewer than two of the dates that are asked for.")
        levels = {name: _carried(values, days, max_gap) for name, values in observed.items()}
        return pd.DataFrame({k: _transformed(v, kinds[k]) for k, v in levels.items()}).dropna()
    days = _common_days(observed, kinds, *parse_span(start, end))
    columns = {}
    for name, values in observed.items():
        needed = days if kinds[name] == "level" else days.insert(0, days[0] - _DAY)
        columns[name] = _transformed(_carried(values, needed, max_gap), kinds[name])
    return pd.DataFrame(columns, days)


def _observations(series: Mapping[str, pd.Series]) -> dict[str, pd.Series]:
    if not isinstance(series, Mapping | pd.DataFrame) or not len(series.keys()):
        raise InputError('align needs series by name, as in align({"gold": gold}).')
    observed = {}
    for name, values in series.items():
        observed[name] = checked_series(values, str(name)).dropna().rename(name)
        if observed[name].empty:
            raise InputError(f"{name!r} has no values. Leave it out.")
    return observed


def _transforms(transform: Mapping[str, str] | None, names: Mapping[str, object]) -> dict[str, str]:
    if not isinstance(transform, Mapping | None):
        raise InputError('transform must be given by name, as in transform={"gold": "pct"}.')
    for name, kind in (transform or {}).items():
        if name not in names:
            raise InputError(
                f"transform names {name!r}, but the series are {', '.join(map(repr, names))}."
            )
        check_choice(kind, f"The transform of {name!r}", TRANSFORMS)
    return dict.fromkeys(names, "level") | dict(transform or {})


def _common_days(
    observed: dict[str, pd.Series],
    kinds: dict[str, str],
    start: pd.Timestamp | None,
    end: pd.Timestamp | None,
) -> pd.DatetimeIndex:
    starts = [
        (values.index[0] + _DAY * int(kinds[name] != "level"), f"{name!r} starts on")
        for name, values in observed.items()
    ]
    ends = [(values.index[-1], f"{name!r} ends on") for name, values in observed.items()]
    first, opener = max(starts if start is None else [*starts, (start, "start is")])
    last, closer = min(ends if end is None else [*ends, (end, "end is")])
    if first > last:
        raise InputError(
            f"The series share no date: {opener} {label(first)}, but {closer} {label(last)}."
        )
    check_span(first, last, "The common span")
    return pd.date_range(first, last, name="date", unit="us")


def _carried(values: pd.Series, days: pd.DatetimeIndex, max_gap: int) -> pd.Series:
    source = values.index.searchsorted(days, side="right") - 1
    stale = source[(days - values.index[source]).days > max_gap]
    if len(stale):
        before, after = values.index[stale[0] : stale[0] + 2]
        raise InputError(
            f"{values.name!r} has no value between {label(before)} and {label(after)}, a hole of "
            f"{(after - before).days - 1} days. Raise max_gap (now {max_gap}), or avoid the hole "
            "with start= or end=."
        )
    return values.iloc[source].set_axis(days)


def _transformed(values: pd.Series, kind: str) -> pd.Series:
    if kind == "level":
        return values
    if kind == "diff":
        return values.diff().iloc[1:]
    bases = values.iloc[:-1] if kind == "pct" else values
    if len(unfit := bases[bases <= 0]):
        raise InputError(
            f"{values.name!r} is {unfit.iloc[0]:g} on {label(unfit.index[0])}, and {kind!r} needs "
            "positive values. Use 'diff', or remove that value."
        )
    return (values.pct_change() if kind == "pct" else np.log(values).diff()).iloc[1:]


def resample[Dated: (pd.Series, pd.DataFrame)](
    data: Dated, frequency: str = "weekly", how: str = "last", *, week_end: str = "SUN"
) -> Dated:
    """Keep one value per week or month, dated on the period's last day.

    A last period that the data do not see out is dropped. For sums and means, so is a first
    period that they join late. A period with no value gives NaN.

    Parameters
    ----------
    data
        A series or frame indexed by date.
    frequency
        "weekly" or "monthly".
    how
        "last" for prices and levels, "sum" for log returns and volumes, or "mean".
    week_end
        The day on which weeks close, from "MON" to "SUN".

    Examples
    --------
    >>> daily = pd.Series(range(10), pd.date_range("2024-01-01", periods=10))
    >>> resample(daily).to_dict()
    {Timestamp('2024-01-07 00:00:00'): 6.0}
    """
    check_choice(frequency, "frequency", ("weekly", "monthly"))
    check_choice(how, "how", ("last", "sum", "mean"))
    check_choice(week_end, "week_end", WEEKDAYS)
    frame = checked_frame(data, "The data")
    if frame.dropna(how="all").empty:
        raise InputError("The data have no values to resample.")
    check_span(frame.index[0], frame.index[-1], "The data")
    rule = f"W-{week_end}" if frequency == "weekly" else "ME"
    result = pd.DataFrame({name: _by_period(values, rule, how) for name, values in frame.items()})
    if result.empty:
        raise InputError(
            f"The data run from {label(frame.index[0])} to {label(frame.index[-1])}, "
            f"which completes no {frequency} period."
        )
    return result.iloc[:, 0].rename(data.name) if isinstance(data, pd.Series) else result


def _by_period(values: pd.Series, rule: str, how: str) -> pd.Series:
    values = values.dropna()
    if values.empty:
        return values
    periods = values.resample(rule)
    result = periods.agg(how).where(periods.count() > 0)
    try:
        step = Calendar.infer(values.index, "The data").step
    except InputError:
        step = _DAY
    # Judged by the series' own step, a business-day series has seen the week out on Friday.
    whole = result.index < values.index[-1] + step
    if how != "last":
        whole &= result.index.shift(-1) >= values.index[0] - step
    return result[whole]
