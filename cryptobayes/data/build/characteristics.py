"""The factor paper's characteristics. Row t of each is known at the close of day t."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from cryptobayes.data.build import rolling
from cryptobayes.data.build.rolling import positive, ratio, shift


class CoinHistory:
    """Cleaned (day, asset) arrays by column, with the market's (day, 1) return and turnover.

    The column "equity" is (day, 1) too, with NaN on days when the equity market was closed.
    """

    def __init__(
        self, columns: Mapping[str, np.ndarray], market: np.ndarray, market_turnover: np.ndarray
    ) -> None:
        self.columns = columns
        self.market = market
        self.market_turnover = market_turnover

    def __getitem__(self, column: str) -> np.ndarray:
        return self.columns[column]

    def growth(self, start: int, end: int) -> np.ndarray:
        """The return between the closes ``start`` and ``end`` days before tomorrow's."""
        return shift(self["close"], end - 1) / shift(self["close"], start - 1) - 1

    @cached_property
    def returns(self) -> np.ndarray:
        return self.growth(2, 1)

    @cached_property
    def market_model(self) -> rolling.RollingRegression:
        return rolling.regress(self.returns, self.market, 60)

    @cached_property
    def equity_model(self) -> rolling.RollingRegression:
        # Sixty days hold about 41 trading days.
        return rolling.regress(self.returns, self["equity"], 60, least=20)

    @cached_property
    def turnover(self) -> np.ndarray:
        return self["volume"] / self["market_cap"]

    @cached_property
    def log_volume(self) -> np.ndarray:
        return np.log(positive(self["volume"]))

    @cached_property
    def log_volume_sd(self) -> np.ndarray:
        return rolling.sd(self.log_volume, 30)


def _bid_ask(h: CoinHistory) -> np.ndarray:
    high, low, close = (np.log(h[column]) for column in ("high", "low", "close"))
    daily = (_abdi_ranaldo(high, low, close) + _corwin_schultz(high, low)) / 2
    return rolling.mean(daily, 30)


def _abdi_ranaldo(high: np.ndarray, low: np.ndarray, close: np.ndarray) -> np.ndarray:
    """The spread from yesterday's log close and the mid-ranges on either side of it."""
    middle = (high + low) / 2
    before = shift(close, 1)
    return 2 * np.sqrt(np.maximum((before - shift(middle, 1)) * (before - middle), 0))


def _corwin_schultz(high: np.ndarray, low: np.ndarray) -> np.ndarray:
    """The spread from two one-day log ranges and their joint range. Coins have no overnight gap."""
    beta = (high - low) ** 2 + shift(high - low, 1) ** 2
    joint = np.maximum(high, shift(high, 1)) - np.minimum(low, shift(low, 1))
    # The published alpha simplifies, as 3 - 2√2 = (√2 - 1)².
    alpha = (np.sqrt(beta) - joint) / (np.sqrt(2) - 1)
    return 2 * np.tanh(np.maximum(alpha, 0) / 2)


def _volume_shock(h: CoinHistory) -> np.ndarray:
    return ratio(h.log_volume - rolling.mean(h.log_volume, 30), h.log_volume_sd)


def _volume_variation(h: CoinHistory) -> np.ndarray:
    return ratio(rolling.sd(h["volume"], 30), rolling.mean(h["volume"], 30))


def _illiquidity(h: CoinHistory) -> np.ndarray:
    return rolling.mean(ratio(np.abs(h.returns), h["volume"]), 30)


def _detrended_turnover(h: CoinHistory) -> np.ndarray:
    gap = h.turnover - h.market_turnover
    return gap - rolling.quantile(gap, 180, 0.5)


def risk_metrics(returns: np.ndarray) -> np.ndarray:
    """The daily volatility, with a decay of 0.94."""
    return np.sqrt(pd.DataFrame(returns**2).ewm(alpha=1 - 0.94, min_periods=15).mean().to_numpy())


