"""From a daily coin market to a panel of returns and characteristics."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from cryptobayes.data import screens
from cryptobayes.data.calendar import WEEKDAYS, DateLike, describe_period, infer_period, parse_span
from cryptobayes.data.characteristics import CHARACTERISTICS, History
from cryptobayes.data.checks import check_amount, check_choice, check_count, label
from cryptobayes.data.cross_sections import Block, rank_cross_sections
from cryptobayes.data.long_frame import LongFrame, checked_long_frame, with_key_columns
from cryptobayes.data.panel import Contents, Panel
from cryptobayes.errors import InputError

MAX_CELLS = 40_000_000
_OPTIONAL = tuple(dict.fromkeys(name for c in CHARACTERISTICS.values() for name in c.needs))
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
    min_history: int = 14,
    stablecoins: bool = False,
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
    min_history
        The least number of closes that an eligible coin has had.
    stablecoins
        Whether to keep coins whose price has lately been pegged or frozen.
    week_end
        The day on which weeks close, from "MON" to "SUN".

    Returns
    -------
    Panel
        With ``lag=1``.
    """
    check_choice(frequency, "frequency", ("daily", "weekly"))
    check_choice(week_end, "week_end", WEEKDAYS)
    check_count(min_assets, "min_assets", 1, 100_000)
    check_count(skip, "skip", 0, 365)
    check_count(min_history, "min_history", 0, 3650)
    check_amount(min_volume, "min_volume")
    check_amount(min_cap, "min_cap")
    first, last = parse_span(start, end)
    limits = screens.Limits(min_volume, min_cap, min_history, stablecoins)
    days, assets, cleaned = _lay_out(market, last, limits)
    period = to_offset("D" if frequency == "daily" else f"W-{week_end}")
    timing = _Timing(days, period, skip, first)

    eligible, faults = _screen(cleaned, limits, timing)
    ranked = timing.at_decision(eligible)
    crowd = ranked.sum(axis=1, keepdims=True)
    faults["dropped", "fewer than min_assets"] = np.where(crowd < min_assets, crowd, 0)[:, 0]
    ranked &= crowd >= min_assets
    returns, jumped = timing.returns(cleaned)
    faults["dropped", "return above +150%"] = (ranked & jumped).sum(axis=1)
    faults["dropped", "no return"] = (ranked & ~jumped & np.isnan(returns)).sum(axis=1)
    used = ~np.isnan(returns[ranked])
    if not used.any():
        raise _no_returns(days, int(crowd[:-1].max(initial=0)), min_assets)

    left_out = _left_out(cleaned.columns, frequency)
    names = tuple(name for name in CHARACTERISTICS if name not in left_out)
    row, asset = np.nonzero(ranked)
    blocks = _measure(cleaned, eligible, names, timing.decisions[row], asset)
    sections = rank_cross_sections(timing.dates.to_numpy()[row], asset, used, len(names), blocks)
    tally = pd.DataFrame(faults, timing.dates).iloc[:-1]
    outcome = returns[ranked][used]
    return Panel._of(
        Contents(sections, outcome, assets, names, _groups(names), period, 1, tally, left_out)
    )


class _Timing:
    """For each period: the date of its return, and the rows of its opening close and decision.

    The last period lies beyond the data; it carries the instruments for a forecast.
    """

    def __init__(
        self, days: pd.DatetimeIndex, period: pd.DateOffset, skip: int, first: pd.Timestamp | None
    ) -> None:
        opens = pd.date_range(days[0] + pd.Timedelta(days=skip), days[-1], freq=period, unit="us")
        if first is not None:
            opens = opens[opens + period >= first]
        self.dates = opens + period
        self.opens = days.get_indexer(opens)
        self.decisions = self.opens - skip
        self.length = 1 if period.freqstr == "D" else 7

    def at_decision(self, values: np.ndarray) -> np.ndarray:
        return values[self.decisions]

    def returns(self, market: screens.Cleaned) -> tuple[np.ndarray, np.ndarray]:
        """Each period's return, NaN unless every day has a close, and whether a day jumped."""
        close, opens = market.columns["close"], self.opens[:-1]
        returns = np.full((len(self.opens), close.shape[1]), np.nan)
        jumped = np.zeros(returns.shape, dtype=bool)
        returns[:-1] = close[opens + self.length] / close[opens] - 1
        for day in range(1, self.length + 1):
            returns[:-1][np.isnan(close[opens + day])] = np.nan
            jumped[:-1] |= market.jumped[opens + day]
        return returns, jumped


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
    calendar = describe_period(infer_period(dates, "The market"))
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
    market: screens.Cleaned, limits: screens.Limits, timing: _Timing
) -> tuple[np.ndarray, dict[tuple[str, str], np.ndarray]]:
    """Find the eligible coins of each day. A coin is counted under the first test that it fails."""
    eligible, faults = market.listed, {}
    for reason, failed in screens.ineligible(market, limits).items():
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


def _groups(names: Sequence[str]) -> dict[str, tuple[str, ...]]:
    groups: dict[str, tuple[str, ...]] = {}
    for name in names:
        group = CHARACTERISTICS[name].group
        groups[group] = (*groups.get(group, ()), name)
    return groups


def _measure(
    market: screens.Cleaned,
    eligible: np.ndarray,
    names: Sequence[str],
    day: np.ndarray,
    asset: np.ndarray,
) -> Iterator[Block]:
    """Yield each characteristic at the cells (``day``, ``asset``).

    Coins of similar age go in one batch, which skips the years before any of them was listed.
    """
    returns = screens.market_return(market.columns, eligible)
    turnover = screens.market_turnover(market.columns, eligible)
    born = market.listed.argmax(axis=0)
    by_age = np.argsort(born, kind="stable")
    batch, slot = np.divmod(np.argsort(by_age)[asset], _COINS_PER_BATCH)
    for number, rows in pd.Series(batch).groupby(batch).indices.items():
        coins = by_age[number * _COINS_PER_BATCH :][:_COINS_PER_BATCH]
        span = slice(born[coins[0]] // _ALIGNMENT * _ALIGNMENT, day[rows].max() + 1)
        columns = {
            name: values[span].take(coins, axis=1) for name, values in market.columns.items()
        }
        history = History(columns, returns[span], turnover[span])
        cells = day[rows] - span.start, slot[rows]
        for column, name in enumerate(names):
            yield rows, column, CHARACTERISTICS[name].compute(history)[cells]
