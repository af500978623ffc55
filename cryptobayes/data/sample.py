"""Line a response up with its covariates over the modelled dates."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from cryptobayes.checks import label
from cryptobayes.data.calendar import DAY, Calendar, DateLike, parse_span
from cryptobayes.data.covariate_process import CovariateProcess
from cryptobayes.errors import InputError

MAX_ROWS = 1_000_000
MAX_COVARIATES = 1_000
MAX_CELLS = 50_000_000
# Covariates may end this long before the response, as they do on a weekend or a holiday.
MAX_GAP = 7 * DAY


class Span(NamedTuple):
    """The first and last date that a user asked for; None leaves it to the data."""

    start: pd.Timestamp | None
    end: pd.Timestamp | None


@dataclass(frozen=True, eq=False)
class Sample:
    """All that a model may see: nothing here is dated after the last modelled date."""

    response: pd.Series  # over the modelled dates; NaN where missing
    earlier: pd.Series  # the response before them
    known: pd.DataFrame  # covariates by their own dates, from `lag` periods before the first
    lag: int
    calendar: Calendar | None  # None for plain rows, which need not be a period apart

    @property
    def dates(self) -> pd.Index:
        return self.response.index

    @property
    def covariates(self) -> pd.DataFrame:
        """Row t holds the values that explain the response at t."""
        return self.known.iloc[: len(self.dates)].set_axis(self.dates)

    @property
    def period(self) -> Calendar:
        """The calendar, for whatever counts periods."""
        if not isinstance(self.dates, pd.DatetimeIndex):
            raise InputError("This needs a response that is indexed by date.")
        return self.calendar or Calendar.infer(self.dates, "the response")

    def recent(self, origins: np.ndarray) -> np.ndarray:
        """The last ``lag`` rows of covariates, at least one, at each position in the dates."""
        rows = origins[:, None] + self.lag - np.arange(max(self.lag, 1))[::-1]
        return self.known.to_numpy(float)[rows]

    def describe(self) -> list[str]:
        """The span and the timing, for a model's summary."""
        kind = "rows" if self.calendar is None else f"{self.calendar.name} periods"
        span = f"{len(self.dates):,} {kind}"
        if isinstance(self.dates, pd.DatetimeIndex):
            span += f", {label(self.dates[0])} to {label(self.dates[-1])}"
        if missing := self.response.isna().sum():
            span += f", {missing:,} of them missing"
        timing = f"t-{self.lag}" if self.lag else "t"
        return [span, f"{self.known.shape[1]} covariates at {timing} explain the response at t"]


def covariate_dates(
    price: pd.Series, start: DateLike | None, end: DateLike | None, lag: int
) -> pd.DatetimeIndex:
    """The dates at which a model of this price needs levels of its covariates, to take changes."""
    calendar = Calendar.infer(price.index, "the price")
    dates = calendar.complete(price.index, "the price")
    begin, stop = dates.slice_locs(*parse_span(start, end, intraday=calendar.intraday))
    return dates[max(begin - lag - 1, 0) : stop]


def select_rows(response: pd.Series, covariates: pd.DataFrame, span: Span) -> Sample:
    """A sample of plain rows, each explained by the covariates with its own label."""
    _check_size(response, covariates)
    if isinstance(response.index, pd.DatetimeIndex):
        dates = _within(response.dropna().index, span)
        first, last = _covered(dates, covariates, span, needed_from=dates, max_gap=0 * DAY)
        modelled = response.loc[first:last]
        earlier = response[response.index < first]
    elif span == (None, None):
        modelled = response
        earlier = response.iloc[:0]
    else:
        raise InputError("start and end need a response that is indexed by date.")
    known = covariates.reindex(modelled.index)
    _check_complete(known)
    return Sample(modelled, earlier, known, lag=0, calendar=None)


