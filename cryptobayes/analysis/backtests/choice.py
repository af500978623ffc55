"""Choose a model's size by how well it predicts."""

import dataclasses
import functools
import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
from pandas.api.types import is_hashable, is_list_like

from cryptobayes.analysis.backtests.run import scoring_of, split_dates
from cryptobayes.analysis.backtests.scoring import diebold_mariano
from cryptobayes.analysis.backtests.series import check_lag
from cryptobayes.analysis.refits import fit_each
from cryptobayes.data.calendar import DateLike
from cryptobayes.errors import InputError
from cryptobayes.models.base import Model, check_model
from cryptobayes.models.fitting.fit import Fit
from cryptobayes.models.series_model import SeriesModel
from cryptobayes.parallel.failures import Failure, attempt

_FIXED = {"y", "panel", "threshold", "response", "own_history", "generated", "constants"}


def choose(
    model: Model, start: DateLike, end: DateLike | None = None, **options: Any
) -> pd.DataFrame:
    """Fit variants of a model on the dates before ``start``, and rank them on those that follow.

    Parameters
    ----------
    model
        A built-in model, or one of your own.
    start, end
        The first and last dates to score.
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
        A variant that cannot be fitted is left out, and ``attrs["failed"]`` has the reason.

    Examples
    --------
    >>> import cryptobayes as cb
    >>> market = cb.simulate_market(seed=1)
    >>> model = cb.Logit.from_prices(market.price, market.covariates, start="2023")
    >>> table = cb.choose(model, "2024", lag=[1, 2], seed=1, cores=1, progressbar=False)
    >>> list(table.index)
    [1, 2]
    """
    check_model(model)
    names = [field.name for field in dataclasses.fields(model) if field.name in options]
    variants = _variants({name: options.pop(name) for name in names})
    dates, first = split_dates(model, start, end)
    models = {
        key: attempt(model.varied, start=dates[0], end=dates[first - 1], **changes)
        for key, changes in variants.items()
    }
    for variant in models.values():
        if isinstance(variant, SeriesModel):
            check_lag(variant, [1])
        elif not isinstance(variant, Failure):
            scoring_of(variant).check(variant, [1])
    score = functools.partial(Fit.log_predictive, end=dates[-1])
    scores = fit_each(models, score, description="Variants", **options)
    table = _compare(list(scores.values())).set_axis(_index(list(scores), names))
    table.attrs["failed"] = scores.failed
    return table.sort_values("log_score", ascending=False)


def _variants(values: dict[str, Any]) -> dict[Any, dict[str, Any]]:
    """The changes that make each variant, by its label in the table."""
    if not values or not all(is_list_like(each) and len(each) for each in values.values()):
        raise InputError(
            "Give a list of values to try, such as states=[2, 3] or factors=[1, 2, 4]."
        )
    for name in values:
        if name in _FIXED:
            raise InputError(
                f"{name} changes what is predicted, or the other defaults. "
                "Backtest each model instead."
            )
    labelled = [_by_label(each) for each in values.values()]
    variants = {}
    for combination in itertools.product(*(each.items() for each in labelled)):
        labels, chosen = zip(*combination, strict=True)
        variants[labels if len(labels) > 1 else labels[0]] = dict(zip(values, chosen, strict=True))
    return variants


def _by_label(values: Iterable[Any]) -> dict[Any, Any]:
    """One argument's values. One whose label is taken gets its position in the list as well."""
    labelled = {}
    for position, value in enumerate(values):
        name = _label(value)
        labelled[f"{name} #{position}" if name in labelled else name] = value
    return labelled


def _label(value: Any) -> Any:
    """A value as an index can hold it: a list as a tuple, a frame as the tuple of its columns."""
    if is_list_like(value) and not isinstance(value, Mapping):
        return tuple(map(_label, value))
    return value if is_hashable(value) else repr(value)


def _index(labels: list[Any], names: list[str]) -> pd.Index:
    if len(names) == 1:
        return pd.Index(labels, name=names[0], tupleize_cols=False)
    # pandas would sort each level, which labels of mixed types do not allow.
    columns = [pd.Index(level, tupleize_cols=False) for level in zip(*labels, strict=True)]
    codes, levels = zip(*(column.factorize() for column in columns), strict=True)
    return pd.MultiIndex(levels, codes, names=names)


def _compare(scores: list[pd.Series]) -> pd.DataFrame:
    """A row for each series of log scores, over the dates that all of them cover."""
    by_date = pd.concat(scores, axis=1, ignore_index=True).dropna()
    best = by_date[by_date.mean().idxmax()]
    return pd.DataFrame(
        {"log_score": each.mean(), **diebold_mariano(each - best)} for _, each in by_date.items()
    )
