"""Step methods for regressions inside anyone's PyMC model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor

from cryptobayes.errors import InputError
from cryptobayes.samplers.base import (
    INTERPRETED,
    KernelStep,
    Point,
    Stats,
    declare_stats,
    rate_names,
    rates,
)
from cryptobayes.samplers.kernels.regression.selection import new_tally
from cryptobayes.samplers.regression.conditional import ConditionalReader
from cryptobayes.samplers.regression.families import RegressionState, list_families
from cryptobayes.samplers.regression.recognition import RegressionGraph, recognise

MAX_COEFFICIENTS = 5_000


class _RegressionStep(KernelStep):
    """Reads the regression from the model, and has its likelihood's family update it."""

    def __init__(
        self,
        vars: Sequence[Any],
        *,
        sweeps: int = 1,
        model: pm.Model | None = None,
        rng: Any = None,
        blocked: bool = True,
    ) -> None:
        if not (isinstance(sweeps, int | np.integer) and sweeps >= 1):
            raise InputError(f"sweeps must be a positive whole number, not {sweeps!r}.")
        model = pm.modelcontext(model)
        super().__init__(vars, sweeps=sweeps, model=model, rng=rng)
        graph = recognise(model, [model.values_to_rvs[value] for value in self.vars])
        self._check(graph)
        self.family = graph.family
        self.read = ConditionalReader(model, graph)
        with pytensor.config.change_flags(mode=INTERPRETED):
            start = model.initial_point(random_seed=0)
        if sum(start[key].size for key in self.read.coefficient_keys) > MAX_COEFFICIENTS:
            raise InputError(f"The step takes at most {MAX_COEFFICIENTS:,} coefficients.")
        # One trial update finds the faults that only the numbers can show.
        self._update(np.random.default_rng(0), start)

    def _check(self, graph: RegressionGraph) -> None:
        """Refuse a regression that is for the other step."""
        raise NotImplementedError

    def forget(self) -> None:
        self.read.forget()

    def step(self, point: Point) -> tuple[Point, Stats]:
        """Make one stored draw."""
        state = self._update(self.rng, point)
        indicators = self.read.indicators.split(state.included)
        coefficients = self.read.coefficients.split(state.slab[0])
        # A step with no jumps declares no statistics.
        stats = dict(zip(self.stats_dtypes_shapes, rates(state.tally), strict=False))
        return point | indicators | coefficients, [stats]

    def _update(self, rng: np.random.Generator, point: Point) -> RegressionState:
        given = self.read(point)
        state = RegressionState(
            included=self.read.indicators.join(point),
            slab=self.read.coefficients.join(point)[None],
            tally=new_tally(1),
        )
        if len(given.certain):
            # An indicator with a prior of 0 or 1 may have been started at the other value.
            state.included[given.certain] = given.prior.log_odds[given.certain] > 0
        self.family.update(rng, given.data, given.prior, state, self.sweeps)
        return state


class PolyaGammaStep(_RegressionStep):
    """Gibbs draws of Normal coefficients that enter a Bernoulli or binomial logit linearly.

    The design, offset and priors are read from the model, at the current values of its other
    variables and data. Every draw is accepted, so the step has no statistics and needs no tuning.

    Parameters
    ----------
    vars
        The coefficients: one or more Normal variables, drawn together.
    sweeps
        Updates per stored draw.
    model, rng, blocked
        As for PyMC's own steps. ``model`` defaults to the one in context.

    Raises
    ------
    InputError
        If the model is one that the step cannot sample exactly, with the reason.

    Examples
    --------
    >>> with pm.Model():
    ...     beta = pm.Normal("beta", shape=2)
    ...     y = pm.Bernoulli("y", logit_p=np.eye(2) @ beta, observed=[0, 1])
    ...     idata = pm.sample(step=PolyaGammaStep([beta]), quiet=True)
    """

    name = "polya_gamma"

    def _check(self, graph: RegressionGraph) -> None:
        if graph.indicators:
            raise InputError("PolyaGammaStep does not update indicators; use ReversibleJumpStep.")
        if not graph.family.uses_polya_gamma:
            accepted = list_families(only_polya_gamma=True)
            raise InputError(f"PolyaGammaStep needs a {accepted} likelihood.")


class ReversibleJumpStep(_RegressionStep):
    """Variable selection in ``X @ (indicators * beta)``, with the coefficients integrated out.

    The likelihood is a Bernoulli or binomial logit, or Normal. An indicator may cover a group of
    columns, and coefficients with no indicator are always in. Each sweep tries to add or drop
    every group, tries as many swaps, and then draws the coefficients. The sample statistics
    ``flip_acceptance`` and ``swap_acceptance`` give the share of tries accepted.

    Parameters
    ----------
    vars
        The Bernoulli indicators and the Normal coefficients, in any order.
    sweeps
        Updates per stored draw.
    model, rng, blocked
        As for PyMC's own steps. ``model`` defaults to the one in context.

    Raises
    ------
    InputError
        If the model is one that the step cannot sample exactly, with the reason.

    Examples
    --------
    >>> with pm.Model():
    ...     included = pm.Bernoulli("included", 0.5, shape=2)
    ...     beta = pm.Normal("beta", shape=2)
    ...     y = pm.Normal("y", np.eye(2) @ (included * beta), 0.5, observed=[0.0, 0.2])
    ...     idata = pm.sample(step=ReversibleJumpStep([included, beta]), quiet=True)
    """

    name = "reversible_jump"
    stats_dtypes_shapes = declare_stats(rate_names(""))

    def _check(self, graph: RegressionGraph) -> None:
        if not graph.indicators:
            raise InputError("Pass the Bernoulli indicators to ReversibleJumpStep too.")
