"""When each period of a coin panel is decided, opens and closes."""

import numpy as np
import pandas as pd

from cryptobayes.data.calendar import Calendar


class Timing:
    """For each period: the date of its return, and the rows of its opening close and decision.

    The last period lies beyond the data; it carries the instruments for a forecast.
    """

    def __init__(
        self, days: pd.DatetimeIndex, calendar: Calendar, skip: int, first: pd.Timestamp | None
    ) -> None:
        opens = days[skip:].intersection(pd.date_range(days[0], days[-1], freq=calendar.step))
        closes = opens + calendar.step
        wanted = closes >= (days[0] if first is None else first)
        self.dates = closes[wanted]
        self.opens = days.get_indexer(opens[wanted])
        self.decisions = self.opens - skip
        self.lengths = (closes - opens)[wanted].days.to_numpy()

    def at_decision(self, values: np.ndarray) -> np.ndarray:
        return values[self.decisions]

    def returns(self, close: np.ndarray) -> np.ndarray:
        """The return over each period, NaN unless each of its days has a close."""
        return np.where(
            self.on_any_day(np.isnan(close)), np.nan, self._growth(close, self.opens[1:])
        )

    def first_day_returns(self, close: np.ndarray) -> np.ndarray:
        return self._growth(close, self.opens[:-1] + 1)

    def on_any_day(self, flags: np.ndarray) -> np.ndarray:
        """Whether each asset has a flag on any day of each period."""
        found = np.zeros((len(self.opens), flags.shape[1]), dtype=bool)
        for day in range(1, self.lengths.max(initial=0) + 1):
            found[:-1] |= flags[np.minimum(self.opens[:-1] + day, self.opens[1:])]
        return found

    def _growth(self, close: np.ndarray, until: np.ndarray) -> np.ndarray:
        returns = np.full((len(self.opens), close.shape[1]), np.nan)
        returns[:-1] = close[until] / close[self.opens[:-1]] - 1
        return returns
