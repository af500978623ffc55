"""From a daily coin market to a panel of returns and characteristics."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import chain

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from cryptobayes.checks import check_amount, check_choice, check_count, label
from cryptobayes.data.build import screens
from cryptobayes.data.build.characteristics import (
    CHARACTERISTICS,
    Characteristic,
    History,
    as_given,
    risk_metrics,
)
from cryptobayes.data.build.extras import SOCIAL, lay_out_equity, lay_out_extra
from cryptobayes.data.build.rolling import positive, shift
from cryptobayes.data.build.timing import Timing
from cryptobayes.data.calendar import WEEKDAYS, Calendar, DateLike, parse_span
from cryptobayes.data.long_frame import (
    LongFrame,
    checked_groups,
    checked_long_frame,
    with_key_columns,
)
from cryptobayes.data.panel.cross_sections import (
    FIRST_DAY_RETURN,
    MARKET_CAP,
    USUAL_VOLUME,
    Block,
    rank_cross_sections,
)
from cryptobayes.data.panel.pairing import Contents
from cryptobayes.data.panel.panel import Panel
from cryptobayes.errors import InputError

MAX_CELLS = 40_000_000
_OPTIONAL = tuple(
    dict.fromkeys(name for c in CHARACTERISTICS.values() for name in c.needs if name != "equity")
)
_COINS_PER_BATCH = 64
# Every window's length divides this, so a batch that starts on a multiple rounds as the whole does.
_ALIGNMENT = 180


def build_panel(
    market: pd.DataFrame,
    frequency: str = "daily",
    start: DateLike | None = None,
    end: DateLike | None = None,
    min_assets: int = 30,
    min_volume: float = 0.0,
    min_cap: float = 0.0,
    skip: int = 0,
    *,
    equity: pd.Series | None = None,
    extra: pd.DataFrame | None = None,
    groups: Mapping[str, Sequence[str]] | None = None,
    returns: str = "raw",
    min_history: int = 14,
    stablecoins: bool = False,
    copies: bool = False,
    week_end: str = "SUN",
) -> Panel:
    """Build returns and the factor paper's characteristics from daily coin data.

    Whether a coin is eligible, and how it ranks, is settled at the close before its return.
    Only then are missing returns, and those with a day above +150%, dropped. The panel's
    ``faults`` count what each filter removed, and ``left_out`` names what could not be built.

    Parameters
    ----------
    market
        ``date``, ``asset`` and ``close``, with any of ``high``, ``low``, ``volume``,
        ``market_cap``, ``new_addresses``, ``active_addresses`` and ``total_addresses``, as
        :func:`read_market` gives them. Prices, volumes and caps are in dollars.
    frequency
        "daily" or "weekly". A week's return needs all seven days.
    start, end
        The dates of the first and last return. Earlier rows still feed the characteristics.
    min_assets
        Periods with fewer eligible coins are left out.
    min_volume, min_cap
        The least median volume over 30 days, and the least market cap, of an eligible coin.
    skip
        Days to wait between measuring the characteristics and the start of the return.
    equity
        The equity market's daily excess return, as a fraction, for the equity group.
    extra
        ``date``, ``asset`` and further columns, each known at its date's close. ``facebook_likes``,
        ``reddit_active``, ``reddit_posts`` and ``twitter_followers`` make the social group, here
        or in ``market``. Any other column is a characteristic of the user's own.
    groups
        The groups of the user's own characteristics, new or the paper's. By default each is alone.
    returns
        "raw", or "scaled": divided by the coin's RiskMetrics volatility before the period.
    min_history
        The least number of closes that an eligible coin has had.
    stablecoins
        Whether to keep coins whose price has lately been pegged or frozen.
    copies
        Whether to keep coins whose price has lately tracked a larger one's, as wrapped coins do.
    week_end
        The day on which weeks close, from "MON" to "SUN".

    Returns
    -------
    Panel
        With ``lag=1``.
    """
    check_choice(frequency, "frequency", ("daily", "weekly"))
    check_choice(returns, "returns", ("raw", "scaled"))
    check_choice(week_end, "week_end", WEEKDAYS)
    check_count(min_assets, "min_assets", 1, 100_000)
    check_count(skip, "skip", 0, 365)
    check_count(min_history, "min_history", 0, 3650)
    check_amount(min_volume, "min_volume")
    check_amount(min_cap, "min_cap")
    first, last = parse_span(start, end)
    limits = screens.Limits(min_volume, min_cap, min_history, stablecoins, copies)
    days, assets, cleaned = _lay_out(market, last, limits)
    added = {} if extra is None else lay_out_extra(extra, days, assets, cleaned.columns)
    own = tuple(name for name in added if name not in SOCIAL)
    columns = cleaned.columns | added
    if equity is not None:
        columns["equity"] = lay_out_equity(equity, days)
    left_out = _left_out(columns, frequency)
    table = _characteristics(left_out, own, groups)
    period = to_offset("D" if frequency == "daily" else f"W-{week_end}")
    timing, close = Timing(days, period, skip, first), columns["close"]

    failures = screens.ineligible(days, cleaned, limits)
    unit = np.ones(1)
    if returns == "scaled":
        volatility = positive(risk_metrics(close / shift(close, 1) - 1))
        failures["no volatility to scale by"] = np.isnan(volatility)
        unit = timing.at_decision(volatility) * timing.length**0.5
    eligible, faults = _screen(cleaned, failures, timing)
    ranked = timing.at_decision(eligible)
    crowd = ranked.sum(axis=1, keepdims=True)
    faults["dropped", "fewer than min_assets"] = np.where(crowd < min_assets, crowd, 0)[:, 0]
    ranked &= crowd >= min_assets
    outcome, first_day = ((timing.growth(close, n) / unit)[ranked] for n in (timing.length, 1))
    used, jumped = ~np.isnan(outcome), timing.jumped(cleaned)[ranked]
    period_of, asset = np.nonzero(ranked)
    for reason, lost in {"return above +150%": jumped, "no return": ~jumped & ~used}.items():
        faults["dropped", reason] = np.bincount(period_of[lost], minlength=len(ranked))
    if not used.any():
        raise _no_returns(days, int(crowd[:-1].max(initial=0)), min_assets)

    row_at = np.full(close.shape, -1, np.int32)
    row_at[timing.decisions[period_of], asset] = np.arange(len(asset))
    blocks = chain(
        [(slice(None), len(table) + FIRST_DAY_RETURN, first_day)],
        _measure(columns, cleaned.listed, eligible, table, row_at),
    )
    date = timing.dates.to_numpy()[period_of]
    # Only the blocks hold these now, so they are freed before the ranks are taken.
    del columns, cleaned, added, close, failures, first_day, period_of, row_at
    sections = rank_cross_sections(date, asset, used, len(table), blocks)
    tally = pd.DataFrame(faults, timing.dates).iloc[:-1]
    described = tuple(table), _groups(table), period, 1, tally, left_out
    return Panel._of(Contents(sections, outcome[used], assets, *described))


def _lay_out(
    market: pd.DataFrame, last: pd.Timestamp | None, limits: screens.Limits
) -> tuple[pd.DatetimeIndex, pd.Index, screens.Cleaned]:
    """Spread the rows up to ``last`` over (day, asset) arrays, and clean them."""
    market = with_key_columns(market, "The market")
    asked = {"volume": limits.min_volume, "market_cap": limits.min_cap}
    names = ["close", *(name for name in _OPTIONAL if name in market or asked.get(name))]
    table = checked_long_frame(market, "The market", names)
    days = _days(table, last)
    day = days.get_indexer(table.dates)[table.day]
    inside = day >= 0
    cells = day[inside], table.asset[inside]
    listed = np.zeros((len(days), len(table.assets)), dtype=bool)
    listed[cells] = True
    columns = {}
    for name in names:
        values = table.numbers(name)[inside]
        if name == "close" or asked.get(name) or (values > 0).any():
            columns[name] = np.full(listed.shape, np.nan)
            columns[name][cells] = values
    return days, table.assets, screens.clean(columns, listed)


def _days(table: LongFrame, last: pd.Timestamp | None) -> pd.DatetimeIndex:
    dates = table.dates[table.dates.slice_indexer(None, last)]
    if dates.empty:
        raise InputError(f"The market starts on {label(table.dates[0])}, after end={label(last)}.")
    calendar = Calendar.infer(dates, "The market").name
    if calendar != "daily":
        raise InputError(
            f"The market has {calendar} dates, and build_panel needs all seven days of the week. "
            "For other data, compute the characteristics and use Panel."
        )
    if ((dates[-1] - dates[0]).days + 1) * len(table.assets) > MAX_CELLS:
        raise InputError(
            f"The market has {len(table.assets):,} assets from {label(dates[0])} to "
            f"{label(dates[-1])}, over the limit of {MAX_CELLS:,} days times assets. "
            "Remove any stray date, or keep fewer assets or years."
        )
    return pd.date_range(dates[0], dates[-1], unit="us")


def _screen(
    market: screens.Cleaned, failures: screens.Columns, timing: Timing
) -> tuple[np.ndarray, dict[tuple[str, str], np.ndarray]]:
    """Find the eligible coins of each day. A coin is counted under the first test that it fails."""
    eligible, faults = market.listed, {}
    for reason, failed in failures.items():
        faults["not eligible", reason] = timing.at_decision(eligible & failed).sum(axis=1)
        eligible = eligible & ~failed
    for reason, blanked in market.blanked.items():
        faults["treated as missing", reason] = timing.at_decision(blanked).sum(axis=1)
    return eligible, faults


def _no_returns(days: pd.DatetimeIndex, most: int, min_assets: int) -> InputError:
    return InputError(
        f"No period from start to end has a return and min_assets={min_assets} eligible coins "
        f"(the most is {most}; the rows used run from {label(days[0])} to {label(days[-1])}). "
        "Lower min_assets, min_history, min_volume or min_cap, or choose other dates."
    )


def _left_out(columns: Collection[str], frequency: str) -> dict[str, str]:
    reasons = {"r2_1": "daily panels only"} if frequency == "weekly" else {}
    for name, characteristic in CHARACTERISTICS.items():
        if absent := [column for column in characteristic.needs if column not in columns]:
            reasons[name] = f"no {' or '.join(absent)}"
    return reasons


def _characteristics(
    left_out: Collection[str], own: tuple[str, ...], groups: Mapping[str, Sequence[str]] | None
) -> dict[str, Characteristic]:
    """The paper's that can be built, and then the user's."""
    table = {name: each for name, each in CHARACTERISTICS.items() if name not in left_out}
    group_of = {name: key for key, names in checked_groups(groups, own).items() for name in names}
    for key in table.keys() & group_of.values():
        raise InputError(f"The group {key!r} is named like a characteristic. Rename it.")
    return table | {name: as_given(group_of[name], name) for name in own}


def _groups(table: Mapping[str, Characteristic]) -> dict[str, tuple[str, ...]]:
    groups: dict[str, tuple[str, ...]] = {}
    for name, each in table.items():
        groups[each.group] = (*groups.get(each.group, ()), name)
    return groups


def _formulas(
    table: Mapping[str, Characteristic], columns: Collection[str]
) -> dict[int, Callable[[History], np.ndarray]]:
    """By the column that each fills: the characteristics, then the facts known beforehand."""
    formulas = dict(enumerate(each.compute for each in table.values()))
    if "market_cap" in columns:
        formulas[len(table) + MARKET_CAP] = lambda h: h["market_cap"]
    if "volume" in columns:
        formulas[len(table) + USUAL_VOLUME] = lambda h: screens.usual_volume(h["volume"])
    return formulas


def _measure(
    columns: screens.Columns,
    listed: np.ndarray,
    eligible: np.ndarray,
    table: Mapping[str, Characteristic],
    row_at: np.ndarray,
) -> Iterator[Block]:
    """Yield each characteristic, for the panel's row at each (day, asset), which is -1 if none.

    Coins of similar age go in one batch, which skips the years before any of them was listed.
    """
    returns = screens.market_return(columns, eligible)
    turnover = screens.market_turnover(columns, eligible)
    born = listed.argmax(axis=0)
    by_age = np.argsort(born, kind="stable")
    for coins in np.split(by_age, range(_COINS_PER_BATCH, len(by_age), _COINS_PER_BATCH)):
        rows = row_at.take(coins, axis=1)
        days = np.flatnonzero((rows >= 0).any(axis=1))
        if not len(days):
            continue
        span = slice(born[coins[0]] // _ALIGNMENT * _ALIGNMENT, days[-1] + 1)
        part = {
            name: values[span] if name == "equity" else values[span].take(coins, axis=1)
            for name, values in columns.items()
        }
        history, wanted = History(part, returns[span], turnover[span]), rows[span] >= 0
        rows = rows[span][wanted]
        for column, formula in _formulas(table, columns).items():
            yield rows, column, formula(history)[wanted]
