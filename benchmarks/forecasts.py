"""The default NHPG against GARCH(1,1)-t, out of sample.

uv run python benchmarks/forecasts.py majors|others|paper
"""

import sys
import time

import pandas as pd
from vendor import PAPER, PAPER_SPAN, closes, coin, financial_covariates

import cryptobayes as cb

START = "2019-11-17"
OTHERS = "LTC ADA DASH ZEC BAT ZRX OMG GNO BTM POWR STORJ ENJ LRC CVC PPT KNC BNT QASH DRGN DGD"


def majors():
    """Quarterly refits, at three horizons."""
    for name, first, end in (("btc", "2014", "2024-12-31"), ("eth", "2016-06", "2022-09-01")):
        model, began = cb.NHPG.from_prices(*coin(name), start=first), time.perf_counter()
        result = cb.backtest(model, START, end, horizons=(1, 7, 30), seed=1, progressbar=False)
        print(f"{name}, {time.perf_counter() - began:.0f} s", result, sep="\n", flush=True)


def others():
    """Yearly refits, one day ahead."""
    prices, X, rows = closes("cryptocompare"), financial_covariates(), {}
    for name in OTHERS.split():
        model = cb.NHPG.from_prices(prices[name], X, start="2018")
        result = cb.backtest(model, START, "2022-03-01", refit_every=365, seed=1, progressbar=False)
        rows[name] = result.tests.loc[1, "log_score", "garch_t"]
    table = pd.DataFrame(rows).T
    print(table.round(4), table["gain"].describe(), f"{(table['gain'] > 0).sum()} wins", sep="\n")


def paper():
    """The paper's 30 held-out days, given the covariates, under its model and the default."""
    for name in ("btc", "eth"):
        price, X = coin(name)
        for label, options in (("paper", PAPER), ("default", {})):
            fit = cb.NHPG.from_prices(price, X, **PAPER_SPAN, **options).fit(
                seed=1, sweeps=4, progressbar=False
            )
            paths = fit.forecast(30, X, seed=1).prices.quantile(
                [0.05, 0.5, 0.95], ("chain", "draw")
            )
            low, median, high = paths.to_numpy()
            real = price[paths["date"].to_numpy()]
            print(
                f"{name} {label}: day 30 {median[-1]:,.0f} ({low[-1]:,.0f} to {high[-1]:,.0f}), "
                f"real {real.iloc[-1]:,.0f}; mean error {(median / real - 1).abs().mean():.1%}; "
                f"{real.between(low, high).sum()} of 30 days inside",
                flush=True,
            )


if __name__ == "__main__":
    {each.__name__: each for each in (majors, others, paper)}[sys.argv[1]]()
