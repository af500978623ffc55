"""From a series in the user's units to the kernels' arrays, and back."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cryptobayes.arrays import Flags, Floats, Ints
from cryptobayes.models.scaling import in_raw_units
from cryptobayes.models.series_model import SeriesConstants
from cryptobayes.samplers.kernels.nhpg.history import Dynamics, simulate_series
from cryptobayes.samplers.kernels.nhpg.switching import LOWEST_DOF, Observations


class Structure(NamedTuple):
    """One parameter draw, with the excluded coefficients at zero."""

    mean: Floats  # (state, term)
    stay: Floats  # (state, term)
    variance: Floats
    scale_slope: Floats
    excess_dof: Floats
    destination: Floats


@dataclass(frozen=True, eq=False)
class Design:
    """The two equations' terms: an intercept, own history, then each one's covariates."""

    constants: SeriesConstants
    y: Floats  # (date,), NaN where missing
    covariates: Floats  # (date, covariate), standardised
    mean_columns: Ints
    transition_columns: Ints
    n_scale_terms: int  # all of own volatility, or none of it

    @cached_property
    def present(self) -> Flags:
        """The dates that have an emission."""
        return np.isfinite(self.constants.history.residual(self.y))

    def filled(self, values: Floats) -> Floats:
        """The series, with other values on the dates that have an emission."""
        y = self.y.copy()
        y[self.present] = values
        return y

    def observations(self, y: Floats) -> Observations:
        """The standardised regressions of ``y``, with its own history."""
        history, ones = self.constants.history, np.ones((len(y), 1))
        own, residual = history.terms(y)[:-1], history.residual(y)
        mean = np.hstack([ones, own[:, :1], self.covariates[:, self.mean_columns]])
        transition = np.hstack([ones, own[:, 1:], self.covariates[:, self.transition_columns]])
        designs = (each.T.copy() for each in (mean, transition, own[:, 1 : 1 + self.n_scale_terms]))
        return Observations(np.nan_to_num(residual), np.isfinite(residual), *designs)

    def raw_coefficients(self, mean: Floats, transition: Floats) -> tuple[Floats, Floats]:
        """Both equations' coefficients (..., term) for the series and covariates as given."""
        rule, own = self.constants.history.rule, self.constants.history.scaling
        scaling = self.constants.covariates

        def convert(coefficients: Floats, own_terms: slice, columns: Ints) -> Floats:
            centre = np.append(own.centre[own_terms], scaling.centre[columns])
            return in_raw_units(
                coefficients, centre, np.append(own.spread[own_terms], scaling.spread[columns])
            )

        mean = rule.scale * convert(mean, slice(1), self.mean_columns)
        mean[..., 0] += rule.intercept
        mean[..., 1 : 1 + len(own.centre[:1])] += rule.persistence
        return mean, convert(transition, slice(1, None), self.transition_columns)

    def dynamics(self, covariates: Floats, theta: Structure) -> Dynamics:
        """Split a draw into what own history moves, and what the covariates have settled."""
        own = self.constants.history.scaling
        first_mean, first_stay = 1 + len(own.centre[:1]), 1 + len(own.centre[1:])
        lag = in_raw_units(theta.mean[:, :first_mean], own.centre[:1], own.spread[:1])
        stay = in_raw_units(theta.stay[:, :first_stay], own.centre[1:], own.spread[1:])
        scale = np.zeros_like(stay)
        scale[:, 0], scale[:, 1 : 1 + self.n_scale_terms] = (
            np.log(theta.variance) / 2,
            theta.scale_slope,
        )
        scale = in_raw_units(scale, own.centre[1:], own.spread[1:])
        return Dynamics(
            lag[:, :1] + theta.mean[:, first_mean:] @ covariates.T[self.mean_columns],
            lag[:, 1:].sum(axis=1),
            stay[:, :1] + theta.stay[:, first_stay:] @ covariates.T[self.transition_columns],
            stay[:, 1:].copy(),
            scale[:, 0].copy(),
            scale[:, 1:].copy(),
            np.array(theta.destination),
        )

    def replicate(self, rng: np.random.Generator, theta: Structure) -> Floats:
        """Simulate the modelled dates afresh. Those with no emission keep their values."""
        start, dynamics = self.constants.history.start[None], self.dynamics(self.covariates, theta)
        noise = _draw_noise(len(self.y), theta.excess_dof, rng)
        rule, uniform = self.constants.history.rule, np.empty((1, 0))
        return simulate_series(rule, start, uniform, dynamics, *noise, self.y, self.present)[0]

    def continue_from(
        self,
        rng: np.random.Generator,
        theta: Structure,
        origins: Ints,
        filtered: Floats,
        covariates: Floats,
    ) -> tuple[Floats, Ints]:
        """One path of the series and its states (origin, step) from each position in the dates.

        ``filtered`` is by (date, state), and ``covariates``, as given, by (origin, step, column).
        """
        shape, n = covariates.shape[:2], covariates.shape[0] * covariates.shape[1]
        rows = self.constants.carried(covariates.reshape(n, covariates.shape[2]))
        now = self._memories[origins + 1], np.ascontiguousarray(filtered[origins])
        noise, unknown = (
            _draw_noise(n, theta.excess_dof, rng),
            (np.full(n, np.nan), np.ones(n, bool)),
        )
        rule, dynamics = self.constants.history.rule, self.dynamics(rows, theta)
        y, states = simulate_series(rule, *now, dynamics, *noise, *unknown)
        return y.reshape(shape), states.reshape(shape)

    @cached_property
    def _memories(self) -> Floats:
        return self.constants.history.memories(self.y)


def _draw_noise(n: int, excess_dof: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """A uniform for each date's state, and a shock of unit scale for its emission."""
    if len(excess_dof):
        return rng.random(n), rng.standard_t(LOWEST_DOF + excess_dof[0], n)
    return rng.random(n), rng.standard_normal(n)
