"""From a series in the user's units to the kernels' arrays, and back."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cryptobayes.arrays import Flags, Floats, Ints
from cryptobayes.models.terms import Terms
from cryptobayes.samplers.kernels.nhpg.simulation import NO_STATE, Columns, Origins, Steps, simulate
from cryptobayes.samplers.kernels.nhpg.state import Observations, RegimeParameters, RegimePriors


@dataclass(frozen=True, eq=False)
class RegimeDesign:
    """A series beside its terms. Each date has one row of terms, and each equation takes some."""

    y: Floats  # (date,), NaN where missing
    terms: Terms
    columns: Columns
    priors: RegimePriors

    @property
    def unit(self) -> float:
        """Of the standardised residual, in the series' units."""
        return self.terms.constants.history.rule.scale

    @cached_property
    def observed(self) -> Observations:
        """The regressions of the series itself."""
        return self.observations(self.y)

    @property
    def present(self) -> Flags:
        """The dates that have an emission."""
        return self.observed.present

    def filled(self, values: Floats) -> Floats:
        """The series, with other values on the dates that have an emission."""
        y = self.y.copy()
        y[self.present] = values
        return y

    def observations(self, y: Floats) -> Observations:
        """The standardised regressions of ``y``, with its own history."""
        history = self.terms.constants.history
        memories = history.memories(y, self.terms.phases)[:-1]
        by_term = self.terms.rows(history.terms(memories, self.terms.phases), self.terms.on_dates).T
        residual = history.residual(memories, y)
        return Observations(
            response=np.nan_to_num(residual),
            present=np.isfinite(residual),
            mean_design=np.ascontiguousarray(by_term[self.columns.mean]),
            transition_design=np.ascontiguousarray(by_term[self.columns.transition]),
            scale_design=np.ascontiguousarray(by_term[self.columns.scale]),
            volatility_design=np.ascontiguousarray(by_term[self.columns.volatility]),
        )

    def replicate(self, rng: np.random.Generator, theta: RegimeParameters) -> Floats:
        """Simulate the modelled dates afresh. Those with no emission keep their values."""
        origin = Origins(memory=self._memories[:1], state=np.array([NO_STATE]))
        steps = Steps(
            exogenous=self.terms.on_dates[None],
            phases=self.terms.phases[None],
            is_given=~self.present,
            given=self.y,
        )
        y, _ = self._simulate(rng, theta, origin, steps)
        return y[0]

    def phases_after(self, origins: Ints, h: int) -> Ints:
        """Of the ``h`` dates after each position in the dates, by (origin, step, cycle)."""
        return self.terms.phases_through(h)[origins[:, None] + 1 + np.arange(h)]

    def continue_from(
        self,
        rng: np.random.Generator,
        theta: RegimeParameters,
        origins: Ints,
        filtered: Floats,
        exogenous: Floats,
        phases: Ints,
    ) -> tuple[Floats, Ints]:
        """One path of the series and its states (origin, step) from each position in the dates.

        ``filtered`` is by (date, state), and the last two are by origin and step.
        """
        cumulative = filtered[origins, :-1].cumsum(axis=1)
        state = (cumulative < rng.random((len(origins), 1))).sum(axis=1)
        h = exogenous.shape[1]
        steps = Steps(exogenous, phases, is_given=np.zeros(h, bool), given=np.full(h, np.nan))
        return self._simulate(rng, theta, Origins(self._memories[origins + 1], state), steps)

    def _simulate(
        self, rng: np.random.Generator, theta: RegimeParameters, origins: Origins, steps: Steps
    ) -> tuple[Floats, Ints]:
        history = self.terms.constants.history
        scaling = history.term_scaling
        return simulate(
            rng, history.rule, scaling, self.columns, self.priors, theta, origins, steps
        )

    @cached_property
    def _memories(self) -> Floats:
        return self.terms.constants.history.memories(self.y, self.terms.phases)
