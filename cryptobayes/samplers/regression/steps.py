"""Step methods for regressions inside anyone's PyMC model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor

from cryptobayes.arrays import Floats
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
from cryptobayes.samplers.kernels.regression.conjugate import CrossProducts, cross_products
from cryptobayes.samplers.kernels.regression.logistic import Trials, sweep_logistic
from cryptobayes.samplers.kernels.regression.selection import new_tally, update_regression
from cryptobayes.samplers.regression.conditional import Conditional, ConditionalReader
from cryptobayes.samplers.regression.recognition import Regression, recognise

MAX_TRIALS = 10_000_000
MAX_COEFFICIENTS = 5_000


class _RegressionStep(KernelStep):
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
        regression = recognise(model, [model.values_to_rvs[value] for value in self.vars])
        self._check(regression)
        self.is_logit = regression.trials is not None
        self.read = ConditionalReader(model, regression)
        self._given: Conditional | None = None
        with pytensor.config.change_flags(mode=INTERPRETED):
            start = model.initial_point(random_seed=0)
        if sum(start[key].size for key in self.read.coefficient_keys) > MAX_COEFFICIENTS:
            raise InputError(f"The step takes at most {MAX_COEFFICIENTS:,} coefficients.")
        # Reading the numbers once also finds the faults that only they can show.
        self._update(np.random.default_rng(0), start)

    def _check(self, regression: Regression) -> None:
        raise NotImplementedError

    def forget(self) -> None:
        self.read.forget()

    def step(self, point: Point) -> tuple[Point, Stats]:
        moved, tally = self._update(self.rng, point)
        return {**point, **moved}, [dict(zip(self.stats_dtypes_shapes, rates(tally), strict=False))]

    def _update(self, rng: np.random.Generator, point: Point) -> tuple[Point, Floats]:
        given = self.read(point)
        if given is not self._given:
            self._data: Any = _trials(given) if self.is_logit else _cross_products(given)
            self._given, self._certain = given, np.flatnonzero(np.isinf(given.prior.log_odds))
        included, slab = self.read.indicators.join(point), self.read.coefficients.join(point)
        if len(self._certain):
            # An indicator with a prior of 0 or 1 may have been started at the other value.
            included[self._certain] = given.prior.log_odds[self._certain] > 0
        tally = new_tally(1)
        if self.is_logit:
            sweep_logistic(rng, self._data, given.prior, included, slab[None], tally, self.sweeps)
        else:
            for _ in range(self.sweeps):
                update_regression(rng, self._data, given.prior, included, slab[None], tally)
        return self.read.indicators.split(included) | self.read.coefficients.split(slab), tally


def _trials(given: Conditional) -> Trials:
    trials = given.spread.astype(np.int64)
    if ((given.observed < 0) | (given.observed > trials)).any():
        raise InputError("The observed successes must lie between 0 and the number of trials.")
    if trials.sum() > MAX_TRIALS:
        raise InputError(
            f"Each of {trials.sum():,} trials needs a Pólya-Gamma draw; the limit is "
            f"{MAX_TRIALS:,}. With so many, use a Normal likelihood on the empirical logits."
        )
    return Trials(given.design, given.offset, given.observed, trials, np.sign(trials) - 1)


def _cross_products(given: Conditional) -> CrossProducts:
    if not (given.spread > 0).all():
        raise InputError("The likelihood's sigma must be positive, and not NaN.")
    response, block = given.observed - given.offset, np.zeros(len(given.offset), np.int64)
    return cross_products(given.design, response, given.spread**-2, block, 1)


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

    def _check(self, regression: Regression) -> None:
        if regression.indicators:
            raise InputError("PolyaGammaStep does not update indicators; use ReversibleJumpStep.")
        if regression.trials is None:
            raise InputError("PolyaGammaStep needs a Bernoulli or Binomial likelihood.")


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

    def _check(self, regression: Regression) -> None:
        if not regression.indicators:
            raise InputError("Pass the Bernoulli indicators to ReversibleJumpStep too.")
