import numpy as np
import pandas as pd
import pytest

from cryptobayes.data.build import rolling
from cryptobayes.data.build.builder import build_panel
from cryptobayes.data.build.characteristics import CHARACTERISTICS, CoinHistory

SOCIAL = {
    "fb_likes": "facebook_likes",
    "reddit_act": "reddit_active",
    "reddit_posts": "reddit_posts",
    "twitter_f": "twitter_followers",
}
EQUITY = pd.Series(
    np.random.default_rng(1).normal(0, 0.01, 200), pd.bdate_range("2021-01-04", periods=200)
)


def against(returns, market):
    """The beta, coskewness, downside beta and residuals over the last 60 days."""
    pairs = pd.DataFrame({"r": returns, "m": market.reindex(returns.index)}).tail(60).dropna()
    line = np.polyfit(pairs["m"], pairs["r"], 1)
    residual, m = pairs["r"] - np.polyval(line, pairs["m"]), pairs["m"] - pairs["m"].mean()
    down = pairs[pairs["m"] < 0]
    coskew = (residual * m**2).mean() / np.sqrt((residual**2).mean()) / (m**2).mean()
    return line[0], coskew, np.polyfit(down["m"], down["r"], 1)[0], residual


def spread(coin):
    high, low, close = np.log(coin[["high", "low", "close"]].to_numpy().T)
    estimates = []
    for t in range(-30, 0):
        middle = (high + low) / 2
        squared = 4 * (close[t - 1] - middle[t - 1]) * (close[t - 1] - middle[t])
        beta = (high[t] - low[t]) ** 2 + (high[t - 1] - low[t - 1]) ** 2
        gamma = (np.max(high[[t - 1, t]]) - np.min(low[[t - 1, t]])) ** 2
        k = 3 - 2 * np.sqrt(2)
        alpha = (np.sqrt(2 * beta) - np.sqrt(beta)) / k - np.sqrt(gamma / k)
        corwin_schultz = 2 * (np.exp(alpha) - 1) / (1 + np.exp(alpha))
        estimates.append(
            (np.sqrt(np.clip(squared, 0, None)) + np.clip(corwin_schultz, 0, None)) / 2
        )
    return np.nanmean(estimates)


def directly(coin, market, market_turnover):
    """Every characteristic of one coin on its last day, from the definitions."""
    price, volume, today = coin["close"], coin["volume"].tail(30), coin.iloc[-1]
    r = price / price.shift() - 1
    beta, coskew, down_beta, residual = against(r, market)
    equity_names = "equity_beta", "equity_coskew", "equity_down_beta"
    gap = coin["volume"] / coin["market_cap"] - market_turnover
    month = r.tail(30).dropna()
    weights = pd.Series(0.94 ** np.arange(len(r))[::-1], r.index)[r.notna()]
    return {
        **{f"r{n}_1": price.iloc[-1] / price.iloc[-n] - 1 for n in (2, 7, 14, 21, 30)},
        "r180_60": price.iloc[-60] / price.iloc[-180] - 1,
        "capm_beta": beta,
        **{name: today[column] for name, column in SOCIAL.items()},
        **dict(zip(equity_names, against(r, EQUITY), strict=False)),
        "size": today["market_cap"],
        "rel_to_high": today["close"] / price.tail(90).max(),
        "new_add": today["new_addresses"],
        "act_add": today["active_addresses"],
        "bm": today["total_addresses"] / today["market_cap"],
        "volume": today["volume"],
        "to": today["volume"] / today["market_cap"],
        "std_vol": np.log(volume).std(),
        "cv_vol": volume.std() / volume.mean(),
        "bidask": spread(coin),
        "illiq": (r.abs() / volume).mean(),
        "vol_shock": (np.log(today["volume"]) - np.log(volume).mean()) / np.log(volume).std(),
        "dto": gap.iloc[-1] - gap.tail(180).median(),
        "coskew": coskew,
        "max30": month.max(),
        "max30_4": month.nlargest(4).mean(),
        "rskew": ((month - month.mean()) ** 3).mean() / month.std(ddof=0) ** 3,
        "ivol": residual.std(ddof=2),
        "rvol": np.sqrt((weights * r**2).sum() / weights.sum()),
        "down_beta": down_beta,
        "var5": r.tail(90).quantile(0.05),
    }


@pytest.fixture(scope="module")
def case(make_market):
    """A market with holes, its wide form and market series, and its direct characteristics."""
    market = make_market().drop(index=[1500, 1701, 1763, 1764])
    market[list(SOCIAL.values())] = np.random.default_rng(2).integers(1, 99, (len(market), 4))
    wide = market.pivot(index="date", columns="asset")
    returns = wide["close"] / wide["close"].shift() - 1
    weights = wide["market_cap"].shift().where(returns.notna())
    index = (returns * weights).sum(axis=1) / weights.sum(axis=1).replace(0, np.nan)
    turnover = wide["volume"].sum(axis=1) / wide["market_cap"].sum(axis=1)
    coins = {name: directly(wide.xs(name, axis=1, level=1), index, turnover) for name in returns}
    return market, wide, index, turnover, pd.DataFrame(coins).T


@pytest.mark.parametrize("name", CHARACTERISTICS)
def test_each_matches_its_definition(case, name):
    market, wide, index, turnover, expected = case
    columns = {column: wide[column].to_numpy() for column in market.columns[2:]}
    columns["equity"] = EQUITY.reindex(wide.index).to_numpy()[:, None]
    history = CoinHistory(columns, index.to_numpy()[:, None], turnover.to_numpy()[:, None])
    assert expected[name].notna().all()
    np.testing.assert_allclose(
        CHARACTERISTICS[name].compute(history)[-1], expected[name], rtol=1e-9
    )


def test_the_panel_ranks_those_values(case):
    market, *_, expected = case
    upcoming = build_panel(market, min_assets=2, equity=EQUITY).upcoming().drop(columns="constant")
    ranks = (expected.rank() - 1) / 7 - 0.5
    pd.testing.assert_frame_equal(upcoming, ranks, check_like=True, check_names=False)


def test_half_a_window_is_needed():
    values = np.arange(40.0)[:, None] ** 2
    for statistic in (rolling.mean, rolling.sd, rolling.skewness, rolling.highest):
        assert np.isnan(statistic(values, 30)[:, 0]).tolist() == [True] * 14 + [False] * 26


def test_a_glitch_leaves_no_trace_and_a_constant_has_no_spread():
    values = np.r_[1e21, np.full(70, 0.1)][:, None]
    assert (rolling.sd(values, 30)[30:] == 0).all()
    np.testing.assert_allclose(rolling.mean(values, 30)[30:], 0.1)
