"""Which regime each date is in, how regimes change, and how long they last."""

from collections.abc import Callable
from typing import Literal

import numpy as np
import pandas as pd

from cryptobayes.arrays import Floats
from cryptobayes.checks import check_choice
from cryptobayes.errors import InputError
from cryptobayes.models.draws import DRAW_DIMS, Draw, by_draw, summarise
from cryptobayes.models.fitting.fit import Fit, check_fit
from cryptobayes.models.nhpg.model import NHPG
from cryptobayes.samplers.kernels.nhpg.filtering import smoothed

type Kind = Literal["predicted", "filtered", "smoothed"]


def _average(fit: Fit[NHPG], value: Callable[[Draw], Floats]) -> Floats:
    check_fit(fit, NHPG)
    posterior = fit.posterior
    return np.asarray(sum(map(value, fit.model.each_draw(posterior)))) / posterior["loglik"].size


def _check_kind(kind: Kind) -> None:
    check_choice(kind, "kind", ("predicted", "filtered", "smoothed"))


def regimes(fit: Fit[NHPG], kind: Kind) -> pd.DataFrame:
    """The probability of each state (columns, calmest first) at each modelled date.

    Parameters
    ----------
    kind
        Which values of the series a date's probabilities use: those before it ("predicted"),
        those up to it ("filtered"), or all of them ("smoothed"), which sees the future. All
        three average over parameters that were learned from the whole modelled span.
    """
    _check_kind(kind)
    chances = _average(fit, lambda draw: fit.model.state_probabilities(draw, kind))
    return pd.DataFrame(chances, fit.model.dates).rename_axis(columns="state")


def fitted(fit: Fit[NHPG], kind: Kind) -> pd.Series:
    """The posterior mean of each date's regression, over states weighed as in :func:`regimes`."""
    _check_kind(kind)

    def mean(draw: Draw) -> Floats:
        return (fit.model.state_probabilities(draw, kind) * fit.model.state_means(draw)).sum(axis=1)

    return pd.Series(_average(fit, mean), fit.model.dates, name="fitted")


def transition_probabilities(fit: Fit[NHPG]) -> pd.DataFrame:
    """The posterior mean of P(s_t = to | s_{t-1} = from): a row per date t, columns (from, to)."""
    mean = _average(fit, lambda draw: fit.model.run_filter(draw).transition)
    pairs = pd.MultiIndex.from_product([range(len(mean))] * 2, names=["from", "to"])
    return pd.DataFrame(mean.reshape(len(pairs), -1).T, fit.model.dates, pairs).iloc[1:]


def durations(fit: Fit[NHPG]) -> pd.DataFrame:
    """How long each state lasts, in periods, and how much of the span it occupies.

    The expected duration is one over the chance of leaving, averaged over the dates spent in the
    state. Its mean is infinite if a state is hardly ever left, so the table gives quantiles.
    """
    check_fit(fit, NHPG)
    model, posterior = fit.model, fit.posterior
    if model.states == 1:
        raise InputError("With states=1 there are no regimes, and so no durations.")
    values = []
    for draw in model.each_draw(posterior):
        filtered = model.run_filter(draw)
        here = smoothed(filtered).T + np.finfo(float).tiny
        leaving = 1 - np.diagonal(filtered.transition)[1:]
        chance = np.average(leaving, axis=0, weights=here[:-1])
        values.append([1 / np.maximum(chance, np.finfo(float).eps), here.mean(axis=0)])
    draws = by_draw(values, posterior, measure=["duration", "occupancy"], state=range(model.states))
    table = summarise(draws.sel(measure="duration"), (0.05, 0.5, 0.95)).drop(columns="mean")
    return table.assign(occupancy=draws.sel(measure="occupancy").mean(DRAW_DIMS).to_series())
