"""Join an answer to the rows that a file already holds, so that none of them is lost."""

import numpy as np
import pandas as pd

from cryptobayes.errors import InputError

# Revisions move a few values a little. Another unit, vendor or dating moves most of them.
_MAX_MEDIAN_DIFFERENCE = 0.01


def merge(answer: pd.DataFrame, stored: pd.DataFrame, delay: int) -> pd.DataFrame:
    """The answer's values, and the stored ones where it has none.

    The first column tells whether both are the same series. The answer's dates are ``delay`` days
    later than the source's own, which the stored rows may still have.
    """
    delayed = stored.shift(delay, freq="D")
    if _median_difference(answer, delayed) < _median_difference(answer, stored):
        stored = delayed
    merged = answer.combine_first(stored)[answer.columns]
    n_kept = count_values(merged) - count_values(answer)
    if n_kept > 0 and _median_difference(answer, stored) > _MAX_MEDIAN_DIFFERENCE:
        raise InputError(
            "The answer is shorter than the file, and does not match it. "
            "Move the file away to accept the answer."
        )
    return merged


def count_values(table: pd.DataFrame) -> int:
    """The number of cells that are not missing."""
    return int(table.count().sum())


def _median_difference(answer: pd.DataFrame, stored: pd.DataFrame) -> float:
    """Relative, over the dates that both have; infinite if there are none."""
    new, old = answer.iloc[:, 0].align(stored.iloc[:, 0], join="inner")
    if new.empty:
        return np.inf
    relative = (new - old).abs() / np.maximum(new.abs(), old.abs())
    return float(relative.where(new != old, 0).median())
