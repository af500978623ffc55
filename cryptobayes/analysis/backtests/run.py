"""Refit through time, and forecast each date from the data before it."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cryptobayes.analysis.backtests.events import EVENTS
from cryptobayes.analysis.backtests.own_series import OWN_SERIES
from cryptobayes.analysis.backtests.panel import PANEL
from cryptobayes.analysis.backtests.result import Backtest
from cryptobayes.analysis.backtests.scoring import Scoring
from cryptobayes.analysis.backtests.series import SERIES
from cryptobayes.analysis.refits import check_settings, study_fit, warn_of_disagreement, worst_r_hat
from cryptobayes.checks import check_count, label
from cryptobayes.data.calendar import DateLike, parse_span
from cryptobayes.errors import InputError
from cryptobayes.models.base import Model, check_model
from cryptobayes.models.fitting.fit import Fit
from cryptobayes.models.ipca.model import IPCA
from cryptobayes.models.logit.model import Logit
from cryptobayes.models.nhpg.model import NHPG
from cryptobayes.models.series_model import SeriesModel
from cryptobayes.parallel import run_each
from cryptobayes.parallel.failures import Failure, attempt
from cryptobayes.seeds import Seed, generator

type _Tables = dict[tuple[str, int], pd.DataFrame]  # by (forecaster, horizon)

# The first kind that a model belongs to decides.
_SCORING: dict[type, Scoring] = {NHPG: SERIES, Logit: EVENTS, IPCA: PANEL, SeriesModel: OWN_SERIES}
_MIN_TRAINING = 20
_MAX_REFITS = 5_000
_MAX_HORIZON = 1_000


def backtest(
    model: Model,
    start: DateLike,
    end: DateLike | None = None,
    *,
    refit_every: int | None = 91,
    horizons: int | Sequence[int] = 1,
    window: int | None = None,
    seed: Seed = None,
    cores: int | None = None,
    progressbar: bool = True,
    **settings: Any,
) -> Backtest:
    """Forecast every date from ``start`` to ``end`` with only the data before it.

    Training begins where the model's own span does. Between refits the parameters and scalings
    are held, while states, own history and covariates keep up with the data. The baselines are
    refitted on the same dates.

    Parameters
    ----------
    model
        A built-in model, or one of your own.
    start, end
        The first and last dates to forecast. ``end`` is by default the last that the data cover.
    refit_every
        Periods between refits; None fits once.
    horizons
        Periods ahead. A series is scored on the total change over each.
    window
        Train on at most this many periods, instead of on all so far.
    seed, cores, progressbar
        As in :func:`fit_all`.
    settings
        Passed to :meth:`Model.fit`. Every refit starts from the draws of the first.

    Returns
    -------
    Backtest
        The forecasts, their ``scores`` and the ``tests`` against each baseline. The dates of a
        refit that failed are left out, with a warning, and ``failed`` has the reason.

    Examples
    --------
    >>> import cryptobayes as cb
    >>> market = cb.simulate_market(seed=1)
    >>> model = cb.Logit.from_prices(market.price, market.covariates)
    >>> list(cb.backtest(model, "2024-08", seed=1, progressbar=False).scores.index)
    ['model', 'base_rate']
    """
    check_model(model)
    check_settings(settings)
    scoring = scoring_of(model)
    steps = sorted(set(np.atleast_1d(horizons).tolist()))
    if not steps:
        raise InputError("Give at least one horizon.")
    for step in steps:
        check_count(step, "Each horizon", 1, _MAX_HORIZON)
    scoring.check(model, steps)
    dates, first = split_dates(model, start, end)
    if first + steps[-1] > len(dates):
        raise InputError(f"Only {len(dates) - first} dates follow start, fewer than the horizon.")
    if refit_every is None:
        refit_every = len(dates)
    if window is None:
        window = len(dates)
    check_count(refit_every, "refit_every", 1 + (len(dates) - first) // _MAX_REFITS, 10**9)
    check_count(window, "window", _MIN_TRAINING, 10**9)

    rng = generator(seed)
    (first_stream,) = rng.spawn(1)
    cuts = range(first, len(dates), refit_every)
    refits = _plan_refits(model, dates, cuts, window, steps[-1], rng)
    earliest = _fit_earliest(refits, first_stream, settings)
    tasks = {
        date: refit if isinstance(refit, Failure) else (refit, earliest, scoring, steps, settings)
        for date, refit in refits.items()
    }
    results = run_each(_score, tasks, cores=cores, progressbar=progressbar, description="Backtest")
    r_hats = pd.Series({date: each.r_hat for date, each in results.items()}, name="r_hat")
    warn_of_disagreement(r_hats.tolist())
    forecasts = _join([each.tables for each in results.values()])
    return Backtest(forecasts, r_hats, scoring, results.failed)


def scoring_of(model: Model) -> Scoring:
    """How a model's forecasts are made and scored: by its own ``scoring``, or by its kind's."""
    own = getattr(model, "scoring", None)
    if isinstance(own, Scoring):
        return own
    for kind, scoring in _SCORING.items():
        if isinstance(model, kind):
            return scoring
    raise InputError(
        f"{type(model).__name__} does not say how its forecasts are scored. Give the class an "
        "attribute scoring = Scoring(...), from cryptobayes.analysis.backtests.scoring."
    )


def split_dates(model: Model, start: DateLike, end: DateLike | None) -> tuple[pd.Index, int]:
    """The dates from the model's first to ``end``, and how many of them come before ``start``."""
    if not isinstance(model.dates, pd.DatetimeIndex):
        raise InputError("This needs a response that is indexed by date.")
    first_target, _ = parse_span(start, end, intraday=not model.dates.is_normalized)
    dates = model.window(model.dates[0], end).dates
    n_before = 0 if first_target is None else int(dates.searchsorted(first_target))
    if not _MIN_TRAINING <= n_before < len(dates):
        raise InputError(
            f"start must leave at least {_MIN_TRAINING} periods to train on, and one to forecast; "
            f"the data run from {label(dates[0])} to {label(dates[-1])}."
        )
    return dates, n_before