def select_periods(
    response: pd.Series,
    covariates: pd.DataFrame,
    span: Span,
    *,
    lag: int,
    calendar: Calendar,
    quoted: pd.Index,
    max_gap: pd.Timedelta,
) -> Sample:
    """A sample of consecutive periods, from a ``response`` with a row for each.

    The covariates must cover ``span``. Where it is open, the sample stops where they do. It may
    end on any ``quoted`` date, even one with no response, since a forecast must start from there.
    Covariates that end up to ``max_gap`` before it get their expected values.
    """
    _check_size(response, covariates)
    index = response.index
    may_bound = response.notna() | (index.isin(quoted) & response.notna().cummax())
    dates = _within(index[may_bound], span)
    # Row i of `lagged` is the date whose covariates explain row i of the response.
    lagged = calendar.before(index[0], lag).append(index)
    needed_from = lagged[index.get_indexer(dates)]
    if calendar.holidays and covariates.shape[1]:
        # Before the response begins, its holidays are unknown, and a covariate may share them.
        is_usable = (needed_from >= index[0]) | needed_from.isin(covariates.dropna().index)
        dates, needed_from = dates[is_usable], needed_from[is_usable]
    first, last = _covered(dates, covariates, span, needed_from, max_gap)
    begin, stop = index.slice_locs(first, last)
    known = _with_late_values(covariates, lagged[begin : stop + lag], max_gap)
    _check_complete(known)
    return Sample(response.iloc[begin:stop], response.iloc[:begin], known, lag, calendar)


def last_dates(covariates: pd.DataFrame) -> pd.Series:
    """The date of each covariate's last value, the earliest first."""
    dates = {name: values.last_valid_index() for name, values in covariates.items()}
    return pd.Series(dates, dtype="datetime64[us]").sort_values(kind="stable")


def _check_size(response: pd.Series, covariates: pd.DataFrame) -> None:
    n_rows = len(response)
    n_columns = covariates.shape[1]
    if n_rows > MAX_ROWS or n_columns > MAX_COVARIATES or n_rows * n_columns > MAX_CELLS:
        raise InputError(
            f"{n_rows:,} rows by {n_columns:,} covariates is past the limit of {MAX_ROWS:,} rows, "
            f"{MAX_COVARIATES:,} covariates and {MAX_CELLS:,} values."
        )


def _within(dates: pd.DatetimeIndex, span: Span) -> pd.DatetimeIndex:
    inside = dates[dates.slice_indexer(*span)]
    if len(inside) < 2:
        raise InputError(
            f"The response has fewer than two values between start and end; it {_extent(dates)}."
        )
    return inside


def _covered(
    dates: pd.DatetimeIndex,
    covariates: pd.DataFrame,
    span: Span,
    needed_from: pd.DatetimeIndex,
    max_gap: pd.Timedelta,
) -> tuple[pd.Timestamp, pd.Timestamp]:
    """The first and last of ``dates`` to model. Each needs covariates from its ``needed_from``."""
    if not covariates.shape[1]:
        return dates[0], dates[-1]
    if not isinstance(covariates.index, pd.DatetimeIndex):
        raise InputError("The covariates must be indexed by date, as the response is.")
    complete = covariates.dropna().index
    has_begun = needed_from >= complete.min()
    usable = dates[has_begun & (dates <= complete.max())]
    if len(usable) < 2:
        raise InputError(
            "The response and the covariates share too few dates: the response "
            f"{_extent(dates)}, and X {_extent(complete)}."
        )
    # Covariates that begin with the window cover it, but for the lag's warm-up.
    starts_too_early = span.start is not None and dates[0] < complete.min()
    reaches_end = span.end is not None or dates[-1] - complete.max() <= max_gap
    return (dates if starts_too_early else usable)[0], (dates if reaches_end else usable)[-1]


def _with_late_values(
    covariates: pd.DataFrame, dates: pd.DatetimeIndex, max_gap: pd.Timedelta
) -> pd.DataFrame:
    """The covariates on ``dates``. One that ends just before the last gets its expected values."""
    known = covariates.reindex(dates)
    n_complete = int(known.notna().all(axis=1).cummin().sum())
    if n_complete == len(known) or n_complete < 2:
        return known
    process = CovariateProcess.measure(known.iloc[:n_complete])
    expected = pd.DataFrame(process.filled(known.to_numpy(), n_complete), dates, known.columns)
    has_ended = known.bfill().isna()
    is_recent = dates[-1] - last_dates(known) <= max_gap
    return known.mask(has_ended & is_recent[known.columns], expected)


def _check_complete(known: pd.DataFrame) -> None:
    incomplete = known.columns[known.isna().any()]
    if len(incomplete):
        holes = known.index[known[incomplete[0]].isna()]
        raise InputError(
            f"The covariate {incomplete[0]!r} has no value at {label(holes[0])} ({len(holes):,} "
            f"missing, the last at {label(holes[-1])}). Fill gaps with cb.align, or narrow start "
            "and end."
        )


def _extent(dates: pd.Index) -> str:
    return f"runs from {label(dates[0])} to {label(dates[-1])}" if len(dates) else "is empty"
