"""The logistic regression with selection that accompanies the regime model.

event_t ~ Bernoulli(logistic(b_0 + own volatility_{t-1} v + x_{t-lag} (included * slab)))
"""

import itertools
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from scipy.special import expit

from cryptobayes.arrays import Floats
from cryptobayes.checks import label
from cryptobayes.errors import InputError
from cryptobayes.models.draws import Draw, by_draw
from cryptobayes.models.encoding import record
from cryptobayes.models.equation import Equation
from cryptobayes.models.future import continuations, covariate_paths
from cryptobayes.models.logit.forecast import EventForecast
from cryptobayes.models.logit.priors import LogitPriors
from cryptobayes.models.own_history import VOLATILITY_TERMS, OwnHistory
from cryptobayes.models.priors import check_priors
from cryptobayes.models.scaling import in_raw_units
from cryptobayes.models.series_model import SeriesModel
from cryptobayes.samplers.base import KernelStep
from cryptobayes.samplers.kernels.nhpg.history import FIRST_VOLATILITY
from cryptobayes.samplers.regression.steps import PolyaGammaStep, ReversibleJumpStep

# A return of exactly the threshold is an event, however the division rounds.
_ROUNDING = 1e-12


@record("Logit")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Logit(SeriesModel):
    """Bayesian logistic regression with variable selection.

    By default this is an ordinary regression, in which row t of ``X`` explains row t of ``y``
    and any index will do. :meth:`from_prices` makes the events from a price series.

    Parameters
    ----------
    y
        Events: 0, 1 or NaN. With ``threshold``, prices instead.
    X
        Candidate covariates, in any units.
    threshold
        The event is a simple return of at least this much, as a fraction.
    lag
        Covariates at t - lag explain the event at t.
    own_history
        Always include the price's recent volatility, up to t - 1. Without it, any trending
        covariate can stand in for volatility clustering.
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
        price: pd.Series,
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
        fixed = {"intercept": self.priors.intercept_sd}
        if self.own_history:
            fixed |= dict.fromkeys(VOLATILITY_TERMS, self.priors.volatility_sd)
        columns = list(self.sample.known)
        return (
            Equation.build("logit", fixed, columns, self.priors.slab_sd, self.priors.selection),
        )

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

    def _split_returns(self) -> tuple[Floats, Floats]:
        """The log returns before the modelled dates, and over them."""
        returns = self.moves.returns.loc[: self.dates[-1]].to_numpy()
        return returns[: -len(self.dates)], returns[-len(self.dates) :]

    def measure_history(self) -> OwnHistory:
        if self.events.nunique() < 2:
            hint = "" if self.threshold is None else " The threshold is a fraction: 0.04 is 4%."
            how_often = "always" if self.events.any() else "never"
            raise InputError(f"The event {how_often} happens over the modelled dates.{hint}")
        if self.own_history:
            return OwnHistory.of_returns(*self._split_returns())
        return OwnHistory.none(self.events.to_numpy())

    @cached_property
    def volatility(self) -> Floats:
        """The standardised own-volatility terms of each modelled date, and of the next."""
        if not self.own_history:
            return np.empty((len(self.dates) + 1, 0))
        return self.constants.history.terms(self._split_returns()[1])[:, FIRST_VOLATILITY:]

    def design_rows(self, volatility: Floats, covariates: Floats) -> Floats:
        constants = self.constants
        # Without own history this is an ordinary regression, which extrapolates as one does.
        scale = constants.carried if self.own_history else constants.covariates.standardise
        return np.column_stack([np.ones(len(covariates)), volatility, scale(covariates)])

    @cached_property
    def design(self) -> Floats:
        rows = self.design_rows(self.volatility[:-1], self.sample.covariates.to_numpy(float))
        return rows[self.sample.response.notna()]

    # What the shared routines need

    def describe(self) -> list[str]:
        event = (
            "" if self.threshold is None else f" of a return of {100 * self.threshold:g}% or more"
        )
        history = ", with own volatility" if self.own_history else ""
        return [f"Logit{event}{history}: {self.events.sum():,.0f} events", *self.describe_data()]

    def derive(self, posterior: xr.Dataset) -> xr.Dataset:
        own = self.constants.history.scaling
        covariates = self.constants.covariates
        centre = np.concatenate([own.centre[FIRST_VOLATILITY:], covariates.centre])
        spread = np.concatenate([own.spread[FIRST_VOLATILITY:], covariates.spread])
        standardised = self.equations[0].standardised(posterior)
        raw = in_raw_units(standardised.to_numpy(), centre, spread)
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
        paths = zip(
            continuations(self.volatility, 1, h, rng),
            covariate_paths(self.sample, dates, covariates, rng),
            strict=True,
        )
        designs = itertools.starmap(self.design_rows, paths)
        logits = [next(designs) @ self.equations[0].at(draw) for draw in self.each_draw(posterior)]
        chance = by_draw(expit(logits), posterior, date=dates).rename("probability")
        events = (chance > rng.random(chance.shape)).astype(int).rename("event")
        return EventForecast(events, chance)
