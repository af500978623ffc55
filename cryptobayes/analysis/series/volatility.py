"""What a regime model expected of each date, given the earlier ones, and how surprised it was."""

import numpy as np
import pandas as pd

from cryptobayes.arrays import Floats
from cryptobayes.models.draws import Draw
from cryptobayes.models.fitting.fit import Fit, check_fit
from cryptobayes.models.nhpg.model import NHPG
from cryptobayes.samplers.kernels.nhpg.emission import LOWEST_DOF

# Each costs a pass of the filter, and this many settle an average to a fraction of a percent.
_DRAWS = 500


def volatility(fit: Fit[NHPG]) -> pd.Series:
    """The standard deviation of each date's value, given the earlier dates.

    Parameters
    ----------
    fit
        Of an NHPG. Its parameters were learned from the whole modelled span. For figures that a
        trader could have had, fit up to some date and read those of ``fit.update`` after it.

    Returns
    -------
    pandas.Series
        By date, per period and in the response's units: for a price, of its log return.

    Examples
    --------
    >>> import cryptobayes as cb
    >>> model = cb.NHPG.from_prices(cb.simulate_market(seed=1).price, states=1)
    >>> fit = model.fit(sweeps=2, seed=1, progressbar=False)
    >>> bool(0.01 < cb.volatility(fit).median() < 0.05)
    True
    """
    return _predictions(fit)["volatility"]


def residuals(fit: Fit[NHPG]) -> pd.Series:
    """Each date's value less its mean given the earlier dates, over its :func:`volatility`.

    Parameters
    ----------
    fit
        Of an NHPG.

    Returns
    -------
    pandas.Series
        By date; NaN where there is no value. If the model is right they have a mean of 0 and a
        variance of 1, and neither they nor their sizes can be predicted. Their tails may be fat.

    Examples
    --------
    >>> import cryptobayes as cb
    >>> model = cb.NHPG.from_prices(cb.simulate_market(seed=1).price, states=1)
    >>> fit = model.fit(sweeps=2, seed=1, progressbar=False)
    >>> bool(abs(cb.residuals(fit).mean()) < 0.1)
    True
    """
    table = _predictions(fit)
    return ((fit.model.sample.response - table["mean"]) / table["volatility"]).rename("residual")


def _predictions(fit: Fit[NHPG]) -> pd.DataFrame:
    """Averages over the draws: for the sd a geometric one, as it is unbounded near ν = 2."""
    check_fit(fit, NHPG)
    model = fit.model
    posterior = fit.thinned(_DRAWS).posterior
    total = sum(_mean_and_log_sd(model, draw) for draw in model.each_draw(posterior))
    mean, log_sd = np.asarray(total) / posterior["loglik"].size
    return pd.DataFrame({"mean": mean, "volatility": np.exp(log_sd)}, model.dates)


def _mean_and_log_sd(model: NHPG, draw: Draw) -> Floats:
    chances = model.state_probabilities(draw, "predicted")
    means = model.state_means(draw)
    mean = (chances * means).sum(axis=1)
    variances = model.state_scales(draw) ** 2
    if model.tails == "student":
        variances *= (LOWEST_DOF + draw["excess_dof"]) / draw["excess_dof"]
    between_states = np.nan_to_num(means - mean[:, None]) ** 2
    return np.array([mean, 0.5 * np.log((chances * (variances + between_states)).sum(axis=1))])
