import socket
import sys
import threading
from types import SimpleNamespace

import pytest

from cryptobayes.data.download import folder, sources, transfer, update
from tests.data.download.server import DAYS, Server, Ticker, YFRateLimitError


@pytest.fixture
def server(monkeypatch):
    """Every source is this loopback server or a stand-in, and no other address resolves."""
    server = Server()
    resolve = socket.getaddrinfo

    def only_ours(host, port, *arguments, **options):
        if (host, port) != server.server_address:
            pytest.fail(f"A test asked for {host}:{port}.")
        return resolve(host, port, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_ours)
    monkeypatch.setenv("no_proxy", "*")
    for source in sources.ADDRESSES:
        address = f"http://127.0.0.1:{server.server_port}/{source}/"
        monkeypatch.setitem(sources.ADDRESSES, source, address)
    exceptions = SimpleNamespace(YFRateLimitError=YFRateLimitError)
    yfinance = SimpleNamespace(Ticker=Ticker, exceptions=exceptions)
    monkeypatch.setitem(sys.modules, "yfinance", yfinance)
    monkeypatch.setattr(folder, "COINS", "btc eth ltc")
    monkeypatch.setattr(update, "first_open_day", lambda: DAYS[-1])
    monkeypatch.setattr(transfer, "time", server.clock)
    monkeypatch.setattr("urllib3.util.retry.time", server.clock)
    thread = threading.Thread(target=server.serve_forever, args=(0.005,))
    thread.start()
    yield server
    server.closing.set()
    server.shutdown()
    server.server_close()
    thread.join()
