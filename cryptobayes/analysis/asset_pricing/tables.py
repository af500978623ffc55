"""What the asset-pricing tables share: intervals, Newey-West regressions and rolling windows."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from statsmodels.regression.linear_model import OLS

from cryptobayes.data.calendar import describe_period
from cryptobayes.data.checks import check_count, label
from cryptobayes.errors import InputError

INTERVAL = (0.05, 0.95)
# About a month, as in the paper.
_LAGS = {"daily": 30, "business-day": 21, "weekly": 4, "monthly": 1}


def with_intervals(draws: Iterable[ArrayLike], index: pd.Index) -> pd.DataFrame:
    """The mean as ``estimate``, and with several draws a 90% interval, ``lower`` to ``upper``."""
    values = np.array([np.ravel(each) for each in draws])
    table = pd.DataFrame({"estimate": values.mean(axis=0)}, index)
    if len(values) > 1:
        table["lower"], table["upper"] = np.quantile(values, INTERVAL, axis=0)
    return table


def newey_west(y: pd.Series, X: pd.DataFrame | None, period: pd.DateOffset) -> Any:
    """Regress on an intercept and ``X``, with a month of lags; statsmodels' result, as arrays.

    A short sample gets at most a quarter of its length in lags.
    """
    design = np.column_stack([np.ones(len(y)), *([] if X is None else [X.loc[y.index]])])
    if len(y) < design.shape[1] + 2:
        raise InputError(
            f"A regression on {design.shape[1]} terms needs more than these {len(y)} periods."
        )
    lags = min(_LAGS[describe_period(period)], len(y) // 4)
    return OLS(y.to_numpy(), design).fit(cov_type="HAC", cov_kwds={"maxlags": lags})


def windows(
    dates: pd.DatetimeIndex, period: pd.DateOffset, days: int, step: int
) -> list[pd.DatetimeIndex]:
    """The dates of each full window of ``days``. They end ``step`` days apart, up to the last."""
    check_count(days, "days", 2, 100_000)
    check_count(step, "step", 1, 100_000)
    length = pd.Timedelta(days=days)
    earliest = dates[0] - period + length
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
