"""The rows behind a panel: who was eligible before each period, and with which ranks."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

# Values for some of the rows of one column: (rows, column, values).
type ColumnPart = tuple[np.ndarray | slice, int, np.ndarray]

# The columns of Rows.facts, NaN where unknown. The first two are known before the period opens.
MARKET_CAP, USUAL_VOLUME, FIRST_DAY_RETURN = FACTS = range(3)


class Rows(NamedTuple):
    """Eligible assets, sorted by the date of the return that they precede and then by asset."""

    date: np.ndarray
    asset: np.ndarray  # positions in the panel's list of assets
    instruments: np.ndarray  # ones, and then the characteristics
    observed: np.ndarray  # whether each characteristic had a value
    facts: np.ndarray  # what a portfolio needs, unranked

    def take(self, index: slice | np.ndarray) -> Self:
        return type(self)(*(array[index] for array in self))

    def locate(self, first: pd.Timestamp, last: pd.Timestamp) -> slice:
        """The rows dated from ``first`` to ``last``, both included."""
        low = np.searchsorted(self.date, first.to_datetime64(), "left")
        return slice(low, np.searchsorted(self.date, last.to_datetime64(), "right"))

    def between(self, first: pd.Timestamp, last: pd.Timestamp) -> Self:
        return self.take(self.locate(first, last))


class CrossSections(NamedTuple):
    """Eligible assets, split by whether their return came.

    Those without one (``idle``) still count in ranks and forecasts: at the earlier close nobody
    knew that they would drop out.
    """

    used: Rows
    idle: Rows

    def on(self, date: pd.Timestamp) -> Rows:
        """Everyone eligible for the return of ``date``."""
        rows = join(*(part.between(date, date) for part in self))
        return rows.take(np.argsort(rows.asset))


def join(*parts: Rows) -> Rows:
    """Stack rows in the order given."""
    return Rows(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


def cross_sections(
    date: np.ndarray,
    asset: np.ndarray,
    used: np.ndarray,
    width: int,
    parts: Iterable[ColumnPart],
    *,
    rank: bool = True,
) -> CrossSections:
    """Gather ``width`` characteristics and the facts, whose columns follow theirs.

    ``date``, ``asset`` and the mask ``used`` have an entry per eligible row; the used rows are in
    order among themselves, and so are the rest. Taking the parts one by one keeps a single copy
    of the largest array in memory.
    """
    n_used = int(used.sum())
    place = np.where(used, used.cumsum(), n_used + (~used).cumsum()) - 1
    instruments = np.ones((len(used), 1 + width))
    facts = np.full((len(used), len(FACTS)), np.nan)
    for index, column, values in parts:
        if column < width:
            instruments[place[index], 1 + column] = values
        else:
            facts[place[index], column - width] = values
    rows = Rows(
        date=np.concatenate([date[used], date[~used]]),
        asset=np.concatenate([asset[used], asset[~used]]),
        instruments=instruments,
        observed=np.isfinite(instruments[:, 1:]),
        facts=facts,
    )
    sections = CrossSections(used=rows.take(slice(n_used)), idle=rows.take(slice(n_used, None)))
    if rank:
        rank_in_place(sections)
    return sections


def rank_in_place(sections: CrossSections) -> None:
    """Replace the characteristics by their ranks among all who are eligible on each date."""
    dates = np.union1d(pd.unique(sections.used.date), pd.unique(sections.idle.date))
    used_by_date, idle_by_date = (
        np.split(rows.instruments[:, 1:], rows.date.searchsorted(dates[1:])) for rows in sections
    )
    for used, idle in zip(used_by_date, idle_by_date, strict=True):
        ranks = centred_ranks(np.concatenate([used, idle]))
        used[:] = ranks[: len(used)]
        idle[:] = ranks[len(used) :]


def centred_ranks(values: np.ndarray) -> np.ndarray:
    """Rank each column from -0.5 to 0.5, averaging ties. A missing or lone value gets 0."""
    keys = values.T.copy()
    missing = ~np.isfinite(keys)
    keys[missing] = np.inf  # NumPy's vectorised sort falls back to a slow one at the sight of NaN.
    # Positions run on through all the columns, since flat indexing is the fastest.
    offset = len(values) * np.arange(len(keys))[:, None]
    order = np.argsort(keys, axis=1) + offset
    ordered = keys.take(order)
    starts_tie = np.ones(keys.shape, dtype=bool)
    starts_tie[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    bounds = np.append(np.flatnonzero(starts_tie), keys.size)
    ranks = np.empty(keys.shape)
    ranks.ravel()[order.ravel()] = np.repeat(bounds[:-1] + bounds[1:] - 1, np.diff(bounds))
    highest = len(values) - 1 - np.count_nonzero(missing, axis=1, keepdims=True)
    ranks -= 2 * offset + highest
    ranks /= 2 * np.maximum(highest, 1)
    ranks[missing] = 0.0
    return ranks.T
