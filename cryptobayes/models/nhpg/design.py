"""From a series in the user's units to the kernels' arrays, and back."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cryptobayes.arrays import Flags, Floats, Ints
from cryptobayes.errors import InputError
from cryptobayes.models.scaling import in_raw_units
from cryptobayes.models.series_model import SeriesConstants
from cryptobayes.samplers.kernels.nhpg.simulation import (
    NO_STATE,
    Columns,
    Origins,
    Steps,
    simulate,
)
from cryptobayes.samplers.kernels.nhpg.state import Observations, RegimeParameters, RegimePriors


@dataclass(frozen=True, eq=False)
class RegimeDesign:
    """A series beside its terms. Each date has one row of terms, and each equation takes some."""

    constants: SeriesConstants
    y: Floats  # (date,), NaN where missing
    covariates: Floats  # (date, covariate), as given
    columns: Columns
    priors: RegimePriors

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
        history = self.constants.history
        terms = np.vstack([history.terms(y)[:-1].T, self._standardised.T, np.ones(len(y))])
        residual = history.residual(y)
        return Observations(
            response=np.nan_to_num(residual),
            present=np.isfinite(residual),
            mean_design=np.ascontiguousarray(terms[self.columns.mean]),
            transition_design=np.ascontiguousarray(terms[self.columns.transition]),
            scale_design=np.ascontiguousarray(terms[self.columns.scale]),
        )

    def raw_mean(self, coefficients: Floats) -> Floats:
        """The mean's coefficients (..., term), for the series and the terms in their own units."""
        history = self.constants.history
        raw = history.rule.scale * self.per_raw_unit(coefficients, self.columns.mean)
        raw[..., 0] += history.rule.intercept
        if history.has_terms:
            raw[..., 1] += history.rule.persistence
        return raw

    def per_raw_unit(self, coefficients: Floats, columns: Ints) -> Floats:
        """Coefficients (..., term), intercept first, for the terms in their own units."""
        own, covariates = self.constants.history.scaling, self.constants.covariates
        centre = np.append(own.centre, covariates.centre)[columns[1:]]
        spread = np.append(own.spread, covariates.spread)[columns[1:]]
        return in_raw_units(coefficients, centre, spread)

    def replicate(self, rng: np.random.Generator, theta: RegimeParameters) -> Floats:
        """Simulate the modelled dates afresh. Those with no emission keep their values."""
        origin = Origins(memory=self._memories[:1], state=np.array([NO_STATE]))
        steps = Steps(self._standardised[None], is_given=~self.present, given=self.y)
        y, _ = self._simulate(rng, theta, origin, steps)
        return y[0]

    def continue_from(
        self,
        rng: np.random.Generator,
        theta: RegimeParameters,
        origins: Ints,
        filtered: Floats,
        covariates: Floats,
    ) -> tuple[Floats, Ints]:
        """One path of the series and its states (origin, step) from each position in the dates.

        ``filtered`` is by (date, state), and ``covariates``, as given, by (origin, step, column).
        """
        cumulative = filtered[origins, :-1].cumsum(axis=1)
        state = (cumulative < rng.random((len(origins), 1))).sum(axis=1)
        n_steps = covariates.shape[1]
        steps = Steps(
            np.ascontiguousarray(self.constants.carried(covariates)),
            is_given=np.zeros(n_steps, bool),
            given=np.full(n_steps, np.nan),
        )
        return self._simulate(rng, theta, Origins(self._memories[origins + 1], state), steps)

    def _simulate(
        self, rng: np.random.Generator, theta: RegimeParameters, origins: Origins, steps: Steps
    ) -> tuple[Floats, Ints]:
        history = self.constants.history
        return simulate(
            rng,
            history.rule,
            history.term_scaling,
            self.columns,
            self.priors,
            theta,
            origins,
            steps,
        )

    @cached_property
    def _standardised(self) -> Floats:
        return np.ascontiguousarray(self.constants.carried(self.covariates))

    @cached_property
    def _memories(self) -> Floats:
        return self.constants.history.memories(self.y)


def locate(terms: Mapping[str, Sequence[str]], row: Sequence[str]) -> Columns:
    """Find each equation's ``terms`` among the names of a date's ``row``."""
    if twice := [name for name, count in Counter(row).items() if count > 1]:
        raise InputError(f"The model adds its own {twice[0]!r} term. Rename or drop that column.")
    return Columns(
        **{
            equation: np.array([row.index(term) for term in names], np.int64)
            for equation, names in terms.items()
        }
    )
