import io
import os
import socket
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import cryptobayes as cb
from cryptobayes.cli import main
from cryptobayes.data.download import folder as module
from cryptobayes.data.download import sources as download_sources
from cryptobayes.data.download.folder import _today

DAYS = pd.date_range("2024-01-01", periods=40)
RAMP = np.arange(1.0, 41.0)
EURO = "/fred/fredgraph.csv?id=DEXUSEU"
MOMENTUM = "/french/F-F_Momentum_Factor_daily_CSV.zip"
LTC = "/coinmetrics/master/csv/ltc.csv"
PANEL = "panels/coinmetrics.parquet"
FRED = {"DEXUSEU": 1.25, "DEXUSUK": 2, "DEXJPUS": 150, "DEXCHUS": 7, "VIXCLS": 9, "WLEMUINDXD": 60}
YAHOO = {"^RUT": 2000, "^GSPC": 5000, "^IXIC": 15000, "^DJI": 38000, "CL=F": -30, "GC=F": 1900}


def table(date_column, **columns):
    return pd.DataFrame(columns, DAYS.rename(date_column)).to_csv(lineterminator="\n").encode()


def coin(price):
    return table(
        "time",
        AdrActCnt=7 * RAMP,
        AssetEODCompletionTime=1_700_000_000,
        CapMrktCurUSD=1e6 * price * (RAMP + 9),
        HashRate=3 * RAMP,
        PriceUSD=price * (RAMP + 9),
        ReferenceRateUSD=price * (RAMP + 8),
        volume_reported_spot_usd_1d=1e5 * RAMP,
    )


def french(heading):
    rows = "".join(f"{day:%Y%m%d},   0.50\r\n" for day in DAYS[:30])
    return f"Made up.\r\n\r\n,{heading}\r\n{rows}\r\nCopyright\r\n".encode()


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("factors.CSV", content)
    return buffer.getvalue()


def answers():
    chart = "".join(f"{day},{n / 10}\n" for day, n in zip(DAYS, RAMP, strict=True))
    archive = f"/coinmetrics/{download_sources.ARCHIVE}/csv/eth.csv"
    return {
        "/coinmetrics/master/csv/btc.csv": coin(4000),
        "/coinmetrics/master/csv/eth.csv": coin(200),
        LTC: coin(5),
        archive: table("time", BlkSizeMeanByte=500 * RAMP),
        "/blockchain/avg-block-size?timespan=all&sampled=false&format=csv": chart.encode(),
        "/french/F-F_Research_Data_5_Factors_2x3_daily_CSV.zip": zipped(french("Mkt-RF")),
        MOMENTUM: zipped(french("Mom")),
    } | {
        f"/fred/fredgraph.csv?id={code}": table(
            "observation_date", **{code: np.where(RAMP == 15, np.nan, level * RAMP)}
        )
        for code, level in FRED.items()
    }


