"""The dates of a forecast, and the covariates that explain them: known, given or simulated."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cryptobayes.arrays import Floats
from cryptobayes.checks import label
from cryptobayes.data.frames import checked_frame
from cryptobayes.data.sample import Sample
from cryptobayes.errors import InputError

_VALUES_PER_BATCH = 1_000_000


class CovariateProcess(NamedTuple):
    """Each column's own AR(1). Shocks are resampled a whole row at a time, which keeps the
    columns' correlation and their tails.
    """

    persistence: Floats  # (column,)
    shocks: Floats  # (date, column), each with its column's intercept

    @classmethod
    def measure(cls, known: ArrayLike) -> Self:
        values = np.asarray(known, float)
        last, now = values[:-1] - values[:-1].mean(axis=0), values[1:]
        variance = np.maximum((last**2).sum(axis=0), np.finfo(float).tiny)
        persistence = np.clip((last * (now - now.mean(axis=0))).sum(axis=0) / variance, -1, 1)
        return cls(persistence, now - persistence * values[:-1])

    def paths(self, recent: Floats, lag: int, h: int, rng: np.random.Generator) -> Floats:
        """The rows (path, h, column) that explain h periods: ``lag`` known ones, then new ones.

        ``recent`` (path, row, column) holds the last ``lag`` known rows, and at least one.
        """
        paths, value = np.empty((len(recent), h, recent.shape[2])), recent[:, -1]
        paths[:, :lag] = recent[:, : min(lag, h)]
        for t in range(lag, h):
            shocks = self.shocks[rng.integers(len(self.shocks), size=len(recent))]
            value = paths[:, t] = self.persistence * value + shocks
        return paths


def future_dates(last: pd.Timestamp, period: pd.DateOffset, h: int) -> pd.DatetimeIndex:
    """The ``h`` dates after ``last``."""
    return pd.date_range(last, periods=h + 1, freq=period, name="date")[1:]


def covariate_paths(
    sample: Sample, dates: pd.DatetimeIndex, given: pd.DataFrame | None, rng: np.random.Generator
) -> Iterator[Floats]:
    """An endless supply of (date, covariate) arrays, whose rows explain ``dates``."""
    known = sample.known.to_numpy(float)
    if given is None:
        return continuations(known, sample.lag, len(dates), rng)
    needed = dates[: max(len(dates) - sample.lag, 0)]
    ahead = checked_frame(given, "covariates").reindex(needed, columns=sample.known.columns)
    for column in ahead.columns[ahead.isna().any()]:
        raise InputError(
            f"covariates must give {column!r} from {label(needed[0])} to {label(needed[-1])}; "
            f"it is missing at {label(ahead.index[ahead[column].isna()][0])}."
        )
    rows = np.vstack([known[len(known) - sample.lag :], ahead.to_numpy(float)])
    return itertools.repeat(rows[: len(dates)])


def continuations(known: Floats, lag: int, h: int, rng: np.random.Generator) -> Iterator[Floats]:
    """An endless supply of simulated paths from the end of ``known``."""
    process, last = CovariateProcess.measure(known), known[-max(lag, 1) :]
    batch = min(1_000, 1 + _VALUES_PER_BATCH // (h * known.shape[1] + 1))
    while True:
        yield from process.paths(np.broadcast_to(last, (batch, *last.shape)), lag, h, rng)
