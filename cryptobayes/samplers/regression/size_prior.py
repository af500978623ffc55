"""Indicators whose common inclusion rate is integrated out."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import betaln, check_parameters
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.op import RandomVariable
from scipy import special

from cryptobayes.arrays import Floats


def log_size_prior(n: int, a: float, b: float) -> Floats:
    """The log prior of any one model with 0, 1, ..., n of n terms, at a Beta(a, b) rate."""
    size = np.arange(n + 1)
    return special.betaln(a + size, b + n - size) - special.betaln(a, b)


class BetaBernoulliRV(RandomVariable):
    """The third parameter is a vector of zeros, which gives PyTensor the length."""

    name = "beta_bernoulli"
    signature = "(),(),(n)->(n)"
    dtype = "int64"
    _print_name = ("BetaBernoulli", "\\operatorname{BetaBernoulli}")

    @classmethod
    def rng_fn(cls, rng: np.random.Generator, a: Any, b: Any, template: Any, size: Any) -> Any:
        rate = np.expand_dims(rng.beta(a, b, size), -1)
        return rng.binomial(1, rate + template)


def is_beta_bernoulli(variable: TensorVariable) -> bool:
    """Whether a random variable was declared with :class:`BetaBernoulli`."""
    return isinstance(variable.owner.op, BetaBernoulliRV)


class BetaBernoulli(pm.Discrete):
    """``n`` indicators that share a Beta(``alpha``, ``beta``) inclusion rate.

    Their sum is beta-binomial. This is ``Bernoulli(Beta(alpha, beta))`` without the rate as a
    variable, so no other sampler is needed for it.

    Parameters
    ----------
    alpha, beta
        The shapes of the rate's prior, whose mean is ``alpha / (alpha + beta)``.
    n
        The number of indicators.

    Examples
    --------
    >>> with pm.Model():
    ...     included = BetaBernoulli("included", 1, 4, n=10)
    """

    rv_op = BetaBernoulliRV()

    @classmethod
    def dist(cls, alpha: Any, beta: Any, n: int, **kwargs: Any) -> TensorVariable:
        return super().dist([alpha, beta, np.zeros(n)], **kwargs)

    def support_point(rv: Any, size: Any, a: Any, b: Any, template: Any) -> TensorVariable:
        return pt.zeros_like(rv)

    def logp(value: Any, a: Any, b: Any, template: Any) -> TensorVariable:
        size = value.sum(axis=-1)
        log_prior = betaln(a + size, b + value.shape[-1] - size) - betaln(a, b)
        binary = pt.all((value >= 0) & (value <= 1), axis=-1)
        return check_parameters(pt.switch(binary, log_prior, -np.inf), a > 0, b > 0)
