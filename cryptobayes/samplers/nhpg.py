"""The step method of the regime-switching regression."""

import math
from collections.abc import Sequence
from typing import Any

from cryptobayes.samplers.base import SweepStep, declare_stats, rate_names
from cryptobayes.samplers.kernels import nhpg
from cryptobayes.samplers.kernels.compiler import Floats
from cryptobayes.samplers.kernels.hamiltonian import Tuning, outer_scores
from cryptobayes.samplers.kernels.switching import (
    Chain,
    Observations,
    Parameters,
    Priors,
    run_filter,
)

_FIRST_STEP_SIZE = 0.3
_TARGET_ACCEPTANCE = 0.75


class NHPGStep(SweepStep[Parameters]):
    """Updates every variable of an NHPG model. It never relabels the states."""

    name = "nhpg"
    equations = ("mean_", "transition_")
    stats_dtypes_shapes = declare_stats(
        [*rate_names(*equations), "hamiltonian_acceptance", "loglik"]
    )

    def __init__(
        self, vars: Sequence[Any], *, data: Observations, priors: Priors, **kwargs: Any
    ) -> None:
        super().__init__(vars, **kwargs)
        self.data, self.priors = data, priors
        self.tuning: Tuning | None = None
        self.n_tuned = 0

    def setup_chain(self, rng: Any, tune: int, draws: int) -> None:
        super().setup_chain(rng, tune, draws)
        self.tuning, self.n_tuned = None, 0

    def advance(self, theta: Parameters, tally: Floats) -> list[float]:
        data, priors = self.data, self.priors
        if self.tuning is None:
            information = outer_scores(data, theta, run_filter(data, priors, theta))
            self.tuning = Tuning(information, _FIRST_STEP_SIZE)
        chain, acceptance = nhpg.run(self.rng, data, priors, theta, self.tuning, tally, self.sweeps)
        if self.tune:
            self.tuning = self._adapted(self.tuning, theta, chain, acceptance)
        return [acceptance, chain.forward.log_density.sum()]

    def _adapted(self, old: Tuning, theta: Parameters, chain: Chain, acceptance: float) -> Tuning:
        """Running averages that forget the first draws, which are far from the posterior."""
        self.n_tuned += 1
        gain = self.n_tuned**-0.6
        information = old.information + gain * (
            outer_scores(self.data, theta, chain) - old.information
        )
        step_size = old.step_size * math.exp(gain * (acceptance - _TARGET_ACCEPTANCE))
        return Tuning(information, step_size)
