"""Trailing statistics of (day, asset) arrays. Row t uses rows up to t, and skips NaN."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

# A variance this far below the mean square is rounding error, and would break ties at random.
_ROUNDING = 1e-12


class RollingRegression(NamedTuple):
    """Trailing statistics of one series regressed on a constant and another."""

    slope: np.ndarray
    residual_sd: np.ndarray
    coskewness: np.ndarray


def shift(values: np.ndarray, days: int, fill: float = np.nan) -> np.ndarray:
    """Row t of the result is row ``t - days``."""
    result = np.full_like(values, fill)
    if days < len(values):
        result[days:] = values[: len(values) - days]
    return result


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Divide, with NaN where ``bottom`` is not positive."""
    return top / positive(bottom)


def positive(values: np.ndarray) -> np.ndarray:
    """Replace what is not above zero with NaN."""
    return np.where(values > 0, values, np.nan)


def total(values: np.ndarray, window: int) -> np.ndarray:
    """The sum of the last ``window`` rows."""
    return _reduce(np.add, np.where(np.isnan(values), 0.0, values), window, 0.0)


def count(values: np.ndarray, window: int, least: int | None = None) -> np.ndarray:
    """The number of values in the window; NaN below ``least``, which defaults to half of it."""
    n = total(~np.isnan(values), window)
    return np.where(n >= (window // 2 if least is None else least), n, np.nan)


def mean(values: np.ndarray, window: int, least: int | None = None) -> np.ndarray:
    return total(values, window) / count(values, window, least)


def sd(values: np.ndarray, window: int) -> np.ndarray:
    """The sample standard deviation."""
    n = count(values, window)
    variance = _variance(total(values, window) / n, total(values**2, window) / n)
    return np.sqrt(variance * n / (n - 1))


def skewness(values: np.ndarray, window: int) -> np.ndarray:
    """The third central moment over the second to the power 1.5."""
    n = count(values, window)
    squares = values**2
    m1, m2, m3 = (total(power, window) / n for power in (values, squares, squares * values))
    return ratio(m3 - m1 * (3 * m2 - 2 * m1**2), _variance(m1, m2) ** 1.5)


def highest(values: np.ndarray, window: int) -> np.ndarray:
    peak = _reduce(np.fmax, values, window, np.nan)
    return np.where(np.isnan(count(values, window)), np.nan, peak)


def mean_of_highest(values: np.ndarray, window: int, n: int) -> np.ndarray:
    """The mean of the ``n`` largest values."""
    padded = np.pad(values.T, [(0, 0), (window - 1, 0)], constant_values=np.nan)
    padded[np.isnan(padded)] = -np.inf
    largest = np.sort(sliding_window_view(padded, window, axis=1))[..., -n:]
    return np.where(np.isnan(count(values, window)), np.nan, largest.mean(axis=-1).T)


def quantile(values: np.ndarray, window: int, level: float, least: int | None = None) -> np.ndarray:
    """A quantile, interpolated linearly."""
    windows = pd.DataFrame(values).rolling(window, window // 2 if least is None else least)
    return windows.quantile(level).to_numpy()


def regress(
    y: np.ndarray, x: np.ndarray, window: int, least: int | None = None
) -> RollingRegression:
    """Regress ``y`` on ``x`` over the days that have both."""
    missing = np.isnan(y + x)
    y = np.where(missing, np.nan, y)
    x = np.where(missing, np.nan, x)
    n = count(y, window, least)
    xx = x * x
    ex, ey, exx, exy, eyy, exxx, exxy = (
        total(term, window) / n for term in (x, y, xx, x * y, y * y, xx * x, xx * y)
    )
    var_x = _variance(ex, exx)
    covariance = exy - ex * ey
    slope = ratio(covariance, var_x)
    var_residual = _without_rounding(_variance(ey, eyy) - slope * covariance, eyy)
    # E[e x²] about the means, for the residual e = y - slope x.
    third = exxy - 2 * ex * covariance - ey * exx - slope * (exxx - ex * (3 * exx - 2 * ex**2))
    return RollingRegression(
        slope=slope,
        residual_sd=np.sqrt(var_residual * n / (n - 2)),
        coskewness=ratio(third, np.sqrt(var_residual) * var_x),
    )


def _variance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return _without_rounding(second - first**2, second)


def _without_rounding(variance: np.ndarray, mean_square: np.ndarray) -> np.ndarray:
    return np.where(variance <= _ROUNDING * mean_square, 0.0, variance)


def _reduce(operation: np.ufunc, values: np.ndarray, window: int, neutral: float) -> np.ndarray:
    """Reduce each window as the tail of one block of rows and the head of the next.

    Unlike a running sum this never subtracts, so a huge value leaves no trace once it has passed.
    """
    days, width = values.shape
    blocks = np.full((-(-days // window), window, width), neutral)
    blocks.reshape(-1, width)[:days] = values
    heads = operation.accumulate(blocks, axis=1)
    tails = operation.accumulate(blocks[:-1, :0:-1], axis=1)[:, ::-1]
    operation(heads[1:, :-1], tails, out=heads[1:, :-1])
    return heads.reshape(-1, width)[:days]
