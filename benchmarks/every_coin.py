"""Short default fits and 365-day forecasts of every kind of coin.

    uv run python benchmarks/every_coin.py [CoinMarketCap coins] [seed]

It takes all the CryptoCompare coins, and a random sample of CoinMarketCap's. Each must give a sane
result or an InputError. The exit status is 1 if any does not.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from vendor import closes

import cryptobayes as cb
from cryptobayes.parallel import run_all

SHORT = {"draws": 100, "tune": 60, "chains": 2, "sweeps": 1, "cores": 1, "progressbar": False}


def examine(price, seed):
    """What came of one coin, and the figures that it was judged on."""
    try:
        with warnings.catch_warnings(action="error"):
            warnings.simplefilter("ignore", cb.ConvergenceWarning)
            fit = cb.NHPG.from_prices(price).fit(seed=seed, **SHORT)
            forecast = fit.forecast(365, seed=seed)
            tables = [forecast.summary(), forecast.prices, forecast.expected_shortfall(0.99)]
    except cb.InputError as error:
        return {"outcome": "refused", "why": str(error)}
    except Exception as error:
        return {"outcome": "CRASHED", "why": repr(error)}

    sizes = fit.model.sample.response.abs()
    sigma = fit.posterior["sigma"].median(["chain", "draw"]).to_numpy()
    totals = forecast.draws.cumsum("date").isel(date=[29, 364])
    month, year = np.ptp(totals.quantile([0.05, 0.95], ["chain", "draw"]).to_numpy(), axis=0)
    figures = {
        "lowest σ / median move": sigma.min() / sizes.median(),
        "highest σ / sd": sigma.max() / np.sqrt((sizes**2).mean()),
        "year's spread / month's": year / month,
    }
    outcome = "sane"
    if not all(np.isfinite(table).all(axis=None) for table in tables):
        outcome = "NOT FINITE"
    elif figures["lowest σ / median move"] < 0.02 or figures["highest σ / sd"] > 5:
        outcome = "OUT OF SCALE"
    return {"outcome": outcome, **figures}


def main(sampled=150, seed=0):
    panels = {
        "CryptoCompare": closes("cryptocompare"),
        "CoinMarketCap": closes("coinmarketcap").sample(sampled, axis=1, random_state=seed),
    }
    prices = {(key, name): panel[name].dropna() for key, panel in panels.items() for name in panel}
    tasks = [(price, seed) for price in prices.values()]
    rows = run_all(examine, tasks, cores=None, progressbar=sys.stdout.isatty(), description="Coins")
    table = pd.DataFrame(rows, pd.MultiIndex.from_tuples(prices, names=["panel", "coin"]))
    print(table.groupby(["panel", "outcome"]).size().to_string())
    print(table.describe(percentiles=[0.05, 0.5, 0.95]).round(2).to_string())
    print(table[table["outcome"] != "sane"].to_string(max_colwidth=120))
    return int(not table["outcome"].isin(["sane", "refused"]).all())


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
