"""Checks on the series and frames that users hand over. Inputs are never modified."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from cryptobayes.checks import label
from cryptobayes.data.calendar import DAY
from cryptobayes.data.dating import has_weekends
from cryptobayes.data.periods import period_ends
from cryptobayes.errors import InputError


def as_pandas(data: Any, *, index_by_date: bool = False) -> Any:
    """Convert a table of another library, such as polars, through Arrow. All else is returned.

    Such tables have no index. With ``index_by_date``, their only column of dates becomes one.
    """
    is_table = hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns")
    if isinstance(data, pd.DataFrame | pd.Series) or not is_table:
        return data
    frame = pa.table(data).to_pandas(date_as_object=False)
    dates = [name for name, dtype in frame.dtypes.items() if dtype.kind == "M"]
    return frame.set_index(dates[0]) if index_by_date and len(dates) == 1 else frame


def type_name(value: object) -> str:
    """Name a type in a message, with its library, since several have a Series or a DataFrame."""
    library = type(value).__module__.partition(".")[0]
    return type(value).__name__ if library == "builtins" else f"{library}.{type(value).__name__}"


def dated_series(series: pd.Series, name: str) -> pd.Series:
    """Return ``series``, which may also be another library's table of dates and values."""
    converted = as_pandas(series, index_by_date=True)
    if converted is not series and converted.shape[1] == 1:
        return converted.iloc[:, 0]
    if not isinstance(series, pd.Series):
        raise InputError(
            f"{name} must be a pandas Series, or a polars frame of dates and one other column, "
            f"not {type_name(series)}."
        )
    return series


def checked_series(
    series: pd.Series, name: str, *, dated: bool = True, intraday: bool | None = False
) -> pd.Series:
    """Return a sorted float copy of ``series``; see :func:`checked_frame`."""
    series = dated_series(series, name)
    frame = checked_frame(series.to_frame(name), name, dated=dated, intraday=intraday)
    return frame[name].rename(series.name)


def checked_frame(
    frame: pd.DataFrame | pd.Series, name: str, *, dated: bool = True, intraday: bool | None = False
) -> pd.DataFrame:
    """Return a float copy of ``frame`` with text column names, sorted if it is indexed by date.

    Missing values pass. Repeated labels, text and infinities do not. With ``dated=False``
    any index is accepted. For ``intraday``, see :func:`checked_dates`.
    """
    frame = as_pandas(frame, index_by_date=True)
    if isinstance(frame, pd.Series):
        frame = frame.to_frame(name if frame.name is None else frame.name)
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{name} must be a pandas or polars DataFrame, not {type_name(frame)}.")
    frame = frame.rename(columns=str).set_axis(_checked_index(frame.index, name, dated, intraday))
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"{name} has two columns {repeated!r}.")
    for column, dtype in frame.infer_objects().dtypes.items():
        if dtype.kind not in "biuf":
            raise InputError(
                f"{column!r} holds {dtype} values; convert it to numbers. "
                "A column of a model's X, and only that, may have the dtype 'category'."
            )
    frame = frame.astype(float)
    infinite = np.argwhere(np.isinf(frame.to_numpy()))
    if len(infinite):
        row, column = infinite[0]
        raise InputError(f"{frame.columns[column]!r} is infinite at {label(frame.index[row])}.")
    return frame.sort_index() if isinstance(frame.index, pd.DatetimeIndex) else frame


def as_datetimes(index: pd.Index, name: str) -> pd.DatetimeIndex | None:
    """Return ``index`` as dates or times, or None if it holds none. Periods become their ends."""
    if isinstance(index, pd.PeriodIndex):
        index = period_ends(index)
    elif index.inferred_type in ("date", "datetime", "datetime64"):
        index = _from_objects(index) if index.dtype == object else pd.DatetimeIndex(index)
    if not isinstance(index, pd.DatetimeIndex):
        return None
    if index.hasnans:
        raise InputError(f"{name} has a row with no date.")
    return index


def _from_objects(index: pd.Index) -> pd.DatetimeIndex:
    """Convert one by one, since their zones may differ."""
    stamps = [pd.Timestamp(each) for each in index]
    if len({each.tzinfo for each in stamps}) == 1:
        return pd.DatetimeIndex(stamps)
    shown = pd.DatetimeIndex([each.tz_localize(None) for each in stamps])
    return shown if shown.is_normalized else pd.to_datetime(stamps, utc=True)


def checked_dates(
    index: pd.Index, name: str, intraday: bool | None = False
) -> pd.DatetimeIndex | None:
    """Return ``index`` as whole days with no time zone, or None if it does not hold dates.

    With ``intraday``, times of day pass, and come back in UTC. None allows them if most rows are
    less than a day apart. Dates without a time or a zone always pass as they are.
    """
    stamps = as_datetimes(index, name)
    if stamps is None:
        return None
    stamps = stamps.as_unit("us").rename("date")
    utc = stamps if stamps.tz is None else stamps.tz_convert(None)
    if intraday is None:
        intraday = _usual_gap(utc) < pd.Timedelta(hours=23)
    if intraday:
        return utc
    days = stamps.tz_localize(None)
    timed = days[days != days.normalize()]
    if len(timed):
        raise InputError(
            f"{name} has times of day ({timed[0]}), and needs one row per date. Date it with "
            "cb.read_series or, if it has many assets, cb.read_market. Both take frames."
        )
    if (utc > days).any() and has_weekends(days) and _usual_gap(days) <= DAY:
        raise InputError(
            f"{name} has seven days a week in {stamps.tz}, where a day ends after midnight UTC. "
            "Date it with cb.read_series or cb.read_market and stamp='start'. If all your data "
            "count days in that zone, drop it with .tz_localize(None)."
        )
    return days


def _usual_gap(stamps: pd.DatetimeIndex) -> pd.Timedelta:
    return stamps.sort_values().diff().median()


def _checked_index(index: pd.Index, name: str, dated: bool, intraday: bool | None) -> pd.Index:
    dates = checked_dates(index, name, intraday)
    if dates is not None:
        index = dates
    elif dated:
        raise InputError(f"{name} must be indexed by date; convert its index with pd.to_datetime.")
    elif isinstance(index, pd.MultiIndex):
        index = index.to_flat_index().map(str)
    if index.has_duplicates:
        raise InputError(f"{name} has more than one row for {label(index[index.duplicated()][0])}.")
    return index
