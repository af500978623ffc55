"""The regime paper's tables, its convergence and its placebo rates, on the real data.

uv run python benchmarks/regime_paper.py logit|regimes|elsewhere|placebo|spurious
"""

import sys
import time

import numpy as np
import pandas as pd
from vendor import PAPER, PAPER_SPAN, closes, coin, financial_covariates

import cryptobayes as cb
from cryptobayes.analysis.refits import fit_each

QUIET = {"progressbar": False}


def logit():
    for name in ("btc", "eth"):
        model = cb.Logit.from_prices(*coin(name), lag=0, own_history=False, **PAPER_SPAN)
        errors, inclusion = cb.logit_thresholds(model, seed=1, **QUIET)
        print(name, (100 * errors).round(1).T, inclusion.to_markdown(), sep="\n")


def two_seeds(name, model):
    """Fit twice with default settings; print how well the chains and the seeds agree."""
    began = time.perf_counter()
    fits = {seed: model.fit(seed=seed, **QUIET) for seed in (1, 2)}
    seconds, both = (time.perf_counter() - began) / 2, cb.compare_inclusion(fits)
    r_hat = max(
        fit.diagnostics.filter(regex="^(sigma|loglik)", axis=0)["r_hat"].max()
        for fit in fits.values()
    )
    print(
        f"{name}: loglik {float(fits[1].posterior['loglik'].mean()):.1f}, R-hat {r_hat:.3f}, seeds "
        f"differ by {(both[1] - both[2]).abs().max():.3f}, {seconds:.0f} s a fit, converged "
        f"{[fit.converged for fit in fits.values()]}",
        cb.modes(fits[1]).head(3).round(3).to_string(max_colwidth=70),
        sep="\n",
        flush=True,
    )
    return fits[1]


def regimes():
    fits = {}
    for name, start in (("btc", "2014"), ("btc", "2017"), ("eth", "2017")):
        model = cb.NHPG.from_prices(*coin(name), start=start, end=PAPER_SPAN["end"], **PAPER)
        fits[f"{name} {start}"] = two_seeds(f"{name} from {start}", model)
    print(cb.compare_inclusion(fits).to_markdown())


def elsewhere():
    """Coins and windows that played no part in designing the search."""
    prices, X = closes("cryptocompare"), financial_covariates()
    two_seeds("btc 2021-2023", cb.NHPG.from_prices(*coin("btc"), start="2021", end="2023", **PAPER))
    for name, start, end in (("LTC", "2019", "2021"), ("ADA", "2018-06", "2020-06")):
        model = cb.NHPG.from_prices(prices[name], X, start=start, end=end, **PAPER)
        two_seeds(f"{name} {start} to {end}", model)


def placebo(sets=25):
    """Independent random walks in place of the default logit's covariates."""
    rng = np.random.default_rng(1)
    for name in ("btc", "eth"):
        price, X = coin(name)
        walks = (0 * X + rng.normal(size=X.shape).cumsum(axis=0) for _ in range(sets))
        models = [cb.Logit.from_prices(price, each, threshold=0.04, **PAPER_SPAN) for each in walks]
        named = dict(enumerate(models))
        tables = pd.concat(fit_each(named, cb.inclusion, description=name, seed=1, **QUIET))
        probability = tables["probability"].drop(["season", "leverage"], level="term")
        print(name, f"{(probability > 0.9).mean():.1%} of {len(probability)}", flush=True)


def spurious():
    """The library's own placebo, on the paper's specification."""
    model = cb.NHPG.from_prices(*coin("btc"), **PAPER_SPAN, **PAPER)
    print(cb.placebo(model, 4, seed=1, **QUIET).summary())


if __name__ == "__main__":
    {each.__name__: each for each in (logit, regimes, elsewhere, placebo, spurious)}[sys.argv[1]]()
