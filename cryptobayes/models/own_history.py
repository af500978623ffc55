"""The terms that a series' own past gives: its last value, volatility, leverage and season."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from cryptobayes.arrays import Floats, Ints
from cryptobayes.data.calendar import Cycle
from cryptobayes.data.sample import Sample
from cryptobayes.errors import InputError
from cryptobayes.models.encoding import record
from cryptobayes.models.scaling import Scaling
from cryptobayes.samplers.kernels.nhpg.history import (
    FIRST_VOLATILITY,
    LAST,
    Autoregression,
    TermScaling,
    first_memory,
    own_terms,
    remember,
    residuals,
)

HALF_LIVES = (2, 7, 30)
LAG_TERM = "own_lag"
VOLATILITY_TERMS = tuple(f"own_volatility_{half_life}" for half_life in HALF_LIVES)

_VOLATILITIES = slice(FIRST_VOLATILITY, FIRST_VOLATILITY + len(HALF_LIVES))
_LEVERAGE_HALF_LIVES = (2, 20)
_FEWEST_VALUES = 4
# Later or simulated volatility counts up to this multiple of the training window's highest.
_HEADROOM = 1.5
# The next three keep a few days, such as those of a collapse, from setting a slope that every path
# would then carry on. As a regressor, the last return counts up to so many median sizes.
_LARGEST_LAG = 5.0
# In the returns' unit, each counts up to so many.
_LARGEST_IN_UNIT = 15.0
# Volatility counts up to this multiple of its 90% quantile.
_LARGEST_VOLATILITY = 3.0
# A log volatility is standardised by at least this. In a short window the slow ones hardly move,
# and a prior per standard deviation would allow slopes that are wild once they do.
_LEAST_SPREAD = 0.4
# So is a season, which is hardly more than noise where it is as faint as this.
_LEAST_SEASON_SPREAD = 0.05

_PLAIN: dict[str, Any] = {
    "leverage_decay": np.empty(0),
    "slots": np.empty(0, np.int64),
    "visits": np.empty(0),
}
record("Autoregression", added=_PLAIN)(Autoregression)


class Past(NamedTuple):
    """A series up to its last modelled date. The values before the first warm the memory up."""

    y: Floats
    phases: Ints
    first: int  # the position of the first modelled date
    cycles: tuple[Cycle, ...]
    with_candidates: bool  # whether to remember the leverage and the season

    @classmethod
    def of(cls, series: pd.Series, sample: Sample, *, with_candidates: bool) -> Self:
        """From a series on the calendar of ``sample``."""
        known = series.loc[: sample.dates[-1]]
        return cls(
            y=np.array(known),
            phases=sample.period.phases(known.index),
            first=len(known) - len(sample.dates),
            cycles=sample.period.cycles,
            with_candidates=with_candidates,
        )

    @property
    def modelled(self) -> Floats:
        return self.y[self.first :]

    def rule(self, intercept: float, persistence: float, scale: float) -> Autoregression:
        """With no ceiling yet."""
        decay = 0.5 ** (1 / np.array(HALF_LIVES))
        no_ceiling = np.full(len(decay), np.inf)
        rule = Autoregression(intercept, persistence, float(scale), decay, no_ceiling, **_PLAIN)
        if not self.with_candidates:
            return rule
        return rule._replace(
            leverage_decay=0.5 ** (1 / np.array(_LEVERAGE_HALF_LIVES)),
            slots=np.array([cycle.slots for cycle in self.cycles], np.int64),
            visits=np.array([cycle.visits for cycle in self.cycles], float),
        )

    def memories(self, rule: Autoregression, size: float) -> Floats:
        """Before each modelled date and after the last, given the residuals' mean ``size``."""
        return remember(rule, first_memory(rule, size), self.phases, self.y)[self.first :]


