"""The non-homogeneous Pólya-Gamma hidden Markov model.

y_t | s_t = k              ~ N(x_{t-1} B_k, σ_k²), or Student-t
P(s_t = k | s_{t-1} = k)   = logistic(x_{t-1} β_k)
P(s_t = j | it leaves k)   = destination[k, j]
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr

from cryptobayes.arrays import Floats, Ints
from cryptobayes.checks import check_choice, check_count
from cryptobayes.data.sample import log_prices
from cryptobayes.errors import InputError
from cryptobayes.models.draws import Draw, by_draw
from cryptobayes.models.encoding import record
from cryptobayes.models.equation import Equation
from cryptobayes.models.future import covariate_paths, future_dates
from cryptobayes.models.nhpg import graph
from cryptobayes.models.nhpg.design import Design, Structure
from cryptobayes.models.nhpg.forecast import RegimeForecast
from cryptobayes.models.nhpg.priors import NHPGPriors
from cryptobayes.models.nhpg.states import order_states
from cryptobayes.models.own_history import LAG_TERM, VOLATILITY_TERMS, OwnHistory
from cryptobayes.models.priors import check_priors
from cryptobayes.models.series_model import SeriesModel
from cryptobayes.samplers.kernels import hmm
from cryptobayes.samplers.kernels.nhpg import switching
from cryptobayes.samplers.kernels.regression.conjugate import masked
from cryptobayes.samplers.nhpg import NHPGStep

MAX_STATES = 6


@record("NHPG")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NHPG(SeriesModel):
    """A regime-switching regression, with selection in its mean and in its transitions.

    Parameters
    ----------
    y
        A daily, business-day, weekly or monthly series. A missing value or date has no
        emission, while the chain moves on.
    X
        Candidate covariates by date, in any units.
    states
        The number of hidden states, from 2 to 6. Fits order them from calmest to wildest.
    lag
        Covariates at t - lag explain y_t and the move into s_t.
    own_history
        Always include y_{t-1} in the mean, and y's recent volatility in the transitions. Without
        them, trending covariates are selected even when they are pure noise.
    tails
        "normal", or "student" with learned degrees of freedom.
    scale
        "constant" gives each state one σ. With "volatility", a state's log σ is also linear in
        y's recent volatility. For a price with own history the defaults are "student" and
        "volatility", which forecast best; otherwise they are "normal" and "constant".
    response
        "level" models ``y`` as it is. "log_return" and "log_price" take it for a price.
    mean_terms, transition_terms
        The columns of ``X`` that are candidates in each equation; all by default.
    start, end
        The modelled dates. Earlier rows still feed lags and the volatility's warm-up.
    priors
        See :class:`NHPGPriors`.

    Examples
    --------
    >>> dates = pd.date_range("2024-01-01", periods=100)
    >>> y = pd.Series(np.random.default_rng(0).normal(size=100), dates)
    >>> NHPG(y, states=3).equations[0].terms
    ('intercept', 'own_lag')
    """

    states: int = 2
    tails: Literal["normal", "student"] | None = None
    scale: Literal["constant", "volatility"] | None = None
    response: Literal["level", "log_return", "log_price"] = "level"
    mean_terms: Sequence[str] | None = None
    transition_terms: Sequence[str] | None = None
    priors: NHPGPriors = field(default_factory=NHPGPriors)

    default_sweeps = 12
    headline = ("sigma", "dof")

    def __post_init__(self) -> None:
        check_count(self.states, "states", 2, MAX_STATES)
        check_choice(self.response, "response", ("level", "log_return", "log_price"))
        check_priors(self.priors, NHPGPriors)
        of_price = self.response != "level"
        tuned = of_price and self.own_history
        object.__setattr__(self, "tails", self.tails or ("student" if tuned else "normal"))
        object.__setattr__(self, "scale", self.scale or ("volatility" if tuned else "constant"))
        priors = self.priors.completed(of_price=of_price, own_history=self.own_history)
        object.__setattr__(self, "priors", priors)
        check_choice(self.tails, "tails", ("normal", "student"))
        check_choice(self.scale, "scale", ("constant", "volatility"))
        if self.scale == "volatility" and not self.own_history:
            raise InputError('scale="volatility" needs own_history=True.')
        super().__post_init__()

    @classmethod
    def from_prices(
        cls,
        price: pd.Series,
        X: pd.DataFrame | None = None,
        *,
        response: Literal["log_return", "log_price"] = "log_return",
        **options: Any,
    ) -> Self:
        """Model a price's log returns, so that forecasts also give prices.

        The paper's specification is ``response="log_price", own_history=False, tails="normal"``.
        """
        check_choice(response, "response", ("log_return", "log_price"))
        return cls(price, X, response=response, **options)

    @cached_property
    def equations(self) -> tuple[Equation, Equation]:
        priors: Any = self.priors
        own_mean = dict.fromkeys(("intercept", *[LAG_TERM] * self.own_history), priors.intercept_sd)
        own_stay = {"intercept": priors.transition_intercept_sd}
        own_stay |= dict.fromkeys(VOLATILITY_TERMS * self.own_history, priors.volatility_sd)
        highest = (1 - 1 / len(self.dates)) * priors.allow_for_persistence
        rho = self.constants.persistence.clip(0, highest)
        width, names = np.sqrt((1 - rho) / (1 + rho)), self.sample.known.columns

        def build(name: str, own: dict[str, float], columns: Ints, slab_sd: Floats) -> Equation:
            selection = getattr(priors, name)
            return Equation.build(name, own, list(names[columns]), slab_sd[columns], selection)

        design = self.design
        return (
            build("mean", own_mean, design.mean_columns, priors.mean_slab_sd / width),
            build(
                "transition", own_stay, design.transition_columns, priors.transition_slab_sd * width
            ),
        )

    def step(self, sweeps: int = 1) -> NHPGStep:
        return NHPGStep(
            self.pymc.free_RVs,
            data=self._observations,
            priors=self._kernel_priors,
            template=self._template,
            sweeps=sweeps,
            model=self.pymc,
        )

    def declare(self) -> None:
        pm.modelcontext(None).add_coord("date", self.dates[self.design.present])
        graph.declare(
            self.design, self.equations, self.priors, self.states, self.tails == "student"
        )

    # The data

    def modelled_series(self) -> pd.Series:
        if self.response == "level":
            return super().modelled_series()
        logs = log_prices(self.y, self.start, self.end)
        return logs.diff() if self.response == "log_return" else logs

    def measure_history(self) -> OwnHistory:
        if not self.own_history:
            return super().measure_history()
        return OwnHistory.measure(self.sample.earlier.to_numpy(), self.sample.response.to_numpy())

    def _columns(self, terms: Sequence[str] | None, argument: str) -> Ints:
        names = self.sample.known.columns
        chosen = names if terms is None else [terms] if isinstance(terms, str) else list(terms)
        for term in (term for term in chosen if term not in names):
            raise InputError(f"{argument} names {term!r}, which is not a column of X.")
        return np.flatnonzero(names.isin(chosen))

    @cached_property
    def design(self) -> Design:
        return Design(
            self.constants,
            np.array(self.sample.response),
            self.constants.carried(self.sample.covariates.to_numpy(float)),
            self._columns(self.mean_terms, "mean_terms"),
            self._columns(self.transition_terms, "transition_terms"),
            len(VOLATILITY_TERMS) * (self.scale == "volatility"),
        )

    @cached_property
    def _observations(self) -> switching.Observations:
        return self.design.observations(self.design.y)

    @cached_property
    def _kernel_priors(self) -> switching.Priors:
        priors: Any = self.priors
        mean, transition = self.equations
        return switching.Priors(
            mean.kernel_prior(priors.variance_shape, priors.variance_scale),
            transition.kernel_prior(),
            *map(float, (priors.scale_sd, priors.dof_shape, priors.dof_rate, priors.concentration)),
        )

    @cached_property
    def _template(self) -> switching.Parameters:
        """The values of the variables that this model may lack."""
        none, empty = np.empty(0, np.int64), np.empty(0)
        return switching.Parameters(
            none, empty, empty, np.empty((self.states, 0)), empty, none, empty, np.ones((2, 1))
        )

    def chain(self, draw: Draw) -> switching.Chain:
        return switching.run_filter(
            self._observations, self._kernel_priors, self._template._replace(**draw)
        )

    def state_probabilities(self, draw: Draw, kind: str) -> Floats:
        chain = self.chain(draw)
        if kind == "smoothed":
            return hmm.smooth(chain.forward, chain.transition).T
        return getattr(chain.forward, kind).T

    def state_means(self, draw: Draw) -> Floats:
        """Each state's regression (date, state) in the series' units; NaN with no emission."""
        data, rule = self._observations, self.constants.history.rule
        residual = data.response - self.structure(draw).mean @ data.mean_design
        return np.where(data.present, self.design.y - rule.scale * residual, np.nan).T

    def structure(self, draw: Draw) -> Structure:
        theta, priors = self._template._replace(**draw), self._kernel_priors
        mean = masked(priors.mean, theta.mean_included, theta.mean_slab)
        stay = masked(priors.transition, theta.transition_included, theta.transition_slab)
        return Structure(
            mean, stay, theta.variance, theta.scale_slope, theta.excess_dof, theta.destination
        )

    def continue_from(
        self, draw: Draw, origins: Ints, covariates: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Ints]:
        filtered = self.state_probabilities(draw, "filtered")
        return self.design.continue_from(rng, self.structure(draw), origins, filtered, covariates)

    # What the shared routines need

    def describe(self) -> list[str]:
        subject = "a series" if self.response == "level" else self.response.replace("_", " ") + "s"
        history = "with" if self.own_history else "without"
        emission = f"{self.tails} tails, {self.scale} scale"
        title = f"NHPG of {subject}: {self.states} states, {emission}, {history} own history"
        return [title, *self.describe_data()]

    def initial_values(self) -> dict[str, Any]:
        return super().initial_values() | {"variance": np.geomspace(0.25, 2, self.states)}

    def derive(self, posterior: xr.Dataset) -> xr.Dataset:
        posterior = order_states(posterior)
        mean, stay = (equation.standardised(posterior) for equation in self.equations)
        raw_mean, raw_stay = self.design.raw_coefficients(mean.to_numpy(), stay.to_numpy())
        if self.tails == "student":
            posterior["dof"] = switching.LOWEST_DOF + posterior["excess_dof"].sum("tail")
        return posterior.assign(
            sigma=self.constants.history.rule.scale * posterior["variance"] ** 0.5,
            mean_coefficient=mean.copy(data=raw_mean),
            transition_coefficient=stay.copy(data=raw_stay),
        )

    @cached_property
    def _log_jacobians(self) -> Floats:
        return np.where(self.design.present, -np.log(self.constants.history.rule.scale), np.nan)

    def total_log_likelihood(self, posterior: xr.Dataset, stats: xr.Dataset) -> Floats:
        return stats["loglik"].to_numpy() + np.nansum(self._log_jacobians)

    def log_densities(self, draw: Draw) -> Floats:
        return self.chain(draw).forward.log_density + self._log_jacobians

    def replicate(self, draw: Draw, rng: np.random.Generator) -> Floats:
        return self.design.replicate(rng, self.structure(draw))

    def observed_part(self, response: Floats) -> Floats:
        return response[self.design.present]

    def with_response(self, response: Floats) -> Self:
        y = pd.Series(response, self.dates)
        if self.response == "log_return":
            base = np.log(self.y.loc[: self.dates[0]].iloc[-2])
            y = (base + y.fillna(0).cumsum()).where(self.y.reindex(self.dates).notna())
        if self.response != "level":
            with np.errstate(over="raise", under="raise"):
                y = np.exp(y)
        y = pd.concat([self.y[self.y.index < self.dates[0]], y])
        return replace(self, y=y, start=self.dates[0], end=self.dates[-1])

    def simulate_ahead(
        self,
        posterior: xr.Dataset,
        h: int,
        covariates: pd.DataFrame | None,
        rng: np.random.Generator,
    ) -> RegimeForecast:
        dates = future_dates(self.dates[-1], self.sample.period, h)
        paths = covariate_paths(self.sample, dates, covariates, rng)
        draws, last = self.each_draw(posterior), np.array([len(self.dates) - 1])
        pairs = [self.continue_from(draw, last, next(paths)[None], rng) for draw in draws]
        y, states = map(np.concatenate, zip(*pairs, strict=True))
        is_price = self.response != "level"
        return RegimeForecast(
            by_draw(y, posterior, date=dates).rename(self.response if is_price else "y"),
            by_draw(states, posterior, date=dates).rename("state"),
            self.states,
            float(self.y[self.dates[-1]]),
            is_price,
        )
