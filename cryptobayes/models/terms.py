"""Every term that a model of a series can use, standardised, on its dates and beyond them.

A date's row of terms holds own history, then the covariates, then the bars' terms, and then 1. All
but own history are *exogenous*: a simulated series does not move them.
"""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from cryptobayes.arrays import Flags, Floats, Ints
from cryptobayes.data.categories import Levels, dummies, dummy_groups
from cryptobayes.data.covariate_process import CovariateProcess
from cryptobayes.data.sample import Sample
from cryptobayes.data.trends import TRENDING, trailing_means
from cryptobayes.errors import InputError
from cryptobayes.models.encoding import record
from cryptobayes.models.future import continuations, covariate_paths
from cryptobayes.models.own_history import OwnHistory
from cryptobayes.models.scaling import Scaling, in_raw_units

INTERCEPT = "intercept"
BUILT_IN = ("season", "leverage", "volume", "range")

_NO_COLUMNS = Scaling.measure(pd.DataFrame())
# A category's level may be rare in a window, and a vendor may give no real volume or range. Such
# terms hardly vary, so their spreads have floors, and later they count only within their range.
_LEAST_DUMMY_SPREAD = 0.5
_LEAST_BAR_SPREAD = 0.2


@record("SeriesConstants", added={"verbatim": True})
class SeriesConstants(NamedTuple):
    """What is measured once on the training window."""

    covariates: Scaling  # as they enter
    persistence: Floats  # each covariate's autocorrelation, as it is given
    history: OwnHistory
    bars: Scaling = _NO_COLUMNS
    # The draws in files of format 1 saw the data as they stand: a holiday is a gap, no move spans a
    # gap, a repeated close is exact, and the dates stop with the covariates.
    verbatim: bool = False

    def carried(self, values: Floats) -> Floats:
        """Standardise covariates for use at any date.

        A trending one can drift ten or more standard deviations within a few years, and a slope
        carried that far would swamp every other term. So past its training range it levels off,
        within one more standard deviation.
        """
        scaling = self.covariates
        z = scaling.standardise(values)
        inside = scaling.standardise(scaling.within_range(values))
        return np.where(self.persistence > TRENDING, inside + np.tanh(z - inside), z)


@dataclass(frozen=True, eq=False)
class Exogenous:
    """The covariates and the bars' terms, before they are standardised."""

    sample: Sample
    X: pd.DataFrame  # all of it, to warm the trailing means up
    categories: Levels
    detrended: Flags  # (covariate,): whether it enters as its distance from its trailing mean
    bars: pd.DataFrame  # their terms, as known before each modelled date and after the last

    @cached_property
    def entered(self) -> Sample:
        """The sample, with its covariates as they enter."""
        return replace(self.sample, known=self.sample.known - self.means(self.sample.known))

    @cached_property
    def is_dummy(self) -> Flags:
        """Whether each covariate is a level of a categorical."""
        return self.sample.known.columns.isin(dummy_groups(self.categories))

    def means(self, rows: pd.DataFrame) -> pd.DataFrame:
        """What is taken off each of ``rows``, which begin with the sample's."""
        if not self.detrended.any():
            return 0 * rows
        return trailing_means(rows, self.X, self.detrended, self.sample.period)

    def scalings(self) -> tuple[Scaling, Scaling]:
        """Of the covariates, and of the bars' terms."""
        covariates = Scaling.measure(self.entered.covariates, _LEAST_DUMMY_SPREAD * self.is_dummy)
        return covariates, Scaling.measure(self.bars.iloc[:-1], _LEAST_BAR_SPREAD)

    def scenario(self, dates: pd.DatetimeIndex, given: pd.DataFrame) -> Floats:
        """The rows that explain ``dates``, as they enter, from covariates that a user gives."""
        known, lag = self.sample.known, self.sample.lag
        given = dummies(given, self.categories)
        rows = next(covariate_paths(self.sample, dates, given, np.random.default_rng()))[lag:]
        whole = pd.concat([known, pd.DataFrame(rows, dates[: len(rows)], known.columns)])
        return (whole - self.means(whole)).to_numpy(float)[len(known) - lag :][: len(dates)]


