"""The non-homogeneous Pólya-Gamma hidden Markov model.

y_t | s_t = k              ~ StudentT(ν, x B_k, σ_k exp(x c)), or Normal
P(s_t = k | s_{t-1} = k)   = logistic(x β_k)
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
from cryptobayes.models.nhpg import graph
from cryptobayes.models.nhpg.design import RegimeDesign
from cryptobayes.models.nhpg.equations import EquationBuilder
from cryptobayes.models.nhpg.forecast import RegimeForecast
from cryptobayes.models.nhpg.priors import NHPGPriors
from cryptobayes.models.nhpg.states import label_by_dates, order_states
from cryptobayes.models.own_history import LAG_TERM, VOLATILITY_TERMS, OwnHistory, Past
from cryptobayes.models.priors import check_priors
from cryptobayes.models.series_model import SeriesModel
from cryptobayes.samplers.kernels.nhpg.emission import LOWEST_DOF
from cryptobayes.samplers.kernels.nhpg.filtering import FilterPass, run_filter, smoothed
from cryptobayes.samplers.kernels.nhpg.simulation import Columns
from cryptobayes.samplers.kernels.nhpg.state import RegimeParameters
from cryptobayes.samplers.nhpg import NHPGStep

MAX_STATES = 6


@record("NHPG", added={"detrend": False})
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NHPG(SeriesModel):
    """A regime-switching regression, with selection in its mean, its transitions and its scale.

    Parameters
    ----------
    y
        A series on any calendar from intraday to annual. A missing value or date has no
        emission, while the chain moves on.
    X
        Candidate covariates by date, in any units.
    states
        The number of hidden states, from 1 to 6. Fits order them from calmest to wildest.
    lag
        Covariates at t - lag explain y_t and the move into s_t.
    own_history
        Always include y_{t-1} in the mean, and y's recent volatility in the transitions and in a
        scale that moves. Without them, trending covariates are selected even when they are noise.
    detrend
        Whether a trending covariate enters as its distance from its own trailing mean. By default
        it does for a price with own history.
    tails
        "normal", or "student" with learned degrees of freedom.
    scale
        "constant" gives each state one σ. "selected" adds an equation for the log scale, with y's
        recent volatility and the candidates in ``scale_terms``. With "volatility" each state has
        its own slopes on that volatility, and there are no candidates. For a price with own history
        the defaults are "student" and "selected"; otherwise they are "normal" and "constant".
    response
        "level" models ``y`` as it is. "log_return" and "log_price" take it for a price.
    mean_terms, transition_terms
        The columns of ``X`` that are candidates in each equation; all by default.
    scale_terms
        The same for the scale. Beside the columns of ``X`` there are "season" and "leverage", and
        from bars "volume" and "range".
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
    scale: Literal["constant", "volatility", "selected"] | None = None
    response: Literal["level", "log_return", "log_price"] = "level"
    mean_terms: Sequence[str] | None = None
    transition_terms: Sequence[str] | None = None
    scale_terms: Sequence[str] | None = None
    priors: NHPGPriors = field(default_factory=NHPGPriors)

    default_sweeps = 12
    headline = ("sigma", "dof")

    def __post_init__(self) -> None:
        check_count(self.states, "states", 1, MAX_STATES)
        check_choice(self.response, "response", ("level", "log_return", "log_price"))
        check_priors(self.priors, NHPGPriors)
        tuned = self.is_price and self.own_history
        object.__setattr__(self, "tails", self.tails or ("student" if tuned else "normal"))
        selects = tuned or self.scale_terms is not None
        object.__setattr__(self, "scale", self.scale or ("selected" if selects else "constant"))
        priors = self.priors.completed(response=self.response, own_history=self.own_history)
        object.__setattr__(self, "priors", priors)
        check_choice(self.tails, "tails", ("normal", "student"))
        check_choice(self.scale, "scale", ("constant", "volatility", "selected"))
        if self.scale == "volatility" and not self.own_history:
            raise InputError('scale="volatility" needs own_history=True.')
        if self.scale_terms is not None and self.scale != "selected":
            raise InputError(f'scale_terms needs scale="selected", not {self.scale!r}.')
        super().__post_init__()
        _ = self.design

    @classmethod
    def from_prices(
        cls,
        price: pd.Series | pd.DataFrame,
        X: pd.DataFrame | None = None,
        *,
        response: Literal["log_return", "log_price"] = "log_return",
        **options: Any,
    ) -> Self:
        """Model a price's log returns, so that forecasts also give prices.

        ``price`` is a series of closes, or a frame of bars as :func:`read_bars` gives them.
        The paper's specification is ``response="log_price", own_history=False, tails="normal"``.
        """
        check_choice(response, "response", ("log_return", "log_price"))
        return cls(price, X, response=response, **options)

    # The equations

    @cached_property
    def equations(self) -> tuple[Equation, ...]:
        builder = EquationBuilder(self.term_table, self.priors)
        equations = [builder.mean(self.mean_terms)]
        if self.states > 1:
            equations.append(builder.transition(self.transition_terms))
        if self.scale == "selected":
            equations.append(builder.scale(self.scale_terms))
        return tuple(each for each in equations if each.terms)

    @cached_property
    def _by_name(self) -> dict[str, Equation]:
        return {each.name: each for each in self.equations}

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
        graph.declare(self.design, self._by_name, self._template)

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
        series = pd.concat([self.sample.earlier, self.sample.response])
        past = Past.of(series, self.sample, with_candidates=self.scale == "selected")
        if self.response == "log_return":
            return OwnHistory.of_returns(past)
        return OwnHistory.of_levels(past)

    @cached_property
    def design(self) -> RegimeDesign:
        terms = {"transition": (), "scale": ()} | {each.name: each.terms for each in self.equations}
        terms["volatility"] = VOLATILITY_TERMS if self.scale == "volatility" else ()
        return RegimeDesign(
            y=np.array(self.sample.response),
            terms=self.term_table,
            columns=Columns(
                **{key: self.term_table.positions(names) for key, names in terms.items()}
            ),
            priors=EquationBuilder(self.term_table, self.priors).kernel_priors(self._by_name),
        )

    # Functions of one draw

    @cached_property
    def _template(self) -> RegimeParameters:
        """A draw with every term in. A variable that this model lacks keeps its value here."""
        priors = self.design.priors
        n = self.states
        return RegimeParameters(
            mean_included=np.ones(len(priors.mean.log_odds), np.int64),
            mean_slab=np.zeros((n, len(priors.mean.sd))),
            variance=np.ones(n),
            scale_included=np.ones(len(priors.scale.log_odds), np.int64),
            scale_slab=np.zeros(len(priors.scale.sd)),
            scale_slope=np.zeros((n, len(self.design.columns.volatility))),
            excess_dof=np.ones(1 if self.tails == "student" else 0),
            transition_included=np.ones(len(priors.transition.log_odds), np.int64),
            transition_slab=np.zeros((n, len(priors.transition.sd))),
            destination=np.ones((n, n - 1)),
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
        means = self.design.y - self.design.unit * residual
        return np.where(data.present, means, np.nan).T

    def state_scales(self, draw: Draw) -> Floats:
        """Each state's scale (date, state) in the series' units."""
        log_scale = self.run_filter(draw).emissions.log_scale.T
        return self.design.unit * np.sqrt(draw["variance"]) * np.exp(log_scale)

    def continuations(
        self,
        posterior: xr.Dataset,
        origins: Ints,
        h: int,
        exogenous: Iterator[Floats],
        rng: np.random.Generator,
    ) -> Iterator[tuple[Floats, Ints]]:
        """At each draw, a path of the series and its states (origin, step) from each origin."""
        phases = self.design.phases_after(origins, h)
        for draw in self.each_draw(posterior):
            filtered = self.state_probabilities(draw, "filtered")
            theta = self.parameters(draw)
            yield self.design.continue_from(rng, theta, origins, filtered, next(exogenous), phases)

    # What the shared routines need

    def describe(self) -> list[str]:
        subject = "a series" if self.response == "level" else self.response.replace("_", " ") + "s"
        history = "with" if self.own_history else "without"
        emission = f"{self.tails} tails, {self.scale} scale"
        states = "1 state" if self.states == 1 else f"{self.states} states"
        title = f"NHPG of {subject}: {states}, {emission}, {history} own history"
        return [title, *self.describe_data()]

    def initial_values(self) -> dict[str, Any]:
        return super().initial_values() | {"variance": np.geomspace(0.25, 2, self.states)}

    def derive(self, posterior: xr.Dataset) -> xr.Dataset:
        return self._with_derived(order_states(posterior))

    def derive_fitted(self, posterior: xr.Dataset) -> xr.Dataset:
        return self._with_derived(label_by_dates(order_states(posterior), self._smoothed))

    def _with_derived(self, posterior: xr.Dataset) -> xr.Dataset:
        derived = {
            f"{each.name}_coefficient": self._raw(each, posterior) for each in self.equations
        }
        derived["sigma"] = self.design.unit * posterior["variance"] ** 0.5
        if self.tails == "student":
            derived["dof"] = LOWEST_DOF + posterior["excess_dof"].sum("tail")
        return posterior.assign(derived)

    def _raw(self, equation: Equation, posterior: xr.Dataset) -> xr.DataArray:
        """An equation's coefficients, for the series and the terms in their own units."""
        standardised = equation.standardised(posterior)
        raw = self.term_table.per_raw_unit(standardised.to_numpy(), equation.terms)
        if equation.name == "transition":
            raw[..., 0] += self.design.priors.stay_offset
        if equation.name == "mean":
            rule = self.constants.history.rule
            raw *= rule.scale
            raw[..., 0] += rule.intercept
            if self.own_history:
                raw[..., equation.terms.index(LAG_TERM)] += rule.persistence
        return standardised.copy(data=raw)

    @cached_property
    def _log_jacobians(self) -> Floats:
        return np.where(self.design.present, -np.log(self.design.unit), np.nan)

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
        paths = (path[None] for path in self.term_table.paths(dates, covariates, rng))
        pairs = self.continuations(posterior, np.array([len(self.dates) - 1]), h, paths, rng)
        y, states = map(np.concatenate, zip(*pairs, strict=True))
        return RegimeForecast(
            draws=by_draw(y, posterior, date=dates).rename(self.response if self.is_price else "y"),
            states=by_draw(states, posterior, date=dates).rename("state"),
            n_states=self.states,
            last=float(self.y[self.dates[-1]]),
            from_prices=self.is_price,
        )
