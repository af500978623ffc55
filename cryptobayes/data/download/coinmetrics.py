"""Coin Metrics' community API: its requests and pages, and a coin's columns in the panel."""

import json
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlencode

import pandas as pd

from cryptobayes.data.download.errors import NotOffered, Rejected
from cryptobayes.errors import InputError

# Faded coins are here too, since a panel of today's leaders would hold only winners.
COINS = (
    "1inch aave ada algo alpha ant bal bat bch bnb bsv btc btg comp cro crv cvc dash dcr dgb doge "
    "dot drgn elf eos etc eth ftt fun gas gno gnt grin ht icp knc ldo lend link loom lpt ltc maid "
    "mana mkr neo omg pay perp poly powr ppt qash qnt ren rep snt snx srm sushi trx uma uni vtc "
    "wtc xem xlm xmr xrp xtz xvg yfi zec zrx"
)
# The supply on the chain includes locked coins and is unknown for some chains, so the market cap
# is that of the circulating supply. The other is kept for the dates that have no estimate.
PANEL_COLUMNS = {
    "PriceUSD": "close",
    "volume_reported_spot_usd_1d": "volume",
    "CapMrktEstUSD": "market_cap",
    "AdrActCnt": "active_addresses",
    "CapMrktCurUSD": "onchain_value",
}
_METRICS = [*PANEL_COLUMNS, "HashRate"]
_PAGE_SIZE = 10_000  # the most that the API allows
_MAX_PAGES = 100


def fetch_metrics(get: Callable[[str], bytes], coin: str) -> pd.DataFrame:
    """All the pages of a coin's daily metrics, as text by ``time``. ``get`` answers a request."""
    query = {
        "assets": coin,
        "metrics": ",".join(_METRICS),
        "frequency": "1d",
        "page_size": _PAGE_SIZE,
        "paging_from": "start",
        # Otherwise one metric that the coin lacks, or that needs a key, fails the whole request.
        "ignore_unsupported_errors": "true",
        "ignore_forbidden_errors": "true",
    }
    rows = []
    for _ in range(_MAX_PAGES):
        page = _page(get, query)
        rows += page["data"]
        if not page.get("next_page_token"):
            return pd.DataFrame(rows, columns=["time", *_METRICS]).set_index("time")
        query["next_page_token"] = page["next_page_token"]
    raise InputError(f"The answer has more than {_MAX_PAGES} pages.")


def _page(get: Callable[[str], bytes], query: dict[str, object]) -> dict:
    try:
        page = json.loads(get(f"timeseries/asset-metrics?{urlencode(query)}"))
    except Rejected:
        if "next_page_token" in query:
            raise
        raise NotOffered("Coin Metrics does not offer it.") from None
    except json.JSONDecodeError:
        raise InputError("The answer is cut short, or is not JSON.") from None
    rows = page.get("data") if isinstance(page, dict) else None
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise InputError("The answer is not a table of Coin Metrics.")
    return page


def read_metrics(path: Path) -> pd.DataFrame:
    """A table of metrics by date. A stamp is the start of the UTC day that its row closes."""
    table = pd.read_csv(path, index_col="time")
    dates = pd.to_datetime(table.index, format="ISO8601", utc=True).tz_localize(None)
    return table.set_axis(dates.rename("date"))


def read_coin(path: Path) -> pd.DataFrame:
    """A coin's rows of the panel, from its table of metrics."""
    table = read_metrics(path).reindex(columns=list(PANEL_COLUMNS)).rename(columns=PANEL_COLUMNS)
    table = table.dropna(subset="close")
    if table.empty:
        raise NotOffered("Coin Metrics gives no prices for it.")
    return table


def with_panel_columns(stored: pd.DataFrame) -> pd.DataFrame:
    """A coin's stored rows. In files without ``onchain_value``, ``market_cap`` holds just that."""
    if "onchain_value" not in stored:
        stored = stored.rename(columns={"market_cap": "onchain_value"})
    return stored.reindex(columns=list(PANEL_COLUMNS.values()))
