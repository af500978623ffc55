"""Whether newer data continue a series, or are some other series."""

import numpy as np
import pandas as pd

from cryptobayes.checks import label
from cryptobayes.errors import InputError

# Two vendors of one series differ by much less than its mean move, and two series by about as much
# or far more.
_SHARE_OF_A_MOVE = 0.5
# No revision of a provisional close changes it by this factor.
_LARGEST_REVISION = 5.0


def check_overlap(older: pd.Series, newer: pd.Series, name: str, settled: pd.Timestamp) -> None:
    """Refuse ``newer`` if it disagrees with ``older`` on most of their dates before ``settled``."""
    if (gap := _disagreement(older, newer, settled)) is not None:
        raise _another_series(older, newer, name, gap)


def check_price_overlap(older: pd.Series, newer: pd.Series, settled: pd.Timestamp) -> None:
    """The same for prices, whose later closes may be revised, but not beyond recognition."""
    old, new = (np.log(each[each > 0]) for each in (older, newer))
    gap = _disagreement(old, new, settled)
    revisions = (new - old).abs().dropna()
    if gap is None and revisions.min() > np.log(_LARGEST_REVISION):
        gap = revisions
    if gap is not None:
        raise _another_series(older, newer, "the price", gap)


def _disagreement(older: pd.Series, newer: pd.Series, settled: pd.Timestamp) -> pd.Series | None:
    """The distances between the two, if they are too large."""
    gap = (newer - older[older.index < settled]).abs().dropna()
    if gap.empty:
        return None
    return gap if gap.median() > _SHARE_OF_A_MOVE * older.dropna().diff().abs().mean() else None


def _another_series(older: pd.Series, newer: pd.Series, name: str, gap: pd.Series) -> InputError:
    date = gap.index[gap >= gap.median()][-1]
    return InputError(
        f"The newer data disagree with {name} as the fit has it, over the {len(gap):,} date(s) "
        f"that they share: {newer[date]:g} against {older[date]:g} on {label(date)}. Pass the same "
        "series in the same units, or fit a new model."
    )
