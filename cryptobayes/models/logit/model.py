"""The logistic regression with selection that accompanies the regime model.

event_t ~ Bernoulli(logistic(b_0 + own volatility_{t-1} v + x_{t-lag} (included * slab)))
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from scipy.special import expit

from cryptobayes.arrays import Floats, Ints
from cryptobayes.checks import label
from cryptobayes.errors import InputError
from cryptobayes.models.draws import Draw, by_draw
from cryptobayes.models.encoding import record
from cryptobayes.models.equation import Equation
from cryptobayes.models.future import continuations
from cryptobayes.models.logit.forecast import EventForecast
from cryptobayes.models.logit.priors import LogitPriors
from cryptobayes.models.own_history import VOLATILITY_TERMS, OwnHistory, Past
from cryptobayes.models.priors import check_priors
from cryptobayes.models.series_model import SeriesModel
from cryptobayes.models.terms import INTERCEPT
from cryptobayes.samplers.base import KernelStep
from cryptobayes.samplers.regression.steps import PolyaGammaStep, ReversibleJumpStep

# A return of exactly the threshold is an event, however the division rounds.
_ROUNDING = 1e-12


@record("Logit", added={"detrend": False})
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Logit(SeriesModel):
    """Bayesian logistic regression with variable selection.

    By default this is an ordinary regression, in which row t of ``X`` explains row t of ``y``
    and any index will do. :meth:`from_prices` makes the events from a price series.

    Parameters
    ----------
    y
        Events: 0, 1 or NaN. With ``threshold``, closes or bars instead.
    X
        Candidate covariates, in any units.
    threshold
        The event is a simple return of at least this much, as a fraction.
    lag
        Covariates at t - lag explain the event at t.
    own_history
        Always include the price's recent volatility, up to t - 1. Without it, any trending
        covariate can stand in for volatility clustering. It also offers the candidates "season"
        and "leverage", and from bars "volume" and "range".
    detrend
        Whether a trending covariate enters as its distance from its own trailing mean. By default
        it does with own history.
    start, end
        The modelled dates. Earlier rows still feed lags and the volatility's warm-up.
    priors
        See :class:`LogitPriors`.

    Examples
    --------
    >>> X = pd.DataFrame({"x": np.linspace(-2, 2, 50)})
    >>> Logit(X["x"] > 0, X).equations[0].terms
    ('intercept', 'x')
    """

    threshold: float | None = None
    lag: int = 0
    own_history: bool = False
    priors: LogitPriors = field(default_factory=LogitPriors)
    simulated: pd.Series | None = None  # events that replace the observed ones

    default_sweeps = 5
    headline = ()

    def __post_init__(self) -> None:
        check_priors(self.priors, LogitPriors)
        if not isinstance(self.threshold, int | float | np.number | None):
            raise InputError(f"threshold must be a number such as 0.04: {self.threshold!r}.")
        if self.threshold is None and self.own_history:
            raise InputError("own_history needs prices; use Logit.from_prices.")
        super().__post_init__()

    @classmethod
    def from_prices(
        cls,
        price: pd.Series | pd.DataFrame,
        X: pd.DataFrame | None = None,
        *,
        threshold: float = 0.0,
        lag: int = 1,
        own_history: bool = True,
        **options: Any,
    ) -> Self:
        """Model whether the simple return reaches ``threshold`` (0.04 is 4%).

        The defaults predict. The paper's ``lag=0, own_history=False`` explains a day's event by
        that same day's covariates.
        """
        return cls(price, X, threshold=threshold, lag=lag, own_history=own_history, **options)

    @cached_property
    def equations(self) -> tuple[Equation]:
        fixed = {INTERCEPT: self.priors.intercept_sd}
        if self.own_history:
            fixed |= dict.fromkeys(VOLATILITY_TERMS, self.priors.volatility_sd)
        groups = self.term_table.built_in | self.term_table.covariates
        return (Equation.build("logit", fixed, groups, self.priors.slab_sd, self.priors.selection),)

    def step(self, sweeps: int = 1) -> KernelStep:
        kind = ReversibleJumpStep if self.equations[0].candidates else PolyaGammaStep
        return kind(self.pymc.free_RVs, sweeps=sweeps, model=self.pymc)

    def declare(self) -> None:
        pm.modelcontext(None).add_coord("date", self.events.index)
        logit = self.design @ self.equations[0].declare()
        pm.Bernoulli("event", logit_p=logit, observed=self.events.to_numpy(int), dims="date")

    # The data

    @property
    def _needs_calendar(self) -> bool:
        return self.lag > 0 or self.is_price

    @property
    def is_price(self) -> bool:
        return self.threshold is not None

    def modelled_series(self) -> pd.Series:
        if self.threshold is not None and self.simulated is None:
            # The move across a missing close is no one period's, and so no event.
            log_return = self.moves.log_price.diff()
            reached = np.expm1(log_return) >= self.threshold - _ROUNDING
            return reached.astype(float).where(log_return.notna())
        events = self.y if self.simulated is None else self.simulated
        if len(bad := events[events.notna() & ~events.isin([0, 1])]):
            raise InputError(
                f"Events must be 0 or 1, but {label(bad.index[0])} is {bad.iloc[0]:g}. "
                "For prices, use Logit.from_prices."
            )
        return self.on_calendar(events) if self._needs_calendar else events.dropna()

    @cached_property
    def events(self) -> pd.Series:
        """The events that are modelled, 0 or 1, without the missing ones."""
        return self.sample.response.dropna()

    def measure_history(self) -> OwnHistory:
        if self.events.nunique() < 2:
            hint = "" if self.threshold is None else " The threshold is a fraction: 0.04 is 4%."
            how_often = "always" if self.events.any() else "never"
            raise InputError(f"The event {how_often} happens over the modelled dates.{hint}")
        if self.own_history:
            past = Past.of(self.moves.returns, self.sample, with_candidates=True)
            return OwnHistory.of_returns(past)
        return OwnHistory.none(self.events.to_numpy())

    @property
    def _extrapolates(self) -> bool:
        # Without own history this is an ordinary regression, which extrapolates as one does.
        return not self.own_history

    def _own_terms(self, h: int) -> Floats:
        """Of each modelled date, and of ``h`` more, over which only the season moves on."""
        if not self.own_history:
            return np.empty((len(self.dates) + h, 0))
        history = self.constants.history
        returns = np.append(self.moves.returns[self.dates], np.full(h - 1, np.nan))
        phases = self.term_table.phases_through(h)
        return history.terms(history.memories(returns, phases), phases)

    @cached_property
    def _positions(self) -> Ints:
        return self.term_table.positions(self.equations[0].terms)

    @cached_property
    def design(self) -> Floats:
        """The standardised terms of each modelled event, by (event, term)."""
        rows = self.term_table.rows(self._own_terms(1)[:-1], self.term_table.on_dates)
        return np.ascontiguousarray(rows[self.sample.response.notna()][:, self._positions])

    def design_for(self, covariates: Floats) -> Floats:
        """The same for rows of covariates as given, with all else as it stands after the last."""
        exogenous = self.term_table.exogenous
        entered = covariates - exogenous.means(self.sample.known).to_numpy()[-1]
        last = [-1] * len(covariates)
        standardised = self.term_table.standardised(entered, exogenous.bars.to_numpy(float)[last])
        return self.term_table.rows(self._own_terms(1)[last], standardised)[:, self._positions]

    # What the shared routines need

    def describe(self) -> list[str]:
        event = (
            "" if self.threshold is None else f" of a return of {100 * self.threshold:g}% or more"
        )
        history = ", with own volatility" if self.own_history else ""
        return [f"Logit{event}{history}: {self.events.sum():,.0f} events", *self.describe_data()]

    def derive(self, posterior: xr.Dataset) -> xr.Dataset:
        standardised = self.equations[0].standardised(posterior)
        raw = self.term_table.per_raw_unit(standardised.to_numpy(), self.equations[0].terms)
        return posterior.assign(logit_coefficient=standardised.copy(data=raw))

    def _log_chances(self, coefficients: Floats) -> Floats:
        """Of each observed event or non-event, for coefficients (..., term)."""
        against = (coefficients @ self.design.T) * (1 - 2 * self.events.to_numpy())
        return -np.maximum(against, 0) - np.log1p(np.exp(-np.abs(against)))

    def total_log_likelihood(self, posterior: xr.Dataset, stats: xr.Dataset) -> Floats:
        coefficients = self.equations[0].standardised(posterior).to_numpy()
        flat = coefficients.reshape(-1, coefficients.shape[-1])
        batches = np.array_split(flat, 1 + len(flat) * len(self.events) // 200_000)
        totals = np.concatenate([self._log_chances(batch).sum(axis=-1) for batch in batches])
        return totals.reshape(coefficients.shape[:2])

    def _on_dates(self, values: np.ndarray) -> Floats:
        filled = np.full(len(self.dates), np.nan)
        filled[self.sample.response.notna()] = values
        return filled

    def log_densities(self, draw: Draw) -> Floats:
        return self._on_dates(self._log_chances(self.equations[0].at(draw)))

    def chances(self, draw: Draw) -> Floats:
        return expit(self.design @ self.equations[0].at(draw))

    def replicate(self, draw: Draw, rng: np.random.Generator) -> Floats:
        return self._on_dates(rng.random(len(self.events)) < self.chances(draw))

    def observed_part(self, response: Floats) -> np.ndarray:
        return response[~np.isnan(response)].astype(int)

    def with_response(self, response: Floats) -> Self:
        return self.held(simulated=pd.Series(response, self.dates))

    def simulate_ahead(
        self,
        posterior: xr.Dataset,
        h: int,
        covariates: pd.DataFrame | None,
        rng: np.random.Generator,
    ) -> EventForecast:
        dates = self.forecast_dates(h)
        own = self._own_terms(h)
        # The season is known ahead. The other own terms are simulated, as covariates are.
        is_season = np.array([each.startswith("season") for each in self.constants.history.names])
        own_paths = continuations(own[: len(self.dates) + 1], 1, h, rng)
        exogenous_paths = self.term_table.paths(dates, covariates, rng)
        logits = []
        for draw in self.each_draw(posterior):
            own_path = np.where(is_season, own[len(self.dates) :], next(own_paths))
            rows = self.term_table.rows(own_path, next(exogenous_paths))
            logits.append(rows[:, self._positions] @ self.equations[0].at(draw))
        chance = by_draw(expit(logits), posterior, date=dates).rename("probability")
        events = (chance > rng.random(chance.shape)).astype(int).rename("event")
        return EventForecast(events, chance)
