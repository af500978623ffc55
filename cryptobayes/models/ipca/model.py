"""Bayesian instrumented principal components.

r_t = Z_t (Γα + Γβ f_t + Γδ g_t) + e_t
f_t ~ N(λ + C g_t, I)
e_t ~ N(0, σ_in² P_t + σ_out² (I - P_t)), where P_t projects on the columns of Z_t

That is a period of average length. On the clock, which is the default, one of length τ has τ
times that covariance inside the span of Z_t, and Z_t κ (τ - 1) added to its mean. With Student-t
tails, one random scale per period multiplies both covariances.
"""

from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import xarray as xr

from cryptobayes.arrays import Floats
from cryptobayes.checks import check_choice, check_count, check_storage, label
from cryptobayes.data.calendar import Calendar, DateLike
from cryptobayes.data.panel.panel import Panel
from cryptobayes.data.read.factors import checked_factors, per_period
from cryptobayes.data.synthetic.surrogates import PREFIX, with_surrogate_characteristics
from cryptobayes.errors import InputError
from cryptobayes.models.base import Model
from cryptobayes.models.draws import Draw
from cryptobayes.models.encoding import record
from cryptobayes.models.equation import Equation
from cryptobayes.models.ipca import derive, graph
from cryptobayes.models.ipca.classical.alternation import MAX_ITERATIONS, TOLERANCE, Problem
from cryptobayes.models.ipca.classical.least_squares import LeastSquares, fit_least_squares
from cryptobayes.models.ipca.clock import ClockedDesign, unit_variance
from cryptobayes.models.ipca.constants import IPCAConstants, measure
from cryptobayes.models.ipca.design import Design
from cryptobayes.models.ipca.forecast import PanelForecast
from cryptobayes.models.ipca.priors import IPCAPriors
from cryptobayes.models.priors import check_priors
from cryptobayes.samplers.ipca import IPCAStep
from cryptobayes.samplers.kernels.ipca import state as ipca_state
from cryptobayes.samplers.kernels.ipca.likelihood import (
    PanelStatistics,
    Structure,
    integrate_factors,
    period_log_densities,
)

CONSTANT = "constant"
MAX_LOADINGS = 3_000
_TAILS = {"clock": "", "normal": ", and all periods alike", "student": ", and Student-t periods"}