class _Refit(NamedTuple):
    """A training window, and the forecasts that its fit is to make."""

    model: Model
    n_origins: int
    last_target: pd.Timestamp
    rng: np.random.Generator


class _Scored(NamedTuple):
    """What a refit gives."""

    tables: _Tables
    r_hat: float


def _plan_refits(
    model: Model,
    dates: pd.Index,
    cuts: range,
    window: int,
    longest_horizon: int,
    rng: np.random.Generator,
) -> dict[pd.Timestamp, _Refit | Failure]:
    """By its last training date, a refit on the dates before each of the positions ``cuts``."""
    models = [attempt(model.window, dates[max(cut - window, 0)], dates[cut - 1]) for cut in cuts]
    # A training window ends on a date with data, which may be before its cut.
    origins = [
        cut - 1 if isinstance(training, Failure) else dates.get_loc(training.dates[-1])
        for cut, training in zip(cuts, models, strict=True)
    ]
    runs = pairwise([*origins, len(dates) - 1])
    refits: dict[pd.Timestamp, _Refit | Failure] = {}
    for training, (origin, stop), stream in zip(models, runs, rng.spawn(len(cuts)), strict=True):
        if isinstance(training, Failure):
            refits[dates[origin]] = training
        elif stop > origin:
            last_target = dates[min(stop + longest_horizon, len(dates)) - 1]
            refits[dates[origin]] = _Refit(training, stop - origin, last_target, stream)
    return refits


def _fit_earliest(
    refits: dict[pd.Timestamp, _Refit | Failure], rng: np.random.Generator, settings: dict[str, Any]
) -> Fit | None:
    """The first refit that succeeds. Those before it are replaced by their failures."""
    for date, refit in refits.items():
        if isinstance(refit, Failure):
            continue
        fit = attempt(study_fit, refit.model, rng, **settings)
        if not isinstance(fit, Failure):
            return fit
        refits[date] = fit
    return None


def _score(
    refit: _Refit, earliest: Fit, scoring: Scoring, horizons: list[int], settings: dict[str, Any]
) -> _Scored:
    """One refit, and the forecasts from each origin before the next."""
    trained_to = refit.model.dates[-1]
    fit = earliest
    if trained_to > earliest.model.dates[-1]:
        fit = study_fit(refit.model, refit.rng, **settings | {"warm_start": earliest})
    later = refit.model.extended(refit.last_target)
    n_origins = min(refit.n_origins, np.count_nonzero(later.dates > trained_to))
    return _Scored(scoring.forecasts(fit, later, n_origins, horizons, refit.rng), worst_r_hat(fit))


def _join(refits: list[_Tables]) -> pd.DataFrame:
    """All the refits' forecasts in one table, the shortest horizon first."""
    parts: dict[tuple[str, int], list[pd.DataFrame]] = {}
    for tables in refits:
        for key, table in tables.items():
            parts.setdefault(key, []).append(table)
    if not parts:
        raise InputError("No date from start to end can be scored: their values are missing.")
    joined = {key: pd.concat(parts[key]) for key in sorted(parts, key=lambda key: key[1])}
    return pd.concat(joined, names=["forecaster", "horizon", "date"])


def check_backtest(value: object) -> None:
    """Refuse anything but the result of :func:`backtest`."""
    if not isinstance(value, Backtest):
        raise InputError(f"Pass the result of cb.backtest(), not {type(value).__name__}.")
