"""The step method of the regime-switching regression."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cryptobayes.arrays import Floats
from cryptobayes.samplers.base import SweepStep, declare_stats, rate_names
from cryptobayes.samplers.kernels.nhpg import sweep
from cryptobayes.samplers.kernels.nhpg.filtering import (
    FilterPass,
    log_likelihood,
)
from cryptobayes.samplers.kernels.nhpg.hamiltonian import Tuning, first_tuning
from cryptobayes.samplers.kernels.nhpg.mode_jumps import Mixture, jump_between_modes
from cryptobayes.samplers.kernels.nhpg.mode_search import search
from cryptobayes.samplers.kernels.nhpg.mode_settings import JUMPS_PER_SWEEP
from cryptobayes.samplers.kernels.nhpg.state import Observations, RegimeParameters, RegimePriors
from cryptobayes.samplers.kernels.nhpg.vector import Expansion, expand

_TARGET_ACCEPTANCE = 0.75


class NHPGStep(SweepStep[RegimeParameters]):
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
        self, vars: Sequence[Any], *, data: Observations, priors: RegimePriors, **kwargs: Any
    ) -> None:
        super().__init__(vars, **kwargs)
        self.data = data
        self.priors = priors
        self.forget()

    def forget(self) -> None:
        self.tuning: Tuning | None = None
        self.mixture: Mixture | None = None
        self.n_tuned = 0

    def advance(self, theta: RegimeParameters, tally: Floats) -> list[float]:
        rng, data, priors = self.rng, self.data, self.priors
        if self.tuning is None:
            if self.tune:
                start, self.mixture = search(rng, data, priors, theta)
                _overwrite(theta, start)
            self.tuning = first_tuning(data, priors, theta)

        if self.mixture is None:
            filtered, acceptance = sweep.run(
                rng, data, priors, theta, self.tuning, tally, self.sweeps
            )
            mode_acceptance = np.nan
            n_modes = 1
        else:
            acceptance = mode_acceptance = 0.0
            for _ in range(self.sweeps):
                moved, jumps = jump_between_modes(
                    rng, data, priors, theta, self.mixture, JUMPS_PER_SWEEP
                )
                _overwrite(theta, moved)
                filtered, chance = sweep.run(rng, data, priors, theta, self.tuning, tally, 1)
                acceptance += chance / self.sweeps
                mode_acceptance += jumps / (JUMPS_PER_SWEEP * self.sweeps)
            n_modes = len(self.mixture.weight)

        if self.tune:
            self.tuning = self._adapted(self.tuning, theta, filtered, acceptance)
        return [acceptance, mode_acceptance, n_modes, log_likelihood(filtered)]

    def _adapted(
        self, old: Tuning, theta: RegimeParameters, filtered: FilterPass, acceptance: float
    ) -> Tuning:
        """Running averages that forget the first draws, which are far from the posterior."""
        self.n_tuned += 1
        now = expand(self.data, self.priors, theta, filtered)
        weight = 2 / (self.n_tuned + 1)
        averages = (a + weight * (b - a) for a, b in zip(old.expansion, now, strict=True))
        change = self.n_tuned**-0.6 * (acceptance - _TARGET_ACCEPTANCE)
        return Tuning(Expansion(*averages), old.step_size * math.exp(change))


def _overwrite(theta: RegimeParameters, source: RegimeParameters) -> None:
    for target, values in zip(theta, source, strict=True):
        target[...] = values
