"""From a price's closes to the moves that a model sees. Each date's uses the past alone.

Three things are no ordinary move:

- A close that repeats the last is a move smaller than a tick. As an exact 0 it would have an
  infinite density, and a model would shrink a scale to nothing in order to collect it.
- A close that goes on repeating is a halted market or a stale feed, and so is missing.
- The move across missing closes spans several periods, and is that much larger.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from cryptobayes.checks import label
from cryptobayes.errors import InputError

# A close may repeat this often and still count. That covers a weekend that was filled forward.
MOST_REPEATS = 2
# The tick is the smallest of so many earlier moves. It follows the price's level and its decimals,
# and where they are fine it is still about a tenth of a usual move.
_MOVES_PER_TICK = 10


@dataclass(frozen=True, eq=False)
class Moves:
    """A price on its calendar. All the series have the same dates."""

    log_price: pd.Series  # NaN where the close is missing or halted
    periods: pd.Series  # since the last close before it; NaN where there is no move
    within_tick: pd.Series  # stands for the unseen move where a close repeats, and is 0 elsewhere
    halted: pd.Series  # of bool

    @classmethod
    def of(cls, price: pd.Series) -> Self:
        """From positive closes, with a row for every period."""
        logs = np.log(price)
        change = logs.dropna().diff()
        repeats = (change == 0).groupby((change != 0).cumsum()).cumsum()
        # Before its first move a price has no tick, and may not be trading yet.
        not_begun = (repeats > 0) & ~(change.abs() > 0).cummax()
        halted = ((repeats > MOST_REPEATS) | not_begun).reindex(price.index, fill_value=False)
        logs = logs.mask(halted)
        position = pd.Series(np.arange(len(logs)), logs.index)[logs.notna()]
        return cls(
            log_price=logs,
            periods=position.diff().reindex(logs.index),
            within_tick=within_tick(change).reindex(logs.index, fill_value=0.0),
            halted=halted,
        )

    @classmethod
    def verbatim(cls, price: pd.Series) -> Self:
        """The same with every repeat taken as exact, and no move across a missing close."""
        logs = np.log(price)
        one_period = pd.Series(1.0, price.index).where(logs.diff().notna())
        return cls(logs, one_period, pd.Series(0.0, price.index), pd.Series(False, price.index))

    @property
    def returns(self) -> pd.Series:
        """Log returns at the scale of one period: a move over n periods is divided by √n."""
        return (self.log_price.ffill().diff() + self.within_tick) / np.sqrt(self.periods)

    def log_prices_of(self, returns: pd.Series) -> pd.Series:
        """The log prices that other :attr:`returns` would give, on their dates."""
        start = self.log_price[self.log_price.index < returns.index[0]].dropna().iloc[-1]
        moves = returns * np.sqrt(self.periods[returns.index])
        return (start + moves.fillna(0).cumsum()).where(self.log_price[returns.index].notna())


def within_tick(moves: pd.Series) -> pd.Series:
    """A value within one tick of 0 for each move that is exactly 0, and 0 for the others.

    The values are spread evenly, and depend only on the date and the moves before it.
    """
    sizes = moves[moves.abs() > 0].abs()
    tick = sizes.rolling(_MOVES_PER_TICK, min_periods=1).min().reindex(moves.index).ffill()
    uniform = pd.util.hash_array(moves.index.asi8) / 2.0**64
    return (tick * (2 * uniform - 1)).where(moves == 0).fillna(0.0)


def positive(price: pd.Series, first: pd.Timestamp | None, last: pd.Timestamp | None) -> pd.Series:
    """Refuse a price with no log from ``first`` to ``last``. Elsewhere it counts as missing."""
    modelled = price.loc[first:last]
    if len(bad := modelled[modelled <= 0]):
        raise InputError(
            f"The price is {bad.iloc[0]:g} on {label(bad.index[0])}, and its log is needed. "
            "Choose other dates with start and end, or set it to NaN."
        )
    return price.where(price > 0)
