"""The step method of the Bayesian IPCA."""

from collections.abc import Sequence
from typing import Any

from cryptobayes.samplers.base import SweepStep, declare_stats, rate_names
from cryptobayes.samplers.kernels import ipca
from cryptobayes.samplers.kernels.compiler import Floats


class IPCAStep(SweepStep[ipca.Parameters]):
    """Updates every variable of an IPCA model. The factors are drawn, used and discarded."""

    name = "ipca"
    equations = ("alpha_", "beta_")
    stats_dtypes_shapes = declare_stats([*rate_names(*equations), "loglik"])

    def __init__(
        self, vars: Sequence[Any], *, data: ipca.PanelStatistics, priors: ipca.Priors, **kwargs: Any
    ) -> None:
        super().__init__(vars, **kwargs)
        self.data, self.priors = data, priors

    def advance(self, theta: ipca.Parameters, tally: Floats) -> list[float]:
        for _ in range(self.sweeps):
            ipca.sweep(self.rng, self.data, self.priors, theta, tally)
        return [ipca.log_densities(self.data, self.priors, theta).sum()]
