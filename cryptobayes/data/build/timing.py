"""When each period of a coin panel is decided, opens and closes."""

import numpy as np
import pandas as pd

from cryptobayes.data.build.screens import Cleaned


class Timing:
    """For each period: the date of its return, and the rows of its opening close and decision.

    The last period lies beyond the data; it carries the instruments for a forecast.
    """

    def __init__(
        self, days: pd.DatetimeIndex, period: pd.DateOffset, skip: int, first: pd.Timestamp | None
    ) -> None:
        opens = pd.date_range(days[0] + pd.Timedelta(days=skip), days[-1], freq=period, unit="us")
        if first is not None:
            opens = opens[opens + period >= first]
        self.dates = opens + period
        self.opens = days.get_indexer(opens)
        self.decisions = self.opens - skip
        self.length = 1 if period.freqstr == "D" else 7

    def at_decision(self, values: np.ndarray) -> np.ndarray:
        return values[self.decisions]

    def growth(self, close: np.ndarray, days: int) -> np.ndarray:
        """The return over the first ``days`` of each period, NaN unless each has a close."""
        opens, returns = self.opens[:-1], np.full((len(self.opens), close.shape[1]), np.nan)
        returns[:-1] = close[opens + days] / close[opens] - 1
        for day in range(1, days):
            returns[:-1][np.isnan(close[opens + day])] = np.nan
        return returns

    def jumped(self, market: Cleaned) -> np.ndarray:
        """Whether any day of each period jumped."""
        jumped = np.zeros((len(self.opens), market.jumped.shape[1]), dtype=bool)
        for day in range(1, self.length + 1):
            jumped[:-1] |= market.jumped[self.opens[:-1] + day]
        return jumped
