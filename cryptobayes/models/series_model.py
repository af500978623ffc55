"""What the two models of a single series share: a response, lagged covariates and own history."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from cryptobayes.arrays import Floats
from cryptobayes.checks import check_count, label
from cryptobayes.data.calendar import Calendar, DateLike
from cryptobayes.data.frames import checked_frame, checked_series
from cryptobayes.data.sample import Sample, on_calendar, select_sample
from cryptobayes.data.synthetic.surrogates import surrogate_series
from cryptobayes.errors import InputError
from cryptobayes.models.base import Model
from cryptobayes.models.encoding import record
from cryptobayes.models.future import CovariateProcess
from cryptobayes.models.own_history import OwnHistory
from cryptobayes.models.scaling import Scaling

MAX_LAG = 1_000
_MARGIN = 1.0  # standard deviations past the training range
_TRENDING = 0.9  # autocorrelation


@record("SeriesConstants")
class SeriesConstants(NamedTuple):
    """What is measured once on the training window."""

    covariates: Scaling
    persistence: Floats  # each covariate's autocorrelation
    history: OwnHistory

    def carried(self, values: Floats) -> Floats:
        """Standardise covariates for use at any date. Inside their training range, that is all.

        An index in levels drifts ten or more standard deviations within a few years, and a slope
        carried that far would swamp every other term. So values are held near the range. With own
        history to rely on, a trending covariate that leaves it also fades to its training mean.
        """
        scaling = self.covariates
        z, inside = map(scaling.standardise, (values, values.clip(scaling.lowest, scaling.highest)))
        fades = (self.persistence > _TRENDING) & (len(self.history.rule.decay) > 0)
        return np.clip(z, inside - _MARGIN, inside + _MARGIN) * np.exp(
            -fades.astype(float) * (z - inside) ** 2
        )


@dataclass(frozen=True, eq=False, repr=False)
class SeriesModel(Model):
    """A model of the series ``y`` on the covariates ``X``, dated ``lag`` periods earlier."""

    y: pd.Series
    X: pd.DataFrame | None = None
    _: KW_ONLY
    lag: int = 1
    own_history: bool = True

    def __post_init__(self) -> None:
        check_count(self.lag, "lag", 0, MAX_LAG)
        if not isinstance(self.own_history, bool):
            raise InputError(f"own_history must be True or False, not {self.own_history!r}.")
        y = checked_series(self.y, "the response", dated=self._needs_calendar)
        X = pd.DataFrame(index=y.index) if self.X is None else self.X
        object.__setattr__(self, "y", y)
        object.__setattr__(self, "X", checked_frame(X, "X", dated=self._needs_calendar))
        self.set_constants()
        _ = self.equations

    def measure(self) -> SeriesConstants:
        return SeriesConstants(
            covariates=Scaling.measure(self.sample.covariates),
            persistence=CovariateProcess.measure(self.sample.known).persistence,
            history=self.measure_history(),
        )

    @cached_property
    def sample(self) -> Sample:
        """The response and the covariates over the modelled dates."""
        quoted = self.y.dropna().index
        return select_sample(self.modelled_series(), self.X, self.lag, self.start, self.end, quoted)

    @property
    def dates(self) -> pd.Index:
        return self.sample.dates

    def with_covariates(self, X: pd.DataFrame | None) -> Self:
        return self.varied(X=X)

    def with_surrogates(self, rng: np.random.Generator) -> Self:
        return self.with_covariates(surrogate_series(self.sample.known, rng))

    def updated(self, data: pd.Series, X: pd.DataFrame | None) -> Self:
        newer = checked_series(data, "the newer series")
        y = newer.combine_first(self.y[self.y.index <= max([self.dates[-1], *newer.index[:1]])])
        X = self.X if X is None else checked_frame(X, "the newer X").combine_first(self.X)
        if (period := Calendar.infer(y.index, "the updated series").step) != self.sample.period:
            raise InputError(
                f"The newer data are {Calendar(period).name} ({period.freqstr}), but the model "
                f"is {Calendar(self.sample.period).name} ({self.sample.period.freqstr})."
            )
        X = pd.DataFrame(X)[self.sample.known.columns]
        return self.held(y=y, X=X, start=self.dates[0], end=None)

    def describe_data(self) -> list[str]:
        """The span and the timing, for the summary."""
        lines = self.sample.describe()
        if (
            self.end is None
            and self.sample.known.shape[1]
            and (last := self.y.last_valid_index()) != self.dates[-1]
        ):
            lines.append(f"the response runs on to {label(last)}, but the covariates do not")
        return lines

    def extended(self, end: DateLike | None) -> Self:
        _ = self.sample.period
        return self.held(start=self.dates[0], end=end)

    @property
    def _needs_calendar(self) -> bool:
        return True

    def modelled_series(self) -> pd.Series:
        """The series that is modelled, over all the dates of ``y``. By default it is ``y``."""
        return on_calendar(self.y, "the response")

    def measure_history(self) -> OwnHistory:
        """The constants of the series' own past. By default, only its mean and sd."""
        return OwnHistory.none(self.sample.response.to_numpy())
