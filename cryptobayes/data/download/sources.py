"""Where each downloaded file comes from, on what terms, and how it gets our units and dates."""

import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from cryptobayes.data.download.coinmetrics import read_coin, read_metrics
from cryptobayes.data.read.series import read_series
from cryptobayes.errors import InputError


class Provider(NamedTuple):
    """A source of data."""

    terms: str
    stale_after: int  # days: its usual delay in publishing, with room for holidays


SOURCES = {
    "coinmetrics": Provider(
        "Coin Metrics community data: CC BY-NC 4.0, so give credit and make no commercial use. "
        "https://docs.coinmetrics.io/api-reference",
        stale_after=5,
    ),
    "blockchain": Provider(
        "Blockchain.com charts: the site's terms apply. https://www.blockchain.com/api/charts_api",
        stale_after=7,
    ),
    "fred": Provider(
        "FRED: free for personal use. Cite FRED and each series' owner; the VIX is Cboe's "
        "copyright. https://fred.stlouisfed.org/legal/",
        stale_after=14,
    ),
    "yahoo": Provider(
        "Yahoo Finance, through the unofficial yfinance: for personal use only. "
        "https://github.com/ranaroussi/yfinance",
        stale_after=7,
    ),
    "french": Provider(
        "Kenneth French's data library: copyright Eugene F. Fama and Kenneth R. French. "
        "https://mba.tuck.dartmouth.edu/pages/faculty/ken.french/",
        stale_after=100,
    ),
}
ADDRESSES = {
    "coinmetrics": "https://community-api.coinmetrics.io/v4/",
    "github": "https://raw.githubusercontent.com/",
    "blockchain": "https://api.blockchain.info/charts/",
    "fred": "https://fred.stlouisfed.org/graph/",
    "french": "https://mba.tuck.dartmouth.edu/pages/faculty/ken.french/ftp/",
}
# Block sizes have left the free data. This revision of Coin Metrics' files outlasts Ether's mining.
ETHER_ARCHIVE = "coinmetrics/data/bb118619424f0150edac7386910e420de90ad784/csv/eth.csv"
MAX_BYTES = 100_000_000
_LAST_DAY_OF_ETHER_MINING = pd.Timestamp("2022-09-14")
_GIGA_PER_TERA = 1000
_YAHOO = {
    "russell2000": "^RUT",
    "sp500": "^GSPC",
    "nasdaq": "^IXIC",
    "dow": "^DJI",
    "oil": "CL=F",
    "gold": "GC=F",
}
_FRENCH = ("F-F_Research_Data_5_Factors_2x3_daily", "F-F_Momentum_Factor_daily")


class Item(NamedTuple):
    """One file to write."""

    target: str  # its path in the folder
    source: str  # a key of SOURCES
    request: str  # a coin, a ticker, or the rest of the host's address
    convert: Callable[[Path], pd.DataFrame | bytes]  # from the answer to the file's content
    mirror: str | None = None  # a key of ADDRESSES, if the source does not serve the file itself
    delay: int = 0  # days from the date that the source gives a value to the day it is known
    complete_on: pd.Timestamp | None = None  # for a series that has ended, the last date needed

    @property
    def host(self) -> str:
        """Who is asked."""
        return self.mirror or self.source


def fixed_items() -> Iterator[Item]:
    """The 18 series and the two factor files."""
    yield _metric_item("btc_usd", "btc", "PriceUSD")
    yield _metric_item("eth_usd", "eth", "PriceUSD")
    yield _metric_item("btc_hashrate", "btc", "HashRate")
    hash_rate = _metric_item("eth_hashrate", "eth", "HashRate", factor=_GIGA_PER_TERA)
    yield hash_rate._replace(complete_on=_LAST_DAY_OF_ETHER_MINING)
    yield Item(
        "series/eth_blocksize.csv",
        "coinmetrics",
        ETHER_ARCHIVE,
        partial(_metric, metric="BlkSizeMeanByte"),
        mirror="github",
        complete_on=_LAST_DAY_OF_ETHER_MINING,
    )
    chart = "avg-block-size?timespan=all&sampled=false&format=csv"
    yield Item("series/btc_blocksize.csv", "blockchain", chart, _chart)
    # FRED quotes the euro and the pound in dollars, and we quote the dollar.
    yield _fred_item("usd_eur", "DEXUSEU", inverted=True)
    yield _fred_item("usd_gbp", "DEXUSUK", inverted=True)
    yield _fred_item("usd_jpy", "DEXJPUS")
    yield _fred_item("usd_cny", "DEXCHUS")
    yield _fred_item("vix", "VIXCLS")
    # The index counts a whole American day's articles, which is not over at the coins' close.
    yield _fred_item("eui", "WLEMUINDXD")._replace(delay=1)
    for name, ticker in _YAHOO.items():
        yield Item(f"series/{name}.csv", "yahoo", ticker, partial(_column, column="Close"))
    for name in _FRENCH:
        yield Item(f"equity_factors/{name}.csv", "french", f"{name}_CSV.zip", _unzipped)


def coin_item(coin: str) -> Item:
    """One coin's share of the panel."""
    return Item(f".cache/{coin}.csv", "coinmetrics", coin, read_coin)


def _metric_item(name: str, coin: str, metric: str, factor: int = 1) -> Item:
    convert = partial(_metric, metric=metric, factor=factor)
    return Item(f"series/{name}.csv", "coinmetrics", coin, convert)


def _fred_item(name: str, code: str, inverted: bool = False) -> Item:
    convert = partial(_column, column=code, inverted=inverted)
    return Item(f"series/{name}.csv", "fred", f"fredgraph.csv?id={code}", convert)


def _check_whole(path: Path) -> None:
    if not path.read_bytes().endswith(b"\n"):
        raise InputError("The answer is cut short, or is not a table.")


def _metric(path: Path, metric: str, factor: int = 1) -> pd.DataFrame:
    _check_whole(path)
    table = read_metrics(path)
    if metric not in table or table[metric].isna().all():
        raise InputError(f"The answer has no {metric}.")
    return factor * table[metric].dropna().astype(float).to_frame("value")


def _column(path: Path, column: str, inverted: bool = False) -> pd.DataFrame:
    _check_whole(path)
    values = read_series(path, column, stamp="day")
    return (1 / values if inverted else values).to_frame("value")


def _chart(path: Path) -> pd.DataFrame:
    # The service does not promise a last line break, and a line without one may be cut short.
    whole_lines, _, _ = path.read_bytes().rpartition(b"\n")
    path.write_bytes(whole_lines)
    return read_series(path, stamp="day").to_frame("value")


def _unzipped(path: Path) -> bytes:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        if len(members) != 1:
            raise InputError(f"The archive holds {len(members)} files, and should hold one.")
        if members[0].file_size > MAX_BYTES:
            raise InputError(f"The archive unpacks to over the limit of {MAX_BYTES:,} bytes.")
        return archive.read(members[0])
