import os
import shutil
import sys

import numpy as np
import pandas as pd
import pytest

import cryptobayes as cb
from cryptobayes.cli import main
from cryptobayes.data.download import transfer, update
from cryptobayes.data.download.errors import DownloadError
from cryptobayes.data.download.update import first_open_day
from tests.data.download.server import (
    DAYS,
    EURO,
    MOMENTUM,
    RAMP,
    SILENCE,
    Reply,
    Ticker,
    YFRateLimitError,
    coin,
    french,
    json_reply,
    zipped,
)

pytestmark = pytest.mark.usefixtures("server")
PANEL = "panels/coinmetrics.parquet"
EUI = "/fred/fredgraph.csv?id=WLEMUINDXD"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def failures(folder, **options):
    with pytest.raises(DownloadError) as caught:
        cb.download(folder, **options)
    report = caught.value.report
    return report.loc[report["status"] == "failed", "note"].to_dict()


def test_the_readers_get_our_units_and_only_closed_days(tmp_path, server):
    cb.download(tmp_path)
    first = {
        **{"btc_usd": 40_000, "eth_usd": 2000, "btc_hashrate": 3, "eth_hashrate": 3000},
        **{"btc_blocksize": 0.1, "eth_blocksize": 500, "vix": 9, "eui": 60},
        **{"usd_eur": 0.8, "usd_gbp": 0.5, "usd_jpy": 150, "usd_cny": 7, "oil": -30, "gold": 1900},
        **{"russell2000": 2000, "sp500": 5000, "nasdaq": 15000, "dow": 38000},
    }
    files = {path.stem: pd.read_csv(path) for path in (tmp_path / "series").iterdir()}
    assert {name: file["value"][0] for name, file in files.items()} == pytest.approx(first)
    # The uncertainty index of a day is known on the next.
    assert files.pop("eui")["date"].iloc[[0, -1]].tolist() == ["2024-01-02", "2024-02-08"]
    assert {(*file, file["date"][0], file["date"].max()) for file in files.values()} == {
        ("date", "value", "2024-01-01", "2024-02-08")
    }
    assert cb.regime_covariates(tmp_path / "series").shape == (38, 14)

    factors = tmp_path / "equity_factors"
    assert (factors / "F-F_Momentum_Factor_daily.csv").read_bytes() == french("Mom")
    assert cb.read_equity_factors(factors).iloc[0].to_dict() == {"MOM": 0.005, "MKT": 0.005}

    market = cb.read_market(tmp_path / PANEL)
    assert list(market)[2:] == [
        "close",
        "volume",
        "market_cap",
        "active_addresses",
        "onchain_value",
    ]
    assert market.iloc[2].tolist() == [DAYS[0], "LTC", 50, 1e5, 5e7, 7, 5e9]
    assert cb.build_panel(market, min_assets=3).dates[-1] == DAYS[-2]
    assert len(server.asked) == len(set(server.asked))


def test_a_day_is_unfinished_until_it_ends_in_new_york(monkeypatch):
    evening = pd.Timestamp("2024-03-02 03:00", tz="UTC")
    monkeypatch.setattr(pd.Timestamp, "now", evening.tz_convert)
    assert first_open_day() == pd.Timestamp("2024-03-01")


def test_only_old_or_missing_files_are_fetched_unless_asked(tmp_path, server):
    cb.download(tmp_path, sources="french")
    assert set(cb.download(tmp_path, sources="french")["status"]) == {"fresh"}
    assert len(server.asked) == 2
    path = tmp_path / "equity_factors" / "F-F_Momentum_Factor_daily.csv"
    os.utime(path, (path.stat().st_mtime - 25 * 3600,) * 2)
    cb.download(tmp_path, sources="french", max_age=26)
    assert len(server.asked) == 2
    cb.download(tmp_path, sources="french")
    assert server.asked[2:] == [MOMENTUM]
    cb.download(tmp_path, sources="french", refresh=True)
    assert len(server.asked) == 5


def test_a_source_is_stale_by_its_last_date_and_its_own_delay(tmp_path, monkeypatch, capsys):
    def stale_after(days):
        monkeypatch.setattr(update, "first_open_day", lambda: DAYS[-1] + pd.Timedelta(days=days))
        report = cb.download(tmp_path, coins=["btc"])
        return report.loc[report["status"] == "stale", "note"]

    stale = stale_after(10)
    assert {"series/btc_usd.csv", "series/btc_blocksize.csv", "series/dow.csv", PANEL} < {
        *stale.index
    }
    assert "series/usd_eur.csv" not in stale
    assert stale["series/dow.csv"] == "2024-01-01 to 2024-02-09, which is 10 days ago"
    assert capsys.readouterr().out.splitlines()[-1].startswith("Stale, with no recent data: btc")
    # Now no file is fetched again. Ether's mining has ended, so its two series are complete.
    stale = stale_after(200)
    assert len(stale) == 16 + 2 + 2
    assert {"series/eth_hashrate.csv", "series/eth_blocksize.csv"}.isdisjoint(stale.index)


