"""The likelihoods that the regression steps can sample, one class for each.

A family knows how to find its predictor in the graph, which numbers it accepts, and which kernel
updates it. A new likelihood is a subclass of ``LikelihoodFamily``, listed in ``FAMILIES``.
"""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from cryptobayes.arrays import Floats, Ints
from cryptobayes.errors import InputError
from cryptobayes.samplers.kernels.regression.conjugate import (
    CrossProducts,
    SpikeSlab,
    cross_products,
)
from cryptobayes.samplers.kernels.regression.logistic import Trials, sweep_logistic
from cryptobayes.samplers.kernels.regression.selection import update_regression
from cryptobayes.samplers.regression.operations import logit_of

MAX_TRIALS = 10_000_000


class LikelihoodTerms(NamedTuple):
    """A likelihood's arguments, as expressions in the model's random variables."""

    predictor: TensorVariable  # what must be linear in the coefficients, such as the logit
    parameters: dict[str, TensorVariable]  # the others, which must not depend on them


class RegressionRows(NamedTuple):
    """A likelihood in numbers. The predictor is ``offset + coefficients @ design``."""

    design: Floats  # (coefficient, row)
    offset: Floats  # (row,)
    observed: Floats  # (row,)
    parameters: dict[str, Floats]  # (row,) each, named as in LikelihoodTerms


class RegressionState(NamedTuple):
    """What the sweeps update in place."""

    included: Ints  # (indicator,)
    slab: Floats  # (1, coefficient)
    tally: Floats  # the jumps proposed and accepted


class LikelihoodFamily[Data](ABC):
    """One kind of likelihood. ``Data`` is whatever its kernel takes."""

    distribution: ClassVar[type[pm.Distribution]]
    uses_polya_gamma: ClassVar[bool]  # if so, PolyaGammaStep takes it too

    @abstractmethod
    def terms(self, likelihood: TensorVariable) -> LikelihoodTerms:
        """Take the observed variable apart, or raise ``InputError`` if its link is another."""

    def by_row(self, term: TensorVariable, observed: TensorVariable) -> TensorVariable:
        """Flatten one of the terms to a value per row; by default a row is one observation."""
        return pt.second(observed, term).ravel()

    @abstractmethod
    def prepare(self, rows: RegressionRows) -> Data:
        """Check the numbers, and arrange them for the kernel. This runs only when they change."""

    @abstractmethod
    def update(
        self,
        rng: np.random.Generator,
        data: Data,
        prior: SpikeSlab,
        state: RegressionState,
        sweeps: int,
    ) -> None:
        """Run so many sweeps on ``state``."""


class BinomialLogit(LikelihoodFamily[Trials]):
    """Successes in a known number of trials, with a logit link."""

    distribution = pm.Binomial
    uses_polya_gamma = True

    def terms(self, likelihood: TensorVariable) -> LikelihoodTerms:
        trials, chance = likelihood.owner.op.dist_params(likelihood.owner)
        return LikelihoodTerms(logit_of(chance, likelihood.name), {"trials": trials})

    def prepare(self, rows: RegressionRows) -> Trials:
        trials = rows.parameters["trials"].astype(np.int64)
        if ((rows.observed < 0) | (rows.observed > trials)).any():
            raise InputError("The observed successes must lie between 0 and the number of trials.")
        if trials.sum() > MAX_TRIALS:
            raise InputError(
                f"Each of {trials.sum():,} trials needs a Pólya-Gamma draw; the limit is "
                f"{MAX_TRIALS:,}. With so many, use a Normal likelihood on the empirical logits."
            )
        return Trials(
            design=rows.design,
            offset=rows.offset,
            successes=rows.observed,
            trials=trials,
            block=np.where(trials > 0, 0, -1),
        )

    def update(
        self,
        rng: np.random.Generator,
        data: Trials,
        prior: SpikeSlab,
        state: RegressionState,
        sweeps: int,
    ) -> None:
        sweep_logistic(rng, data, prior, state.included, state.slab, state.tally, sweeps)


class BernoulliLogit(BinomialLogit):
    """One trial per row."""

    distribution = pm.Bernoulli

    def terms(self, likelihood: TensorVariable) -> LikelihoodTerms:
        (chance,) = likelihood.owner.op.dist_params(likelihood.owner)
        return LikelihoodTerms(logit_of(chance, likelihood.name), {"trials": pt.constant(1)})


class NormalMean(LikelihoodFamily[CrossProducts]):
    """Normal noise about the predictor. Its sigma is given, or sampled by another step."""

    distribution = pm.Normal
    uses_polya_gamma = False

    def terms(self, likelihood: TensorVariable) -> LikelihoodTerms:
        mean, sigma = likelihood.owner.op.dist_params(likelihood.owner)
        return LikelihoodTerms(mean, {"sigma": sigma})

    def prepare(self, rows: RegressionRows) -> CrossProducts:
        sigma = rows.parameters["sigma"]
        if not (sigma > 0).all():
            raise InputError("The likelihood's sigma must be positive, and not NaN.")
        block = np.zeros(len(sigma), np.int64)
        return cross_products(rows.design, rows.observed - rows.offset, sigma**-2, block, 1)

    def update(
        self,
        rng: np.random.Generator,
        data: CrossProducts,
        prior: SpikeSlab,
        state: RegressionState,
        sweeps: int,
    ) -> None:
        for _ in range(sweeps):
            update_regression(rng, data, prior, state.included, state.slab, state.tally)


FAMILIES: list[LikelihoodFamily] = [BernoulliLogit(), BinomialLogit(), NormalMean()]


def find_family(likelihood: TensorVariable) -> LikelihoodFamily:
    """The family of an observed variable."""
    for family in FAMILIES:
        if isinstance(likelihood.owner.op, family.distribution.rv_type):
            return family
    raise InputError(f"{likelihood.name!r} must be {list_families()}.")


def list_families(only_polya_gamma: bool = False) -> str:
    """The distributions' names, for a message."""
    chosen = [family for family in FAMILIES if family.uses_polya_gamma or not only_polya_gamma]
    *others, last = (family.distribution.__name__ for family in chosen)
    return f"{', '.join(others)} or {last}"
