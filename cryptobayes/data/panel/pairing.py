"""What a panel is made from, and how a long frame becomes that."""

from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from cryptobayes.checks import label
from cryptobayes.data.calendar import Calendar
from cryptobayes.data.long_frame import LongFrame
from cryptobayes.data.panel.cross_sections import CrossSections, rank_cross_sections
from cryptobayes.errors import InputError


class Contents(NamedTuple):
    """What a panel is made from. ``tally`` counts faults by date; its columns are (action, why)."""

    sections: CrossSections
    returns: np.ndarray
    assets: pd.Index
    characteristics: tuple[str, ...]
    groups: dict[str, tuple[str, ...]]
    period: pd.DateOffset
    lag: int
    tally: pd.DataFrame
    left_out: dict[str, str]


def pair(
    table: LongFrame,
    returns: str,
    names: tuple[str, ...],
    groups: dict[str, tuple[str, ...]],
    lag: int,
    facts: tuple[str | None, ...],
) -> Contents:
    """Put each row's characteristics beside the return that comes ``lag`` periods later."""
    period = Calendar.infer(table.dates, "The panel").step
    calendar = pd.date_range(table.dates[0], table.dates[-1] + period, freq=period, unit="us")
    position = calendar.get_indexer(table.dates)[table.day]
    key = position * len(table.assets) + table.asset
    own = table.numbers(returns)
    outcome = _look_up(own, _find(key, key + lag * len(table.assets)))
    used = ~np.isnan(outcome)
    if not used.any():
        raise InputError(
            f"With lag={lag}, no row of the panel is matched by a return in {returns!r}."
        )
    orphan = ~np.isnan(own) & (_find(key, key - len(table.assets)) < 0)
    if lag:
        gap = ("dropped", "no row in the period before"), position[orphan]
    else:
        listed = pd.Series(table.asset).duplicated().to_numpy()
        gap = ("kept", "return follows a gap in its asset's rows"), position[orphan & listed]
    faults = dict([(("dropped", "no return"), position[~used] + lag), gap])
    counts = {fault: np.bincount(at, minlength=len(calendar)) for fault, at in faults.items()}
    blocks = (
        (slice(None), column, table.numbers(name))
        for column, name in enumerate(names + facts)
        if name is not None
    )
    date = calendar.to_numpy()[position + lag]
    sections = rank_cross_sections(date, table.asset, used, len(names), blocks)
    tally = pd.DataFrame(counts, calendar).iloc[:-1]
    return Contents(sections, outcome[used], table.assets, names, groups, period, lag, tally, {})


def rank_again(contents: Contents, table: LongFrame, names: tuple[str, ...]) -> CrossSections:
    """Rank the columns of ``table`` among the assets that are eligible in ``contents``."""
    used, idle = contents.sections
    date, asset = np.r_[used.date, idle.date], np.r_[used.asset, idle.asset]
    codes, distinct = pd.factorize(pd.DatetimeIndex(date))
    measured = distinct - contents.period if contents.lag else distinct
    day = table.dates.get_indexer(measured)[codes]
    code = table.assets.get_indexer(contents.assets)[asset]
    wanted = np.where((day >= 0) & (code >= 0), day * len(table.assets) + code, -1)
    row = _find(table.day * len(table.assets) + table.asset, wanted)
    if (row[: len(used.date)] < 0).all():
        raise InputError(
            "The frame has none of the panel's dates and assets. Its dates should run from "
            f"{label(measured.min())}, and its assets be named like {contents.assets[0]!r}."
        )
    facts = np.concatenate([used.facts, idle.facts]).T
    columns = chain((_look_up(table.numbers(name), row) for name in names), facts)
    blocks = ((slice(None), i, values) for i, values in enumerate(columns))
    return rank_cross_sections(
        date, asset, np.arange(len(date)) < len(used.date), len(names), blocks
    )


def _find(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each of ``wanted`` is in the sorted ``keys``, or -1."""
    row = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return np.where(keys[row] == wanted, row, -1)


def _look_up(values: np.ndarray, row: np.ndarray) -> np.ndarray:
    return np.where(row >= 0, values[row], np.nan)