def test_pages_are_joined_within_the_rate_limit(tmp_path, server):
    server.longest_page = 7
    cb.download(tmp_path, sources="coinmetrics")
    price = cb.read_series(tmp_path / "series" / "btc_usd.csv")
    assert price.to_dict() == coin(4000)["PriceUSD"][:-1].to_dict()
    times = np.array(server.times)[["asset-metrics" in address for address in server.asked]]
    assert len(times) == 3 * 6
    assert (times[10:] - times[:-10]).min() > 6


def test_a_coin_needs_only_prices_and_its_cap_is_never_the_chains(tmp_path, server):
    server.coins["eth"] = coin(200).drop(columns=["CapMrktCurUSD", "AdrActCnt"])
    server.coins["ltc"].loc[: DAYS[4], "CapMrktEstUSD"] = np.nan
    cb.download(tmp_path, sources="coinmetrics")
    market = cb.read_market(tmp_path / PANEL)
    supply = market["market_cap"] / market["close"]
    assert supply.groupby(market["asset"]).count().tolist() == [39, 39, 34]
    np.testing.assert_allclose(supply.dropna(), 1e6)


def test_real_metrics_arrive_on_their_dates(tmp_path, server, real_data):
    path = real_data / "downloads" / "coinmetrics_eth_2019.csv"
    ether = pd.read_csv(path, index_col="date", parse_dates=True)
    server.coins["old"] = ether
    report = cb.download(tmp_path, sources="coinmetrics", coins=["old"])
    assert report["status"][PANEL] == "stale"
    close = cb.read_market(tmp_path / PANEL).set_index("date")["close"]
    assert close.to_dict() == ether["PriceUSD"].dropna().to_dict()
    other_vendor = np.log(cb.read_series(real_data / "series" / "eth_usd.csv")).diff()
    assert np.log(close).diff().corr(other_vendor) > 0.9


@pytest.mark.parametrize(
    ("refusal", "waits"),
    [(Reply(429, headers={"Retry-After": 17}), [17, 17, 17]), (Reply(503), [0, 2, 4])],
)
def test_a_passing_refusal_is_waited_out(tmp_path, server, refusal, waits):
    server.interfere = lambda _: refusal if len(server.asked) <= 3 else None
    assert set(cb.download(tmp_path, sources="blockchain")["status"]) == {"written"}
    assert np.diff(server.times).tolist() == waits


@pytest.mark.parametrize(
    ("refusal", "n_requests", "note"),
    [
        (Reply(429), 5, "too many requests"),
        (Reply(429, headers={"Retry-After": 3600}), 1, "try again later"),
        (Reply(429, headers={"Retry-After": "soon"}), 2, "broke off"),
        (Reply(503), 10, "503"),
        (Reply(403, b"<html>Blocked</html>"), 2, "403"),
    ],
)
def test_a_host_that_keeps_refusing_is_asked_no_more(tmp_path, server, refusal, n_requests, note):
    server.interfere = lambda address: refusal if "asset-metrics" in address else None
    coins = [f"c{i}" for i in range(74)]
    failed = failures(tmp_path, sources=["coinmetrics", "french"], coins=coins)
    assert len(failed) == 4 + 74 + 1
    assert note in failed[".cache/c73.csv"]
    assert sum("asset-metrics" in address for address in server.asked) == n_requests


def test_a_silent_source_is_given_up(tmp_path, server):
    server.interfere = lambda _: SILENCE
    failed = failures(tmp_path, sources="fred", timeout=0.05)
    assert list(failed.values()) == ["No answer from fred."] * 6
    assert len(server.asked) <= 4


def test_an_answer_over_the_size_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(transfer, "MAX_BYTES", 100)
    assert "limit" in failures(tmp_path, sources="blockchain")["series/btc_blocksize.csv"]