@record("OwnHistory")
class OwnHistory(NamedTuple):
    """Constants of the training window that turn a series into a residual and own-history terms.

    Methods take the series ``y`` from the first modelled date on, and ``phases`` from
    :meth:`Calendar.phases` for those dates and one more.
    """

    rule: Autoregression
    start: Floats  # the memory before the first modelled date
    scaling: Scaling  # of the terms

    @classmethod
    def of_levels(cls, past: Past) -> Self:
        """Regress the modelled values on their lags."""
        lagged = np.append(np.nan, past.y[:-1])[past.first :]
        paired = np.isfinite(past.modelled + lagged)
        _check_enough(paired.sum())
        now, last = past.modelled[paired], lagged[paired]
        centred = last - last.mean()
        slope = centred @ now / (centred @ centred) if np.ptp(last) > 0 else 0.0
        persistence = float(np.clip(slope, -1, 1))
        intercept = float(now.mean() - persistence * last.mean())
        residual = now - intercept - persistence * last
        if not residual.std() > 1e-9 * np.abs(now).max():
            raise InputError("The series is constant or an exact trend; there is nothing to model.")
        rule = past.rule(intercept, persistence, residual.std())
        return cls._measured(rule, np.abs(residual).mean(), past)

    @classmethod
    def of_returns(cls, past: Past) -> Self:
        """The same for returns, which are their own residuals: a priori, they do not drift."""
        known = past.modelled[np.isfinite(past.modelled)]
        _check_enough(len(known))
        if not known.std() > 1e-9 * np.abs(known).max():
            raise InputError("The price grows at a constant rate; there is nothing to model.")
        median = np.median(np.abs(known))
        sizes = np.abs(known).clip(max=_LARGEST_IN_UNIT * median)
        rule = past.rule(0.0, 0.0, np.sqrt(np.mean(sizes**2)))
        unbounded = past.memories(rule, sizes.mean())[:, _VOLATILITIES]
        rule = rule._replace(ceiling=_LARGEST_VOLATILITY * np.quantile(unbounded, 0.9, axis=0))
        history = cls._measured(rule, sizes.mean(), past)

        centre, spread, lowest, highest = (each.copy() for each in history.scaling)
        limit = _LARGEST_LAG * median
        centre[LAST] = 0.0
        spread[LAST] = np.sqrt(np.mean(known.clip(-limit, limit) ** 2))
        lowest[LAST], highest[LAST] = -limit, limit
        spread[_VOLATILITIES] = np.maximum(spread[_VOLATILITIES], _LEAST_SPREAD)
        return history._replace(scaling=Scaling(centre, spread, lowest, highest))

    @classmethod
    def _measured(cls, rule: Autoregression, size: float, past: Past) -> Self:
        memories = past.memories(rule, size)
        names = _names(rule)
        as_they_are = TermScaling(np.zeros(len(names)), np.ones(len(names)), -np.inf, np.inf)
        values = own_terms(rule, as_they_are, memories[:-1], past.phases[past.first :])
        terms = pd.DataFrame(values, columns=names).assign(**{LAG_TERM: memories[:-1, LAST]})
        least = [_LEAST_SEASON_SPREAD * name.startswith("season") for name in names]
        ceiling = np.minimum(rule.ceiling, _HEADROOM * memories[:, _VOLATILITIES].max(axis=0))
        return cls(
            rule._replace(ceiling=ceiling), memories[0].copy(), Scaling.measure(terms, least)
        )

    @classmethod
    def none(cls, y: Floats) -> Self:
        """No own history: the residual is the z-score, and there are no terms."""
        level = Scaling.measure(pd.DataFrame({"The series": y}))
        rule = Autoregression(
            intercept=float(level.centre[0]),
            persistence=0.0,
            scale=float(level.spread[0]),
            decay=np.empty(0),
            ceiling=np.empty(0),
            **_PLAIN,
        )
        return cls(rule, start=np.zeros(1), scaling=Scaling.measure(pd.DataFrame()))

    @property
    def has_terms(self) -> bool:
        return len(self.scaling.centre) > 0

    @property
    def names(self) -> list[str]:
        """Of the columns of :meth:`terms`."""
        return _names(self.rule) if self.has_terms else []

    @property
    def term_scaling(self) -> TermScaling:
        """The scaling, as the kernels take it."""
        centre, spread, lowest, highest = (np.array(each) for each in self.scaling)
        if not self.has_terms:
            return TermScaling(centre, spread, lowest_lag=0.0, highest_lag=0.0)
        return TermScaling(centre, spread, float(lowest[LAST]), float(highest[LAST]))

    def memories(self, y: Floats, phases: Ints) -> Floats:
        """The memory before each date of ``y``, and after the last."""
        return remember(self.rule, self.start, phases, np.array(y))

    def terms(self, memories: Floats, phases: Ints) -> Floats:
        """The standardised terms of each memory; 0 for a missing lag."""
        return own_terms(self.rule, self.term_scaling, memories, phases)

    def residual(self, memories: Floats, y: Floats) -> Floats:
        """The standardised residual; NaN where y, or a lag that it needs, is missing."""
        return residuals(self.rule, memories, np.array(y))


def _names(rule: Autoregression) -> list[str]:
    """A candidate's name is its group, an underscore, and which of the group it is."""
    names = [LAG_TERM, *VOLATILITY_TERMS]
    if len(rule.leverage_decay):
        names += [f"leverage_{half_life}" for half_life in _LEVERAGE_HALF_LIVES]
    if len(rule.slots):
        names += ["season_recent", *("season_weekday", "season_hour")[: len(rule.slots)]]
    return names


def _check_enough(n_values: int) -> None:
    if n_values < _FEWEST_VALUES:
        raise InputError("Own history needs at least four dates that each follow a known value.")
