"""Choose a model's size by how well it predicts."""

import dataclasses
import functools
import itertools
from typing import Any

import pandas as pd

from cryptobayes.analysis.backtests.run import scoring_of, split_dates
from cryptobayes.analysis.backtests.scoring import diebold_mariano
from cryptobayes.analysis.refits import fit_each
from cryptobayes.data.calendar import DateLike
from cryptobayes.errors import InputError
from cryptobayes.models.base import Model, check_model
from cryptobayes.models.fitting.fit import Fit

_FIXED = {"y", "panel", "threshold", "response", "own_history", "simulated", "constants"}


def choose(
    model: Model, start: DateLike, end: DateLike | None = None, **options: Any
) -> pd.DataFrame:
    """Fit variants of a model on the dates before ``start``, and rank them on those that follow.

    Parameters
    ----------
    options
        A list of values for each of the model's arguments to vary, such as ``states=[2, 3, 4]``
        or ``factors=range(1, 9)``. The others are ``seed``, ``cores`` and ``progressbar``, and
        the settings of :meth:`Model.fit`.

    Returns
    -------
    pandas.DataFrame
        The best first: the mean one-step-ahead ``log_score`` per period, and its ``gain`` over the
        best, with the standard error and Diebold-Mariano p-value. Among variants that the test
        cannot tell from the best, the smallest is the safer choice.
    """
    check_model(model)
    varied = {f.name: options.pop(f.name) for f in dataclasses.fields(model) if f.name in options}
    if not varied or not all(
        pd.api.types.is_list_like(each) and len(each) for each in varied.values()
    ):
        raise InputError(
            "Give a list of values to try, such as states=[2, 3] or factors=[1, 2, 4]."
        )
    for name in varied.keys() & _FIXED:
        raise InputError(
            f"{name} changes what is predicted, or the other defaults. Backtest each model instead."
        )
    dates, first = split_dates(model, start, end)
    training, grid = (
        model.window(dates[0], dates[first - 1]),
        list(itertools.product(*varied.values())),
    )
    models = [training.varied(**dict(zip(varied, each, strict=True))) for each in grid]
    for each in models:
        scoring_of(each).check(each, [1])
    score = functools.partial(Fit.log_predictive, end=dates[-1])
    terms = pd.concat(
        fit_each(models, score, description="Variants", **options), axis=1, ignore_index=True
    )
    terms = terms.dropna()
    best = terms[terms.mean().idxmax()]
    rows = [{"log_score": each.mean(), **diebold_mariano(each - best)} for _, each in terms.items()]
    index = pd.DataFrame(grid, columns=list(varied)).set_index(list(varied)).index
    return pd.DataFrame(rows, index).sort_values("log_score", ascending=False)