@pytest.mark.parametrize(
    ("address", "spoil", "note"),
    [
        (EURO, lambda body: Reply(503), "503"),
        (EURO, lambda body: Reply(200, body[:99], {"Content-Length": len(body)}), "broke off"),
        (EURO, lambda body: body[:-3], "cut short"),
        (EURO, lambda body: b"date,DEXUSEU\n2024-01-01,125\n2024-01-02,250\n", "not match"),
        (EURO, lambda body: b"<html>\n<p>Sign in</p>\n</html>\n", "The answer"),
        (EURO, lambda body: body.replace(b"DEXUSEU", b"OTHER"), "no column"),
        (EURO, lambda body: body.replace(b",1.25\n", b",0\n"), "infinite"),
        (MOMENTUM, lambda body: body[:-30], "zip"),
        (MOMENTUM, lambda body: zipped(b"Moved"), "French's daily"),
        (MOMENTUM, lambda _: zipped(french("Mom").replace(b"20240101,   0.50\r\n", b"")), "short"),
    ],
)
def test_a_bad_answer_is_named_and_changes_nothing(tmp_path, server, address, spoil, note):
    source = address.split("/")[1]
    cb.download(tmp_path, sources=source)
    before = contents(tmp_path)
    spoilt = spoil(server.files[address])
    server.interfere = {address: Reply(body=spoilt) if isinstance(spoilt, bytes) else spoilt}.get
    ((file, reason),) = failures(tmp_path, sources=source, refresh=True).items()
    assert ("usd_eur" if address == EURO else "Momentum") in file
    assert note in reason
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "shorten",
    [
        lambda rows: rows[1:],
        lambda rows: rows[30:],
        lambda rows: rows[:30],
        lambda rows: rows.drop(columns="CapMrktEstUSD"),
    ],
    ids=["first day", "early days", "late days", "a metric"],
)
def test_a_shorter_answer_costs_no_value(tmp_path, server, shorten):
    cb.download(tmp_path, sources="coinmetrics")
    before = contents(tmp_path)
    server.coins["btc"] = shorten(server.coins["btc"])
    report = cb.download(tmp_path, sources="coinmetrics", refresh=True)
    assert "kept" in report["note"][".cache/btc.csv"]
    assert contents(tmp_path) == before


def test_a_revised_value_replaces_the_stored_one(tmp_path, server):
    cb.download(tmp_path, sources="coinmetrics")
    server.coins["btc"] = coin(4000)[5:].replace({"PriceUSD": {60_000: 1.0}})
    cb.download(tmp_path, sources="coinmetrics", refresh=True)
    assert cb.read_series(tmp_path / "series" / "btc_usd.csv")[4:7].tolist() == [56e3, 1, 64e3]


def test_a_file_that_cannot_be_read_is_not_overwritten(tmp_path):
    cb.download(tmp_path, sources="fred")
    with (tmp_path / "series" / "vix.csv").open("a") as file:
        file.write("2024-01-05,1\n")
    before = contents(tmp_path)
    assert "damaged" in failures(tmp_path, sources="fred", refresh=True)["series/vix.csv"]
    assert contents(tmp_path) == before


@pytest.mark.parametrize("first", [0, 20], ids=["whole answer", "shorter answer"])
def test_an_uncertainty_index_stored_on_freds_dates_is_redated(tmp_path, server, first):
    index = pd.Series(np.random.default_rng(0).lognormal(4, 1, 30).round(2), DAYS[:30])
    path = tmp_path / "series" / "eui.csv"
    path.parent.mkdir()
    index.rename("value").to_csv(path, index_label="date")
    server.files[EUI] = index[first:].rename("WLEMUINDXD").to_csv(index_label="DATE").encode()
    for _ in range(2):
        cb.download(tmp_path, sources="fred", refresh=True)
        assert cb.read_series(path).to_dict() == dict(zip(DAYS[1:31], index, strict=True))


@pytest.mark.parametrize("has_cache", [True, False])
def test_a_folder_with_the_chains_caps_keeps_its_rows_and_mixes_no_caps(
    tmp_path, server, has_cache
):
    tables = {}
    (tmp_path / ".cache").mkdir()
    (tmp_path / "panels").mkdir()
    for name, metrics in server.coins.items():
        names = {"PriceUSD": "close", "CapMrktCurUSD": "market_cap"}
        tables[name.upper()] = metrics[list(names)][:30].rename(columns=names).rename_axis("date")
        tables[name.upper()].to_csv(tmp_path / ".cache" / f"{name}.csv")
    pd.concat(tables, names=["asset"]).reset_index().to_parquet(tmp_path / PANEL)
    if not has_cache:
        shutil.rmtree(tmp_path / ".cache")
    server.coins = {"btc": coin(4000), "eth": coin(200)[20:]}

    cb.download(tmp_path, sources="coinmetrics")
    market = cb.read_market(tmp_path / PANEL)
    counts = market.groupby("asset")[["close", "onchain_value", "market_cap"]].count()
    assert counts.to_numpy().tolist() == [[39, 39, 39], [39, 39, 19], [30, 30, 0]]
    np.testing.assert_allclose((market["market_cap"] / market["close"]).dropna(), 1e6)


