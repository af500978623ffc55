"""A loopback stand-in for the sources, which keeps to their documented behaviour."""

import io
import json
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pandas as pd

from cryptobayes.data.download.sources import ETHER_ARCHIVE

DAYS = pd.date_range("2024-01-01", periods=40)
RAMP = np.arange(1.0, 41.0)
EURO = "/fred/fredgraph.csv?id=DEXUSEU"
MOMENTUM = "/french/F-F_Momentum_Factor_daily_CSV.zip"
FRED = {"DEXUSEU": 1.25, "DEXUSUK": 2, "DEXJPUS": 150, "DEXCHUS": 7, "VIXCLS": 9, "WLEMUINDXD": 60}
YAHOO = {"^RUT": 2000, "^GSPC": 5000, "^IXIC": 15000, "^DJI": 38000, "CL=F": -30, "GC=F": 1900}


def table(date_column, **columns):
    return pd.DataFrame(columns, DAYS.rename(date_column)).to_csv(lineterminator="\n").encode()


def coin(price):
    metrics = {
        "AdrActCnt": 7 * RAMP,
        "CapMrktCurUSD": 1e8 * price * (RAMP + 9),
        "CapMrktEstUSD": 1e6 * price * (RAMP + 9),
        "HashRate": 3 * RAMP,
        "PriceUSD": price * (RAMP + 9),
        "ReferenceRateUSD": price * (RAMP + 8),
        "volume_reported_spot_usd_1d": 1e5 * RAMP,
    }
    return pd.DataFrame(metrics, DAYS)


def french(heading):
    rows = "".join(f"{day:%Y%m%d},   0.50\r\n" for day in DAYS[:30])
    return f"Made up.\r\n\r\n,{heading}\r\n{rows}\r\nCopyright\r\n".encode()


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("factors.CSV", content)
    return buffer.getvalue()


def files():
    chart = "".join(f"{day},{n / 10}\n" for day, n in zip(DAYS, RAMP, strict=True))
    answers = {
        f"/github/{ETHER_ARCHIVE}": table("time", BlkSizeMeanByte=500 * RAMP),
        "/blockchain/avg-block-size?timespan=all&sampled=false&format=csv": chart.encode(),
        "/french/F-F_Research_Data_5_Factors_2x3_daily_CSV.zip": zipped(french("Mkt-RF")),
        MOMENTUM: zipped(french("Mom")),
    }
    for code, level in FRED.items():
        values = np.where(RAMP == 15, np.nan, level * RAMP)
        answers[f"/fred/fredgraph.csv?id={code}"] = table("observation_date", **{code: values})
    return answers


class Reply(NamedTuple):
    status: int = 200
    body: bytes = b""
    headers: dict | None = None


SILENCE = Reply(status=0)


def json_reply(content, status=200):
    return Reply(status, json.dumps(content).encode(), {"Content-Type": "application/json"})


class Clock:
    """Stands in for the time module. Only sleeping moves it on."""

    time = staticmethod(time.time)

    def __init__(self):
        self.now = 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


class Server(ThreadingHTTPServer):
    """Serves ``files`` by address and ``coins`` through the API.

    ``interfere`` takes an address, and may return a reply in place of the true one.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files = files()
        self.coins = {"btc": coin(4000), "eth": coin(200), "ltc": coin(5)}
        self.interfere = lambda address: None
        self.longest_page = 10_000
        self.clock = Clock()
        self.asked = []
        self.times = []
        self.closing = threading.Event()

    def reply(self, address):
        self.asked.append(address)
        self.times.append(self.clock.now)
        if reply := self.interfere(address):
            return reply
        url = urlsplit(address)
        if url.path == "/coinmetrics/timeseries/asset-metrics":
            return self.asset_metrics(dict(parse_qsl(url.query)))
        return Reply(body=self.files[address]) if address in self.files else Reply(404)

    def asset_metrics(self, query):
        if query["assets"] not in self.coins:
            return json_reply({"error": {"type": "bad_parameter"}}, 400)
        metrics = query["metrics"].split(",")
        values = self.coins[query["assets"]].filter(metrics)
        if values.shape[1] < len(metrics) and query.get("ignore_unsupported_errors") != "true":
            return json_reply({"error": {"type": "bad_parameter"}}, 400)
        start = int(query.get("next_page_token", 0))
        stop = start + min(int(query.get("page_size", 100)), self.longest_page)
        rows = [
            {"asset": query["assets"], "time": f"{day:%Y-%m-%d}T00:00:00.000000000Z"}
            | {name: None if np.isnan(value) else str(value) for name, value in row.items()}
            for day, row in values[start:stop].to_dict("index").items()
        ]
        more = {"next_page_token": str(stop)} if stop < len(values) else {}
        return json_reply({"data": rows} | more)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        reply = self.server.reply(self.path)
        if reply is SILENCE:
            self.server.closing.wait()
            return
        self.send_response(reply.status)
        for name, value in ({"Content-Length": len(reply.body)} | (reply.headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, *_):
        pass


class YFRateLimitError(Exception):
    pass


class Ticker:
    def __init__(self, symbol):
        self.level = YAHOO[symbol]

    def history(self, period, *, auto_adjust, timeout):
        days = DAYS.tz_localize("America/New_York").rename("Date")
        bars = pd.DataFrame({"Open": 1.0, "Close": self.level * RAMP, "Adj Close": 2.0}, days)
        return bars if period == "max" else bars.tail(5)
