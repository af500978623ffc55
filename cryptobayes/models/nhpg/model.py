"""The non-homogeneous Pólya-Gamma hidden Markov model.

y_t | s_t = k              ~ N(x_{t-1} B_k, σ_k²), or Student-t
P(s_t = k | s_{t-1} = k)   = logistic(x_{t-1} β_k)
P(s_t = j | it leaves k)   = destination[k, j]
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr

from cryptobayes.arrays import Floats, Ints
from cryptobayes.checks import check_choice, check_count
from cryptobayes.data.prices import within_tick
from cryptobayes.errors import InputError
from cryptobayes.models.draws import Draw, by_draw
from cryptobayes.models.encoding import record
from cryptobayes.models.equation import Equation
from cryptobayes.models.future import covariate_paths
from cryptobayes.models.nhpg import graph
from cryptobayes.models.nhpg.design import RegimeDesign, locate
from cryptobayes.models.nhpg.forecast import RegimeForecast
from cryptobayes.models.nhpg.priors import NHPGPriors
from cryptobayes.models.nhpg.states import label_by_dates, order_states
from cryptobayes.models.own_history import LAG_TERM, VOLATILITY_TERMS, OwnHistory
from cryptobayes.models.priors import check_priors
from cryptobayes.models.series_model import SeriesModel
from cryptobayes.samplers.kernels.nhpg.emission import LOWEST_DOF
from cryptobayes.samplers.kernels.nhpg.filtering import FilterPass, run_filter, smoothed
from cryptobayes.samplers.kernels.nhpg.state import RegimeParameters, RegimePriors
from cryptobayes.samplers.nhpg import NHPGStep

MAX_STATES = 6


@record("NHPG")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NHPG(SeriesModel):
    """A regime-switching regression, with selection in its mean and in its transitions.

    Parameters
    ----------
    y
        A series on any calendar from intraday to annual. A missing value or date has no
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
        tuned = self.is_price and self.own_history
        object.__setattr__(self, "tails", self.tails or ("student" if tuned else "normal"))
        object.__setattr__(self, "scale", self.scale or ("volatility" if tuned else "constant"))
        priors = self.priors.completed(response=self.response, own_history=self.own_history)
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

    # The equations

    @cached_property
    def equations(self) -> tuple[Equation, Equation]:
        return self._mean_equation(), self._transition_equation()

    def _mean_equation(self) -> Equation:
        always = {"intercept": self._prior("intercept_sd")}
        if self.priors.drift_sd is not None:
            always["intercept"] = self.priors.drift_sd / np.sqrt(self.calendar.periods_per_year)
        if self.own_history:
            always[LAG_TERM] = self._prior("intercept_sd")
        candidates = self._candidates(self.mean_terms, "mean_terms")
        slab_sd = self._prior("mean_slab_sd") / self._slab_width(candidates)
        return Equation.build("mean", always, candidates, slab_sd, self.priors.mean)

    def _transition_equation(self) -> Equation:
        always = {"intercept": self._prior("transition_intercept_sd")}
        if self.own_history:
            always |= dict.fromkeys(VOLATILITY_TERMS, self._prior("volatility_sd"))
        candidates = self._candidates(self.transition_terms, "transition_terms")
        slab_sd = self.priors.transition_slab_sd * self._slab_width(candidates)
        return Equation.build("transition", always, candidates, slab_sd, self.priors.transition)

    @property
    def _scale_terms(self) -> tuple[str, ...]:
        return VOLATILITY_TERMS if self.scale == "volatility" else ()

    def _prior(self, name: str) -> float:
        """A field of the priors that ``__post_init__`` has given its default."""
        return float(getattr(self.priors, name))

    def _candidates(self, terms: Sequence[str] | None, argument: str) -> list[str]:
        """The chosen columns of ``X``, in its order."""
        columns = list(self.sample.known)
        if terms is None:
            return columns
        chosen = [terms] if isinstance(terms, str) else list(terms)
        if unknown := [term for term in chosen if term not in columns]:
            raise InputError(f"{argument} names {unknown[0]!r}, which is not a column of X.")
        return [column for column in columns if column in chosen]

    def _slab_width(self, candidates: list[str]) -> Floats:
        """w in ``NHPGPriors``: 1 for a covariate with no memory, and near 0 for a trending one."""
        if not self.priors.allow_for_persistence:
            return np.ones(len(candidates))
        positions = self.sample.known.columns.get_indexer(candidates)
        rho = self.constants.persistence[positions].clip(0, 1 - 1 / len(self.dates))
        return np.sqrt((1 - rho) / (1 + rho))

    def step(self, sweeps: int = 1) -> NHPGStep:
        return NHPGStep(
            self.pymc.free_RVs,
            data=self.design.observed,
            priors=self.design.priors,
            template=self._template,
            sweeps=sweeps,
            model=self.pymc,
        )

    def declare(self) -> None:
        pm.modelcontext(None).add_coord("date", self.dates[self.design.present])
        graph.declare(self.design, self.equations, self._scale_terms, self._template)

    # The data

    @property
    def is_price(self) -> bool:
        return self.response != "level"

    def modelled_series(self) -> pd.Series:
        if self.response == "log_return":
            return self.moves.returns
        if self.response == "log_price":
            return self.moves.log_price + self.moves.within_tick
        y = super().modelled_series()
        if self.scale == "constant" or self._verbatim:
            return y
        # A moving scale would shrink to nothing on exact ties: repeated levels, or zero changes.
        return y + within_tick(y).where(y == 0, within_tick(y.diff()))

    def measure_history(self) -> OwnHistory:
        if not self.own_history:
            return super().measure_history()
        measure = OwnHistory.of_returns if self.response == "log_return" else OwnHistory.of_levels
        return measure(self.sample.earlier.to_numpy(), self.sample.response.to_numpy())

    @cached_property
    def design(self) -> RegimeDesign:
        mean, transition = self.equations
        terms = {"mean": mean.terms, "transition": transition.terms, "scale": self._scale_terms}
        priors = RegimePriors(
            mean=mean.kernel_prior(self._prior("variance_shape"), self._prior("variance_scale")),
            transition=transition.kernel_prior(),
            scale_sd=float(self.priors.scale_sd),
            dof_shape=float(self.priors.dof_shape),
            dof_rate=float(self.priors.dof_rate),
            concentration=float(self.priors.concentration),
        )
        return RegimeDesign(
            constants=self.constants,
            y=np.array(self.sample.response),
            covariates=self.sample.covariates.to_numpy(float),
            columns=locate(terms, [*self.constants.history.names, *self.sample.known, "intercept"]),
            priors=priors,
        )

    # Functions of one draw

    @cached_property
    def _template(self) -> RegimeParameters:
        """A draw with every term in. A variable that this model lacks keeps its value here."""
        mean, transition = self.equations
        n = self.states
        return RegimeParameters(
            mean_included=np.ones(len(mean.candidates), np.int64),
            mean_slab=np.zeros((n, len(mean.terms))),
            variance=np.ones(n),
            scale_slope=np.zeros((n, len(self._scale_terms))),
            excess_dof=np.ones(1 if self.tails == "student" else 0),
            transition_included=np.ones(len(transition.candidates), np.int64),
            transition_slab=np.zeros((n, len(transition.terms))),
            destination=np.full((n, n - 1), 1 / (n - 1)),
        )

    def parameters(self, draw: Draw) -> RegimeParameters:
        """A draw, as every kernel takes it."""
        return self._template._replace(**draw)

    def run_filter(self, draw: Draw) -> FilterPass:
        return run_filter(self.design.observed, self.design.priors, self.parameters(draw))

    def state_probabilities(self, draw: Draw, kind: str) -> Floats:
        """The "predicted", "filtered" or "smoothed" probabilities, by (date, state)."""
        filtered = self.run_filter(draw)
        return (smoothed(filtered) if kind == "smoothed" else getattr(filtered.forward, kind)).T

    def _smoothed(self, posterior: xr.Dataset) -> Iterator[Floats]:
        return (smoothed(self.run_filter(draw)) for draw in self.each_draw(posterior))

    def state_means(self, draw: Draw) -> Floats:
        """Each state's regression (date, state) in the series' units; NaN with no emission."""
        data = self.design.observed
        residual = data.response - self.equations[0].at(draw) @ data.mean_design
        means = self.design.y - self.constants.history.rule.scale * residual
        return np.where(data.present, means, np.nan).T

    def continue_from(
        self, draw: Draw, origins: Ints, covariates: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Ints]:
        """See :meth:`RegimeDesign.continue_from`."""
        filtered = self.state_probabilities(draw, "filtered")
        return self.design.continue_from(rng, self.parameters(draw), origins, filtered, covariates)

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
        if "inference_library" in posterior.attrs:
            posterior = label_by_dates(posterior, self._smoothed)
        mean, stay = (equation.standardised(posterior) for equation in self.equations)
        raw_mean = self.design.raw_mean(mean.to_numpy())
        raw_stay = self.design.per_raw_unit(stay.to_numpy(), self.design.columns.transition)
        if self.tails == "student":
            posterior["dof"] = LOWEST_DOF + posterior["excess_dof"].sum("tail")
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
        return self.run_filter(draw).forward.log_density + self._log_jacobians

    def replicate(self, draw: Draw, rng: np.random.Generator) -> Floats:
        return self.design.replicate(rng, self.parameters(draw))

    def observed_part(self, response: Floats) -> Floats:
        return response[self.design.present]

    def with_response(self, response: Floats) -> Self:
        y = pd.Series(response, self.dates)
        if self.response == "log_return":
            y = self.moves.log_prices_of(y)
        if self.is_price:
            with np.errstate(over="raise", under="raise"):
                y = np.exp(y)
        y = pd.concat([self.y[self.y.index < self.dates[0]], y])
        return self.held(y=y, start=self.dates[0], end=self.dates[-1])

    def simulate_ahead(
        self,
        posterior: xr.Dataset,
        h: int,
        covariates: pd.DataFrame | None,
        rng: np.random.Generator,
    ) -> RegimeForecast:
        dates = self.forecast_dates(h)
        paths = covariate_paths(self.sample, dates, covariates, rng)
        origin = np.array([len(self.dates) - 1])
        pairs = [
            self.continue_from(draw, origin, next(paths)[None], rng)
            for draw in self.each_draw(posterior)
        ]
        y, states = map(np.concatenate, zip(*pairs, strict=True))
        return RegimeForecast(
            draws=by_draw(y, posterior, date=dates).rename(self.response if self.is_price else "y"),
            states=by_draw(states, posterior, date=dates).rename("state"),
            n_states=self.states,
            last=float(self.y[self.dates[-1]]),
            from_prices=self.is_price,
        )
