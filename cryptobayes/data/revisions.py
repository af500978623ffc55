"""Join newer data to those that a model holds, and refuse any that are some other series."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from cryptobayes.checks import label
from cryptobayes.data.calendar import Calendar
from cryptobayes.errors import InputError

# Two vendors of one series differ by much less than its mean move, and two series by about as much
# or far more.
_SHARE_OF_A_MOVE = 0.5
# No revision of a close changes it by this factor, and only a collapse does from one to the next.
_LARGEST_CHANGE = 5.0


def joined(older: pd.Series, newer: pd.Series, calendar: Calendar, last: pd.Timestamp) -> pd.Series:
    """``newer`` after ``older``, which is modelled up to ``last``. The newer values win."""
    # Values beyond the modelled dates serve only to fill the time up to the newer ones.
    kept = older.loc[: max([last, *newer.index[:1]])]
    # A last row that came a day before its period's end gives way to the row from that end.
    end = calendar.on_grid(last)
    if end > last and end in newer.index:
        kept = kept.drop(last)
    series = newer.combine_first(kept).rename(older.name)
    found = Calendar.infer(series.index, "the updated series")
    if found.name != calendar.name:
        raise InputError(f"The newer data are {found.name}, but the model is {calendar.name}.")
    return series


def joined_bars(older: pd.DataFrame, newer: pd.DataFrame, needed: Collection[str]) -> pd.DataFrame:
    """The same for bars. If any are new, they must have the ``needed`` columns."""
    lacking = [name for name in needed if name not in newer]
    if lacking and not newer.index.isin(older.index).all():
        raise InputError(
            f"This model was fitted on bars, but the newer data have no {lacking[0]}. Pass newer "
            "bars, as cb.read_bars gives them."
        )
    return newer.combine_first(older)[older.columns]


def check_overlap(older: pd.Series, newer: pd.Series, name: str, settled: pd.Timestamp) -> None:
    """Refuse ``newer`` if it disagrees with ``older`` on most of their dates before ``settled``."""
    if (gap := _disagreement(older, newer, settled)) is not None:
        raise _another_series(older, newer, name, gap)


def check_price_overlap(older: pd.Series, newer: pd.Series, settled: pd.Timestamp) -> None:
    """The same for prices, whose later closes may be revised, but not beyond recognition."""
    old, new = (np.log(each[each > 0]) for each in (older, newer))
    if (gap := _disagreement(old, new, settled)) is not None:
        raise _another_series(older, newer, "the price", gap)
    revisions = (new - old).abs().dropna()
    if revisions.min() > np.log(_LARGEST_CHANGE):
        raise _another_series(older, newer, "the price", revisions)
    if (
        revisions.empty
        and len(new)
        and abs(new.iloc[0] - old.asof(new.index[0])) > np.log(_LARGEST_CHANGE)
    ):
        raise InputError(
            f"The newer prices begin at {np.exp(new.iloc[0]):g} on {label(new.index[0])}, after "
            f"{np.exp(old.asof(new.index[0])):g} in the fit. If it is the same coin, pass some of "
            "the earlier closes too, which shows that."
        )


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
