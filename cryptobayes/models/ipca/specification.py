"""What an IPCA is given, and the arrays and priors that follow from it."""

from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from cryptobayes.arrays import Floats
from cryptobayes.checks import check_choice, check_count, check_storage, label
from cryptobayes.data.calendar import DateLike
from cryptobayes.data.panel.observed import checked_factors, covered, per_period
from cryptobayes.data.panel.panel import Panel
from cryptobayes.errors import InputError
from cryptobayes.models.base import Model
from cryptobayes.models.draws import Draw
from cryptobayes.models.equation import Equation
from cryptobayes.models.ipca.clock import ClockedDesign
from cryptobayes.models.ipca.constants import IPCAConstants, measure
from cryptobayes.models.ipca.design import PanelDesign
from cryptobayes.models.ipca.priors import IPCAPriors
from cryptobayes.models.ipca.problem import Problem
from cryptobayes.models.priors import check_priors
from cryptobayes.samplers.kernels.ipca import state as ipca_state
from cryptobayes.samplers.kernels.ipca.blocks import FactorBlocks, stack_drivers
from cryptobayes.samplers.kernels.ipca.likelihood import (
    FactorDraw,
    PanelStatistics,
)

CONSTANT = "constant"
MAX_LOADINGS = 3_000
_TAILS = {"clock": "", "normal": ", and all periods alike", "student": ", and Student-t periods"}


