"""What a coin panel takes from outside its market: equity returns and further columns."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from cryptobayes.checks import label
from cryptobayes.data.build.characteristics import CHARACTERISTICS
from cryptobayes.data.dating import Clues, Stamps, closing_days
from cryptobayes.data.frames import checked_series
from cryptobayes.data.long_frame import (
    KEYS,
    check_size,
    checked_long_frame,
    checked_names,
    with_key_columns,
)
from cryptobayes.data.periods import find_periods
from cryptobayes.errors import InputError

SOCIAL = tuple(each.needs[0] for each in CHARACTERISTICS.values() if each.group == "social")
_IN_USE = {key for name, each in CHARACTERISTICS.items() for key in (name, *each.needs)}
_RESERVED = _IN_USE.difference(SOCIAL)
_LARGEST_EQUITY_MOVE = 0.5


def lay_out_equity(equity: pd.Series, days: pd.DatetimeIndex) -> np.ndarray:
    """The (day, 1) equity return, NaN where that market was closed."""
    series = checked_series(equity, "equity").dropna()
    if series.abs().max() > _LARGEST_EQUITY_MOVE:
        raise InputError(
            f"equity is {series[series.abs().idxmax()]:g} on {label(series.abs().idxmax())}. "
            "Give daily excess returns as fractions, not prices or percentages."
        )
    if not days.isin(series.index).any():
        raise InputError(f"equity has no return from {label(days[0])} to {label(days[-1])}.")
    return series.reindex(days).to_numpy()[:, None]


def lay_out_extra(
    extra: pd.DataFrame, days: pd.DatetimeIndex, assets: pd.Index, taken: Collection[str]
) -> dict[str, np.ndarray]:
    """Spread each column over a (day, asset) array. Rows of other days or assets are ignored."""
    extra = with_key_columns(extra, "extra")
    names = checked_names([name for name in extra if name not in KEYS], "extra")
    clashes = [name for name in names if name in taken or name in _RESERVED]
    if clashes:
        raise InputError(
            f"The name {clashes[0]!r} is taken by build_panel. Rename that column of extra."
        )
    table = checked_long_frame(extra, "extra", names)
    check_size(len(assets), len(days) * len(names), "extra, with a column per day,")
    day = days.get_indexer(_days_known(table.dates))[table.day]
    asset = assets.get_indexer(table.assets)[table.asset]
    inside = (day >= 0) & (asset >= 0)
    if not inside.any():
        raise InputError(
            f"extra has none of the market's dates and assets, which run from {label(days[0])} "
            f"to {label(days[-1])} and are named like {assets[0]!r}."
        )
    columns = {name: np.full((len(days), len(assets)), np.nan) for name in names}
    for name, values in columns.items():
        values[day[inside], asset[inside]] = table.numbers(name)[inside]
    return columns


def _days_known(dates: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """Move Mondays and firsts of a month, which by custom open their periods, to those ends."""
    periods = find_periods(dates)
    if periods is None or periods.custom != "start":
        return dates
    return closing_days(Stamps.of(dates), None, Clues("extra"))
