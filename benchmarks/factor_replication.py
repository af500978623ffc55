"""The paper's tables and figures on a real panel.

Usage: factor_replication.py daily|weekly FOLDER_FOR_FIGURES [vendor]
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import pandas as pd
from factor_data import default_fit, equity_factors

import cryptobayes as cb

START = "2020-03-01"
DRAWS = 199
QUIET = {"cores": 1, "progressbar": False}
CLASSICAL = {"draws": DRAWS, "posterior": False, "seed": 1, **QUIET}
SHORT_CHAINS = {"draws": 300, "tune": 80, "chains": 2, "sweeps": 2}
BOTH = CLASSICAL | {"posterior": SHORT_CHAINS}


def show(title: str, table: pd.DataFrame | pd.Series) -> None:
    print(f"\n{title} [{time.process_time():.0f} s]\n{table.round(3).to_string()}", flush=True)


def performance(bayes: cb.Fit, classic: cb.LeastSquares) -> None:
    model = bayes.model
    table = cb.compare_factor_models(model, START, **QUIET)
    show("Table 2, %", 100 * table["r_squared"].unstack(["sample", "measure"]))
    show("Table 2, t", table["t"].unstack(["sample", "measure"]))
    show(
        "Bayesian R², %",
        100 * cb.r_squared(bayes).draws.quantile([0.05, 0.5, 0.95], ["chain", "draw"]).to_pandas(),
    )
    show("Table 3", cb.pure_alpha(model, START).table)
    quartiles = cb.r_squared_by_quartile(classic, ["size", "ivol", "bidask", "max30"])["estimate"]
    show("Table 6, %", 100 * quartiles.unstack(["measure", "quartile"]))


def tests(bayes: cb.Fit) -> None:
    model = bayes.model
    probability = cb.inclusion(bayes)["probability"]
    alpha = cb.significance(model, "alpha", **BOTH).xs("alpha", level="equation")
    show("Table 4, p", alpha["p_value"].unstack("factors", sort=False))
    by_factors = alpha["probability"].unstack("factors", sort=False)
    show("Table 4, probability", by_factors.assign(default=probability["alpha"]))
    show("Any mispricing", cb.mispricing(bayes))
    beta = cb.significance(model, "beta", factors=[8], **CLASSICAL).loc[8, ["p_value", "share"]]
    show("Table 5", beta.assign(probability=probability))
    joint = replace(model, observed=equity_factors())
    delta = cb.significance(joint, "delta", factors=[8], **BOTH)
    show("Table 7", delta[["p_value", "probability"]])


def factors(classic: cb.LeastSquares, prefix: str) -> None:
    managed = cb.managed_portfolios(classic)
    cb.plot_managed_portfolios(managed).savefig(f"{prefix}-managed.png")
    marginal = managed["estimate"].xs("marginal R²").unstack().drop("constant")
    show("Figure 5", marginal.agg(["idxmax", "max"]).T.assign(market=marginal.loc["market"]))
    spanning = cb.spanning(classic, equity_factors())
    show("Table 8, p", spanning["p_value"].dropna().unstack())
    show("Table 8, adjusted R²", spanning["estimate"].xs("adjusted R²", level="term"))
    rolling = cb.rolling_spanning(classic, equity_factors(), step=14)
    nearest = list(marginal.loc["market"].nlargest(2).index)
    cb.plot_rolling_spanning(rolling, ["MKT", "HML"], nearest).savefig(f"{prefix}-spanning.png")


def over_time(model: cb.IPCA, prefix: str) -> None:
    table = cb.rolling_significance(model, step=91, **BOTH | {"draws": 99})
    for equation in ("alpha", "beta"):
        part = table.xs(equation, level="equation", drop_level=False)
        show(f"Rolling {equation}, p", part["p_value"].unstack("date"))
        show(f"Rolling {equation}, probability", part["probability"].unstack("date"))
        cb.plot_rolling_tests(table, equation).savefig(f"{prefix}-{equation}.png")


if __name__ == "__main__":
    frequency, folder, vendor = [*sys.argv[1:], "cryptocompare"][:3]
    bayes = default_fit(vendor, frequency)
    prefix = str(Path(folder) / f"factors-{frequency}")
    classic = bayes.model.least_squares()
    factors(classic, prefix)
    performance(bayes, classic)
    tests(bayes)
    over_time(bayes.model, prefix)
