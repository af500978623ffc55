"""What covariates are expected to do next, where their values are not known."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from cryptobayes.arrays import Floats


class CovariateProcess(NamedTuple):
    """Each column's own AR(1).

    Shocks are resampled a whole row at a time, which keeps the columns' correlation and tails.
    """

    persistence: Floats  # (column,)
    shocks: Floats  # (date, column), each with its column's intercept

    @classmethod
    def measure(cls, known: ArrayLike) -> Self:
        values = np.asarray(known, float)
        last = values[:-1] - values[:-1].mean(axis=0)
        now = values[1:]
        variance = np.maximum((last**2).sum(axis=0), np.finfo(float).tiny)
        persistence = np.clip((last * (now - now.mean(axis=0))).sum(axis=0) / variance, -1, 1)
        return cls(persistence, now - persistence * values[:-1])

    def paths(self, recent: Floats, lag: int, h: int, rng: np.random.Generator) -> Floats:
        """The rows (path, h, column) that explain h periods: ``lag`` known ones, then new ones.

        ``recent`` (path, row, column) holds the last ``lag`` known rows, and at least one.
        """
        paths = np.empty((len(recent), h, recent.shape[2]))
        paths[:, :lag] = recent[:, : min(lag, h)]
        value = recent[:, -1]
        for t in range(lag, h):
            shocks = self.shocks[rng.integers(len(self.shocks), size=len(recent))]
            value = paths[:, t] = self.persistence * value + shocks
        return paths

    def filled(self, values: Floats, first: int) -> Floats:
        """``values`` (date, column), with each NaN from row ``first`` on at its expected value.

        So a level stays about where it was, and a change is about 0.
        """
        filled = values.copy()
        intercept = self.shocks.mean(axis=0)
        for t in range(first, len(filled)):
            expected = intercept + self.persistence * filled[t - 1]
            filled[t] = np.where(np.isnan(filled[t]), expected, filled[t])
        return filled