@record("IPCA")
@dataclass(frozen=True, eq=False, repr=False)
class IPCA(Model):
    """A factor model whose alphas and betas are linear in ranked characteristics.

    Γα is mispricing and Γβ is exposure to latent factors, whose means are risk compensation.
    Spike-and-slab priors select the rows of each, and the observed factors in Γδ.

    Parameters
    ----------
    panel
        The returns and characteristics. One that is known for less than half of the modelled
        rows, or never varies, is left out, and the summary names it.
    factors
        The number of latent factors; 0 gives the instrumented observable-factor model.
    alpha
        Whether to allow mispricing.
    observed
        Returns of observed factors by date, each explaining the returns of its own period. Daily
        ones are compounded for a weekly panel, and a day on which their market was closed has 0.
    tails
        How periods differ. On the "clock", each lasts as long as its dispersion across assets
        says, so that no factor is spent on one wild period. "normal" holds them all alike, which
        lets noise into Γβ on weekly data. "student" gives each a random scale. It fits densities
        best, but returns are skewed, so it moves the estimates away from the mean and finds too
        many alphas.
    select
        Select characteristics by "group", or each "characteristic" on its own.
    start, end
        The dates of the modelled returns.
    priors
        See :class:`IPCAPriors`.
    """

    panel: Panel
    factors: int = 3
    _: KW_ONLY
    alpha: bool = True
    observed: pd.DataFrame | None = None
    tails: Literal["clock", "normal", "student"] = "clock"
    select: Literal["group", "characteristic"] = "group"
    priors: IPCAPriors = field(default_factory=IPCAPriors)

    headline = ("sigma", "expected_return", "dof")

    def __post_init__(self) -> None:
        if not isinstance(self.panel, Panel):
            raise InputError("IPCA takes a Panel; make one with cb.build_panel or cb.Panel.")
        check_choice(self.select, "select", ("group", "characteristic"))
        check_choice(self.tails, "tails", tuple(_TAILS))
        check_priors(self.priors, IPCAPriors)
        if not isinstance(self.alpha, bool | np.bool_):
            raise InputError(f"alpha must be True or False, not {self.alpha!r}.")
        if self.observed is not None:
            object.__setattr__(self, "observed", checked_factors(self.observed, "observed"))
        if self.constants is not None and tuple(self.constants.observed) != self.observed_names:
            object.__setattr__(self, "constants", None)
        self.set_constants()
        n, g = len(self.instruments), len(self.observed_names)
        check_count(g, f"The observed factors (with {n} instruments)", 0, MAX_LOADINGS // n)
        fewest, most = 0 if g or self.alpha else 1, min(n, MAX_LOADINGS // n - g)
        check_count(self.factors, f"factors (with {n} instruments)", fewest, most)
        check_storage(len(self.dates) * n * n, "The statistics of so many periods and instruments")
        _ = self.equations

    def measure(self) -> IPCAConstants:
        return measure(self.sample, self._observed_returns)

    @cached_property
    def sample(self) -> Panel:
        """The panel over the modelled dates: by default, those that ``observed`` covers."""
        start, end = self.start, self.end
        if self.observed is not None:
            start = self.observed.index[0] if start is None else start
            end = self.observed.index[-1] if end is None else end
        return self.panel.window(start, end)

    @property
    def dates(self) -> pd.DatetimeIndex:
        return self.sample.dates

    @property
    def instruments(self) -> tuple[str, ...]:
        """The columns of Z: the constant, then the characteristics."""
        return (CONSTANT, *self.constants.characteristics)

    @property
    def observed_names(self) -> tuple[str, ...]:
        """The columns of Γδ."""
        return () if self.observed is None else tuple(self.observed.columns)

    @property
    def groups(self) -> dict[str, str]:
        """The group of each instrument. The constant is its own."""
        group_of = {name: key for key, names in self.panel.groups.items() for name in names}
        return {name: group_of.get(name, name) for name in self.instruments}

    @cached_property
    def equations(self) -> tuple[Equation, ...]:
        priors, equations = self.priors, []
        groups = {
            name: key if self.select == "group" else name for name, key in self.groups.items()
        }
        if self.alpha:
            equations.append(
                Equation.build("alpha", {}, groups, priors.alpha_slab_sd, priors.alpha)
            )
        if self.factors:
            market, rest = {CONSTANT: priors.market_sd}, dict(list(groups.items())[1:])
            equations.append(Equation.build("beta", market, rest, priors.beta_slab_sd, priors.beta))
        if names := self.observed_names:
            equations.append(Equation.build("delta", {}, names, priors.delta_slab_sd, priors.delta))
        return tuple(equations)

    def with_covariates(self, X: pd.DataFrame) -> Self:
        """A fresh model of the same returns; ``X`` has date, asset and the new characteristics."""
        return self.varied(panel=self.panel.with_characteristics(X))

    def least_squares(
        self, *, tolerance: float = TOLERANCE, max_iterations: int = MAX_ITERATIONS
    ) -> LeastSquares:
        """The classical estimate, by accelerated alternating least squares. It uses no priors.

        It stops when a step moves no entry of the orthonormal Γβ by ``tolerance``, and gives a
        ``ConvergenceWarning`` if that has not happened after ``max_iterations`` steps.
        """
        return fit_least_squares(self, tolerance, max_iterations)

    def step(self, sweeps: int = 1) -> IPCAStep:
        return IPCAStep(
            self.pymc.free_RVs,
            data=self.statistics,
            priors=self._kernel_priors,
            template=self._template,
            sweeps=sweeps,
            model=self.pymc,
        )

    def declare(self) -> None:
        graph.declare(self)

    # The data

    @cached_property
    def _observed_returns(self) -> pd.DataFrame:
        """g_t for each modelled date, in the user's units."""
        if self.observed is None:
            return pd.DataFrame(index=self.dates)
        return per_period(self.observed, self.dates, self.panel.period, "observed").fillna(0.0)

    @cached_property
    def design(self) -> Design:
        table, names = self.sample.instruments, (CONSTANT, *self.panel.characteristics)
        columns = [names.index(each) for each in self.instruments]
        observed = self._observed_returns.to_numpy(float) / self.constants.observed_scale
        if self.tails == "clock":
            unit = self.constants.unit_variance
            return ClockedDesign(table, self.sample.bounds, observed, unit, columns=columns)
        return Design(table, self.sample.bounds, observed, columns=columns)

    @cached_property
    def statistics(self) -> PanelStatistics:
        return self.design.statistics(self.sample.returns / self.constants.scale)

    @cached_property
    def problem(self) -> Problem:
        gram, managed = self.design.gram, self.design.managed(self.sample.returns)
        constant = np.ones((int(self.alpha), len(self.dates)))
        drivers = np.vstack([self._observed_returns.to_numpy(float).T, constant]).copy()
        return Problem(gram.transpose(1, 2, 0).copy(), managed.T.copy(), drivers)

    @property
    def delta_scale(self) -> Floats:
        """The sd of each row of Γδ over the slab's. An observed factor may be the whole market."""
        wide = self.priors.market_sd / self.priors.delta_slab_sd
        return np.r_[wide, np.ones(len(self.instruments) - 1)]

    @property
    def clock_sd(self) -> Floats:
        """The prior sd of κ, as a column; or no column, off the clock."""
        sd = np.r_[self.priors.market_sd, np.full(len(self.instruments) - 1, self.priors.clock_sd)]
        return sd[:, None].repeat(self.tails == "clock", axis=1)

    @cached_property
    def _kernel_priors(self) -> ipca_state.Priors:
        known = {each.name: each.kernel_prior() for each in self.equations}
        alpha, delta, beta = (
            known.get(name, ipca_state.ABSENT) for name in ("alpha", "delta", "beta")
        )
        kind = ipca_state.Hyperparameters
        hyper = kind(*(getattr(self.priors, name) for name in kind._fields))
        return ipca_state.stack_priors(
            (alpha, delta, beta), self.delta_scale, self.clock_sd, self.factors, hyper
        )

    @cached_property
    def _template(self) -> ipca_state.Parameters:
        sizes = len(self.instruments), self.factors, len(self.observed_names)
        return ipca_state.blank_parameters(*sizes)

    def structure(self, draw: Draw) -> Structure:
        return ipca_state.structure(self._kernel_priors, self._template._replace(**draw))

    # What the shared routines need

    def describe(self) -> list[str]:
        panel, groups = self.sample, set(self.groups.values()) - {CONSTANT}
        lines = [
            f"IPCA with {self.factors} factors, {'with' if self.alpha else 'without'} alpha"
            + _TAILS[self.tails],
            f"{len(self.dates):,} {Calendar(panel.period).name} periods, {label(self.dates[0])} "
            f"to {label(self.dates[-1])}: {len(panel.returns):,} returns of "
            f"{len(panel.assets.categories):,} assets",
            f"{len(self.instruments) - 1} characteristics in {len(groups)} groups at t-1 "
            "explain the return at t",
        ]
        if self.observed_names:
            lines.append(f"observed factors at t: {', '.join(self.observed_names)}")
        if left_out := [name for name in panel.characteristics if name not in self.instruments]:
            lines.append(f"no data for {', '.join(left_out)}")
        return lines

    @property
    def default_sweeps(self) -> int:
        # In a short panel more groups are borderline, and weak factors slow their jumps.
        return int(np.clip(round(1500 / len(self.dates)), 1, min(2 + self.factors, 8)))

    def initial_values(self) -> dict[str, Any]:
        starts = super().initial_values() | {"variance": np.ones(2)}
        if self.factors:
            starts |= {"beta_slab": "prior", "beta_scale": np.ones(len(self.instruments))}
        return starts

    def derive(self, posterior: xr.Dataset) -> xr.Dataset:
        return derive.derive(self, posterior)

    @cached_property
    def _log_jacobians(self) -> Floats:
        return -self.statistics.n_rows * np.log(self.constants.scale)

    def total_log_likelihood(self, posterior: xr.Dataset, stats: xr.Dataset) -> Floats:
        return stats["loglik"].to_numpy() + self._log_jacobians.sum()

    def log_densities(self, draw: Draw) -> Floats:
        data, theta = self.statistics, self.structure(draw)
        marginal = integrate_factors(data, theta.gamma_beta, theta.variance[0])
        return period_log_densities(data, theta, marginal) + self._log_jacobians

    def replicate(self, draw: Draw, rng: np.random.Generator) -> Floats:
        return self.constants.scale * self.design.replicate(rng, self.structure(draw))

    def with_surrogates(self, rng: np.random.Generator) -> Self:
        panel = with_surrogate_characteristics(self.sample, rng)
        chances = {
            PREFIX + name: chance
            for equation in self.equations
            for name, chance in zip(equation.candidates, equation.chances, strict=True)
        }
        # The real terms are held in, so only the surrogates are candidates.
        return self.varied(panel=panel).with_chances(
            lambda equation: [chances.get(name, 1.0) for name in equation.candidates]
        )

    def with_response(self, response: Floats) -> Self:
        return replace(self, panel=self.sample.with_returns(response))

    def updated(self, data: Panel, X: pd.DataFrame | None) -> Self:
        if not isinstance(data, Panel) or X is not None or data.period != self.panel.period:
            raise InputError("Update an IPCA fit with one newer Panel, of the same frequency.")
        for name in set(self.constants.characteristics) - set(data.characteristics):
            raise InputError(f"The newer panel lacks the characteristic {name!r}.")
        return self.held(panel=data, end=None)

    def extended(self, end: DateLike | None) -> Self:
        # Periods are independent given the parameters, so the earlier ones are not needed.
        return self.held(start=self.dates[-1], end=end)

    def held(self, **changes: Any) -> Self:
        # The modelled dates set the clock, and later ones must not change it.
        constants = self.constants
        if self.tails == "clock" and constants.unit_variance is None:
            data = self.statistics
            unit = unit_variance(data.outside, data.n_rows - data.rank)
            constants = constants._replace(unit_variance=unit)
        return super().held(constants=constants, **changes)

    def simulate_ahead(
        self,
        posterior: xr.Dataset,
        h: int,
        covariates: pd.DataFrame | None,
        rng: np.random.Generator,
    ) -> PanelForecast:
        if h > 1 or covariates is not None:
            raise InputError(
                "IPCA forecasts one period, from the characteristics at the panel's last close. "
                "Call forecast() with no h and no covariates."
            )
        return derive.forecast(self, posterior, rng)