@dataclass(frozen=True, eq=False, repr=False)
class IPCASpecification(Model):
    """The part of :class:`IPCA` that its graph, its estimators and its tables read."""

    panel: Panel
    factors: int = 3
    _: KW_ONLY
    alpha: bool = True
    constant: bool = True
    observed: pd.DataFrame | None = None
    tails: Literal["clock", "normal", "student"] = "clock"
    select: Literal["group", "characteristic"] = "group"
    priors: IPCAPriors = field(default_factory=IPCAPriors)

    def __post_init__(self) -> None:
        if not isinstance(self.panel, Panel):
            raise InputError("IPCA takes a Panel; make one with cb.build_panel or cb.Panel.")
        check_choice(self.select, "select", ("group", "characteristic"))
        check_choice(self.tails, "tails", tuple(_TAILS))
        check_priors(self.priors, IPCAPriors)
        for name, value in {"alpha": self.alpha, "constant": self.constant}.items():
            if not isinstance(value, bool | np.bool_):
                raise InputError(f"{name} must be True or False, not {value!r}.")
        if self.observed is not None:
            object.__setattr__(self, "observed", checked_factors(self.observed, "observed"))
        if self.constants is not None and tuple(self.constants.observed) != self.observed_names:
            object.__setattr__(self, "constants", None)
        if self.constants is None:
            self._start_on_a_whole_period()
        self.set_constants()
        self._check_sizes()
        _ = self.equations  # refuses priors that name no candidate

    def _start_on_a_whole_period(self) -> None:
        """Leave out a first period that the observed factors cover only in part."""
        if self.observed is None:
            return
        dates = self.panel.window(*self._span).dates
        whole = covered(self.observed, self.panel.schedule, dates)
        if len(whole) and self.observed.index[0] <= dates[0] < whole[0]:
            object.__setattr__(self, "start", whole[0])

    def _check_sizes(self) -> None:
        if not self.instruments:
            raise InputError("With constant=False, IPCA needs a characteristic that has data.")
        n_instruments = len(self.instruments)
        n_observed = len(self.observed_names)
        most_columns = MAX_LOADINGS // n_instruments
        context = f"(with {n_instruments} instruments)"
        check_count(n_observed, f"The observed factors {context}", 0, most_columns)
        fewest = 0 if n_observed or self.alpha else 1
        most = min(n_instruments, most_columns - n_observed)
        check_count(self.factors, f"factors {context}", fewest, most)
        check_storage(
            len(self.dates) * n_instruments**2, "The statistics of so many periods and instruments"
        )

    def check_bayesian(self) -> None:
        """Refuse instruments for which the priors were not made."""
        if not self.panel.contents.ranked:
            raise InputError(
                "The Bayesian IPCA's priors are scaled for ranks, and this panel has rank=False. "
                "Use least_squares(), or model panel.ranked()."
            )
        if not self.constant:
            raise InputError(
                "The Bayesian IPCA needs the constant instrument, whose loading is the market's. "
                "Use least_squares(), or leave out constant=False."
            )

    def measure(self) -> IPCAConstants:
        return measure(self.sample, self.observed_returns)

    @property
    def _span(self) -> tuple[DateLike | None, DateLike | None]:
        if self.observed is None:
            return self.start, self.end
        start = self.observed.index[0] if self.start is None else self.start
        end = self.observed.index[-1] if self.end is None else self.end
        return start, end

    @cached_property
    def sample(self) -> Panel:
        """The panel over the modelled dates: by default, those that ``observed`` covers."""
        return self.panel.window(*self._span)

    @property
    def dates(self) -> pd.DatetimeIndex:
        return self.sample.dates

    @property
    def instruments(self) -> tuple[str, ...]:
        """The columns of Z: the constant, then the characteristics."""
        names = self.constants.characteristics
        return (CONSTANT, *names) if self.constant else names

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
        priors = self.priors
        equations = []
        groups = {
            name: key if self.select == "group" else name for name, key in self.groups.items()
        }
        if self.alpha:
            equations.append(
                Equation.build("alpha", {}, groups, priors.alpha_slab_sd, priors.alpha)
            )
        if self.factors:
            market = {CONSTANT: priors.market_sd} if self.constant else {}
            rest = {name: group for name, group in groups.items() if name != CONSTANT}
            equations.append(Equation.build("beta", market, rest, priors.beta_slab_sd, priors.beta))
        if names := self.observed_names:
            equations.append(Equation.build("delta", {}, names, priors.delta_slab_sd, priors.delta))
        return tuple(equations)

    @cached_property
    def observed_returns(self) -> pd.DataFrame:
        """g_t for each modelled date, in the user's units."""
        if self.observed is None:
            return pd.DataFrame(index=self.dates)
        return per_period(self.observed, self.panel.schedule, self.dates, "observed").fillna(0.0)

    @cached_property
    def design(self) -> PanelDesign:
        table = self.sample.instruments
        names = (CONSTANT, *self.panel.characteristics)
        columns = [names.index(each) for each in self.instruments]
        observed = self.observed_returns.to_numpy(float) / self.constants.observed_scale
        if self.tails == "clock":
            unit = self.constants.unit_variance
            return ClockedDesign(table, self.sample.bounds, observed, unit, columns=columns)
        return PanelDesign(table, self.sample.bounds, observed, columns=columns)

    @cached_property
    def statistics(self) -> PanelStatistics:
        return self.design.statistics(self.sample.returns / self.constants.scale)

    @cached_property
    def blocks(self) -> FactorBlocks:
        """The columns of the Bayesian model's coefficients."""
        return FactorBlocks(
            n_factors=self.factors,
            n_observed=len(self.observed_names),
            has_clock=self.tails == "clock",
            has_alpha=bool(self.alpha),
        )

    @cached_property
    def classical_blocks(self) -> FactorBlocks:
        """Those of least squares, which has no clock."""
        return replace(self.blocks, has_clock=False)

    @cached_property
    def problem(self) -> Problem:
        drivers = stack_drivers(self.observed_returns.to_numpy(float))
        squares = np.einsum("tii->i", self.design.gram) / len(self.sample.returns)
        return Problem(
            gram=self.design.gram.transpose(1, 2, 0).copy(),
            managed=self.design.managed(self.sample.returns).T.copy(),
            drivers=drivers[: self.classical_blocks.n_direct],
            sizes=None if self.panel.contents.ranked else np.sqrt(squares),
        )

    @property
    def delta_scale(self) -> Floats:
        """The sd of each row of Γδ over the slab's. An observed factor may be the whole market."""
        wide = self.priors.market_sd / self.priors.delta_slab_sd
        return np.r_[wide, np.ones(len(self.instruments) - 1)]

    @property
    def clock_sd(self) -> Floats:
        """The prior sd of κ, as a column; or no column, off the clock."""
        sd = np.full(
            (len(self.instruments), int(self.blocks.has_clock)), self.priors.clock_sd, float
        )
        sd[0] = self.priors.market_sd
        return sd

    @cached_property
    def _kernel_priors(self) -> ipca_state.FactorPriors:
        priors = self.priors
        hyper = ipca_state.FactorHyperparameters(
            premium_sd=priors.premium_sd,
            beta_dof=priors.beta_dof,
            variance_shape=priors.variance_shape,
            variance_scale=priors.variance_scale,
            dof_shape=priors.dof_shape,
            dof_rate=priors.dof_rate,
        )
        equations = {each.name: each.kernel_prior() for each in self.equations}
        return ipca_state.stack_priors(
            self.blocks, equations, self.delta_scale, self.clock_sd, hyper
        )

    @cached_property
    def _template(self) -> ipca_state.FactorParameters:
        return ipca_state.blank_parameters(len(self.instruments), self.blocks)

    def factor_draw(self, draw: Draw) -> FactorDraw:
        """A draw of the free variables, with its indicators applied."""
        return ipca_state.selected(self._kernel_priors, self._template._replace(**draw))

    def describe(self) -> list[str]:
        panel = self.sample
        groups = set(self.groups.values()) - {CONSTANT}
        lines = [
            f"IPCA with {self.factors} factors, {'with' if self.alpha else 'without'} alpha"
            + _TAILS[self.tails],
            f"{len(self.dates):,} {panel.calendar.name} periods, {label(self.dates[0])} "
            f"to {label(self.dates[-1])}: {len(panel.returns):,} returns of "
            f"{len(panel.assets.categories):,} assets",
            f"{len(self.constants.characteristics)} characteristics in {len(groups)} groups at t-1 "
            "explain the return at t",
        ]
        if not panel.contents.ranked:
            lines.append("the characteristics are not ranked")
        if not self.constant:
            lines.append("no constant among the instruments")
        if self.observed_names:
            lines.append(f"observed factors at t: {', '.join(self.observed_names)}")
        if left_out := [name for name in panel.characteristics if name not in self.instruments]:
            lines.append(f"no data for {', '.join(left_out)}")
        return lines
