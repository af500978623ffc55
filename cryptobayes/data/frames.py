"""Checks on the series and frames that users hand over. Inputs are never modified."""

import numpy as np
import pandas as pd

from cryptobayes.checks import label
from cryptobayes.errors import InputError


def checked_series(
    series: pd.Series, name: str, *, dated: bool = True, intraday: bool | None = False
) -> pd.Series:
    """Return a sorted float copy of ``series``; see :func:`checked_frame`."""
    if not isinstance(series, pd.Series):
        raise InputError(f"{name} must be a pandas Series, not {type(series).__name__}.")
    return checked_frame(series.to_frame(name), name, dated=dated, intraday=intraday)[name].rename(
        series.name
    )


def checked_frame(
    frame: pd.DataFrame | pd.Series, name: str, *, dated: bool = True, intraday: bool | None = False
) -> pd.DataFrame:
    """Return a float copy of ``frame`` with text column names, sorted if it is indexed by date.

    Missing values pass. Repeated labels, text and infinities do not. With ``dated=False``
    any index is accepted. For ``intraday``, see :func:`checked_dates`.
    """
    if isinstance(frame, pd.Series):
        frame = frame.to_frame(name if frame.name is None else frame.name)
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{name} must be a pandas DataFrame, not {type(frame).__name__}.")
    frame = frame.rename(columns=str).set_axis(_checked_index(frame.index, name, dated, intraday))
    if frame.columns.has_duplicates:
        raise InputError(
            f"{name} has two columns {frame.columns[frame.columns.duplicated()][0]!r}."
        )
    for column, values in frame.infer_objects().items():
        if values.dtype.kind not in "biuf":
            raise InputError(f"{column!r} holds {values.dtype} values; convert it to numbers.")
    frame = frame.astype(float)
    infinite = np.argwhere(np.isinf(frame.to_numpy()))
    if len(infinite):
        row, column = infinite[0]
        raise InputError(f"{frame.columns[column]!r} is infinite at {label(frame.index[row])}.")
    return frame.sort_index() if isinstance(frame.index, pd.DatetimeIndex) else frame


def checked_dates(
    index: pd.Index, name: str, intraday: bool | None = False
) -> pd.DatetimeIndex | None:
    """Return ``index`` as whole days with no time zone, or None if it does not hold dates.

    With ``intraday``, times of day pass, and come back in UTC. None allows them if most rows are
    less than a day apart.
    """
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp(how="end").normalize()
    elif index.inferred_type in ("date", "datetime", "datetime64"):
        if index.dtype == object:
            # One by one, since their time zones may differ.
            index = pd.Index([pd.Timestamp(date).tz_localize(None) for date in index])
        index = pd.DatetimeIndex(index)
    if not isinstance(index, pd.DatetimeIndex):
        return None
    if index.hasnans:
        raise InputError(f"{name} has a row with no date.")
    if intraday is None:
        intraday = index.sort_values().diff().median() < pd.Timedelta(hours=23)
    if intraday:
        return (index if index.tz is None else index.tz_convert(None)).as_unit("us").rename("date")
    index = index.tz_localize(None).as_unit("us").rename("date")
    timed = index[index != index.normalize()]
    if len(timed):
        raise InputError(
            f"{name} has times of day ({timed[0]}). Keep one closing value per date, "
            "for example with .resample('D').last()."
        )
    return index


def _checked_index(index: pd.Index, name: str, dated: bool, intraday: bool | None) -> pd.Index:
    dates = checked_dates(index, name, intraday)
    if dates is not None:
        index = dates
    elif isinstance(index, pd.MultiIndex) and not dated:
        index = index.to_flat_index().map(str)
    elif dated:
        raise InputError(f"{name} must be indexed by date; convert its index with pd.to_datetime.")
    if index.has_duplicates:
        raise InputError(f"{name} has more than one row for {label(index[index.duplicated()][0])}.")
    return index