def _downside_beta(h: CoinHistory, market: np.ndarray) -> np.ndarray:
    return rolling.regress(h.returns, np.where(market < 0, market, np.nan), 60, least=10).slope


class Characteristic(NamedTuple):
    """A characteristic's group, the columns that it needs besides ``close``, and its formula."""

    group: str
    needs: tuple[str, ...]
    compute: Callable[[CoinHistory], np.ndarray]


def as_given(group: str, column: str) -> Characteristic:
    """The characteristic that is a column itself."""
    return Characteristic(group, (column,), lambda h: h[column])


_CAP = ("market_cap",)
_VOLUME = ("volume",)
_EQUITY = ("equity",)

CHARACTERISTICS = {
    "capm_beta": Characteristic("core", (), lambda h: h.market_model.slope),
    "size": as_given("core", "market_cap"),
    "r14_1": Characteristic("core", (), lambda h: h.growth(14, 1)),
    "r21_1": Characteristic("core", (), lambda h: h.growth(21, 1)),
    "r30_1": Characteristic("core", (), lambda h: h.growth(30, 1)),
    "r2_1": Characteristic("reversal", (), lambda h: h.returns),
    "r7_1": Characteristic("reversal", (), lambda h: h.growth(7, 1)),
    "r180_60": Characteristic("reversal", (), lambda h: h.growth(180, 60)),
    "rel_to_high": Characteristic(
        "reversal", (), lambda h: h["close"] / rolling.highest(h["close"], 90)
    ),
    "new_add": as_given("on_chain", "new_addresses"),
    "act_add": as_given("on_chain", "active_addresses"),
    "bm": Characteristic(
        "on_chain", ("total_addresses", *_CAP), lambda h: h["total_addresses"] / h["market_cap"]
    ),
    "volume": as_given("trading", "volume"),
    "to": Characteristic("trading", _VOLUME + _CAP, lambda h: h.turnover),
    "std_vol": Characteristic("trading", _VOLUME, lambda h: h.log_volume_sd),
    "cv_vol": Characteristic("trading", _VOLUME, _volume_variation),
    "bidask": Characteristic("liquidity", ("high", "low"), _bid_ask),
    "illiq": Characteristic("liquidity", _VOLUME, _illiquidity),
    "vol_shock": Characteristic("liquidity", _VOLUME, _volume_shock),
    "dto": Characteristic("liquidity", _VOLUME + _CAP, _detrended_turnover),
    "coskew": Characteristic("speculative", (), lambda h: h.market_model.coskewness),
    "max30": Characteristic("speculative", (), lambda h: rolling.highest(h.returns, 30)),
    "max30_4": Characteristic(
        "speculative", (), lambda h: rolling.mean_of_highest(h.returns, 30, 4)
    ),
    "rskew": Characteristic("speculative", (), lambda h: rolling.skewness(h.returns, 30)),
    "ivol": Characteristic("volatility", (), lambda h: h.market_model.residual_sd),
    "rvol": Characteristic("volatility", (), lambda h: risk_metrics(h.returns)),
    "down_beta": Characteristic("volatility", (), lambda h: _downside_beta(h, h.market)),
    "var5": Characteristic("volatility", (), lambda h: rolling.quantile(h.returns, 90, 0.05)),
    "fb_likes": as_given("social", "facebook_likes"),
    "reddit_act": as_given("social", "reddit_active"),
    "reddit_posts": as_given("social", "reddit_posts"),
    "twitter_f": as_given("social", "twitter_followers"),
    "equity_beta": Characteristic("equity", _EQUITY, lambda h: h.equity_model.slope),
    "equity_coskew": Characteristic("equity", _EQUITY, lambda h: h.equity_model.coskewness),
    "equity_down_beta": Characteristic("equity", _EQUITY, lambda h: _downside_beta(h, h["equity"])),
}