@pytest.mark.parametrize(
    "reply",
    [
        Reply(body=b"<html>\n</html>\n"),
        json_reply({"data": "none"}),
        json_reply({"data": [{"time": "2024-01-01", "PriceUSD": "dear"}]}),
        json_reply({"data": [{"PriceUSD": "1"}]}),
        json_reply({"data": [], "next_page_token": "for ever"}),
    ],
)
def test_a_failed_coin_keeps_the_panel_and_is_alone_fetched_again(tmp_path, server, reply):
    cb.download(tmp_path, sources="coinmetrics", coins=["BTC"])
    before = (tmp_path / PANEL).read_bytes()
    server.interfere = lambda address: reply if "assets=ltc" in address else None
    assert list(failures(tmp_path, sources="coinmetrics")) == [".cache/ltc.csv", PANEL]
    assert (tmp_path / PANEL).read_bytes() == before
    server.interfere = lambda _: None
    server.asked.clear()
    cb.download(tmp_path, sources="coinmetrics")
    (address,) = server.asked
    assert "assets=ltc" in address
    assert set(cb.read_market(tmp_path / PANEL)["asset"]) == {"BTC", "ETH", "LTC"}


def test_a_refused_second_page_fails_the_coin(tmp_path, server):
    server.longest_page = 30
    refusal = json_reply({"error": {"type": "bad_parameter"}}, 400)
    server.interfere = lambda address: refusal if "ltc" in address and "token" in address else None
    assert list(failures(tmp_path, sources="coinmetrics")) == [".cache/ltc.csv", PANEL]


@pytest.mark.parametrize("is_listed", [False, True])
def test_a_coin_not_on_offer_is_skipped_unless_asked_for(tmp_path, server, is_listed):
    del server.coins["ltc"]
    if is_listed:
        server.coins["ltc"] = pd.DataFrame({"CapMrktEstUSD": RAMP}, DAYS)
    assert cb.download(tmp_path, sources="coinmetrics")["status"][".cache/ltc.csv"] == "skipped"
    assert set(cb.read_market(tmp_path / PANEL)["asset"]) == {"BTC", "ETH"}
    server.asked.clear()
    assert set(cb.download(tmp_path, sources="coinmetrics")["status"]) == {"fresh", "skipped"}
    assert server.asked == []
    assert ".cache/ltc.csv" in failures(tmp_path, sources="coinmetrics", coins=["btc", "ltc"])


@pytest.mark.parametrize(
    ("history", "note"),
    [(lambda *_, **__: pd.DataFrame(), "no rows"), (lambda *_, **__: 1 / 0, "yfinance failed")],
)
def test_faults_of_yfinance_are_reported(tmp_path, monkeypatch, history, note):
    monkeypatch.setattr(Ticker, "history", history)
    assert note in failures(tmp_path, sources="yahoo")["series/gold.csv"]


def test_yahoo_is_asked_no_more_once_it_limits_the_rate(tmp_path, monkeypatch):
    calls = []

    def history(*_, **__):
        calls.append(1)
        raise YFRateLimitError

    monkeypatch.setattr(Ticker, "history", history)
    assert "too many requests" in failures(tmp_path, sources="yahoo")["series/gold.csv"]
    assert len(calls) == 1


def test_the_command_states_terms_goes_on_and_ends_with_one_line(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "yfinance", None)
    arguments = ["download", str(tmp_path), "--source", "yahoo", "--source", "french"]
    monkeypatch.setattr(sys, "argv", ["cryptobayes", *arguments])
    with pytest.raises(SystemExit, match="2"):
        main()
    out, err = capsys.readouterr()
    (line,) = err.splitlines()
    assert "sp500" in line
    assert "pip install yfinance" in line
    assert "personal use only" in out
    assert "CC BY-NC" in (tmp_path / "TERMS.txt").read_text()
    assert len(list((tmp_path / "equity_factors").iterdir())) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sources": ["quandl"]}, "must be one of"),
        ({"coins": []}, "one name or more"),
        ({"coins": ["btc/eth"]}, "letters"),
        ({"timeout": 0}, "timeout"),
        ({"max_age": -1}, "max_age"),
        ({"folder": __file__}, "folder"),
    ],
)
def test_bad_settings_are_refused_before_any_request(tmp_path, server, options, message):
    with pytest.raises(cb.InputError, match=message):
        cb.download(**{"folder": tmp_path} | options)
    assert server.asked == []
