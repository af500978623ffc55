"""Line a response up with its covariates over the modelled dates."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cryptobayes.checks import label
from cryptobayes.data.calendar import Calendar, DateLike, parse_span
from cryptobayes.errors import InputError

MAX_ROWS = 1_000_000
MAX_COVARIATES = 1_000
MAX_CELLS = 50_000_000


@dataclass(frozen=True, eq=False)
class Sample:
    """All that a model may see: nothing here is dated after the last modelled date."""

    response: pd.Series  # over the modelled dates; NaN where missing
    earlier: pd.Series  # the response before them
    known: pd.DataFrame  # covariates by their own dates, from `lag` periods before the first
    lag: int

    @property
    def dates(self) -> pd.Index:
        return self.response.index

    @property
    def covariates(self) -> pd.DataFrame:
        """Row t holds the values that explain the response at t."""
        return self.known.iloc[: len(self.dates)].set_axis(self.dates)

    @property
    def period(self) -> pd.DateOffset:
        if not isinstance(self.dates, pd.DatetimeIndex):
            raise InputError("This needs a response that is indexed by date.")
        return self.dates.freq or Calendar.infer(self.dates, "the response").step

    def recent(self, origins: np.ndarray) -> np.ndarray:
        """The last ``lag`` rows of covariates, at least one, at each position in the dates."""
        rows = origins[:, None] + self.lag - np.arange(max(self.lag, 1))[::-1]
        return self.known.to_numpy(float)[rows]

    def describe(self) -> list[str]:
        """The span and the timing, for a model's summary."""
        span = f"{len(self.dates):,} rows"
        if isinstance(self.dates, pd.DatetimeIndex):
            if self.dates.freq:
                span = f"{len(self.dates):,} {Calendar(self.period).name} periods"
            span += f", {label(self.dates[0])} to {label(self.dates[-1])}"
        if missing := self.response.isna().sum():
            span += f", {missing:,} of them missing"
        timing = f"t-{self.lag}" if self.lag else "t"
        return [span, f"{self.known.shape[1]} covariates at {timing} explain the response at t"]


def on_calendar(series: pd.Series, name: str) -> pd.Series:
    """Fill the holes of a series' calendar with NaN, so that a shift never joins distant dates."""
    if len(series) and (series.index[-1] - series.index[0]).days > MAX_ROWS:
        raise InputError(
            f"{name} spans more than {MAX_ROWS:,} days. Check its first and last date."
        )
    return series.asfreq(Calendar.infer(series.index, name).step)


def log_prices(price: pd.Series, start: DateLike | None, end: DateLike | None) -> pd.Series:
    """Log prices on their calendar. Outside the modelled dates, a bad price counts as missing."""
    modelled = price.loc[slice(*parse_span(start, end))]
    for date, value in modelled[modelled <= 0].items():
        raise InputError(
            f"The price is {value:g} on {label(date)}, and its log is needed. "
            "Choose other dates with start and end, or set it to NaN."
        )
    return np.log(on_calendar(price.where(price > 0), "the price"))


def covariate_dates(
    price: pd.Series, start: DateLike | None, end: DateLike | None, lag: int
) -> pd.DatetimeIndex:
    """The dates at which a model of this price needs levels of its covariates, to take changes."""
    calendar, (first, last) = on_calendar(price, "the price").index, parse_span(start, end)
    begin, stop = calendar.slice_locs(first, last)
    return calendar[max(begin - lag - 1, 0) : stop]


def select_sample(
    response: pd.Series,
    covariates: pd.DataFrame,
    lag: int,
    start: DateLike | None,
    end: DateLike | None,
    quoted: pd.Index,
) -> Sample:
    """Choose the modelled dates, from checked inputs; with a lag, ``response`` is on its calendar.

    ``start`` and ``end`` slice the response, and the covariates must then cover it. Where one
    is not given, the span stops where the covariates do. It may end on any ``quoted`` date: a price
    after a gap has no return, but a forecast must start from it.
    """
    n_rows, n_columns = len(response), covariates.shape[1]
    if n_rows > MAX_ROWS or n_columns > MAX_COVARIATES or n_rows * n_columns > MAX_CELLS:
        raise InputError(
            f"{n_rows:,} rows by {n_columns:,} covariates is past the limit of {MAX_ROWS:,} rows, "
            f"{MAX_COVARIATES:,} covariates and {MAX_CELLS:,} values."
        )
    index = response.index
    if isinstance(index, pd.DatetimeIndex):
        anchored = response.mask(index.isin(quoted) & response.notna().cummax(), 0.0)
        first, last = _span(anchored, covariates, lag, *parse_span(start, end))
        begin, stop = index.get_loc(first), index.get_loc(last) + 1
        index = index[begin:stop]
        needed = (
            pd.date_range(end=last, periods=len(index) + lag, freq=index.freq) if lag else index
        )
    elif start is not None or end is not None:
        raise InputError("start and end need a response that is indexed by date.")
    else:
        begin, stop, needed = 0, len(index), index
    known = covariates.reindex(needed)
    for column in known.columns[known.isna().any()]:
        holes = known.index[known[column].isna()]
        raise InputError(
            f"The covariate {column!r} has no value at {label(holes[0])} ({len(holes):,} missing, "
            f"the last at {label(holes[-1])}). Fill gaps with cb.align, or narrow start and end."
        )
    return Sample(response.iloc[begin:stop], response.iloc[:begin], known, lag)


def _span(
    response: pd.Series,
    covariates: pd.DataFrame,
    lag: int,
    start: pd.Timestamp | None,
    end: pd.Timestamp | None,
) -> tuple[pd.Timestamp, pd.Timestamp]:
    dates = response.loc[start:end].dropna().index
    if len(dates) < 2:
        raise InputError(
            f"The response has fewer than two values between start and end; it {_extent(response)}."
        )
    if covariates.shape[1]:
        if not isinstance(covariates.index, pd.DatetimeIndex):
            raise InputError("The covariates must be indexed by date, as the response is.")
        complete = covariates.dropna().index
        usable = dates[(dates >= complete.min()) & (dates <= complete.max())]
        if lag and len(usable):
            # Covariates that begin with the window cover it, but for the lag's warm-up.
            lagged = usable - lag * response.index.freq
            warm_up, usable = usable[lagged < complete.min()], usable[lagged >= complete.min()]
            dates = dates.difference(warm_up)
        if len(usable) < 2:
            raise InputError(
                "The response and the covariates share too few dates: the response "
                f"{_extent(response.loc[start:end])}, and X {_extent(covariates)}."
            )
        return (usable if start is None else dates)[0], (usable if end is None else dates)[-1]
    return dates[0], dates[-1]


def _extent(data: pd.Series | pd.DataFrame) -> str:
    dates = data.dropna().index
    return f"runs from {label(dates[0])} to {label(dates[-1])}" if len(dates) else "is empty"
