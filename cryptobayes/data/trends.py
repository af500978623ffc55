"""Trending covariates as distances from their own trailing mean.

An index in levels leaves any training range within a few years, and fits any other slow series by
chance. Its distance from its recent mean does neither.
"""

import numpy as np
import pandas as pd

from cryptobayes.arrays import Flags, Floats
from cryptobayes.data.calendar import DAY, Calendar
from cryptobayes.data.covariate_process import CovariateProcess

# A covariate trends if its autocorrelation is above this.
TRENDING = 0.9
_HALF_LIFE_DAYS = 60
_SHORTEST_HALF_LIFE = 12  # periods


def persistence(covariates: pd.DataFrame) -> Floats:
    """Each column's autocorrelation from one new value to the next.

    A monthly return that is carried through its month does not trend, and nor does a dummy.
    """
    found = np.zeros(covariates.shape[1])
    for j, values in enumerate(covariates.to_numpy(float).T):
        new = values[np.diff(values, prepend=np.nan) != 0]
        if len(np.unique(new)) > 2:
            (found[j],) = CovariateProcess.measure(new[:, None]).persistence
    return found


def half_life(calendar: Calendar) -> pd.Timedelta:
    """Of the trailing mean."""
    return DAY * round(max(_HALF_LIFE_DAYS, _SHORTEST_HALF_LIFE * 365 / calendar.periods_per_year))


def trailing_means(
    rows: pd.DataFrame, earlier: pd.DataFrame, trending: Flags, calendar: Calendar
) -> pd.DataFrame:
    """Each ``trending`` column's weighted mean up to each of ``rows``, and 0 for the others.

    The rows of ``earlier`` that come before them warm the means up.
    """
    means = pd.DataFrame(0.0, rows.index, rows.columns)
    names = rows.columns[trending]
    if len(names):
        whole = pd.concat([earlier.loc[earlier.index < rows.index[0], names], rows[names]])
        means[names] = whole.ewm(halflife=half_life(calendar), times=whole.index).mean()
    return means
