import numpy as np
import pandas as pd
import pytest

from cryptobayes.data.build import measuring, screens
from cryptobayes.data.build.builder import build_panel
from cryptobayes.data.build.characteristics import CHARACTERISTICS
from cryptobayes.data.read.market import read_market
from cryptobayes.data.synthetic.surrogates import with_surrogate_characteristics
from cryptobayes.errors import InputError

DAY = pd.Timedelta(days=1)
WEDNESDAY = pd.Timestamp("2021-03-03")
STRAY = pd.DataFrame({"date": [WEDNESDAY], "asset": "unknown", "mine": 1.0})


@pytest.fixture
def market(make_market):
    return make_market(days=100)


def small(market, *args, **kwargs):
    return build_panel(market, *args, **{"min_assets": 2} | kwargs)


def rows(panel):
    keys = [panel.dates.repeat(np.diff(panel.bounds)), list(panel.assets)]
    frame = pd.DataFrame(panel.instruments[:, 1:], keys, panel.characteristics)
    return frame.assign(ret=panel.returns)


def changed(market, when=WEDNESDAY, **values):
    """The market with other values for C00, on one day or on all."""
    market = market.copy()
    chosen = (market["asset"] == "C00") & (True if when is None else market["date"] == when)
    for column, value in values.items():
        market.loc[chosen, column] = value
    return market


@pytest.mark.parametrize(("frequency", "days"), [("daily", 1), ("weekly", 7)])
def test_returns_run_from_close_to_close(market, frequency, days):
    before = market.copy()
    panel = small(market.sample(frac=1, random_state=0), frequency, "2021-02-07", "2021-03-28")
    assert panel.dates.equals(pd.date_range("2021-02-07", "2021-03-28", freq=f"{days}D"))
    close = market.pivot(index="date", columns="asset", values="close")
    expected = (close / close.shift(days) - 1).loc[panel.dates]
    np.testing.assert_array_equal(panel.returns, expected.to_numpy().ravel())
    assert ("r2_1" in panel.left_out) == (frequency == "weekly")
    pd.testing.assert_frame_equal(market, before)


def test_months_run_between_their_last_days(make_market):
    market = make_market(coins=3, days=430)
    close = market.pivot(index="date", columns="asset", values="close")
    ends = pd.date_range(close.index[0], close.index[-1], freq="ME")
    expected = close.loc[ends].pct_change()[1:]
    panel = small(market, "monthly")
    assert panel.dates.equals(ends[1:])
    np.testing.assert_allclose(panel.returns, expected.to_numpy().ravel())
    variance = (close.pct_change() ** 2).ewm(alpha=0.06).mean().loc[ends[:-1]].to_numpy()
    days = np.diff(ends.to_numpy()) / np.timedelta64(1, "D")
    scaled = expected / np.sqrt(variance * days[:, None])
    np.testing.assert_allclose(
        small(market, "monthly", returns="scaled").returns, scaled.to_numpy().ravel()
    )
    holed = small(changed(market, ends[1] - 9 * DAY, close=np.nan), "monthly")
    assert rows(panel).index.difference(rows(holed).index).tolist() == [(ends[1], "C00")]


@pytest.mark.parametrize(("frequency", "skip"), [("daily", 1), ("weekly", 2), ("monthly", 3)])
def test_other_characteristics_keep_the_panels_skip(market, frequency, skip):
    panel = small(market, frequency, skip=skip).window(start="2021-02-01")
    other = panel.with_characteristics(market[["date", "asset", "volume"]])
    pd.testing.assert_series_equal(rows(other)["volume"], rows(panel)["volume"])
    pd.testing.assert_series_equal(other.upcoming()["volume"], panel.upcoming()["volume"])
    beside = with_surrogate_characteristics(panel, np.random.default_rng(0))
    pd.testing.assert_series_equal(rows(beside)["volume"], rows(panel)["volume"])


@pytest.mark.parametrize(("frequency", "skip"), [("daily", 0), ("daily", 2), ("weekly", 1)])
def test_instruments_date_from_before_the_return(market, frequency, skip):
    panel = small(market, frequency, "2021-03-05", "2021-03-05", skip=skip, week_end="FRI")
    measured = panel.dates[0] - panel.period - skip * DAY
    expected = small(market[market["date"] <= measured]).upcoming()
    np.testing.assert_array_equal(panel.instruments, expected[["constant", *panel.characteristics]])


