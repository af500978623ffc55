"""Wrapped and staked copies of other coins, recognised by their price."""

import numpy as np
import pandas as pd

WINDOW, LEAST_DAYS, SHARE, BAND = 30, 10, 0.8, 0.02
# Candidates are sought among this many neighbours in the order of recent prices.
_NEIGHBOURS = 12
_RECENT = 5


def find_copies(days: pd.DatetimeIndex, close: np.ndarray, cap: np.ndarray | None) -> np.ndarray:
    """Mark each (day, asset) whose price has lately tracked that of a larger coin.

    The test runs at each Sunday's close, on the 30 days up to it, and its verdict holds for a
    week. Of two coins the original has the larger cap, or failing that the longer history.
    """
    copies, logs = np.zeros(close.shape, dtype=bool), np.log(close)
    age = np.cumsum(~np.isnan(close), axis=0, dtype=np.int32)
    for day in np.flatnonzero(days.day_of_week == 6):
        span = slice(max(day + 1 - WINDOW, 0), day + 1)
        size = np.zeros(close.shape[1]) if cap is None else np.fmax.reduce(cap[span], initial=0)
        seniority = np.argsort(np.lexsort((age[day], size)))
        first, second = _tracking_pairs(logs[span])
        copies[day : day + 7, np.where(seniority[first] < seniority[second], first, second)] = True
    return copies


def _tracking_pairs(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of columns that were within the band on most of the days that both had a price."""
    recent = logs[-_RECENT:]
    seen = np.count_nonzero(~np.isnan(recent), axis=0)
    level = np.nansum(recent, axis=0) / np.where(seen > 0, seen, np.nan)
    order = np.argsort(level, kind="stable")[: np.count_nonzero(seen)]
    first = np.concatenate([order[:-gap] for gap in range(1, _NEIGHBOURS + 1)])
    second = np.concatenate([order[gap:] for gap in range(1, _NEIGHBOURS + 1)])
    near = level[second] - level[first] < BAND
    first, second = first[near], second[near]
    gaps = np.abs(logs[:, first] - logs[:, second])
    shared = np.count_nonzero(~np.isnan(gaps), axis=0)
    tracks = (shared >= LEAST_DAYS) & ((gaps < BAND).sum(axis=0) >= SHARE * shared)
    return first[tracks], second[tracks]
