"""What the asset-pricing tables share: intervals, Newey-West regressions and rolling windows."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cryptobayes.analysis.newey_west import NeweyWestFit, newey_west
from cryptobayes.checks import check_count, label
from cryptobayes.data.calendar import Calendar
from cryptobayes.data.panel.schedule import Schedule
from cryptobayes.errors import InputError

INTERVAL = (0.05, 0.95)
# About a month, as in the paper, and at least one period.
_LAGS = {"daily": 30, "business-day": 21, "weekly": 4, "monthly": 1, "quarterly": 1, "annual": 1}


def with_intervals(draws: Iterable[ArrayLike], index: pd.Index) -> pd.DataFrame:
    """The mean as ``estimate``, and with several draws a 90% interval, ``lower`` to ``upper``."""
    values = np.array([np.ravel(each) for each in draws])
    table = pd.DataFrame({"estimate": values.mean(axis=0)}, index)
    if len(values) > 1:
        table["lower"], table["upper"] = np.quantile(values, INTERVAL, axis=0)
    return table


def regress(y: pd.Series, X: pd.DataFrame | None, calendar: Calendar) -> NeweyWestFit:
    """A :func:`newey_west` regression with a month of lags, or a quarter of a short sample."""
    n_terms = 1 if X is None else 1 + X.shape[1]
    if len(y) < n_terms + 2:
        raise InputError(f"A regression on {n_terms} terms needs more than these {len(y)} periods.")
    lags = min(_LAGS[calendar.name], len(y) // 4)
    return newey_west(y, None if X is None else X.loc[y.index], lags)


def windows(
    dates: pd.DatetimeIndex, schedule: Schedule, days: int, step: int
) -> list[pd.DatetimeIndex]:
    """The dates of each full window of ``days``. They end ``step`` days apart, up to the last."""
    check_count(days, "days", 2, 100_000)
    check_count(step, "step", 1, 100_000)
    length = pd.Timedelta(days=days)
    earliest = schedule.previous(dates)[0] + length
    if earliest > dates[-1]:
        raise InputError(
            f"A window of {days} days does not fit from {label(dates[0])} to {label(dates[-1])}. "
            "Lower days."
        )
    marks = pd.date_range(
        end=dates[-1], periods=(dates[-1] - earliest).days // step + 1, freq=f"{step}D"
    )
    ends = dates[np.unique(dates.searchsorted(marks, "right") - 1)]
    return [dates[(dates > end - length) & (dates <= end)] for end in ends]
