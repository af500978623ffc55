"""The step method of the Bayesian IPCA."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cryptobayes.arrays import Floats
from cryptobayes.samplers.base import SweepStep, declare_stats, rate_names
from cryptobayes.samplers.kernels.ipca import sweep as ipca
from cryptobayes.samplers.kernels.ipca.likelihood import (
    Marginal,
    PanelStatistics,
    integrate_factors,
)
from cryptobayes.samplers.kernels.ipca.state import Parameters, Priors, structure

# After warm-up, the costly jump is kept for the groups whose log ratio lately came above this.
_HOPELESS = -30.0
_FORGOTTEN_PER_TRY = 1.5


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
        self.forget()

    def forget(self) -> None:
        self.last: _Carried | None = None
        self.closest = np.zeros(np.diff(self.priors.gammas.families)[-1])  # by group of Γβ

    def advance(self, theta: Parameters, tally: Floats) -> list[float]:
        rng, data, priors = self.rng, self.data, self.priors
        marginal, noise = self._resume(theta)
        for _ in range(self.sweeps):
            groups = np.flatnonzero(self.tune | (self.closest > _HOPELESS))
            group = rng.choice(groups) if len(groups) else None
            marginal, ratio = ipca.sweep(rng, data, priors, theta, marginal, noise, tally, group)
            if self.tune and group is not None:
                self.closest[group] = max(min(ratio, 0), self.closest[group] - _FORGOTTEN_PER_TRY)
        self.last = _Carried(noise, marginal, data, self._at(theta))
        return [ipca.log_densities(data, priors, theta, marginal).sum()]

    def _resume(self, theta: Parameters) -> tuple[Marginal, Floats]:
        last, data = self.last, self.data
        # PyMC stores the variance's log, which costs it the last digit.
        if last and last.data is data and np.allclose(last.at, self._at(theta), 1e-14, 0):
            return last.marginal, last.noise
        marginal = integrate_factors(
            data, structure(self.priors, theta).gamma_beta, theta.variance[0]
        )
        return marginal, last.noise if last else self.rng.standard_normal(marginal.root.shape[1:])

    def _at(self, theta: Parameters) -> Floats:
        return np.append(structure(self.priors, theta).gamma_beta, theta.variance[0])
