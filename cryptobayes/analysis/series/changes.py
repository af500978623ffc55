"""Whether a covariate's effect changed at a given date."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cryptobayes.analysis.series.effects import PER_SD, PER_UNIT, effects
from cryptobayes.checks import label
from cryptobayes.data.calendar import DateLike, parse_span
from cryptobayes.errors import InputError
from cryptobayes.models.base import check_model
from cryptobayes.models.fitting.evidence import bayes_factor, verdicts
from cryptobayes.models.fitting.fit import finished
from cryptobayes.models.fitting.indicators import LEVELS
from cryptobayes.models.nhpg.model import NHPG
from cryptobayes.models.series_model import SeriesModel

_FEWEST_PERIODS = 10  # between two dates of change, and before the first and after the last


def changes(
    model: SeriesModel, at: DateLike | Sequence[DateLike], *, prob: float = 0.9, **settings: Any
) -> pd.DataFrame:
    """Whether each covariate's effect changed at given dates, and by how much.

    Separate fits of each period cannot say: an inclusion probability rises and falls with the
    period's length and noise while the effect stays the same. This is one fit, in which each change
    is a candidate of its own. A regime model's transitions have too few switches to be tested.

    Parameters
    ----------
    model
        Of a series, with covariates.
    at
        The first date of each new period. Choose them from events, not from these data.
    prob
        The probability within the intervals.
    settings
        Passed to :meth:`Model.fit`.

    Returns
    -------
    pandas.DataFrame
        Indexed by (equation, term, date): the ``probability`` of a change from that date on, the
        ``evidence`` that this is, and the change in the effect, in the columns of :func:`effects`.
        Each level of a categorical has its own row. A term that is constant on one side has none.

    Examples
    --------
    >>> import cryptobayes as cb
    >>> market = cb.simulate_market(seed=1)
    >>> model = cb.Logit(market.events, market.covariates[["equities"]])
    >>> cb.changes(model, "2023-06-01", seed=1, progressbar=False).index.names
    FrozenList(['equation', 'term', 'date'])
    """
    check_model(model, SeriesModel)
    model = model.ready_to_fit()
    known = model.term_table.exogenous.entered.known
    added = {}
    tested = {}
    for position in _positions(model, at):
        date = model.dates[position]
        # Row i of the covariates explains date i, whatever the lag.
        since = pd.Series(np.arange(len(known)) >= position, known.index, float)
        # The level may shift too, and a change in a slope must not stand in for that.
        added[f"since {label(date)}"] = since
        for term, centre in zip(known, model.constants.covariates.centre, strict=True):
            # A covariate that stands still on either side, such as an old dummy, shows no slope.
            if known[term].iloc[: len(model.dates)].groupby(since).nunique().min() > 1:
                name = f"{term} since {label(date)}"
                added[name] = since * (known[term] - centre)
                tested[name] = term, date
    if not tested:
        raise InputError("No covariate varies both before and after those dates.")

    fit = finished(_with_terms(model, known, added, tested).fit(**settings))
    table = effects(fit, prob)
    table = table[table.index.isin(tested, level="term")]
    keys = [(equation, *tested[name]) for equation, name in table.index]
    priors = {
        (each.name, name): chance
        for each in fit.model.equations
        for name, chance in zip(each.candidates, each.chances, strict=True)
    }
    prior = [priors.get(key, np.nan) for key in table.index]
    factors = bayes_factor(table["probability"], prior, fit.posterior["loglik"].size)
    table.insert(1, "evidence", verdicts(factors))
    spread = dict(zip(known, model.constants.covariates.spread, strict=True))
    sd = np.array([spread[term] for _, term, _ in keys])
    table[PER_SD] = sd[:, None] * table[PER_UNIT].to_numpy()
    return table.set_axis(pd.MultiIndex.from_tuples(keys, names=[*LEVELS, "date"]))


def _positions(model: SeriesModel, at: DateLike | Sequence[DateLike]) -> list[int]:
    """Of the first modelled date from each of ``at`` on."""
    intraday = model.sample.period.intraday
    dates = [
        parse_span(each, None, intraday=intraday)[0] for each in np.ravel(np.array(at, object))
    ]
    positions = sorted(model.dates.searchsorted(dates).tolist()) if dates else []
    if not positions or np.diff([0, *positions, len(model.dates)]).min() < _FEWEST_PERIODS:
        raise InputError(
            f"at must give dates that leave at least {_FEWEST_PERIODS} periods before, between and "
            f"after them; the model runs from {label(model.dates[0])} to {label(model.dates[-1])}."
        )
    return positions


def _with_terms(
    model: SeriesModel,
    known: pd.DataFrame,
    added: dict[str, pd.Series],
    tested: dict[str, tuple[str, pd.Timestamp]],
) -> SeriesModel:
    """The model on covariates as they entered, with each added term wherever its original is."""
    fields: dict[str, Any] = {}
    if isinstance(model, NHPG):
        groups = model.term_table.built_in | model.term_table.covariates
        for equation in model.equations:
            chosen = [groups[term] for term in equation.terms if term in groups]
            if equation.name != "transition":
                chosen += [n for n in added if n not in tested or tested[n][0] in equation.terms]
            fields[f"{equation.name}_terms"] = chosen
    X = pd.concat([known, pd.DataFrame(added)], axis=1)
    return model.varied(X=X, detrend=False, start=model.dates[0], end=model.dates[-1], **fields)