@pytest.mark.parametrize(
    ("frequency", "returns"), [("daily", "raw"), ("weekly", "raw"), ("weekly", "scaled")]
)
def test_later_data_change_no_earlier_value(make_market, monkeypatch, frequency, returns):
    rng = np.random.default_rng(0)
    market, cut = make_market(coins=12, days=420), pd.Timestamp("2022-01-16")
    born = market["date"].min() + market["asset"].str[1:].astype(int) * 7 % 12 * 35 * DAY
    market = market[market["date"] >= born].sample(frac=0.98, random_state=0)
    numbers = market.columns[2:]
    market[numbers] *= rng.choice([1, 0, 1e9], market[numbers].shape, p=[0.98, 0.01, 0.01])
    market["twitter_followers"] = rng.integers(1, 900, len(market)).astype(float)
    equity = pd.Series(rng.normal(0, 0.01, 300), pd.bdate_range("2021-01-04", periods=300))
    extra = market[["date", "asset"]].assign(mine=rng.normal(size=len(market)))
    settings = {"min_volume": 1e6, "min_cap": 2e7, "returns": returns}
    known = {"equity": equity[:cut], "extra": extra[extra["date"] <= cut]}
    early = small(market[market["date"] <= cut], frequency, **settings | known)
    settings |= {"equity": equity, "extra": extra}
    market.loc[market["date"] > cut, numbers] *= rng.lognormal(size=len(numbers))
    monkeypatch.setattr(measuring, "_COINS_PER_BATCH", 3)
    window = small(market, frequency, **settings).window(end=cut)
    pd.testing.assert_frame_equal(rows(window), rows(early), check_exact=True)
    pd.testing.assert_frame_equal(window.upcoming(), early.upcoming(), check_exact=True)
    pd.testing.assert_series_equal(window.faults, early.faults)


def test_a_glitch_and_its_collapse_are_dropped_without_moving_the_ranks_before_it(market):
    clean, panel = rows(small(market)), small(changed(market, close=1e6))
    lost = clean.index.difference(rows(panel).index)
    assert lost.tolist() == [(WEDNESDAY, "C00"), (WEDNESDAY + DAY, "C00")]
    pd.testing.assert_frame_equal(rows(panel).loc[WEDNESDAY], clean.loc[WEDNESDAY].drop("C00"))
    assert panel.faults["dropped", "return above +150%"] == 1
    assert panel.faults["not eligible", "price has just jumped"] == 1
    weekly = small(changed(market, close=1e6), "weekly")
    assert "C00" not in rows(weekly).loc["2021-03-07"].index
    assert weekly.faults["dropped", "return above +150%"] == 1


@pytest.mark.parametrize(
    ("values", "reason", "days_lost"),
    [({"close": 0}, "no price", [0, 1]), ({"volume": 0}, "zero volume", [1])],
)
def test_a_fault_bars_a_coin_only_once_it_is_known(market, values, reason, days_lost):
    panel = small(changed(market, **values))
    lost = rows(small(market)).index.difference(rows(panel).index)
    assert lost.tolist() == [(WEDNESDAY + day * DAY, "C00") for day in days_lost]
    assert panel.faults["not eligible", reason] == 1


@pytest.mark.parametrize(
    ("column", "value", "reason"),
    [
        ("market_cap", 1e12, "absurd market cap"),
        ("volume", 1e13, "absurd volume"),
        ("high", 1e9, "absurd high or low"),
    ],
)
def test_an_absurd_value_acts_as_a_missing_one(market, column, value, reason):
    panel = small(changed(market, **{column: value}))
    pd.testing.assert_frame_equal(rows(panel), rows(small(changed(market, **{column: np.nan}))))
    assert panel.faults["treated as missing", reason] == 1


@pytest.mark.parametrize(("level", "noise"), [(1, 0.01), (1.2, 0.001)])
def test_pegged_coins_are_left_out(market, level, noise):
    market = changed(market, None, close=level + noise * np.random.default_rng(0).normal(size=100))
    assert list(small(market).assets.categories) == [f"C0{i}" for i in range(1, 8)]
    assert "C00" in small(market, stablecoins=True).assets


def test_a_wrapped_coin_is_left_out_once_it_has_tracked_the_original(market):
    original = market[market["asset"] == "C03"]
    premium = np.random.default_rng(0).normal(1, 0.005, len(original))
    wrapped = original.assign(asset="A_WRAPPED", close=original["close"] * premium, market_cap=1e7)
    both = pd.concat([market, wrapped])
    panel = small(both)
    pd.testing.assert_series_equal(rows(panel)["ret"], rows(small(market))["ret"])
    assert panel.faults["not eligible", "copy of a larger coin"] == len(panel.dates)
    assert "A_WRAPPED" in small(both, copies=True).assets
    late = pd.concat([market, wrapped.iloc[7:]]).drop(columns="market_cap")
    assert list(small(late).assets.categories) == list(small(market).assets.categories)


@pytest.mark.parametrize(("frequency", "days"), [("daily", 1), ("weekly", 7)])
def test_scaled_returns_are_over_the_volatility_before_them(market, frequency, days):
    panel = small(market, frequency, returns="scaled")
    close = market.pivot(index="date", columns="asset", values="close")
    variance = (close.pct_change() ** 2).ewm(alpha=0.06).mean().shift(days)
    expected = (close.pct_change(days) / np.sqrt(days * variance)).loc[panel.dates]
    np.testing.assert_allclose(panel.returns, expected.to_numpy().ravel())


