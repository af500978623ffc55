"""From a daily coin market to a panel of returns and characteristics."""

from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from cryptobayes.checks import check_amount, check_choice, check_count, label
from cryptobayes.data.build import screens
from cryptobayes.data.build.characteristics import (
    CHARACTERISTICS,
    risk_metrics,
)
from cryptobayes.data.build.extras import SOCIAL, lay_out_equity, lay_out_extra
from cryptobayes.data.build.measuring import characteristics_of, groups_of, measure, unavailable
from cryptobayes.data.build.rolling import positive, shift
from cryptobayes.data.build.timing import Timing
from cryptobayes.data.calendar import WEEKDAYS, Calendar, DateLike, parse_span
from cryptobayes.data.long_frame import (
    LongFrame,
    checked_long_frame,
    with_key_columns,
)
from cryptobayes.data.panel.cross_sections import (
    FIRST_DAY_RETURN,
    cross_sections,
)
from cryptobayes.data.panel.pairing import Contents
from cryptobayes.data.panel.panel import Panel
from cryptobayes.data.panel.schedule import period_ends
from cryptobayes.errors import InputError

MAX_CELLS = 40_000_000
_OPTIONAL = tuple(
    dict.fromkeys(name for c in CHARACTERISTICS.values() for name in c.needs if name != "equity")
)
_STEPS = {"daily": "D", "weekly": "W-{week_end}", "monthly": "ME"}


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
        "daily", "weekly" or "monthly". A return needs a close on every day of its period.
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

    Examples
    --------
    >>> days = pd.date_range("2024-01-01", "2024-06-30", name="date")
    >>> moves = np.random.default_rng(0).normal(0, 0.04, (len(days), 3))
    >>> closes = pd.DataFrame(50 * np.exp(moves.cumsum(axis=0)), days, ["A", "B", "C"])
    >>> market = closes.reset_index().melt("date", var_name="asset", value_name="close")
    >>> build_panel(market, "monthly", min_assets=2).dates.month.tolist()
    [2, 3, 4, 5, 6]
    """
    check_choice(frequency, "frequency", _STEPS)
    check_choice(returns, "returns", ("raw", "scaled"))
    check_choice(week_end, "week_end", WEEKDAYS)
    check_count(min_assets, "min_assets", 1, 100_000)
    check_count(skip, "skip", 0, 365)
    check_count(min_history, "min_history", 0, 3650)
    check_amount(min_volume, "min_volume")
    check_amount(min_cap, "min_cap")
    first, last = parse_span(start, end)
    limits = screens.Limits(
        min_volume=min_volume,
        min_cap=min_cap,
        min_history=min_history,
        stablecoins=stablecoins,
        copies=copies,
    )
    days, assets, cleaned = _lay_out(market, last, limits)
    added = {} if extra is None else lay_out_extra(extra, days, assets, cleaned.columns)
    own = tuple(name for name in added if name not in SOCIAL)
    columns = cleaned.columns | added
    if equity is not None:
        columns["equity"] = lay_out_equity(equity, days)
    left_out = unavailable(columns, frequency)
    table = characteristics_of(left_out, own, groups)
    calendar = Calendar(to_offset(_STEPS[frequency].format(week_end=week_end)))
    timing = Timing(days, calendar, skip, first)
    close = columns["close"]

    failures = screens.ineligible(days, cleaned, limits)
    unit = np.ones(1)
    if returns == "scaled":
        volatility = positive(risk_metrics(close / shift(close, 1) - 1))
        failures["no volatility to scale by"] = np.isnan(volatility)
        unit = timing.at_decision(volatility) * np.sqrt(timing.lengths)[:, None]
    eligible, faults = _screen(cleaned, failures, timing)
    ranked = timing.at_decision(eligible)
    n_eligible = ranked.sum(axis=1)
    too_few = n_eligible < min_assets
    faults["dropped", "fewer than min_assets"] = np.where(too_few, n_eligible, 0)
    ranked[too_few] = False

    outcome = (timing.returns(close) / unit)[ranked]
    used = ~np.isnan(outcome)
    if not used.any():
        raise _no_returns(days, int(n_eligible[:-1].max(initial=0)), min_assets)
    jumped = timing.on_any_day(cleaned.jumped)[ranked]
    period_of, asset = np.nonzero(ranked)
    for reason, lost in {"return above +150%": jumped, "no return": ~jumped & ~used}.items():
        faults["dropped", reason] = np.bincount(period_of[lost], minlength=len(ranked))

    row_at = np.full(close.shape, -1, np.int32)
    row_at[timing.decisions[period_of], asset] = np.arange(len(asset))
    first_day = (timing.first_day_returns(close) / unit)[ranked]
    parts = chain(
        [(slice(None), len(table) + FIRST_DAY_RETURN, first_day)],
        measure(columns, cleaned.listed, eligible, table, row_at),
    )
    date = timing.dates.to_numpy()[period_of]
    # Only the parts hold these now, so they are freed before the ranks are taken.
    del columns, cleaned, added, close, failures, first_day, period_of, row_at
    contents = Contents(
        sections=cross_sections(date, asset, used, len(table), parts),
        returns=outcome[used],
        assets=assets,
        characteristics=tuple(table),
        groups=groups_of(table),
        period=calendar.step,
        lag=1,
        tally=pd.DataFrame(faults, timing.dates).iloc[:-1],
        left_out=left_out,
        ends=period_ends(calendar, timing.dates),
        skip=int(skip),
        scaled=returns == "scaled",
    )
    return Panel._of(contents)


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
    eligible = market.listed
    faults = {}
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
