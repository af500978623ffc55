"""Wrapped and staked copies of other coins, recognised by their price."""

import numpy as np
import pandas as pd

WINDOW = 30
LEAST_DAYS = 10
# A copy's log price is within BAND of the original's on this share of the window's days.
SHARE = 0.8
BAND = 0.02
# A known copy stays one while it is this near on half of the days: thin trading blurs a peg.
LOOSE_SHARE = 0.5
LOOSE_BAND = 0.1
# Candidates are sought among this many neighbours in the order of recent prices.
_NEIGHBOURS = 12
_RECENT = 5


def find_copies(days: pd.DatetimeIndex, close: np.ndarray, cap: np.ndarray | None) -> np.ndarray:
    """Mark each (day, asset) whose price has lately tracked that of a larger coin.

    The test runs at each Sunday's close, on the 30 days up to it, and its verdict holds for a
    week. Of two coins the original has the larger cap, or failing that the longer history.
    """
    copies = np.zeros(close.shape, dtype=bool)
    logs = np.log(close)
    age = np.cumsum(~np.isnan(close), axis=0, dtype=np.int32)
    pairs = np.empty((2, 0), dtype=np.intp)
    for day in np.flatnonzero(days.day_of_week == 6):
        span = slice(max(day + 1 - WINDOW, 0), day + 1)
        size = np.zeros(close.shape[1]) if cap is None else np.fmax.reduce(cap[span], initial=0)
        seniority = np.argsort(np.lexsort((age[day], size)))
        found = _tracking(logs[span], _neighbours(logs[span]), SHARE, BAND)
        kept = _tracking(logs[span], pairs, LOOSE_SHARE, LOOSE_BAND)
        pairs = np.unique(np.sort(np.hstack([found, kept]), axis=0), axis=1)
        first, second = pairs
        copies[day : day + 7, np.where(seniority[first] < seniority[second], first, second)] = True
    return copies


def _neighbours(logs: np.ndarray) -> np.ndarray:
    """The pairs of columns, as (2, pair), whose recent prices are within the band."""
    recent = logs[-_RECENT:]
    seen = np.count_nonzero(~np.isnan(recent), axis=0)
    level = np.nansum(recent, axis=0) / np.where(seen > 0, seen, np.nan)
    order = np.argsort(level, kind="stable")[: np.count_nonzero(seen)]
    first = np.concatenate([order[:-gap] for gap in range(1, _NEIGHBOURS + 1)])
    second = np.concatenate([order[gap:] for gap in range(1, _NEIGHBOURS + 1)])
    return np.array([first, second])[:, level[second] - level[first] < BAND]


def _tracking(logs: np.ndarray, pairs: np.ndarray, share: float, band: float) -> np.ndarray:
    """Those that were within ``band`` on that share of the days on which both had a price."""
    gaps = np.abs(logs[:, pairs[0]] - logs[:, pairs[1]])
    shared = np.count_nonzero(~np.isnan(gaps), axis=0)
    return pairs[:, (shared >= LEAST_DAYS) & ((gaps < band).sum(axis=0) >= share * shared)]
