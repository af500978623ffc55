"""The step method of the Bayesian IPCA."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cryptobayes.arrays import Floats
from cryptobayes.samplers.base import SweepStep, declare_stats, rate_names
from cryptobayes.samplers.kernels.ipca import sweep as ipca
from cryptobayes.samplers.kernels.ipca.likelihood import (
    FactorPosterior,
    PanelStatistics,
    integrate_factors,
)
from cryptobayes.samplers.kernels.ipca.state import (
    BETA_EQUATION,
    EQUATIONS,
    FactorParameters,
    FactorPriors,
    selected,
)

# After warm-up, the costly jump is kept for the groups whose log ratio lately came above this.
_LOWEST_LOG_RATIO = -30.0
# A group's best log ratio so far counts for this much less at each further try.
_DECAY_PER_TRY = 1.5


class _Carried(NamedTuple):
    """What one draw leaves for the next."""

    noise: Floats
    posterior: FactorPosterior
    data: PanelStatistics  # the posterior is given these,
    conditions: Floats  # and this Γβ and σ_in²


class IPCAStep(SweepStep[FactorParameters]):
    """Updates every variable of an IPCA draw. The factors are auxiliary, and not stored."""

    name = "ipca"
    equations = tuple(f"{name}_" for name in EQUATIONS)
    stats_dtypes_shapes = declare_stats([*rate_names(*equations), "loglik"])

    def __init__(
        self, vars: Sequence[Any], *, data: PanelStatistics, priors: FactorPriors, **kwargs: Any
    ) -> None:
        super().__init__(vars, **kwargs)
        self.data = data
        self.priors = priors
        self.forget()

    def forget(self) -> None:
        self.last: _Carried | None = None
        n_groups = np.diff(self.priors.gammas.families)[BETA_EQUATION]
        self.best_log_ratio = np.zeros(n_groups)

    def advance(self, theta: FactorParameters, tally: Floats) -> list[float]:
        posterior, noise = self._resume(theta)
        for _ in range(self.sweeps):
            groups = np.flatnonzero(self.tune | (self.best_log_ratio > _LOWEST_LOG_RATIO))
            group = self.rng.choice(groups) if len(groups) else None
            posterior, log_ratio = ipca.sweep(
                self.rng, self.data, self.priors, theta, posterior, noise, tally, group
            )
            if self.tune and group is not None:
                decayed = self.best_log_ratio[group] - _DECAY_PER_TRY
                self.best_log_ratio[group] = max(min(log_ratio, 0), decayed)
        self.last = _Carried(noise, posterior, self.data, self._conditions(theta))
        return [ipca.log_densities(self.data, self.priors, theta, posterior).sum()]

    def _resume(self, theta: FactorParameters) -> tuple[FactorPosterior, Floats]:
        """The factors' posterior, and the noise that places them in it."""
        last = self.last
        # PyMC stores the variance's log, which costs it the last digit.
        if (
            last is not None
            and last.data is self.data
            and np.allclose(last.conditions, self._conditions(theta), rtol=1e-14, atol=0)
        ):
            return last.posterior, last.noise
        gamma_beta = selected(self.priors, theta).gamma_beta
        posterior = integrate_factors(self.data, gamma_beta, theta.variance[0])
        if last is None:
            return posterior, self.rng.standard_normal(posterior.root.shape[1:])
        return posterior, last.noise

    def _conditions(self, theta: FactorParameters) -> Floats:
        return np.append(selected(self.priors, theta).gamma_beta, theta.variance[0])