def test_users_own_characteristics_are_ranked_and_grouped(market):
    extra = market[["date", "asset"]].assign(
        small=-market["market_cap"], tiny=1 / market["market_cap"], reddit_posts=market["volume"]
    )
    panel = small(market, extra=extra.iloc[::-1], groups={"core": ["tiny"]})
    table = rows(panel)
    np.testing.assert_array_equal(table["small"], -table["size"])
    np.testing.assert_array_equal(table["reddit_posts"], table["volume"])
    assert panel.groups["core"][-1] == "tiny"
    assert (panel.groups["small"], panel.groups["social"]) == (("small",), ("reddit_posts",))
    assert panel.left_out["equity_beta"] == "no equity"


def test_limits_on_volume_cap_and_crowd(market):
    market = changed(market, None, volume=10.0, market_cap=1000.0)
    assert "C00" in small(market, min_volume=10, min_cap=1000).assets
    assert "C00" not in small(market, min_volume=11).assets
    assert "C00" not in small(market, min_cap=1001).assets
    panel = small(changed(market, volume=0), min_assets=8)
    assert small(market).dates.difference(panel.dates).tolist() == [WEDNESDAY + DAY]
    assert panel.faults["dropped", "fewer than min_assets"] == 7


def test_characteristics_follow_the_columns(market):
    full = small(market)
    sizes = {group: len(members) for group, members in full.groups.items()}
    assert list(sizes.values()) == [5, 4, 3, 4, 4, 4, 4]
    bare = small(market[["date", "asset", "close"]].assign(volume=0))
    assert list(bare.groups) == ["core", "reversal", "speculative", "volatility"]
    assert set(bare.characteristics) | set(bare.left_out) == set(CHARACTERISTICS)
    assert "left out (no high or low): bidask" in repr(bare)
    assert bare.coverage["capm_beta"] > 0.5
    np.testing.assert_array_equal(bare.returns, full.returns)


def test_a_stray_date_is_refused_before_the_grid_is_built(make_market):
    market = make_market(coins=700, days=7)
    for year, message in ((9999, "200 years"), (2201, "days times assets")):
        market.loc[0, "date"] = pd.Timestamp(year, 1, 1)
        with pytest.raises(InputError, match=f"{year}-01-01.*{message}"):
            build_panel(market)


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        (lambda m: m, {"min_assets": 30}, "min_assets=30.*the most is 8"),
        (lambda m: m, {"start": "2030"}, "choose other dates"),
        (lambda m: m, {"end": "2020"}, "starts on 2021-01-04"),
        (lambda m: m, {"skip": 300}, "No period"),
        (lambda m: m, {"frequency": "hourly"}, "frequency must be"),
        (lambda m: m, {"equity": pd.Series(1.3, [WEDNESDAY])}, "not prices or percentages"),
        (lambda m: m, {"equity": pd.Series(0.0, [WEDNESDAY - 900 * DAY])}, "has no return from"),
        (lambda m: m, {"extra": STRAY}, "none of the market's dates and assets"),
        (lambda m: m, {"extra": STRAY.assign(size=1)}, "'size' is taken"),
        (lambda m: m, {"groups": {"mine": ["absent"]}}, "no characteristic"),
        (lambda m: m.drop(columns="close"), {}, "column 'close'"),
        (lambda m: m.drop(columns="volume"), {"min_volume": 1}, "column 'volume'"),
        (lambda m: m[m["date"].dt.day_of_week < 5], {}, "business-day dates"),
    ],
)
def test_faults(market, change, arguments, message):
    with pytest.raises(InputError, match=message):
        small(change(market), **arguments)


def test_real_cryptocompare(real_data):
    market = read_market(real_data / "panels" / "cryptocompare.parquet")
    panel = build_panel(market, start="2018-04-01")
    assert panel.dates.equals(pd.date_range("2018-04-01", "2022-03-01"))
    assert (len(panel.characteristics), np.abs(panel.instruments[:, 1:]).max()) == (28, 0.5)
    assert -1 < panel.returns.min() < panel.returns.max() <= 1.5
    assert panel.coverage.min() > 0.85
    assert (panel.assets == "BTC").sum() == len(panel.dates)


def test_real_coinmarketcap_market_is_not_swamped(real_data):
    path = real_data / "panels" / "coinmarketcap.parquet"
    market = pd.read_parquet(path, filters=[("date", ">=", pd.Timestamp("2020-03-01"))])
    wide = market.pivot(index="date", columns="asset")
    raw = {name: wide[name].to_numpy() for name in ("close", "volume", "market_cap")}
    cleaned = screens.clean(raw, wide["close"].notna().to_numpy())
    barred = screens.ineligible(
        wide.index, cleaned, screens.Limits(0, 0, 14, False, False)
    ).values()
    eligible = pd.DataFrame(~np.any(list(barred), axis=0), columns=wide["close"].columns)
    assert not eligible[["USDT", "USDC", "TUSD", "PAX"]].any(axis=None)
    assert eligible["BTC"][14:].all()
    assert eligible[["WETH", "BTCB", "RBTC"]].mean().max() < 0.25
    index = screens.market_return(cleaned.columns, eligible.to_numpy())[14:, 0]
    assert np.abs(index - wide["close"]["BTC"].pct_change()[14:]).max() < 0.05
