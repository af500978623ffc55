"""Carrying a panel and its observed factors on with newer data, once those prove to be the same."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cryptobayes.checks import label
from cryptobayes.data.calendar import Calendar
from cryptobayes.data.panel.cross_sections import CrossSections, Rows, join
from cryptobayes.data.panel.observed import checked_factors
from cryptobayes.data.panel.pairing import Contents, find_rows
from cryptobayes.data.panel.panel import Panel
from cryptobayes.data.panel.schedule import period_ends
from cryptobayes.errors import InputError

# The last periods may have been unfinished when they were read, so they may change freely.
_REVISABLE_PERIODS = 3
# Vendors correct a few earlier values too, but not more than this share.
_MOST_CORRECTED = 0.1
# What counts as a change, over the median size of a return. Published factors are rounded, and
# are worked out afresh for each release.
_RETURN_TOLERANCE = 0.01
_FACTOR_TOLERANCE = 0.25
# Of the rows that either panel has on the dates that both have.
_FEWEST_SHARED = 0.5
# Characteristics are compared on the latest shared dates alone, since a panel built from a short
# history has rough ones at first. Assets that come or go move the ranks a little.
_COMPARED_PERIODS = 20
_LOWEST_CORRELATION = 0.95

_REMEDY = "Build it as the first one was built, or fit a new model to it."


def continued_panel(old: Panel, newer: Panel, characteristics: Sequence[str]) -> Panel:
    """``old``, running on through ``newer``, which holds either all the dates or the latest.

    Both must have ``characteristics``. A panel that ends before ``old`` adds nothing.
    """
    if old.calendar.name == "daily" and newer.calendar.name == "business-day":
        newer = _as_daily(newer, old.calendar)
    _check_settings(old, newer)
    lacking = [name for name in characteristics if name not in newer.characteristics]
    if lacking:
        raise InputError(f"The newer panel lacks the characteristic {lacking[0]!r}.")
    _check_overlap(old, newer, characteristics)
    if newer.dates[-1] < old.dates[-1]:
        return old
    if newer.dates[0] <= old.dates[0]:
        return newer
    later = newer.window(start=old.dates[1:][-_REVISABLE_PERIODS:].min())
    earlier = old.window(end=old.dates[old.dates < later.dates[0]][-1])
    return _joined(earlier, later)


def continued_factors(old: pd.DataFrame, newer: pd.DataFrame) -> pd.DataFrame:
    """The observed factors ``old``, with the rows of ``newer`` added or put in their place."""
    newer = checked_factors(newer, "The newer factors", fewest=0)
    lacking = old.columns.difference(newer.columns)
    if len(lacking):
        raise InputError(f"The newer factors lack the column {lacking[0]!r}.")
    settled = old.index[:-_REVISABLE_PERIODS].intersection(newer.index)
    for name in old:
        before, after = (each.loc[settled, name].to_numpy() for each in (old, newer))
        changed = _changed(before, after, _FACTOR_TOLERANCE)
        if changed.sum() > _MOST_CORRECTED * len(changed):
            at = changed.argmax()
            raise InputError(
                f"The newer factor {name!r} disagrees with the fitted one on {changed.mean():.0%} "
                f"of their shared dates: on {label(settled[at])} it is {after[at]:.4g}, not "
                f"{before[at]:.4g}. Give the same factor in the same units."
            )
    return newer[old.columns].combine_first(old)[old.columns]


def _as_daily(panel: Panel, daily: Calendar) -> Panel:
    """Put a panel of a few weekdays in a row, which look like trading days, on that calendar."""
    dates = panel.schedule.ends[1:-1]
    ends = period_ends(daily, dates)
    if len(ends) != len(panel.schedule.ends):
        return panel
    used, idle = panel.contents.sections
    # The period after a Friday is then Saturday.
    idle = idle._replace(date=np.minimum(idle.date, ends[-1].to_datetime64()))
    return Panel._of(
        panel.contents._replace(
            sections=CrossSections(used, idle), period=daily.step, holidays=False, ends=ends
        )
    )


def _check_settings(old: Panel, newer: Panel) -> None:
    # A short monthly panel cannot tell months' last days from their last trading days.
    by_name = old.calendar.name == newer.calendar.name != "weekly"
    if old.period != newer.period and not by_name:
        raise InputError(
            f"The newer panel is {newer.calendar.name} ({newer.period.freqstr}), and the fitted "
            f"one is {old.calendar.name} ({old.period.freqstr}). Give one of the same frequency, "
            "with enough dates to show it."
        )
    before, after = _settings(old.contents), _settings(newer.contents)
    for name, value in after.items():
        if before.get(name, value) != value:
            raise InputError(
                f"The newer panel has {name}={value!r}, and the fitted one has "
                f"{name}={before[name]!r}. {_REMEDY}"
            )


def _settings(contents: Contents) -> dict[str, object]:
    """The arguments that made a panel, as far as they were recorded."""
    settings: dict[str, object] = {"lag": contents.lag, "rank": contents.ranked}
    if contents.skip is not None:
        settings["skip"] = contents.skip
    if contents.scaled is not None:
        settings["returns"] = "scaled" if contents.scaled else "raw"
    return settings


def _check_overlap(old: Panel, newer: Panel, characteristics: Sequence[str]) -> None:
    old_rows, new_rows = _shared_rows(old, newer)
    dates = old.contents.sections.used.date[old_rows]
    settled = dates < old.dates[-_REVISABLE_PERIODS:][0]
    if not settled.any():
        return
    before = old.returns[old_rows[settled]]
    after = newer.returns[new_rows[settled]]
    changed = _changed(before, after, _RETURN_TOLERANCE)
    if changed.mean() > _MOST_CORRECTED:
        at = changed.argmax()
        raise InputError(
            f"The newer panel disagrees with the fitted one on {changed.mean():.0%} of their "
            f"shared returns: that of {old.assets[old_rows[at]]} on "
            f"{label(pd.Timestamp(dates[at]))} is {after[at]:.4g}, not {before[at]:.4g}. {_REMEDY}"
        )

    recent = settled & (dates >= pd.unique(dates[settled])[-_COMPARED_PERIODS:][0])
    for name in characteristics:
        before = old.instruments[old_rows[recent], 1 + old.characteristics.index(name)]
        after = newer.instruments[new_rows[recent], 1 + newer.characteristics.index(name)]
        # For centred ranks, the ratio of these two sums is 1 less their correlation.
        distance = np.sum((before - after) ** 2)
        if distance > (1 - _LOWEST_CORRELATION) * np.sum(before**2 + after**2):
            raise InputError(
                f"The newer panel's ranks of {name!r} disagree with the fitted one's on their "
                f"shared dates. Its definition, timing or history differs. {_REMEDY}"
            )


def _shared_rows(old: Panel, newer: Panel) -> tuple[np.ndarray, np.ndarray]:
    """Where each panel has the (date, asset) that both have. Refuses another set of assets."""
    assets = newer.contents.assets
    asset = assets.get_indexer(old.contents.assets)[old.contents.sections.used.asset]
    period = newer.dates.get_indexer(old.dates)[old.periods]
    wanted = np.where((period >= 0) & (asset >= 0), period * len(assets) + asset, -1)
    found = find_rows(newer.periods * len(assets) + newer.contents.sections.used.asset, wanted)
    old_rows = np.flatnonzero(found >= 0)

    n_old = np.count_nonzero(period >= 0)
    n_new = np.diff(newer.bounds)[newer.dates.isin(old.dates)].sum()
    n_either = n_old + n_new - len(old_rows)
    if (asset < 0).all():
        raise InputError(
            f"The newer panel has none of the fitted one's assets, such as {old.assets[0]!r}. "
            + _REMEDY
        )
    if len(old_rows) < _FEWEST_SHARED * n_either:
        raise InputError(
            f"The newer panel has other assets: on the dates that the fitted one has too, they "
            f"share {len(old_rows):,} of {n_either:,} rows. {_REMEDY}"
        )
    return old_rows, found[old_rows]


def _changed(before: np.ndarray, after: np.ndarray, tolerance: float) -> np.ndarray:
    sizes = np.abs(before[np.abs(before) > 0])
    usual = np.median(sizes) if len(sizes) else 0.0
    return np.abs(after - before) > tolerance * usual


def _joined(earlier: Panel, later: Panel) -> Panel:
    """One panel after the other, with the later one's characteristics and groups."""
    first, second = earlier.contents, later.contents
    last = earlier.dates[-1]
    assets = first.assets.union(second.assets)

    def recoded(rows: Rows, contents: Contents) -> Rows:
        return rows._replace(asset=assets.get_indexer(contents.assets)[rows.asset])

    def widened(rows: Rows) -> Rows:
        """The earlier rows, in which a characteristic that they lack is missing."""
        rows = recoded(rows.between(earlier.dates[0], last), first)
        columns = pd.Index(first.characteristics).get_indexer(pd.Index(second.characteristics))
        instruments = rows.instruments.take(np.append(0, 1 + columns), axis=1)
        instruments[:, 1:] *= columns >= 0
        observed = np.zeros((len(instruments), len(columns)), bool)
        observed[:, columns >= 0] = rows.observed[:, columns[columns >= 0]]
        return rows._replace(instruments=instruments, observed=observed)

    used, idle = (
        join(widened(before), recoded(after, second))
        for before, after in zip(first.sections, second.sections, strict=True)
    )
    # With lag=0 the end before a panel's first is only the calendar's guess.
    opening = later.schedule.previous(later.dates)[0] if later.lag else later.dates[0]
    old_ends = earlier.schedule.ends[earlier.schedule.ends <= last]
    new_ends = later.schedule.ends[later.schedule.ends >= opening]
    tally = pd.concat([first.tally, second.tally]).fillna(0).astype(int)
    return Panel._of(
        second._replace(
            sections=CrossSections(used, idle),
            returns=np.concatenate([first.returns, second.returns]),
            assets=assets,
            period=first.period,
            tally=tally,
            ends=period_ends(earlier.calendar, old_ends.union(new_ends)),
        )
    )
