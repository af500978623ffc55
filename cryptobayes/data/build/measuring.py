"""Which characteristics a coin panel has, and their values on its rows."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

import numpy as np

from cryptobayes.data.build import screens
from cryptobayes.data.build.characteristics import (
    CHARACTERISTICS,
    Characteristic,
    CoinHistory,
    as_given,
)
from cryptobayes.data.long_frame import checked_groups
from cryptobayes.data.panel.cross_sections import MARKET_CAP, USUAL_VOLUME, ColumnPart
from cryptobayes.errors import InputError

_COINS_PER_BATCH = 64
# Every window's length divides this, so a batch that starts on a multiple rounds as the whole does.
_ALIGNMENT = 180


def unavailable(columns: Collection[str], frequency: str) -> dict[str, str]:
    """The paper's characteristics that cannot be built, with the reason for each."""
    reasons = {} if frequency == "daily" else {"r2_1": "daily panels only"}
    for name, characteristic in CHARACTERISTICS.items():
        if absent := [column for column in characteristic.needs if column not in columns]:
            reasons[name] = f"no {' or '.join(absent)}"
    return reasons


def characteristics_of(
    left_out: Collection[str], own: tuple[str, ...], groups: Mapping[str, Sequence[str]] | None
) -> dict[str, Characteristic]:
    """The paper's that can be built, and then the user's."""
    table = {name: each for name, each in CHARACTERISTICS.items() if name not in left_out}
    group_of = {name: key for key, names in checked_groups(groups, own).items() for name in names}
    clashes = sorted(table.keys() & group_of.values())
    if clashes:
        raise InputError(f"The group {clashes[0]!r} is named like a characteristic. Rename it.")
    return table | {name: as_given(group_of[name], name) for name in own}


def groups_of(table: Mapping[str, Characteristic]) -> dict[str, tuple[str, ...]]:
    groups: dict[str, tuple[str, ...]] = {}
    for name, each in table.items():
        groups[each.group] = (*groups.get(each.group, ()), name)
    return groups


def _formulas(
    table: Mapping[str, Characteristic], columns: Collection[str]
) -> dict[int, Callable[[CoinHistory], np.ndarray]]:
    """By the column that each fills: the characteristics, then the facts known beforehand."""
    formulas = dict(enumerate(each.compute for each in table.values()))
    if "market_cap" in columns:
        formulas[len(table) + MARKET_CAP] = lambda h: h["market_cap"]
    if "volume" in columns:
        formulas[len(table) + USUAL_VOLUME] = lambda h: screens.usual_volume(h["volume"])
    return formulas


def measure(
    columns: screens.Columns,
    listed: np.ndarray,
    eligible: np.ndarray,
    table: Mapping[str, Characteristic],
    row_at: np.ndarray,
) -> Iterator[ColumnPart]:
    """Yield each characteristic, for the panel's row at each (day, asset), which is -1 if none.

    Coins of similar age go in one batch, which skips the years before any of them was listed.
    """
    returns = screens.market_return(columns, eligible)
    turnover = screens.market_turnover(columns, eligible)
    born = listed.argmax(axis=0)
    by_age = np.argsort(born, kind="stable")
    for coins in np.split(by_age, range(_COINS_PER_BATCH, len(by_age), _COINS_PER_BATCH)):
        rows = row_at.take(coins, axis=1)
        days = np.flatnonzero((rows >= 0).any(axis=1))
        if not len(days):
            continue
        span = slice(born[coins[0]] // _ALIGNMENT * _ALIGNMENT, days[-1] + 1)
        part = {
            name: values[span] if name == "equity" else values[span].take(coins, axis=1)
            for name, values in columns.items()
        }
        history = CoinHistory(part, returns[span], turnover[span])
        wanted = rows[span] >= 0
        rows = rows[span][wanted]
        for column, formula in _formulas(table, columns).items():
            yield rows, column, formula(history)[wanted]
