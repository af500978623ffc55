"""The default NHPG against GARCH(1,1)-t, out of sample.

uv run python benchmarks/forecasts.py selection|majors|others|paper
"""

import sys

import pandas as pd
from vendor import PAPER, PAPER_SPAN, bars, coin

import cryptobayes as cb

VALIDATION = "BCH GTO MCO PAY MDA MKR NMR ELF AST ITC"
OTHERS = "LTC ADA DASH ZEC BAT ZRX OMG GNO BTM POWR STORJ ENJ LRC CVC PPT KNC BNT QASH DRGN DGD"
YEARLY = {"refit_every": 365, "seed": 1, "progressbar": False}


def selection():
    """Candidate defaults, trained on 2018 to 2020 and scored up to February 2022."""
    panel = bars("cryptocompare")
    prices = [coin("btc")[0], coin("eth")[0], *(panel[name] for name in VALIDATION.split())]
    brief_states = cb.NHPGPriors(transition_intercept_sd=1.5)
    candidates = {
        "brief states, no scale equation": {"scale": "volatility", "priors": brief_states},
        "one state": {"states": 1, "priors": cb.NHPGPriors(scale_sd=0.15)},
        "regimes (default)": {},
    }
    brief = {"refit_every": None, "draws": 100, "sweeps": 3, "seed": 1, "progressbar": False}
    for name, options in candidates.items():
        models = (cb.NHPG.from_prices(price, start="2018", **options) for price in prices)
        results = (cb.backtest(model, "2021", "2022-02", **brief) for model in models)
        gains = pd.Series([result.gains()["garch_t"].mean() for result in results])
        print(f"{name}: {gains.mean():+.3f}, {(gains > 0).sum()} wins", flush=True)


def majors():
    """Yearly refits, at three horizons."""
    for name, first in (("btc", "2014"), ("eth", "2016-06")):
        model = cb.NHPG.from_prices(coin(name)[0], start=first)
        result = cb.backtest(model, "2022-03-01", "2024-12-31", horizons=(1, 7, 30), **YEARLY)
        print(name, result, sep="\n", flush=True)


def others():
    """Twenty coins with their bars: yearly refits, one day ahead."""
    panel = bars("cryptocompare")
    rows = {}
    for name in OTHERS.split():
        model = cb.NHPG.from_prices(panel[name], start="2018")
        result = cb.backtest(model, "2019-11-17", "2022-03-01", **YEARLY)
        rows[name] = result.tests.loc[1, "log_score", "garch_t"].to_dict()
        rows[name]["r_hat"] = result.refits.max()
    table = pd.DataFrame(rows).T
    print(table.round(4), table["gain"].describe(), f"{(table['gain'] > 0).sum()} wins", sep="\n")


def paper():
    """The paper's 30 held-out days under its model, given the covariates."""
    for name in ("btc", "eth"):
        price, X = coin(name)
        model = cb.NHPG.from_prices(price, X, **PAPER_SPAN, **PAPER)
        fit = model.fit(seed=1, sweeps=4, progressbar=False)
        paths = fit.forecast(30, X, seed=1).prices.quantile([0.05, 0.5, 0.95], ("chain", "draw"))
        low, median, high = paths.to_numpy()
        real = price[paths["date"].to_numpy()]
        print(
            f"{name}: day 30 {median[-1]:,.0f} ({low[-1]:,.0f} to {high[-1]:,.0f}), "
            f"real {real.iloc[-1]:,.0f}; mean error {(median / real - 1).abs().mean():.1%}; "
            f"{real.between(low, high).sum()} of 30 days inside",
            flush=True,
        )


if __name__ == "__main__":
    {each.__name__: each for each in (selection, majors, others, paper)}[sys.argv[1]]()
