"""The step method of the Bayesian IPCA."""

from collections.abc import Sequence
from typing import Any

from cryptobayes.samplers.base import SweepStep, declare_stats, rate_names
from cryptobayes.samplers.kernels import ipca
from cryptobayes.samplers.kernels.compiler import Floats
from cryptobayes.samplers.kernels.ipca_likelihood import PanelStatistics
from cryptobayes.samplers.kernels.ipca_state import Parameters, Priors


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
        self.noise: Floats | None = None

    def setup_chain(self, rng: Any, tune: int, draws: int) -> None:
        super().setup_chain(rng, tune, draws)
        self.noise = None

    def advance(self, theta: Parameters, tally: Floats) -> list[float]:
        data, priors = self.data, self.priors
        if self.noise is None:
            self.noise = self.rng.standard_normal((len(theta.premium), len(data.rank)))
        marginal = ipca.run(self.rng, data, priors, theta, self.noise, tally, self.sweeps)
        return [ipca.log_densities(data, priors, theta, marginal).sum()]
