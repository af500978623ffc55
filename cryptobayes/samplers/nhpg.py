"""The step method of the regime-switching regression."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cryptobayes.arrays import Floats
from cryptobayes.samplers.base import SweepStep, declare_stats, rate_names
from cryptobayes.samplers.kernels.nhpg import sweep as nhpg
from cryptobayes.samplers.kernels.nhpg.hamiltonian import Expansion, Tuning, expand, first_tuning
from cryptobayes.samplers.kernels.nhpg.mode_jumps import Mixture, jump_between_modes
from cryptobayes.samplers.kernels.nhpg.mode_search import search
from cryptobayes.samplers.kernels.nhpg.switching import Chain, Observations, Parameters, Priors

_TARGET_ACCEPTANCE = 0.75
_JUMPS_PER_SWEEP = 6


class NHPGStep(SweepStep[Parameters]):
    """Updates every variable of an NHPG model. It never sorts the states.

    Warm-up begins with a search for the posterior's modes. If it finds several, each sweep also
    tries to jump between them.
    """

    name = "nhpg"
    equations = ("mean_", "transition_")
    stats_dtypes_shapes = declare_stats(
        [*rate_names(*equations), "hamiltonian_acceptance", "mode_acceptance", "n_modes", "loglik"]
    )

    def __init__(
        self, vars: Sequence[Any], *, data: Observations, priors: Priors, **kwargs: Any
    ) -> None:
        super().__init__(vars, **kwargs)
        self.data, self.priors = data, priors
        self.forget()

    def forget(self) -> None:
        self.tuning: Tuning | None = None
        self.mixture: Mixture | None = None
        self.n_tuned = 0

    def advance(self, theta: Parameters, tally: Floats) -> list[float]:
        rng, data, priors = self.rng, self.data, self.priors
        if self.tuning is None:
            if self.tune:
                start, self.mixture = search(rng, data, priors, theta)
                _overwrite(theta, start)
            self.tuning = first_tuning(data, priors, theta)
        if self.mixture is None:
            chain, acceptance = nhpg.run(rng, data, priors, theta, self.tuning, tally, self.sweeps)
            modes = [np.nan, 1]
        else:
            acceptance, jumps = 0.0, 0
            for _ in range(self.sweeps):
                moved, made = jump_between_modes(
                    rng, data, priors, theta, self.mixture, _JUMPS_PER_SWEEP
                )
                _overwrite(theta, moved)
                chain, chance = nhpg.run(rng, data, priors, theta, self.tuning, tally, 1)
                acceptance, jumps = acceptance + chance / self.sweeps, jumps + made
            modes = [jumps / (_JUMPS_PER_SWEEP * self.sweeps), len(self.mixture.weight)]
        if self.tune:
            self.tuning = self._adapted(self.tuning, theta, chain, acceptance)
        return [acceptance, *modes, chain.forward.log_density.sum()]

    def _adapted(self, old: Tuning, theta: Parameters, chain: Chain, acceptance: float) -> Tuning:
        """Running averages that forget the first draws, which are far from the posterior."""
        self.n_tuned += 1
        now, weight = expand(self.data, self.priors, theta, chain), 2 / (self.n_tuned + 1)
        averages = (a + weight * (b - a) for a, b in zip(old.expansion, now, strict=True))
        change = self.n_tuned**-0.6 * (acceptance - _TARGET_ACCEPTANCE)
        return Tuning(Expansion(*averages), old.step_size * math.exp(change))


def _overwrite(theta: Parameters, source: Parameters) -> None:
    for target, values in zip(theta, source, strict=True):
        target[...] = values
