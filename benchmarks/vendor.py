"""The real data that the benchmarks read, from a folder beside the repository."""

from pathlib import Path

import cryptobayes as cb

FOLDER = Path(__file__).parents[2] / "shared" / "data"
PAPER = {"response": "log_price", "own_history": False, "tails": "normal"}
PAPER_SPAN = {"start": "2017-01-01", "end": "2019-10-17"}


def coin(name):
    """The price and the paper's 14 covariates, for "btc" or "eth"."""
    series = FOLDER / "series"
    return cb.read_series(series / f"{name}_usd.csv"), cb.regime_covariates(series, name)


def financial_covariates():
    """The 12 covariates that belong to no coin."""
    return coin("btc")[1].drop(columns=["hash", "block"])


def bars(panel):
    """A panel's bars by coin, on the days on which it had a price."""
    market = cb.read_market(FOLDER / "panels" / f"{panel}.parquet")
    coins = market[market["close"] > 0].set_index("date").groupby("asset", observed=True)
    return {name: rows[["high", "low", "close", "volume"]] for name, rows in coins}


def closes(panel):
    """A panel's closing prices, with a column per coin."""
    market = cb.read_market(FOLDER / "panels" / f"{panel}.parquet")
    prices = market.pivot(index="date", columns="asset", values="close")
    return prices.where(prices > 0)
