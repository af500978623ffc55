"""The dates of a forecast, and the covariates that explain them: known, given or simulated."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd

from cryptobayes.data.checks import checked_frame, label
from cryptobayes.data.sample import Sample
from cryptobayes.errors import InputError
from cryptobayes.samplers.kernels.compiler import Floats

_VALUES_PER_BATCH = 1_000_000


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
    """Paths of ``h`` rows: the last ``lag`` known rows, then simulated ones.

    Each column follows its own AR(1). Residuals are resampled a whole row at a time, which keeps
    the columns' correlation and their tails.
    """
    last, now = known[:-1] - known[:-1].mean(axis=0), known[1:]
    variance = np.maximum((last**2).sum(axis=0), np.finfo(float).tiny)
    persistence = np.clip((last * (now - now.mean(axis=0))).sum(axis=0) / variance, -1, 1)
    shocks = now - persistence * known[:-1]
    batch = min(1_000, 1 + _VALUES_PER_BATCH // (h * known.shape[1] + 1))
    while True:
        paths, value = np.empty((batch, h, known.shape[1])), known[-1]
        paths[:, :lag] = known[len(known) - lag :][:h]
        for t in range(lag, h):
            value = paths[:, t] = persistence * value + rng.choice(shocks, batch)
        yield from paths
