"""The dates of a forecast, and the covariates that explain them: known, given or simulated."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd

from cryptobayes.arrays import Floats
from cryptobayes.checks import label
from cryptobayes.data.calendar import Calendar
from cryptobayes.data.covariate_process import CovariateProcess
from cryptobayes.data.frames import checked_frame
from cryptobayes.data.sample import Sample
from cryptobayes.errors import InputError

_VALUES_PER_BATCH = 1_000_000


def future_dates(last: pd.Timestamp, period: Calendar, h: int) -> pd.DatetimeIndex:
    """The ``h`` dates after ``last``."""
    return period.after(last, h)


def covariate_paths(
    sample: Sample, dates: pd.DatetimeIndex, given: pd.DataFrame | None, rng: np.random.Generator
) -> Iterator[Floats]:
    """An endless supply of (date, covariate) arrays, whose rows explain ``dates``."""
    known = sample.known.to_numpy(float)
    if given is None:
        return continuations(known, sample.lag, len(dates), rng)
    needed = dates[: max(len(dates) - sample.lag, 0)]
    given = checked_frame(given, "covariates", intraday=sample.period.intraday)
    ahead = given.reindex(needed, columns=sample.known.columns)
    incomplete = ahead.columns[ahead.isna().any()]
    if len(incomplete):
        column = incomplete[0]
        raise InputError(
            f"covariates must give {column!r} from {label(needed[0])} to {label(needed[-1])}; "
            f"it is missing at {label(ahead.index[ahead[column].isna()][0])}."
        )
    rows = np.vstack([known[len(known) - sample.lag :], ahead.to_numpy(float)])
    return itertools.repeat(rows[: len(dates)])


def continuations(known: Floats, lag: int, h: int, rng: np.random.Generator) -> Iterator[Floats]:
    """An endless supply of simulated paths from the end of ``known``."""
    process = CovariateProcess.measure(known)
    last = known[-max(lag, 1) :]
    batch = min(1_000, 1 + _VALUES_PER_BATCH // (h * known.shape[1] + 1))
    while True:
        yield from process.paths(np.broadcast_to(last, (batch, *last.shape)), lag, h, rng)
