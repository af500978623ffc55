"""Returns of many assets, each beside the ranked characteristics known before it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cryptobayes.checks import check_count, label
from cryptobayes.data.calendar import Calendar, DateLike, parse_span
from cryptobayes.data.long_frame import (
    KEYS,
    checked_groups,
    checked_long_frame,
    checked_names,
    with_key_columns,
)
from cryptobayes.data.panel.cross_sections import (
    FIRST_DAY_RETURN,
    MARKET_CAP,
    CrossSections,
    Rows,
    join,
    rank_in_place,
)
from cryptobayes.data.panel.pairing import Contents, pair, pair_again, with_entity_and_time
from cryptobayes.data.panel.schedule import Schedule
from cryptobayes.display import Summarised
from cryptobayes.errors import InputError


class Panel(Summarised):
    """An unbalanced panel of returns and ranked characteristics. It cannot be changed.

    Parameters
    ----------
    frame
        A row per ``date`` and ``asset``, in any order, or an (entity, time) index. The calendar
        is daily, trading-day, weekly, monthly, quarterly or annual. Every row is eligible to be
        ranked, even if its return turns out to be missing.
    returns
        The column of returns. The return dated t is earned over the period that ends at t.
    characteristics
        The columns that explain the returns.
    groups
        Characteristics that are selected together, by the group's name. One that is in no group
        forms its own.
    lag
        1 if a row's characteristics are measured on its own date, and so explain the asset's next
        return; 0 if they are already lagged. With 1, a return that has no row in the period
        before is dropped, and counted.
    rank
        False keeps the characteristics as they are, for least squares alone. A row that lacks
        one is then dropped, and counted.
    market_cap, volume
        Columns, timed like the characteristics, that weight the market factor and tell which
        assets are liquid.

    Attributes
    ----------
    dates : pandas.DatetimeIndex
        The T periods that hold at least one return.
    bounds : ndarray of int64, shape (T + 1,)
        Rows ``bounds[t]:bounds[t + 1]`` belong to ``dates[t]``, and are sorted by asset.

    Examples
    --------
    >>> frame = pd.DataFrame({
    ...     "date": pd.to_datetime(["2024-01-06", "2024-01-07"]).repeat(2),
    ...     "asset": ["A", "B"] * 2, "ret": [0.1, 0.2, 0.3, 0.4], "size": [5, 9, 7, 6],
    ... })
    >>> panel = Panel(frame, characteristics=["size"], lag=1)
    >>> panel.returns.tolist(), panel.instruments.tolist()
    ([0.3, 0.4], [[1.0, -0.5], [1.0, 0.5]])
    """

    dates: pd.DatetimeIndex
    bounds: np.ndarray
    schedule: Schedule
    contents: Contents

    def __init__(
        self,
        frame: pd.DataFrame,
        returns: str = "ret",
        characteristics: Sequence[str] = (),
        groups: Mapping[str, Sequence[str]] | None = None,
        *,
        lag: int,
        rank: bool = True,
        market_cap: str | None = None,
        volume: str | None = None,
    ) -> None:
        check_count(lag, "lag", 0, 1)
        if not isinstance(rank, bool | np.bool_):
            raise InputError(f"rank must be True or False, not {rank!r}.")
        names = checked_names(characteristics, "characteristics")
        if lag == 0 and returns in names:
            raise InputError(f"With lag=0, {returns!r} would explain itself. Lag a copy of it.")
        facts = market_cap, volume
        given = [name for name in facts if name is not None]
        frame = with_entity_and_time(frame)
        table = checked_long_frame(frame, "The panel", [returns, *names, *given])
        groups = checked_groups(groups, names)
        self.__setstate__(
            pair(table, returns, names=names, groups=groups, facts=facts, lag=lag, rank=bool(rank))
        )

    @classmethod
    def _of(cls, contents: Contents) -> Self:
        panel = cls.__new__(cls)
        panel.__setstate__(contents)
        return panel

    def __getstate__(self) -> Contents:
        return self.contents

    def __setstate__(self, contents: Contents) -> None:
        date = contents.sections.used.date
        bounds = np.flatnonzero(np.r_[True, date[1:] != date[:-1], True]).astype(np.int64)
        for array in (bounds, contents.returns, *contents.sections.used, *contents.sections.idle):
            array.flags.writeable = False
        dates = pd.DatetimeIndex(date[bounds[:-1]], name="date")
        vars(self).update(
            contents=contents, bounds=bounds, dates=dates, schedule=contents.schedule()
        )

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("A Panel cannot be changed; window() and with_...() give new ones.")

    @property
    def calendar(self) -> Calendar:
        """The calendar that the dates follow."""
        return self.schedule.calendar

    @property
    def period(self) -> pd.DateOffset:
        """The step of the calendar."""
        return self.contents.period

    @property
    def lag(self) -> int:
        """How many periods a characteristic's date lies before its return's."""
        return self.contents.lag

    @property
    def returns(self) -> np.ndarray:
        """The return of each row, shape (n,)."""
        return self.contents.returns

    @property
    def periods(self) -> np.ndarray:
        """The position in :attr:`dates` of each row, shape (n,)."""
        return np.arange(len(self.dates)).repeat(np.diff(self.bounds))

    @property
    def assets(self) -> pd.Categorical:
        """The asset of each row, shape (n,). The categories are the assets that have a row."""
        codes = self.contents.sections.used.asset
        present = np.bincount(codes, minlength=len(self.contents.assets)) > 0
        return pd.Categorical.from_codes(
            (present.cumsum() - 1)[codes], self.contents.assets[present]
        )

    @property
    def characteristics(self) -> tuple[str, ...]:
        """The names of the columns of :attr:`instruments` after the first."""
        return self.contents.characteristics

    @property
    def groups(self) -> dict[str, tuple[str, ...]]:
        """The characteristics of each group. Each is in exactly one."""
        return dict(self.contents.groups)

    @property
    def instruments(self) -> np.ndarray:
        """Ones, then ranks in [-0.5, 0.5] known at the close before the return; shape (n, 1 + L).

        Ties share their mean rank, and a missing characteristic takes 0. With ``rank=False``
        the values stand in place of their ranks.
        """
        return self.contents.sections.used.instruments

    @property
    def market_caps(self) -> np.ndarray:
        """Each row's market cap before its return, or NaN; shape (n,)."""
        return self.contents.sections.used.facts[:, MARKET_CAP]

    @property
    def known(self) -> np.ndarray:
        """Whether each row's characteristics were observed, rather than filled; shape (n, L)."""
        return self.contents.sections.used.observed

    @property
    def coverage(self) -> pd.Series:
        """The share of rows in which each characteristic was observed."""
        share = self.known.mean(axis=0)
        return pd.Series(share, pd.Index(self.characteristics), name="coverage")

    @property
    def faults(self) -> pd.Series:
        """How many rows each filter touched, indexed by (action, reason)."""
        return self.contents.tally.sum().rename_axis(["action", "reason"]).rename("rows")

    @property
    def left_out(self) -> dict[str, str]:
        """The characteristics that could not be built, with the reason for each."""
        return dict(self.contents.left_out)

    def window(self, start: DateLike | None = None, end: DateLike | None = None) -> Self:
        """Keep the returns dated from ``start`` to ``end``, both included. Ranks do not change."""
        first, last = parse_span(start, end)
        dates = self.dates[self.dates.slice_indexer(first, last)]
        if dates.empty:
            raise InputError(
                f"The panel has no return between start={start} and end={end}; "
                f"it runs from {label(self.dates[0])} to {label(self.dates[-1])}."
            )
        whole = self.contents
        used, idle = whole.sections
        rows = used.locate(dates[0], dates[-1])
        upcoming = whole.sections.on(self.schedule.following(dates[-1]))
        idle = join(idle.between(dates[0], dates[-1]), upcoming)
        return self._of(
            whole._replace(
                sections=CrossSections(used.take(rows), idle),
                returns=whole.returns[rows],
                tally=whole.tally.loc[first:last],
            )
        )

    def ranked(self) -> Self:
        """The same panel with its characteristics ranked, if they are not yet.

        Examples
        --------
        >>> index = pd.MultiIndex.from_product([["A", "B"], [2023, 2024]])
        >>> frame = pd.DataFrame({"ret": [0.1, 0.2, 0.3, 0.4], "size": [5, 9, 7, 6]}, index)
        >>> Panel(frame, "ret", ["size"], lag=1, rank=False).ranked().instruments.tolist()
        [[1.0, -0.5], [1.0, 0.5]]
        """
        if self.contents.ranked:
            return self
        used, idle = (
            rows._replace(instruments=rows.instruments.copy()) for rows in self.contents.sections
        )
        sections = CrossSections(used, idle)
        rank_in_place(sections)
        return self._of(self.contents._replace(sections=sections, ranked=True))

    def with_returns(self, returns: ArrayLike) -> Self:
        """Keep the rows and instruments, and take other returns, of shape (n,)."""
        values = np.asarray(returns)
        if values.shape != self.returns.shape or values.dtype.kind not in "iuf":
            raise InputError(
                f"returns must be {len(self.returns):,} numbers, one per row of the panel, "
                f"not {values.dtype} values of shape {values.shape}."
            )
        if not np.isfinite(values).all():
            row = int(np.isfinite(values).argmin())
            date = pd.Timestamp(self.contents.sections.used.date[row])
            raise InputError(f"The return of {self.assets[row]} on {label(date)} is not finite.")
        used, idle = self.contents.sections
        facts = used.facts.copy()
        facts[:, FIRST_DAY_RETURN] = np.nan
        sections = CrossSections(used._replace(facts=facts), idle)
        return self._of(self.contents._replace(returns=values.astype(float), sections=sections))

    def with_characteristics(
        self, frame: pd.DataFrame, groups: Mapping[str, Sequence[str]] | None = None
    ) -> Self:
        """Keep the rows and returns, and replace the characteristics.

        Parameters
        ----------
        frame
            ``date``, ``asset`` and the new characteristics, dated as this panel's own were:
            its ``lag`` and ``skip`` apply to them. They are ranked among this panel's eligible
            assets, and one without a row takes the middle rank.
        groups
            By default a name that this panel has stays in its group, and others form their own.
        """
        frame = with_key_columns(with_entity_and_time(frame), "The frame")
        names = checked_names([name for name in frame if name not in KEYS], "characteristics")
        if groups is None:
            kept = {key: [n for n in members if n in names] for key, members in self.groups.items()}
            groups = {key: members for key, members in kept.items() if members}
        table = checked_long_frame(frame, "The frame", names)
        return self._of(
            self.contents._replace(
                sections=pair_again(self.contents, table, names),
                characteristics=names,
                groups=checked_groups(groups, names),
                left_out={},
            )
        )

    def upcoming(self) -> pd.DataFrame:
        """Return the instruments known at the last date's close, which explain the next period.

        There is a row for every asset eligible then, whether or not its next return came.
        """
        rows = self.contents.sections.on(self.schedule.following(self.dates[-1]))
        if not len(rows.asset):
            remedy = (
                "too few assets were eligible then. End the window on an earlier date"
                if self.lag
                else "with lag=0 they come from the next period's rows. Add those, with NaN returns"
            )
            raise InputError(
                f"The instruments at the close of {label(self.dates[-1])} are unknown: {remedy}."
            )
        assets = self.contents.assets[rows.asset]
        return pd.DataFrame(rows.instruments, assets, ["constant", *self.characteristics])

    def eligible(self) -> Iterator[tuple[Rows, np.ndarray]]:
        """For each date: all who could have been held, and their returns, NaN if none came."""
        used, idle = self.contents.sections
        for date, start, stop in zip(self.dates, self.bounds, self.bounds[1:], strict=False):
            lost = idle.between(date, date)
            returns = np.append(self.returns[start:stop], np.full(len(lost.asset), np.nan))
            yield join(used.take(slice(start, stop)), lost), returns

    def describe(self) -> list[str]:
        lines = [
            f"Panel: {len(self.dates):,} {self.calendar.name} periods from "
            f"{label(self.dates[0])} to {label(self.dates[-1])}, "
            f"{len(self.assets.categories):,} assets, {len(self.returns):,} rows",
            f"{len(self.characteristics)} characteristics in {len(self.groups)} groups"
            + ("" if self.contents.ranked else ", not ranked"),
        ]
        coverage = self.coverage
        if coverage.min() < 1:
            lines.append(
                f"filled with the middle rank: {1 - coverage.mean():.1%} of values, "
                f"most in {coverage.idxmin()} ({1 - coverage.min():.1%})"
            )
        faults = self.faults
        for action, counts in faults[faults > 0].groupby(level="action", sort=False):
            reasons = ", ".join(f"{reason} ({n:,})" for (_, reason), n in counts.items())
            lines.append(f"{action}: {reasons}")
        for reason in dict.fromkeys(self.left_out.values()):
            names = ", ".join(name for name, why in self.left_out.items() if why == reason)
            lines.append(f"left out ({reason}): {names}")
        return lines
