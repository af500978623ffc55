"""Least squares with Newey and West's standard errors."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from cryptobayes.arrays import Floats


class NeweyWestFit(NamedTuple):
    """By term, the intercept first."""

    estimate: Floats
    se: Floats
    t: Floats
    p_value: Floats  # two-sided, from the normal distribution


def newey_west(y: ArrayLike, X: ArrayLike | None, lags: int) -> NeweyWestFit:
    """Regress ``y`` on an intercept and ``X``, allowing for ``lags`` of autocorrelation."""
    # statsmodels takes a second to import, which most users of the analyses need not wait for.
    from statsmodels.regression.linear_model import OLS

    values = np.asarray(y)
    design = np.ones((len(values), 1))
    if X is not None:
        design = np.column_stack([design, X])
    result = OLS(values, design).fit(cov_type="HAC", cov_kwds={"maxlags": lags})
    with np.errstate(invalid="ignore"):
        t = result.params / result.bse
    return NeweyWestFit(estimate=result.params, se=result.bse, t=t, p_value=2 * ndtr(-np.abs(t)))
