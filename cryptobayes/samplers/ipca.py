"""The step method of the Bayesian IPCA."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cryptobayes.samplers.base import SweepStep, declare_stats, rate_names
from cryptobayes.samplers.kernels import ipca
from cryptobayes.samplers.kernels.compiler import Floats
from cryptobayes.samplers.kernels.ipca_likelihood import (
    Marginal,
    PanelStatistics,
    integrate_factors,
)
from cryptobayes.samplers.kernels.ipca_state import Parameters, Priors, structure


class _Carried(NamedTuple):
    """From one draw to the next."""

    noise: Floats
    marginal: Marginal
    data: PanelStatistics  # that the marginal is of
    at: Floats  # the Γβ and σ_in² that it is at


class IPCAStep(SweepStep[Parameters]):
    """Updates every variable of an IPCA model. The factors are auxiliary, and not stored."""

    name = "ipca"
    equations = ("alpha_", "delta_", "beta_")
    stats_dtypes_shapes = declare_stats([*rate_names(*equations), "loglik"])

    def __init__(
        self, vars: Sequence[Any], *, data: PanelStatistics, priors: Priors, **kwargs: Any
    ) -> None:
        super().__init__(vars, **kwargs)
        self.data, self.priors = data, priors
        self.last: _Carried | None = None

    def setup_chain(self, rng: Any, tune: int, draws: int) -> None:
        super().setup_chain(rng, tune, draws)
        self.last = None

    def advance(self, theta: Parameters, tally: Floats) -> list[float]:
        data, priors, last = self.data, self.priors, self.last
        noise = (
            last.noise if last else self.rng.standard_normal((len(theta.premium), len(data.rank)))
        )
        # PyMC stores the variance's log, which costs it the last digit.
        if last and last.data is data and np.allclose(last.at, self._at(theta), 1e-14, 0):
            marginal = last.marginal
        else:
            gamma_beta = structure(priors, theta).gamma_beta
            marginal = integrate_factors(data, gamma_beta, theta.variance[0])
        marginal = ipca.run(self.rng, data, priors, theta, marginal, noise, tally, self.sweeps)
        self.last = _Carried(noise, marginal, data, self._at(theta))
        return [ipca.log_densities(data, priors, theta, marginal).sum()]

    def _at(self, theta: Parameters) -> Floats:
        return np.append(structure(self.priors, theta).gamma_beta, theta.variance[0])
