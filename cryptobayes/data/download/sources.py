"""Where each downloaded file comes from, on what terms, and how it gets our units."""

import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from cryptobayes.data.read.market import read_market
from cryptobayes.data.read.series import read_series
from cryptobayes.errors import InputError

TERMS = {
    "coinmetrics": "Coin Metrics community data: CC BY-NC 4.0, so give credit and make no "
    "commercial use. https://github.com/coinmetrics/data",
    "blockchain": "Blockchain.com charts: the site's terms apply. "
    "https://www.blockchain.com/api/charts_api",
    "fred": "FRED: free for personal use. Cite FRED and each series' owner; the VIX is Cboe's "
    "copyright. https://fred.stlouisfed.org/legal/",
    "yahoo": "Yahoo Finance, through the unofficial yfinance: for personal use only. "
    "https://github.com/ranaroussi/yfinance",
    "french": "Kenneth French's data library: copyright Eugene F. Fama and Kenneth R. French. "
    "https://mba.tuck.dartmouth.edu/pages/faculty/ken.french/",
}
ADDRESSES = {
    "coinmetrics": "https://raw.githubusercontent.com/coinmetrics/data/",
    "blockchain": "https://api.blockchain.info/charts/",
    "fred": "https://fred.stlouisfed.org/graph/",
    "french": "https://mba.tuck.dartmouth.edu/pages/faculty/ken.french/ftp/",
}
# Faded coins are here too, since a panel of today's leaders would hold only winners.
COINS = (
    "1inch aave ada algo alpha ant bal bat bch bnb bsv btc btg comp cro crv cvc dash dcr dgb doge "
    "dot drgn elf eos etc eth ftt fun gas gno gnt grin ht icp knc ldo lend link loom lpt ltc maid "
    "mana mkr neo omg pay perp poly powr ppt qash qnt ren rep snt snx srm sushi trx uma uni vtc "
    "wtc xem xlm xmr xrp xtz xvg yfi zec zrx"
)
# Later community files have no block sizes. This revision outlasts Ether's hash rate.
ARCHIVE = "bb118619424f0150edac7386910e420de90ad784"
# The revision, the coin, the metric, and a factor: Ether's hash rate goes from TH/s to GH/s.
_METRICS = {
    "btc_usd": ("master", "btc", "PriceUSD", 1),
    "eth_usd": ("master", "eth", "PriceUSD", 1),
    "btc_hashrate": ("master", "btc", "HashRate", 1),
    "eth_hashrate": ("master", "eth", "HashRate", 1000),
    "eth_blocksize": (ARCHIVE, "eth", "BlkSizeMeanByte", 1),
}
# The code and a power: FRED quotes the euro and the pound in dollars, and we quote the dollar.
_FRED = {
    "usd_eur": ("DEXUSEU", -1),
    "usd_gbp": ("DEXUSUK", -1),
    "usd_jpy": ("DEXJPUS", 1),
    "usd_cny": ("DEXCHUS", 1),
    "vix": ("VIXCLS", 1),
    "eui": ("WLEMUINDXD", 1),
}
_YAHOO = {
    "russell2000": "^RUT",
    "sp500": "^GSPC",
    "nasdaq": "^IXIC",
    "dow": "^DJI",
    "oil": "CL=F",
    "gold": "GC=F",
}
_FRENCH = ("F-F_Research_Data_5_Factors_2x3_daily", "F-F_Momentum_Factor_daily")
_PANEL_COLUMNS = {
    "time": "date",
    "PriceUSD": "close",
    "volume_reported_spot_usd_1d": "volume",
    "CapMrktCurUSD": "market_cap",
    "AdrActCnt": "active_addresses",
}


class NotOffered(InputError):
    """The source answered, and has no such data."""


class Item(NamedTuple):
    """One file to write. ``convert`` turns the answer to ``request`` into its content."""

    target: str
    source: str
    request: str
    convert: Callable[[Path], pd.DataFrame | bytes]


def fixed_items() -> Iterator[Item]:
    """The 18 series and the two factor files."""
    for name, (revision, coin, metric, factor) in _METRICS.items():
        convert = partial(_column, column=metric, date_column="time", factor=factor)
        yield Item(f"series/{name}.csv", "coinmetrics", f"{revision}/csv/{coin}.csv", convert)
    chart = "avg-block-size?timespan=all&sampled=false&format=csv"
    yield Item("series/btc_blocksize.csv", "blockchain", chart, _chart)
    for name, (code, power) in _FRED.items():
        convert = partial(_column, column=code, power=power)
        yield Item(f"series/{name}.csv", "fred", f"fredgraph.csv?id={code}", convert)
    for name, ticker in _YAHOO.items():
        yield Item(f"series/{name}.csv", "yahoo", ticker, partial(_column, column="Close"))
    for name in _FRENCH:
        yield Item(f"equity_factors/{name}.csv", "french", f"{name}_CSV.zip", _unzipped)


def coin_item(coin: str) -> Item:
    """One coin's share of the panel."""
    return Item(f".cache/{coin}.csv", "coinmetrics", f"master/csv/{coin}.csv", _coin)


def _whole(path: Path) -> Path:
    if not path.read_bytes().endswith(b"\n"):
        raise InputError("The answer is cut short, or is not a table.")
    return path


def _column(
    path: Path, column: str, date_column: str | None = None, factor: int = 1, power: int = 1
) -> pd.DataFrame:
    values = read_series(_whole(path), column, date_column=date_column, stamp="day")
    return (factor * values**power).to_frame("value")


def _chart(path: Path) -> pd.DataFrame:
    # The service does not promise a last line break, and a line without one may be cut short.
    path.write_bytes(path.read_bytes().rpartition(b"\n")[0])
    return read_series(path, stamp="day").to_frame("value")


def _coin(path: Path) -> pd.DataFrame:
    table = pd.read_csv(_whole(path), usecols=lambda name: name in _PANEL_COLUMNS, dtype="str")
    if "time" not in table:
        raise InputError("The answer is not a table of Coin Metrics.")
    table = table.rename(columns=_PANEL_COLUMNS).dropna(axis=1, how="all")
    if "close" not in table:
        raise NotOffered("Coin Metrics gives no prices for it.")
    columns = {name: name for name in table}
    market = read_market(table.dropna(subset="close").assign(asset="coin"), columns, stamp="day")
    return market.drop(columns="asset").set_index("date")


def _unzipped(path: Path) -> bytes:
    with zipfile.ZipFile(path) as archive:
        if len(names := archive.namelist()) != 1:
            raise InputError(f"The archive holds {len(names)} files, and should hold one.")
        return archive.read(names[0])
