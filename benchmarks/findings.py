"""Whether the default NHPG's regimes and inclusion tables mean what a reader takes them to.

uv run python benchmarks/findings.py regimes|vix|walks|euro|breaks
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit
from vendor import FOLDER, bars, coin, financial_covariates

import cryptobayes as cb
from cryptobayes.parallel import run_all

# None of these was used to choose the defaults.
COINS = "LTC ADA DASH ZEC BAT ZRX OMG ENJ LRC KNC"
SHORT = {"draws": 250, "tune": 80, "chains": 2, "sweeps": 3, "cores": 1, "progressbar": False}


def each(function, tasks):
    return run_all(function, tasks, cores=None, progressbar=False, description="")


def short_fit(model, seed):
    with warnings.catch_warnings(action="ignore", category=cb.ConvergenceWarning):
        return model.fit(seed=seed, **SHORT)


def _regimes(price, start, end):
    fit = short_fit(cb.NHPG.from_prices(price, start=start, end=end), 1)
    realised = fit.model.sample.response.rolling(15, center=True).std()
    calm, wild = cb.durations(fit)["50%"]
    correlation = cb.regimes(fit, "smoothed")[1].corr(realised)
    return {"calm days": calm, "wild days": wild, "correlation": correlation}


def regimes():
    """How long the states last, and how the wild one follows 15-day realised volatility."""
    panel = bars("cryptocompare")
    tasks = {name: (panel[name]["close"], "2019-03", "2022-02") for name in COINS.split()}
    for name in ("btc", "eth"):
        for start, end in (("2019-03", "2022-02"), ("2022", "2024")):
            tasks[f"{name} from {start}"] = coin(name)[0], start, end
    print(pd.DataFrame(each(_regimes, list(tasks.values())), tasks).round(2).to_string())


def _with_vix(X, moves, seed):
    """Regimes of 2% and 4.5% a day. The VIX's z-score moves their log odds or their log scale."""
    rng = np.random.default_rng(seed)
    vix = np.log(X["vix"])
    z = ((vix - vix.mean()) / vix.std()).shift(fill_value=0.0).to_numpy()
    towards_wild = 1.5 * z * (moves == "transition")
    wild = np.zeros(len(z), bool)
    for t in range(1, len(z)):
        staying = expit(3 + (towards_wild[t] if wild[t - 1] else -towards_wild[t]))
        wild[t] = wild[t - 1] == (rng.random() < staying)
    scale = np.where(wild, 0.045, 0.02) * np.exp(0.3 * z * (moves == "scale"))
    price = pd.Series(np.exp(np.cumsum(scale * rng.standard_t(6, len(z)))), X.index)
    table = cb.inclusion(short_fit(cb.NHPG.from_prices(price, X), seed))["probability"].unstack(0)
    idle = table.loc[X.columns.drop("vix")].mean()
    return {**table.loc["vix"].add_prefix("vix in "), **idle.add_prefix("idle in ")}


def vix(sets=6):
    """Six simulated years in which the real VIX matters, beside four idle trending covariates."""
    X = financial_covariates().loc["2017":"2022", ["vix", "eur", "jpy", "gold", "oil"]]
    for moves in ("transition", "scale"):
        table = pd.DataFrame(each(_with_vix, [(X, moves, seed) for seed in range(sets)]))
        print(
            f"The VIX moves the {moves}",
            table.agg(["min", "mean", "max"]).round(2).to_string(),
            sep="\n",
        )


def _with_walks(price, start, end, seed):
    steps = np.random.default_rng(seed).normal(size=(len(price), 10))
    X = pd.DataFrame(steps.cumsum(axis=0), price.index).add_prefix("walk ")
    fit = short_fit(cb.NHPG.from_prices(price, X, start=start, end=end), seed)
    return cb.inclusion(fit)["probability"].unstack(0).loc[X.columns]


def walks(sets=5):
    """Ten random walks at a time, beside three years of Bitcoin or Ether."""
    spans = [("2017", "2019"), ("2021", "2023")]
    cases = [(coin(name)[0], *span) for name in ("btc", "eth") for span in spans] * sets
    table = pd.concat(each(_with_walks, [(*case, seed) for seed, case in enumerate(cases)]))
    print(len(table), "walks", table.agg(["mean", "max"]).round(2), (table > 0.9).mean(), sep="\n")


def euro():
    """Same-day changes on Bitcoin, where the weekend's calm can pass for an effect of the euro."""
    files = {"eur": "usd_eur", "jpy": "usd_jpy", "cny": "usd_cny", "russell": "russell2000"}
    files |= {name: name for name in ("sp500", "nasdaq", "dow", "oil", "gold", "vix", "eui")}
    series = {
        name: cb.read_series(FOLDER / "series" / f"{file}.csv") for name, file in files.items()
    }
    X = cb.align(series, dict.fromkeys(series, "pct"), start="2023")
    model = cb.NHPG.from_prices(coin("btc")[0], X, lag=0, start="2024", end="2025-06")
    print(model.fit(seed=1, progressbar=False))


def _with_break(price, change, seed):
    """Three real years, on which a covariate is planted whose slope changes halfway."""
    rng = np.random.default_rng(seed)
    returns = np.log(price).diff()["2020":"2022"]
    X = pd.DataFrame(rng.normal(size=(len(returns), 5)), returns.index, list("abcde"))
    slope = 0.005 + change * (returns.index >= "2021-07-01")
    model = cb.NHPG.from_prices(np.exp((returns + slope * X["a"].shift()).cumsum()), X)
    with warnings.catch_warnings(action="ignore", category=cb.ConvergenceWarning):
        return cb.changes(model, "2021-07-01", seed=seed, **SHORT)


def breaks(sets=10):
    """A change of 0.01 per sd in one slope, and then none."""
    price = coin("btc")[0]
    planted = pd.concat(each(_with_break, [(price, 0.01, seed) for seed in range(sets // 2)]))
    print(planted.loc["mean"].loc["a", ["probability", "per_unit"]].round(4))
    null = pd.concat(each(_with_break, [(price, 0.0, seed) for seed in range(sets)]))
    print(f"With no change, {(null['probability'] > 0.9).sum()} of {len(null)} pass 0.9.")


if __name__ == "__main__":
    {job.__name__: job for job in (regimes, vix, walks, euro, breaks)}[sys.argv[1]]()
