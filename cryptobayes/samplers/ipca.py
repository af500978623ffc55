"""The step method of the Bayesian IPCA."""

from collections.abc import Sequence
from typing import Any

from cryptobayes.samplers.base import SweepStep, declare_stats, rate_names
from cryptobayes.samplers.kernels import ipca
from cryptobayes.samplers.kernels.compiler import Floats


class IPCAStep(SweepStep[ipca.Parameters]):
    """Updates every variable of an IPCA model. The factors are auxiliary, and not stored."""

    name = "ipca"
    equations = ("alpha_", "beta_")
    stats_dtypes_shapes = declare_stats([*rate_names(*equations), "loglik"])

    def __init__(
        self, vars: Sequence[Any], *, data: ipca.PanelStatistics, priors: ipca.Priors, **kwargs: Any
    ) -> None:
        super().__init__(vars, **kwargs)
        self.data, self.priors = data, priors
        self.noise: Floats | None = None

    def setup_chain(self, rng: Any, tune: int, draws: int) -> None:
        super().setup_chain(rng, tune, draws)
        self.noise = None

    def advance(self, theta: ipca.Parameters, tally: Floats) -> list[float]:
        data, priors = self.data, self.priors
        if self.noise is None:
            self.noise = self.rng.standard_normal((len(theta.premium), len(data.rank)))
        marginal = ipca.run(self.rng, data, priors, theta, self.noise, tally, self.sweeps)
        return [ipca.log_densities(data, priors, theta, marginal).sum()]
