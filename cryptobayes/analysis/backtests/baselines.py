"""What a quant would forecast a price with: a random walk, and GARCH(1,1) with Student-t shocks."""

import warnings
from typing import NamedTuple

import numpy as np
from arch import arch_model
from scipy import stats

from cryptobayes.arrays import Floats


class Predictive(NamedTuple):
    """A forecaster's predictive distribution from each origin."""

    totals: Floats  # (origin, horizon, draw): of the series' change over each horizon
    log_score: Floats  # (origin,): the exact log density of the next change


def random_walk(
    past: Floats, later: Floats, horizons: list[int], draws: int, rng: np.random.Generator
) -> Predictive:
    """Independent Gaussian changes, with the mean and sd of the training changes ``past``.

    ``later`` holds the change after each origin.
    """
    mean = np.nanmean(past)
    sd = np.nanstd(past, ddof=1)
    h = np.array(horizons)[:, None]
    shocks = rng.standard_normal((len(later), len(horizons), draws))
    return Predictive(h * mean + np.sqrt(h) * sd * shocks, stats.norm.logpdf(later, mean, sd))


def garch_t(
    past: Floats,
    later: Floats,
    horizons: list[int],
    draws: int,
    rng: np.random.Generator,
    persistence: float = 1.0,
) -> Predictive:
    """Estimated by ``arch`` on ``past``, then filtered forward at those parameters.

    Each period keeps the share ``persistence`` of the total so far.
    """
    past = past[np.isfinite(past)]
    unit = past.std()
    with warnings.catch_warnings(action="ignore"):
        result = arch_model(past / unit, dist="t", rescale=False).fit(
            disp="off", show_warning=False
        )
    mean, omega, alpha, beta, dof = result.params
    t_scale = np.sqrt((dof - 2) / dof)  # gives a Student-t shock the variance 1

    variance = np.empty(len(later))
    previous = result.conditional_volatility[-1] ** 2
    for t, change in enumerate(np.append(past[-1], later[:-1]) / unit):
        square = previous if np.isnan(change) else (change - mean) ** 2
        variance[t] = omega + alpha * square + beta * previous
        previous = variance[t]
    log_score = stats.t.logpdf(later, dof, unit * mean, unit * t_scale * np.sqrt(variance))

    total = np.zeros((len(later), draws))
    path_variance = variance[:, None]
    totals = []
    for h in range(1, horizons[-1] + 1):
        shock = t_scale * np.sqrt(path_variance) * rng.standard_t(dof, total.shape)
        total = persistence * total + mean + shock
        path_variance = omega + alpha * shock**2 + beta * path_variance
        if h in horizons:
            totals.append(unit * total)
    return Predictive(np.stack(totals, axis=1), log_score)


def reverting_garch_t(
    levels: Floats, origins: np.ndarray, horizons: list[int], draws: int, rng: np.random.Generator
) -> Predictive:
    """:func:`garch_t` with an AR(1) mean, for a series that may revert.

    It is estimated on ``levels`` up to the first of ``origins``, which are consecutive positions.
    """
    first = origins[0]
    changes = np.diff(levels)
    known = np.flatnonzero(np.isfinite(changes[:first]))
    slope = np.clip(np.polyfit(levels[known], changes[known], 1)[0], -2, 0)
    shocks = changes - slope * levels[:-1]
    garch = garch_t(shocks[:first], shocks[origins], horizons, draws, rng, persistence=1 + slope)
    reversion = np.outer(levels[origins], (1 + slope) ** np.array(horizons) - 1)
    return Predictive(garch.totals + reversion[..., None], garch.log_score)
