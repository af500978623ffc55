"""One effect for each covariate, whatever the states."""

import numpy as np
import pandas as pd
import xarray as xr

from cryptobayes.arrays import Floats
from cryptobayes.errors import InputError
from cryptobayes.models.equation import Equation
from cryptobayes.models.fitting.fit import Fit, check_fit
from cryptobayes.models.fitting.indicators import LEVELS
from cryptobayes.models.nhpg.model import NHPG
from cryptobayes.models.series_model import SeriesModel

PER_SD = ["per_sd", "per_sd_lower", "per_sd_upper"]
PER_UNIT = ["per_unit", "per_unit_lower", "per_unit_upper"]


def effects(fit: Fit[SeriesModel], prob: float = 0.9) -> pd.DataFrame:
    """Each covariate's effect in each equation, averaged over the models and over the states.

    A state counts by the share of the dates that it holds. The effect is on

    - ``mean``: the response, in its units;
    - ``scale``: the log of the scale, so that 0.1 is about 10% more volatility;
    - ``transition``: the log odds of staying in the wildest state, or of leaving the calmest;
    - ``logit``: the log odds of the event.

    Parameters
    ----------
    fit
        Of a model of a series.
    prob
        The probability within the intervals.

    Returns
    -------
    pandas.DataFrame
        Indexed by (equation, term): the ``probability`` that it is in, and the effect ``per_sd``
        of the covariate as it enters and ``per_unit``, each with its ``lower`` and ``upper`` end.
        ``per_unit_if_included`` leaves out the draws in which it is not in.

    Examples
    --------
    >>> import cryptobayes as cb
    >>> market = cb.simulate_market(seed=1)
    >>> fit = cb.Logit(market.events, market.covariates).fit(seed=1, progressbar=False)
    >>> bool(0.5 < cb.effects(fit).loc[("logit", "equities"), "per_unit"] < 0.9)
    True
    """
    check_fit(fit, SeriesModel)
    if not 0 < prob < 1:
        raise InputError(f"prob must lie between 0 and 1, not {prob!r}.")
    model = fit.model
    spread = dict(zip(model.sample.known, model.constants.covariates.spread, strict=True))
    occupancy = _occupancy(model, fit.posterior) if isinstance(model, NHPG) else None
    rows = {}
    for equation in model.equations:
        slopes = _averaged(equation, fit.posterior, occupancy)
        is_in = equation.is_in(fit.posterior).to_numpy()
        for j, term in enumerate(equation.terms):
            if term in spread:
                draws, included = slopes[..., j], is_in[..., j]
                per_unit = np.r_[draws.mean(), np.quantile(draws, [0.5 - prob / 2, 0.5 + prob / 2])]
                if_included = draws[included].mean() if included.any() else np.nan
                effect = [*spread[term] * per_unit, *per_unit, if_included]
                rows[equation.name, term] = [included.mean(), *effect]
    index = pd.MultiIndex.from_tuples(rows, names=LEVELS)
    columns = ["probability", *PER_SD, *PER_UNIT, "per_unit_if_included"]
    return pd.DataFrame(rows.values(), index, columns)


def _occupancy(model: NHPG, posterior: xr.Dataset) -> Floats:
    """Each state's share of the dates, by (chain, draw, state)."""
    draws = model.each_draw(posterior)
    shares = [model.state_probabilities(draw, "smoothed").mean(axis=0) for draw in draws]
    return np.reshape(shares, posterior["sigma"].shape)


def _averaged(equation: Equation, posterior: xr.Dataset, occupancy: Floats | None) -> Floats:
    """An equation's coefficients by (chain, draw, term)."""
    coefficients = posterior[f"{equation.name}_coefficient"]
    if occupancy is None or "state" not in coefficients.dims:
        return coefficients.to_numpy()
    weights = occupancy
    if equation.name == "transition":
        towards_wild = np.r_[-1, np.zeros(occupancy.shape[-1] - 2), 1]
        weights = occupancy * towards_wild / (occupancy @ np.abs(towards_wild))[..., None]
    return np.vecmat(weights, coefficients.to_numpy())
