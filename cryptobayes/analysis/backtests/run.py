"""Refit through time, and forecast each date from the data before it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cryptobayes.analysis.backtests.events import EVENTS
from cryptobayes.analysis.backtests.panel import PANEL
from cryptobayes.analysis.backtests.scoring import MODEL, Scoring, diebold_mariano
from cryptobayes.analysis.backtests.series import SERIES
from cryptobayes.analysis.refits import study_fit, warn_of_disagreement, worst_r_hat
from cryptobayes.checks import check_choice, check_count, label
from cryptobayes.data.calendar import DateLike, parse_span
from cryptobayes.display import Summarised
from cryptobayes.errors import InputError
from cryptobayes.models.base import Model, check_model
from cryptobayes.models.fitting.fit import Fit
from cryptobayes.models.ipca.model import IPCA
from cryptobayes.models.logit.model import Logit
from cryptobayes.models.nhpg.model import NHPG
from cryptobayes.parallel import run_all
from cryptobayes.seeds import Seed, generator

_SCORING: dict[type, Scoring] = {NHPG: SERIES, Logit: EVENTS, IPCA: PANEL}
_MIN_TRAINING = 20
_MAX_REFITS = 5_000
_MAX_HORIZON = 1_000


@dataclass(frozen=True, eq=False, repr=False)
class Backtest(Summarised):
    """Out-of-sample forecasts of a model and its baselines.

    Attributes
    ----------
    forecasts
        Indexed by (forecaster, horizon, date), the date being the target's: the point
        ``forecast``, what was ``observed``, and the scores.
    refits
        The worst R-hat of each fit, by its last training date.
    """

    forecasts: pd.DataFrame
    refits: pd.Series
    scoring: Scoring

    @property
    def horizons(self) -> list[int]:
        return self.forecasts.index.unique("horizon").tolist()

    @cached_property
    def scores_by_horizon(self) -> pd.DataFrame:
        """The mean scores, with a row per (horizon, forecaster)."""
        groups = self.forecasts.groupby(["horizon", "forecaster"], sort=False)
        rows = {key: {**self.scoring.summary(table), "n": len(table)} for key, table in groups}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["horizon", "forecaster"])

    @property
    def scores(self) -> pd.DataFrame:
        """The mean scores at the shortest horizon, with a row per forecaster."""
        return self.scores_by_horizon.loc[self.horizons[0]]

    def at(self, horizon: int | None = None) -> pd.DataFrame:
        """The forecasts at one horizon, by default the shortest."""
        if horizon is not None and horizon not in self.horizons:
            raise InputError(f"The backtest's horizons are {self.horizons}, not {horizon!r}.")
        return self.forecasts.xs(horizon or self.horizons[0], level="horizon")

    def gains(self, score: str | None = None, horizon: int | None = None) -> pd.DataFrame:
        """How much better the model scored than each baseline (columns) on each date."""
        score = next(iter(self.scoring.signs)) if score is None else score
        check_choice(score, "score", self.scoring.signs)
        totals = self.at(horizon)[score].groupby(["date", "forecaster"]).sum().unstack()
        return self.scoring.signs[score] * totals.drop(columns=MODEL).rsub(totals[MODEL], axis=0)

    @cached_property
    def tests(self) -> pd.DataFrame:
        """Diebold-Mariano tests of the mean ``gain`` per date; positive favours the model."""
        rows = {
            (horizon, score, baseline): diebold_mariano(gains, horizon)
            for horizon in self.horizons
            for score in self.scoring.signs
            for baseline, gains in self.gains(score, horizon).items()
        }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis(
            ["horizon", "score", "baseline"]
        )

    def describe(self) -> list[str]:
        dates = self.forecasts.index.get_level_values("date")
        return [f"Backtest, {label(dates.min())} to {label(dates.max())}, {len(self.refits)} fits"]

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {"Mean scores": self.scores_by_horizon, "The model's gain per date": self.tests}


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
    start, end
        The first and last dates to forecast. ``end`` is by default the last that the data cover.
    refit_every
        Periods between refits; None fits once.
    horizons
        Periods ahead. An NHPG is scored on the total change over each.
    window
        Train on at most this many periods, instead of on all so far.
    settings
        Passed to :meth:`Model.fit`. Every refit starts from the draws of the first.
    """
    check_model(model)
    scoring = scoring_of(model)
    steps = sorted(set(np.atleast_1d(horizons).tolist()))
    for value in steps or [None]:
        check_count(value, "Each horizon", 1, _MAX_HORIZON)
    scoring.check(model, steps)
    dates, first = split_dates(model, start, end)
    if first + steps[-1] > len(dates):
        raise InputError(f"Only {len(dates) - first} dates follow start, fewer than the horizon.")
    every, span = (len(dates) if each is None else each for each in (refit_every, window))
    check_count(every, "refit_every", 1 + (len(dates) - first) // _MAX_REFITS, 10**9)
    check_count(span, "window", _MIN_TRAINING, 10**9)

    rng, cuts = generator(seed), range(first, len(dates), every)
    models = [model.window(dates[max(cut - span, 0)], dates[cut - 1]) for cut in cuts]
    earliest = study_fit(models[0], rng.spawn(1)[0], **settings)
    # A training window ends on a date with data, which may be before its cut.
    origins = [*dates.get_indexer([each.dates[-1] for each in models]), len(dates) - 1]
    plan, runs = _Plan(earliest, steps, settings), pairwise(origins)
    tasks = [
        (each, dates[: there + steps[-1]][-1], there - here, plan, stream)
        for each, (here, there), stream in zip(models, runs, rng.spawn(len(cuts)), strict=True)
        if there > here
    ]
    results = run_all(_block, tasks, cores=cores, progressbar=progressbar, description="Backtest")
    tables, r_hats = zip(*results, strict=True)
    warn_of_disagreement(r_hats)
    keys = sorted(dict.fromkeys(key for each in tables for key in each), key=lambda key: key[1])
    if not keys:
        raise InputError("No date from start to end can be scored: their values are missing.")
    forecasts = {key: pd.concat([each[key] for each in tables if key in each]) for key in keys}
    refits = pd.Series(r_hats, [task[0].dates[-1] for task in tasks], name="r_hat")
    return Backtest(pd.concat(forecasts, names=["forecaster", "horizon", "date"]), refits, scoring)


def scoring_of(model: Model) -> Scoring:
    """How a model's forecasts are made and scored."""
    return next(each for kind, each in _SCORING.items() if isinstance(model, kind))


def split_dates(model: Model, start: DateLike, end: DateLike | None) -> tuple[pd.Index, int]:
    """The dates from the model's first to ``end``, and how many of them come before ``start``."""
    first_target, _ = parse_span(start, end)
    dates = model.window(model.dates[0], end).dates
    n_before = 0 if first_target is None else int(dates.searchsorted(first_target))
    if not _MIN_TRAINING <= n_before < len(dates):
        raise InputError(
            f"start must leave at least {_MIN_TRAINING} periods to train on, and one to forecast; "
            f"the data run from {label(dates[0])} to {label(dates[-1])}."
        )
    return dates, n_before


class _Plan(NamedTuple):
    """What all the refits of a backtest share."""

    earliest: Fit
    horizons: list[int]
    settings: dict[str, Any]


def _block(
    model: Model, last_target: pd.Timestamp, n_origins: int, plan: _Plan, rng: np.random.Generator
) -> tuple[dict[tuple[str, int], pd.DataFrame], float]:
    """One refit, and the forecasts from each origin before the next."""
    fit = plan.earliest
    if model.dates[-1] > fit.model.dates[-1]:
        fit = study_fit(model, rng, **plan.settings | {"warm_start": fit})
    later = model.extended(last_target)
    origins = min(n_origins, np.count_nonzero(later.dates > model.dates[-1]))
    return scoring_of(model).forecasts(fit, later, origins, plan.horizons, rng), worst_r_hat(fit)


def check_backtest(value: object) -> None:
    """Refuse anything but the result of :func:`backtest`."""
    if not isinstance(value, Backtest):
        raise InputError(f"Pass the result of cb.backtest(), not {type(value).__name__}.")
