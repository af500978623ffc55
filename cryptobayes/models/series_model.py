"""What the models of a single series share: a response, lagged covariates and own history."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from cryptobayes.arrays import Floats
from cryptobayes.checks import check_count, label
from cryptobayes.data.bar_terms import FIELDS_OF_GROUP, as_bars, bar_terms, checked_bars
from cryptobayes.data.calendar import DAY, Calendar, DateLike, parse_span
from cryptobayes.data.categories import Levels, dummies, find_levels
from cryptobayes.data.frames import checked_frame, checked_series
from cryptobayes.data.prices import Moves, positive
from cryptobayes.data.revisions import check_overlap, check_price_overlap, joined, joined_bars
from cryptobayes.data.sample import MAX_GAP, Sample, Span, last_dates, select_periods, select_rows
from cryptobayes.data.synthetic.surrogates import surrogate_series
from cryptobayes.data.trends import TRENDING, half_life, persistence
from cryptobayes.errors import InputError, warn_caller
from cryptobayes.models.base import Model
from cryptobayes.models.own_history import OwnHistory
from cryptobayes.models.terms import Exogenous, SeriesConstants, Terms

MAX_LAG = 1_000
_FEWEST_MOVES = 4


@dataclass(frozen=True, eq=False, repr=False)
class SeriesModel(Model):
    """A model of the series ``y`` on the covariates ``X``, dated ``lag`` periods earlier."""

    y: pd.Series
    X: pd.DataFrame | None = None
    _: KW_ONLY
    lag: int = 1
    own_history: bool = True
    detrend: bool | None = None
    # These two are filled in from y and X.
    bars: pd.DataFrame | None = None
    categories: Levels | None = None

    def __post_init__(self) -> None:
        check_count(self.lag, "lag", 0, MAX_LAG)
        if not isinstance(self.own_history, bool):
            raise InputError(f"own_history must be True or False, not {self.own_history!r}.")
        if self.detrend is None:
            object.__setattr__(self, "detrend", self.is_price and self.own_history)
        if not isinstance(self.detrend, bool):
            raise InputError(f"detrend must be True or False, not {self.detrend!r}.")
        if self.is_price and (table := as_bars(self.y)) is not None:
            bars = checked_bars(table, intraday=None)
            vars(self).update(y=bars["close"], bars=bars)
        dated = self._needs_calendar
        y = checked_series(self.y, "the response", dated=dated, intraday=None)
        object.__setattr__(self, "y", y)
        X = pd.DataFrame(index=y.index) if self.X is None else self.X
        if isinstance(X, pd.DataFrame | pd.Series) and (levels := find_levels(X)):
            object.__setattr__(self, "categories", {**(self.categories or {}), **levels})
            X = dummies(X, levels)
        object.__setattr__(self, "X", checked_frame(X, "X", dated=dated, intraday=self._intraday))
        self.set_constants()
        _ = self.equations

    # The data

    @property
    def is_price(self) -> bool:
        """Whether ``y`` is a price, from which the modelled series is made."""
        return False

    def modelled_series(self) -> pd.Series:
        """The series that is modelled, over all the dates of ``y``. By default it is ``y``."""
        return self.on_calendar(self.y)

    @cached_property
    def calendar(self) -> Calendar:
        """That of ``y``."""
        calendar = Calendar.infer(self.y.index, self._name)
        if self._verbatim:
            return Calendar(calendar.step)
        calendar.check_weekends(self.y.index, self._name)
        return calendar

    def on_calendar(self, series: pd.Series) -> pd.Series:
        """The series with NaN for each missing period, so that no shift joins distant dates."""
        return series.reindex(self.calendar.complete(series.index, self._name))

    @cached_property
    def moves(self) -> Moves:
        """Of ``y``, if it is a price."""
        price = self.on_calendar(positive(self.y, *self._span))
        return Moves.verbatim(price) if self._verbatim else Moves.of(price)

    @cached_property
    def sample(self) -> Sample:
        """The response and the covariates over the modelled dates."""
        if not self._needs_calendar:
            return select_rows(self.modelled_series(), self.X, self._span)
        if self.is_price:
            self._check_moves()
        return select_periods(
            self.modelled_series(),
            self.X,
            self._span,
            lag=self.lag,
            calendar=self.calendar,
            quoted=self.y.dropna().index,
            max_gap=0 * DAY if self._verbatim else MAX_GAP,
        )

    @property
    def dates(self) -> pd.Index:
        return self.sample.dates

    def measure(self) -> SeriesConstants:
        autocorrelations = persistence(self.sample.known)
        covariates, bars = self._exogenous(autocorrelations).scalings()
        return SeriesConstants(covariates, autocorrelations, self.measure_history(), bars)

    @cached_property
    def term_table(self) -> Terms:
        """All that the model's equations can use."""
        exogenous = self._exogenous(self.constants.persistence)
        return Terms(self.constants, exogenous, self._extrapolates)

    def _exogenous(self, autocorrelations: Floats) -> Exogenous:
        bars = pd.DataFrame(index=range(len(self.dates) + 1))
        if self.bars is not None and self.own_history:
            known = bar_terms(self.bars.reindex(self.moves.log_price.loc[: self.dates[-1]].index))
            before = known.shift(fill_value=0.0).loc[self.dates]
            bars = pd.concat([before, known.iloc[-1:]], ignore_index=True)
        detrended = (autocorrelations > TRENDING) & bool(self.detrend)
        return Exogenous(self.sample, self.X, self.categories or {}, detrended, bars)

    @property
    def _extrapolates(self) -> bool:
        return False

    def measure_history(self) -> OwnHistory:
        """The constants of the series' own past. By default, only its mean and sd."""
        return OwnHistory.none(self.sample.response.to_numpy())

    @property
    def _needs_calendar(self) -> bool:
        return True

    @property
    def _name(self) -> str:
        return "the price" if self.is_price else "the response"

    @property
    def _verbatim(self) -> bool:
        return getattr(self.constants, "verbatim", False)

    @property
    def _intraday(self) -> bool:
        index = self.y.index
        return isinstance(index, pd.DatetimeIndex) and not index.is_normalized

    @property
    def _span(self) -> Span:
        return Span(*parse_span(self.start, self.end, intraday=self._intraday))

    def _check_moves(self) -> None:
        closes = self.y.loc[slice(*self._span)].dropna()
        n_moves = np.count_nonzero(np.diff(closes))
        if n_moves < _FEWEST_MOVES <= len(closes) - 1 and not self._verbatim:
            name = "The price" if self.y.name is None else f"The price {self.y.name!r}"
            raise InputError(
                f"{name} is constant but for {n_moves} move(s) from {label(closes.index[0])} to "
                f"{label(closes.index[-1])}: it is pegged or halted, and there is nothing to model."
            )

    # Its variants

    def varied(self, **changes: Any) -> Self:
        # The bars belong to the closes that they came with.
        return super().varied(**({"bars": None} if "y" in changes else {}) | changes)

    def with_covariates(self, X: pd.DataFrame | None) -> Self:
        return self.varied(X=X)

    def with_surrogates(self, rng: np.random.Generator) -> Self:
        surrogates = surrogate_series(self.sample.known, rng)
        return self.varied(X=surrogates, start=self.start, end=self._last_date)

    def extended(self, end: DateLike | None) -> Self:
        _ = self.sample.period
        return self.held(start=self.dates[0], end=end)

    def updated(self, data: pd.Series | pd.DataFrame, X: pd.DataFrame | None) -> Self:
        table = as_bars(data) if self.is_price else None
        bars = None if table is None else checked_bars(table, self._intraday)
        closes = data if bars is None else bars["close"]
        newer = checked_series(closes, "the newer series", intraday=self._intraday)
        constants = self.constants._replace(verbatim=False) if self._verbatim else self.constants
        updated = self.held(
            y=self._updated_response(newer),
            X=self._updated_covariates(X),
            bars=self._updated_bars(newer.to_frame("close") if bars is None else bars),
            start=self.dates[0],
            end=None,
            constants=constants,
        )
        if shortfall := updated._shortfall():
            raise InputError(
                f"{shortfall}, which is more than {MAX_GAP.days} days later. Pass newer values of "
                "it in X, or carry it forward with cb.align(..., end=, max_gap=)."
            )
        return updated

    @property
    def _last_date(self) -> pd.Timestamp | None:
        return self.dates[-1] if isinstance(self.dates, pd.DatetimeIndex) else None

    def _updated_response(self, newer: pd.Series) -> pd.Series:
        calendar = self.sample.period
        if self.is_price:
            check_price_overlap(self.y, newer, settled=self.dates[-1])
        else:
            check_overlap(self.y, newer, "the response", settled=self.dates[-1])
        return joined(self.y, newer, calendar, self.dates[-1])

    def _updated_bars(self, newer: pd.DataFrame) -> pd.DataFrame | None:
        if self.bars is None:
            return None
        # The draws rest on the groups that are in an equation, and that varied in training.
        scaling = self.constants.bars
        varied = self.term_table.exogenous.bars.columns[scaling.highest > scaling.lowest]
        used = [term for equation in self.equations for term in equation.terms if term in varied]
        needed = [
            field for term in used for field in FIELDS_OF_GROUP[self.term_table.built_in[term]]
        ]
        return joined_bars(self.bars, newer, needed)

    def _updated_covariates(self, X: pd.DataFrame | None) -> pd.DataFrame:
        older = pd.DataFrame(self.X)
        if X is None:
            return older
        newer = checked_frame(dummies(X, self.categories), "the newer X", intraday=self._intraday)
        for name in older.columns.intersection(newer.columns):
            # Its last values may have been carried forward, or been provisional.
            settled = self.dates[-1] - MAX_GAP
            check_overlap(older[name], newer[name], f"the covariate {name!r}", settled)
        return newer.combine_first(older)[older.columns]

    # Summaries and forecasts

    def describe_data(self) -> list[str]:
        """The span and the timing, for the summary."""
        lines = self.sample.describe()
        if self.detrend:
            lines += self._describe_trends()
        if self.is_price:
            lines += self._describe_moves()
        if shortfall := self._shortfall():
            lines.append(f"{shortfall}, so the later dates are left out")
        elif self._needs_calendar:
            ends = last_dates(pd.DataFrame(self.X).loc[: self.dates[-1]])
            if len(late := ends[ends < self.dates[-1]]):
                names = ", ".join(f"{name!r} ({label(date)})" for name, date in late.items())
                lines.append(f"ending early, and at their expected values since: {names}")
        return lines

    def _describe_trends(self) -> list[str]:
        covariates = self.sample.known.columns
        trending = covariates[self.term_table.exogenous.detrended]
        if trending.empty:
            return []
        days = half_life(self.sample.period).days
        others = "; the others as given" if len(trending) < len(covariates) else ""
        return [
            f"as distances from their own trailing mean (half-life {days} days): "
            f"{', '.join(trending)}{others}"
        ]

    def _describe_moves(self) -> list[str]:
        moves = self.moves
        counts = {
            "closes that count as missing, as the price was halted": moves.halted,
            "repeated closes, which count as moves within a tick": moves.returns.notna()
            & (moves.within_tick != 0),
            "moves across missing closes": moves.periods > 1,
        }
        totals = {text: flags[self.dates].sum() for text, flags in counts.items()}
        return [f"{text}: {total:,}" for text, total in totals.items() if total]

    def _shortfall(self) -> str:
        """Names the covariate that keeps the modelled dates from reaching the last response."""
        if self.end is not None or self._last_date is None or self.sample.known.empty:
            return ""
        last = self.y.last_valid_index()
        name, ends = next(iter(last_dates(self.X).items()))
        if self.dates[-1] >= last or ends >= last:
            return ""
        return (
            f"The covariate {name!r} ends on {label(ends)}, but {self._name} runs to {label(last)}"
        )

    def forecast_dates(self, h: int) -> pd.DatetimeIndex:
        """The ``h`` dates after the last modelled one."""
        dates = self.sample.period.after(self.dates[-1], h)
        if shortfall := self._shortfall():
            warn_caller(
                f"{shortfall}. So this forecast is for {label(dates[0])} on, and has not seen the "
                "later values. Pass newer covariates, or set end= if that is what you want.",
                UserWarning,
            )
        return dates
