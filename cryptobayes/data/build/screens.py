"""Which values of a coin market are believed, and which coins are eligible at each close.

Arrays are (day, asset). Row t of every result uses rows up to t alone.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cryptobayes.data.build import rolling
from cryptobayes.data.build.copies import find_copies
from cryptobayes.data.build.rolling import positive, shift

type Columns = dict[str, np.ndarray]

MAX_RETURN = 1.5
MAX_DOLLARS = 1e14
MAX_TURNOVER = 1000
MAX_RANGE = 10
# A cap counts as traded from this turnover; an untraded one may be this share of the traded total.
MIN_TURNOVER = 1e-4
MAX_UNTRADED_SHARE = 0.01


class Limits(NamedTuple):
    """The user's conditions for a coin to be eligible."""

    min_volume: float
    min_cap: float
    min_history: int
    stablecoins: bool
    copies: bool


class Cleaned(NamedTuple):
    """Columns with NaN for what is not believed, and masks of what was blanked."""

    columns: Columns
    listed: np.ndarray
    jumped: np.ndarray
    blanked: Columns


def clean(raw: Columns, listed: np.ndarray) -> Cleaned:
    """Blank impossible and absurd values; ``listed`` marks the cells that have a row.

    The close that ends a jump is blanked too, or its collapse next day would pass for a return.
    """
    columns = {name: _possible(name, values) for name, values in raw.items()}
    jumped = columns["close"] / shift(columns["close"], 1) - 1 > MAX_RETURN
    columns["close"][jumped] = np.nan
    blanked = {}
    unknown = np.broadcast_to(np.nan, listed.shape)
    volume = columns.get("volume", unknown)
    cap = columns.get("market_cap", unknown)
    if "volume" in columns:
        blanked["absurd volume"] = (volume > MAX_DOLLARS) | (volume > MAX_TURNOVER * cap)
        volume[blanked["absurd volume"]] = np.nan
    if "market_cap" in columns:
        blanked["absurd market cap"] = _absurd_caps(cap, volume)
        cap[blanked["absurd market cap"]] = np.nan
    if "high" in columns and "low" in columns:
        high, low = columns["high"], columns["low"]
        absurd = (high < low) | (high > MAX_RANGE * low)
        blanked["absurd high or low"] = absurd
        high[absurd] = low[absurd] = np.nan
    return Cleaned(columns, listed, jumped, blanked)


def _possible(name: str, values: np.ndarray) -> np.ndarray:
    if name in ("close", "high", "low", "market_cap"):
        return positive(values)
    # Vendors write zero for every coin on days for which they have no such figure.
    reported = (values > 0).any(axis=1, keepdims=True)
    return np.where(reported & (values >= 0), values, np.nan)


def _absurd_caps(cap: np.ndarray, volume: np.ndarray) -> np.ndarray:
    """Caps that would move the market's return although almost nothing trades at their price."""
    impossible = cap > MAX_DOLLARS
    traded = np.sum(cap, axis=1, keepdims=True, where=(volume >= MIN_TURNOVER * cap) & ~impossible)
    untraded = volume < MIN_TURNOVER * cap
    return impossible | (untraded & (cap > MAX_UNTRADED_SHARE * positive(traded)))


def ineligible(days: pd.DatetimeIndex, market: Cleaned, limits: Limits) -> Columns:
    """Masks of the coins that fail each condition, in the order in which they are counted."""
    close = market.columns["close"]
    volume = market.columns.get("volume")
    failed = {"price has just jumped": market.jumped, "no price": np.isnan(close)}
    failed["short history"] = np.cumsum(~np.isnan(close), axis=0) < limits.min_history
    if volume is not None:
        failed["zero volume"] = volume == 0
    pegged = _pegged(close)
    if not limits.stablecoins:
        failed["stable or frozen price"] = pegged
    if not limits.copies:
        floating = np.where(pegged, np.nan, close)
        cap = market.columns.get("market_cap")
        failed["copy of a larger coin"] = find_copies(days, floating, cap) & ~pegged
    if volume is not None and limits.min_volume:
        failed["below min_volume"] = ~(usual_volume(volume) >= limits.min_volume)
    if limits.min_cap:
        failed["below min_cap"] = ~(market.columns["market_cap"] >= limits.min_cap)
    return failed


def usual_volume(volume: np.ndarray) -> np.ndarray:
    """The median of the last 30 days."""
    return rolling.quantile(volume, 30, 0.5, 1)


def _pegged(close: np.ndarray) -> np.ndarray:
    """On four days in five of the last 90, the price was within 3% of 1 or moved under 0.5%."""
    pegged = np.zeros(close.shape, dtype=bool)
    for distance, limit in ((close - 1, 0.03), (close / shift(close, 1) - 1, 0.005)):
        near = np.where(np.isnan(distance), np.nan, np.abs(distance) < limit)
        pegged |= rolling.mean(near, 90, least=10) >= 0.8
    return pegged


def market_return(columns: Columns, eligible: np.ndarray) -> np.ndarray:
    """The (day, 1) return of the coins eligible the day before, weighted by their caps then.

    On a day when none of them has a cap, the weights are equal.
    """
    returns = columns["close"] / shift(columns["close"], 1) - 1
    held = shift(eligible, 1, False) & ~np.isnan(returns)
    equal = _weighted_mean(returns, np.ones((1, 1)), held)
    if "market_cap" not in columns:
        return equal
    weighted = _weighted_mean(returns, shift(columns["market_cap"], 1), held)
    return np.where(np.isnan(weighted), equal, weighted)


def market_turnover(columns: Columns, eligible: np.ndarray) -> np.ndarray:
    """The (day, 1) volume of the eligible coins over their market cap."""
    if "volume" not in columns or "market_cap" not in columns:
        return np.full((len(eligible), 1), np.nan)
    cap = columns["market_cap"]
    return _weighted_mean(columns["volume"] / cap, cap, eligible)


def _weighted_mean(values: np.ndarray, weights: np.ndarray, among: np.ndarray) -> np.ndarray:
    terms = values * weights
    among = among & ~np.isnan(terms)
    # Summed in sequence, so that a coin listed later cannot change the rounding of earlier days.
    top, bottom = (np.where(among, x, 0.0).cumsum(axis=1)[:, -1:] for x in (terms, weights))
    return rolling.ratio(top, bottom)
