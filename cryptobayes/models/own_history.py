"""The terms that a series' own past contributes: its last value and its recent volatility."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from cryptobayes.arrays import Floats
from cryptobayes.errors import InputError
from cryptobayes.models.encoding import record
from cryptobayes.models.scaling import Scaling
from cryptobayes.samplers.kernels.nhpg.history import (
    FIRST_VOLATILITY,
    LAST,
    Autoregression,
    TermScaling,
    own_terms,
    remember,
    residuals,
)

HALF_LIVES = (2, 7, 30)
LAG_TERM = "own_lag"
VOLATILITY_TERMS = tuple(f"own_volatility_{half_life}" for half_life in HALF_LIVES)

_FEWEST_VALUES = 4
# Later or simulated volatility counts up to this multiple of the training window's highest.
_HEADROOM = 1.5
# The next three keep a few days, such as those of a collapse, from setting a slope that every path
# would then carry on. As a regressor, the last return counts up to so many median sizes.
_LARGEST_LAG = 5.0
# In the returns' unit, each counts up to so many.
_LARGEST_IN_UNIT = 15.0
# Their volatility counts up to this multiple of its 90% quantile.
_LARGEST_VOLATILITY = 3.0
# A log volatility is standardised by at least this. In a short window the slow ones hardly move,
# and a prior per standard deviation would allow slopes that are wild once they do.
_LEAST_SPREAD = 0.4

record("Autoregression")(Autoregression)


@record("OwnHistory")
class OwnHistory(NamedTuple):
    """Constants of the training window that turn a series into a residual and own-history terms."""

    rule: Autoregression
    start: Floats  # the memory before the first modelled date
    scaling: Scaling  # of the last value, then of each log volatility

    @classmethod
    def of_levels(cls, earlier: Floats, y: Floats) -> Self:
        """Regress the modelled values on their lags; ``earlier`` ones only warm the memory up."""
        lagged = np.concatenate([[np.nan], earlier, y])[-len(y) - 1 : -1]
        paired = np.isfinite(y + lagged)
        _check_enough(paired.sum())
        now, last = y[paired], lagged[paired]
        centred = last - last.mean()
        slope = centred @ now / (centred @ centred) if np.ptp(last) > 0 else 0.0
        persistence = float(np.clip(slope, -1, 1))
        intercept = float(now.mean() - persistence * last.mean())
        residual = now - intercept - persistence * last
        if not residual.std() > 1e-9 * np.abs(now).max():
            raise InputError("The series is constant or an exact trend; there is nothing to model.")
        rule = _rule(intercept, persistence, residual.std())
        return cls._measured(rule, np.abs(residual).mean(), earlier, y)

    @classmethod
    def of_returns(cls, earlier: Floats, y: Floats) -> Self:
        """The same for returns, which are their own residuals: a priori, they do not drift."""
        known = y[np.isfinite(y)]
        _check_enough(len(known))
        if not known.std() > 1e-9 * np.abs(known).max():
            raise InputError("The price grows at a constant rate; there is nothing to model.")
        median = np.median(np.abs(known))
        sizes = np.abs(known).clip(max=_LARGEST_IN_UNIT * median)
        rule = _rule(0.0, 0.0, np.sqrt(np.mean(sizes**2)))
        unbounded = cls._measured(rule, sizes.mean(), earlier, y)
        volatilities = unbounded.memories(y)[:, FIRST_VOLATILITY:]
        rule = rule._replace(ceiling=_LARGEST_VOLATILITY * np.quantile(volatilities, 0.9, axis=0))
        history = cls._measured(rule, sizes.mean(), earlier, y)

        centre, spread, lowest, highest = (each.copy() for each in history.scaling)
        limit = _LARGEST_LAG * median
        centre[LAST] = 0.0
        spread[LAST] = np.sqrt(np.mean(known.clip(-limit, limit) ** 2))
        lowest[LAST], highest[LAST] = -limit, limit
        spread[FIRST_VOLATILITY:] = np.maximum(spread[FIRST_VOLATILITY:], _LEAST_SPREAD)
        return history._replace(scaling=Scaling(centre, spread, lowest, highest))

    @classmethod
    def _measured(cls, rule: Autoregression, size: float, earlier: Floats, y: Floats) -> Self:
        """Run the memory over the data, from volatilities at the residuals' mean ``size``."""
        cold = np.append(np.nan, np.full(len(rule.decay), size))
        start = remember(rule, cold, np.array(earlier))[-1]
        memories = remember(rule, start, np.array(y))
        volatilities = memories[:, FIRST_VOLATILITY:]
        terms = pd.DataFrame(
            np.column_stack([memories[:-1, LAST], np.log(volatilities[:-1])]),
            columns=[LAG_TERM, *VOLATILITY_TERMS],
        )
        ceiling = np.minimum(rule.ceiling, _HEADROOM * volatilities.max(axis=0))
        return cls(rule._replace(ceiling=ceiling), start, Scaling.measure(terms))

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
        )
        return cls(rule, start=np.zeros(1), scaling=Scaling.measure(pd.DataFrame()))

    @property
    def has_terms(self) -> bool:
        return len(self.scaling.centre) > 0

    @property
    def names(self) -> tuple[str, ...]:
        """Of the columns of :meth:`terms`."""
        return (LAG_TERM, *VOLATILITY_TERMS) if self.has_terms else ()

    @property
    def term_scaling(self) -> TermScaling:
        """The scaling, as the kernels take it."""
        centre, spread, lowest, highest = (np.array(each) for each in self.scaling)
        if not self.has_terms:
            return TermScaling(centre, spread, lowest_lag=0.0, highest_lag=0.0)
        return TermScaling(centre, spread, float(lowest[LAST]), float(highest[LAST]))

    def memories(self, y: Floats) -> Floats:
        """The memory before each date of ``y``, and after the last."""
        return remember(self.rule, self.start, np.array(y))

    def terms(self, y: Floats) -> Floats:
        """The standardised terms before each date and after the last; 0 for a missing lag."""
        return own_terms(self.term_scaling, self.memories(y))

    def residual(self, y: Floats) -> Floats:
        """The standardised residual; NaN where y, or a lag that it needs, is missing."""
        return residuals(self.rule, self.memories(y), np.array(y))


def _rule(intercept: float, persistence: float, scale: float) -> Autoregression:
    decay = 0.5 ** (1 / np.array(HALF_LIVES))
    no_ceiling = np.full(len(decay), np.inf)
    return Autoregression(intercept, persistence, float(scale), decay, no_ceiling)


def _check_enough(n_values: int) -> None:
    if n_values < _FEWEST_VALUES:
        raise InputError("Own history needs at least four dates that each follow a known value.")
