"""The default NHPG against GARCH(1,1)-t, out of sample.

uv run python benchmarks/forecasts.py selection|majors|others|paper
"""

import itertools
import sys
import time

import pandas as pd
from vendor import PAPER, PAPER_SPAN, closes, coin, financial_covariates

import cryptobayes as cb

START = "2019-11-17"
VALIDATION = "XRP QTUM DOGE BTS GNT STORJ FUN ADX ARK OAX NXS VIA SBD CLOAK"
OTHERS = "LTC ADA DASH ZEC BAT ZRX OMG GNO BTM POWR STORJ ENJ LRC CVC PPT KNC BNT QASH DRGN DGD"


def selection():
    """Candidate defaults, on data before the test period only."""
    prices, X = closes("coinmarketcap"), financial_covariates()
    cases = [(coin("btc")[0], "2014", "2017-07-01"), (coin("eth")[0], "2016-06", "2018-07-01")]
    splits = itertools.cycle(["2018-10-01", "2019-01-01"])
    cases += [(prices[name], "2017-08", next(splits)) for name in VALIDATION.split()]
    general = cb.NHPGPriors().completed(response="level", own_history=True)
    candidates = {
        "student": {"X": X, "scale": "constant", "priors": general},
        "+ volatility scale": {"X": X, "priors": general},
        "+ tighter priors": {"X": X, "priors": cb.NHPGPriors(allow_for_persistence=False)},
        "+ persistence (default)": {"X": X},
        "no covariates": {},
    }
    brief = {"refit_every": None, "draws": 200, "sweeps": 2, "seed": 1, "progressbar": False}
    for name, options in candidates.items():
        gains = []
        for price, first, split in cases:
            model = cb.NHPG.from_prices(price, start=first, **options)
            gains.append(cb.backtest(model, split, "2019-11-16", **brief).gains()["garch_t"].mean())
        print(
            f"{name}: {pd.Series(gains).mean():+.3f}, {sum(g > 0 for g in gains)} wins", flush=True
        )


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
    {each.__name__: each for each in (selection, majors, others, paper)}[sys.argv[1]]()