@dataclass(frozen=True, eq=False)
class Terms:
    """The rows of terms of one model."""

    constants: SeriesConstants
    exogenous: Exogenous
    extrapolates: bool = False  # whether trending covariates go on past their training range

    @cached_property
    def names(self) -> list[str]:
        """Of a row's entries."""
        own = self.constants.history.names
        names = [*own, *self.exogenous.sample.known, *self.exogenous.bars, INTERCEPT]
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(
                f"The model adds its own {twice[0]!r} term. Rename or drop that column."
            )
        return names

    @property
    def covariates(self) -> dict[str, str]:
        """The group that each covariate is selected in."""
        groups = dummy_groups(self.exogenous.categories)
        return {name: groups.get(name, name) for name in self.exogenous.sample.known}

    @cached_property
    def built_in(self) -> dict[str, str]:
        """The group of each built-in candidate term. A covariate displaces a group of its name."""
        names = [*self.constants.history.names, *self.exogenous.bars]
        return {
            name: group
            for group in BUILT_IN
            for name in names
            if name.startswith(f"{group}_") and group not in self.covariates.values()
        }

    def positions(self, terms: Sequence[str]) -> Ints:
        """Where ``terms`` are in a row."""
        return pd.Index(self.names).get_indexer(terms).astype(np.int64)

    def per_raw_unit(self, coefficients: Floats, terms: Sequence[str]) -> Floats:
        """Coefficients (..., term), for the terms in their own units. An intercept comes first."""
        scalings = self.constants.history.scaling, self.constants.covariates, self.constants.bars
        slopes = self.positions([term for term in terms if term != INTERCEPT])
        centre = np.concatenate([each.centre for each in scalings])[slopes]
        spread = np.concatenate([each.spread for each in scalings])[slopes]
        if INTERCEPT in terms:
            return in_raw_units(coefficients, centre, spread)
        return coefficients / spread

    @cached_property
    def phases(self) -> Ints:
        """Of each modelled date, and of the next."""
        return self.phases_through(1)

    def phases_through(self, h: int) -> Ints:
        """Of each modelled date, and of ``h`` more."""
        sample = self.exogenous.sample
        if not len(self.constants.history.rule.slots):
            return np.empty((len(sample.dates) + h, 0), np.int64)
        return sample.period.phases(sample.dates.append(sample.period.after(sample.dates[-1], h)))

    @cached_property
    def on_dates(self) -> Floats:
        """The exogenous terms, by (modelled date, term)."""
        covariates = self.exogenous.entered.covariates.to_numpy(float)
        return self.standardised(covariates, self.exogenous.bars.to_numpy(float)[:-1])

    def standardised(self, covariates: Floats, bars: Floats) -> Floats:
        """The exogenous terms (..., term), from covariates as they enter and the bars' terms."""
        constants = self.constants
        scale = constants.covariates.standardise if self.extrapolates else constants.carried
        if self.exogenous.is_dummy.any():
            inside = constants.covariates.within_range(covariates)
            covariates = np.where(self.exogenous.is_dummy, inside, covariates)
        parts = [scale(covariates), constants.bars.standardise(constants.bars.within_range(bars))]
        return np.ascontiguousarray(np.concatenate(parts, axis=-1))

    def rows(self, own: Floats, exogenous: Floats) -> Floats:
        """Whole rows (date, term)."""
        return np.column_stack([own, exogenous, np.ones(len(own))])

    def paths(
        self, dates: pd.DatetimeIndex, given: pd.DataFrame | None, rng: np.random.Generator
    ) -> Iterator[Floats]:
        """An endless supply of exogenous terms (date, term) for the ``dates`` after the last."""
        covariates: Iterator[Floats]
        if given is None:
            covariates = covariate_paths(self.exogenous.entered, dates, None, rng)
        else:
            covariates = itertools.repeat(self.exogenous.scenario(dates, given))
        bars = continuations(self.exogenous.bars.to_numpy(float), 1, len(dates), rng)
        return map(self.standardised, covariates, bars)

    def paths_from(self, origins: Ints, h: int, rng: np.random.Generator) -> Iterator[Floats]:
        """The same by (origin, step, term), from positions in the modelled dates.

        They are simulated from what was known at the first origin, and at their own.
        """
        sample = self.exogenous.entered
        bars = self.exogenous.bars.to_numpy(float)
        of_covariates = CovariateProcess.measure(sample.known.iloc[: origins[0] + sample.lag + 1])
        of_bars = CovariateProcess.measure(bars[: origins[0] + 2])
        recent = sample.recent(origins)
        while True:
            covariates = of_covariates.paths(recent, sample.lag, h, rng)
            yield self.standardised(covariates, of_bars.paths(bars[origins + 1, None], 1, h, rng))