class Handler(BaseHTTPRequestHandler):
    """An answer is a body, a status, a (body, promised length) pair, or None for silence."""

    def do_GET(self):
        self.server.asked.append(self.path)
        answer = self.server.answers.get(self.path, 404)
        if answer is None:
            self.server.closing.wait()
        elif isinstance(answer, int):
            self.send_error(answer)
        else:
            body, length = answer if isinstance(answer, tuple) else (answer, len(answer))
            self.send_response(200)
            self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class Ticker:
    def __init__(self, symbol):
        self.level = YAHOO[symbol]

    def history(self, period, *, auto_adjust, timeout):
        days = DAYS.tz_localize("America/New_York").rename("Date")
        bars = pd.DataFrame({"Open": 1.0, "Close": self.level * RAMP, "Adj Close": 2.0}, days)
        return bars if period == "max" else bars.tail(5)


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """Every source is this loopback server or a stand-in, and no other address resolves."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.answers, server.asked, server.closing = answers(), [], threading.Event()
    resolve = socket.getaddrinfo

    def only_ours(host, port, *arguments, **options):
        if (host, port) != server.server_address:
            pytest.fail(f"A test asked for {host}:{port}.")
        return resolve(host, port, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_ours)
    monkeypatch.setenv("no_proxy", "*")
    for source in download_sources.ADDRESSES:
        address = f"http://127.0.0.1:{server.server_port}/{source}/"
        monkeypatch.setitem(download_sources.ADDRESSES, source, address)
    monkeypatch.setitem(sys.modules, "yfinance", SimpleNamespace(Ticker=Ticker))
    monkeypatch.setattr(module, "COINS", "btc eth ltc")
    monkeypatch.setattr(module, "_today", lambda: DAYS[-1])
    thread = threading.Thread(target=server.serve_forever, args=(0.005,))
    thread.start()
    yield server
    server.closing.set()
    server.shutdown()
    server.server_close()
    thread.join()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def failures(folder, **options):
    with pytest.raises(module.DownloadError) as caught:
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
    assert {(*file, file["date"][0], file["date"].max()) for file in files.values()} == {
        ("date", "value", "2024-01-01", "2024-02-08")
    }
    assert cb.regime_covariates(tmp_path / "series").shape == (38, 14)

    factors = tmp_path / "equity_factors"
    assert (factors / "F-F_Momentum_Factor_daily.csv").read_bytes() == french("Mom")
    assert cb.read_equity_factors(factors).iloc[0].to_dict() == {"MOM": 0.005, "MKT": 0.005}

    market = cb.read_market(tmp_path / PANEL)
    assert list(market)[2:] == ["close", "volume", "market_cap", "active_addresses"]
    assert market.iloc[2].tolist() == [DAYS[0], "LTC", 50, 1e5, 5e7, 7]
    assert cb.build_panel(market, min_assets=3).dates[-1] == DAYS[-2]
    assert len(server.asked) == len(set(server.asked))


def test_a_day_is_unfinished_until_it_ends_in_new_york(monkeypatch):
    evening = pd.Timestamp("2024-03-02 03:00", tz="UTC")
    monkeypatch.setattr(pd.Timestamp, "now", evening.tz_convert)
    assert _today() == pd.Timestamp("2024-03-01")


def test_only_stale_or_missing_files_are_fetched_unless_asked(tmp_path, server):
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


@pytest.mark.parametrize(
    ("address", "spoil", "note"),
    [
        (EURO, lambda body: 503, "503"),
        (EURO, lambda body: (body[:99], len(body)), "broke off"),
        (EURO, lambda body: body[:-3], "cut short"),
        (EURO, lambda body: body[: body.index(b"2024-02-08")], "shorter"),
        (EURO, lambda body: body[:25] + body[body.index(b"2024-02-01") :], "shorter"),
        (EURO, lambda body: b"<html>\n<p>Sign in</p>\n</html>\n", "The answer"),
        (EURO, lambda body: body.replace(b"DEXUSEU", b"OTHER"), "no column"),
        (EURO, lambda body: body.replace(b",1.25\n", b",0\n"), "infinite"),
        (MOMENTUM, lambda body: body[:-30], "zip"),
        (MOMENTUM, lambda body: zipped(b"Moved"), "French's daily"),
    ],
)
def test_a_bad_answer_is_named_and_changes_nothing(tmp_path, server, address, spoil, note):
    source = address.split("/")[1]
    cb.download(tmp_path, sources=source)
    before = contents(tmp_path)
    server.answers[address] = spoil(server.answers[address])
    ((file, reason),) = failures(tmp_path, sources=source, refresh=True).items()
    assert ("usd_eur" if address == EURO else "Momentum") in file
    assert note in reason
    assert contents(tmp_path) == before


def test_a_silent_source_is_given_up(tmp_path, server):
    server.answers |= {address: None for address in server.answers if "fred" in address}
    failed = failures(tmp_path, sources="fred", timeout=0.05)
    assert list(failed.values()) == ["No answer from fred."] * 6
    assert len(server.asked) <= 3


def test_a_failed_coin_keeps_the_panel_and_is_alone_fetched_again(tmp_path, server):
    cb.download(tmp_path, sources="coinmetrics", coins=["BTC"])
    before = (tmp_path / PANEL).read_bytes()
    server.answers[LTC] = b"<html>\n</html>\n"
    assert list(failures(tmp_path, sources="coinmetrics")) == [".cache/ltc.csv", PANEL]
    assert (tmp_path / PANEL).read_bytes() == before
    server.answers[LTC], server.asked = coin(5), []
    cb.download(tmp_path, sources="coinmetrics")
    assert server.asked == [LTC]
    assert set(cb.read_market(tmp_path / PANEL)["asset"]) == {"BTC", "ETH", "LTC"}


@pytest.mark.parametrize("answer", [404, table("time", ReferenceRateUSD=RAMP)], ids=["404", "bare"])
def test_a_coin_not_on_offer_is_skipped_unless_asked_for(tmp_path, server, answer):
    server.answers[LTC] = answer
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
