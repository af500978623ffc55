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
# Later or simulated volatility counts up to this multiple of the training window's highest.
_HEADROOM = 1.5

record("Autoregression")(Autoregression)


@record("OwnHistory")
class OwnHistory(NamedTuple):
    """Constants of the training window that turn a series into a residual and own-history terms."""

    rule: Autoregression
    start: Floats  # the memory before the first modelled date
    scaling: Scaling  # of the last value, then of each log volatility

    @classmethod
    def measure(cls, earlier: Floats, y: Floats) -> Self:
        """Regress the modelled values on their lags; ``earlier`` ones only warm the memory up."""
        lagged = np.concatenate([[np.nan], earlier, y])[-len(y) - 1 : -1]
        paired = np.isfinite(y + lagged)
        if paired.sum() < 4:
            raise InputError(
                "Own history needs at least four dates that each follow a known value."
            )
        now, last = y[paired], lagged[paired]
        centred = last - last.mean()
        persistence = centred @ now / (centred @ centred) if np.ptp(last) > 0 else 0.0
        intercept = now.mean() - persistence * last.mean()
        residual = now - intercept - persistence * last
        if not residual.std() > 1e-9 * np.abs(now).max():
            raise InputError("The series is constant or an exact trend; there is nothing to model.")
        decay = 0.5 ** (1 / np.array(HALF_LIVES))
        rule = Autoregression(
            float(intercept), float(persistence), float(residual.std()), decay, np.inf * decay
        )
        cold = np.array([np.nan, *[np.abs(residual).mean()] * len(decay)])
        start = remember(rule, cold, np.array(earlier))[-1]
        memories = remember(rule, start, np.array(y))
        rule, terms = (
            rule._replace(ceiling=_HEADROOM * memories[:, 1:].max(axis=0)),
            _terms(memories[:-1]),
        )
        return cls(
            rule, start, Scaling.measure(pd.DataFrame(terms, None, [LAG_TERM, *VOLATILITY_TERMS]))
        )

    @classmethod
    def none(cls, y: Floats) -> Self:
        """No own history: the residual is the z-score, and there are no terms."""
        level = Scaling.measure(pd.DataFrame({"The series": y}))
        rule = Autoregression(
            float(level.centre[0]), 0.0, float(level.spread[0]), np.empty(0), np.empty(0)
        )
        return cls(rule, np.zeros(1), Scaling(*np.empty((4, 0))))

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


def _terms(memories: Floats) -> Floats:
    return np.column_stack([memories[:, LAST], np.log(memories[:, FIRST_VOLATILITY:])])
