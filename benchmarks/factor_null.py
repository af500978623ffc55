"""What is found in real panels whose alphas have been removed, and whether a planted one is.

Each 30-day block's pooled slopes are subtracted from its returns, and the periods are then drawn
with replacement. A random characteristic joins the real ones. Usage: factor_null.py [replicates]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from factor_data import PANELS, real_panel

import cryptobayes as cb
from cryptobayes.data.cross_sections import CrossSections

QUIET = {"cores": 1, "progressbar": False}
CHAINS = {"draws": 150, "tune": 100, "chains": 2, "sweeps": 1}
PLANTED = {"daily": 0.008, "weekly": 0.06}


def without_alphas(panel: cb.Panel) -> cb.Panel:
    returns, block = panel.returns.copy(), (panel.dates - panel.dates[0]).days // 30
    for rows in pd.Series(returns).groupby(block[panel.periods]).indices.values():
        Z = panel.instruments[rows]
        returns[rows] -= Z @ np.linalg.lstsq(Z.T @ Z, Z.T @ returns[rows], 1e-10)[0]
    return panel.with_returns(returns)


def resampled(panel: cb.Panel, rng: np.random.Generator) -> cb.Panel:
    """The rows keep their ranks, and `fb_likes`, which has too little data, becomes noise."""
    periods = rng.integers(len(panel.dates), size=len(panel.dates))
    index = np.concatenate([np.arange(*panel.bounds[t : t + 2]) for t in periods])
    whole, column = panel._contents, panel.characteristics.index("fb_likes")
    rows = whole.sections.used.take(index)
    rows = rows._replace(date=panel.dates.to_numpy().repeat(np.diff(panel.bounds)[periods]))
    rows.instruments[:, 1 + column] = rng.uniform(-0.5, 0.5, len(index))
    rows.observed[:, column] = True
    groups = panel.groups | {"social": panel.groups["social"][1:], "random": ("fb_likes",)}
    sections = CrossSections(rows, rows.take(slice(0)))
    return cb.Panel._of(
        whole._replace(sections=sections, returns=panel.returns[index], groups=groups)
    )


def findings(panel: cb.Panel, rng: np.random.Generator, draws: int) -> tuple[pd.Series, pd.Series]:
    model = cb.IPCA(panel, 8)
    with warnings.catch_warnings(action="ignore", category=cb.ConvergenceWarning):
        probability = cb.inclusion(model.fit(**CHAINS, **QUIET, seed=rng))["probability"]
    test = cb.bootstrap_test(model.least_squares(), draws=draws, **QUIET, seed=rng)
    return probability, test.p_value


def study(vendor: str, frequency: str, replicates: int) -> pd.Series:
    rng, null = np.random.default_rng(1), without_alphas(real_panel(vendor, frequency))
    results = [findings(resampled(null, rng), rng, 39) for _ in range(replicates)]
    probability, p = (pd.concat(each, axis=1) for each in zip(*results, strict=True))
    alpha, groups = probability.loc["alpha"].to_numpy(), p.drop("(all)").to_numpy()
    panel = resampled(null, rng)
    skewness = panel.instruments[:, 1 + panel.characteristics.index("rskew")]
    planted = findings(panel.with_returns(panel.returns + PLANTED[frequency] * skewness), rng, 99)
    figures = {
        "replicates": replicates,
        "alpha groups": alpha.size,
        "share above 0.9": (alpha > 0.9).mean(),
        "mean probability": alpha.mean(),
        "groups with p <= 0.05": (groups <= 0.05).mean(),
        "groups with p <= 0.10": (groups <= 0.1).mean(),
        "overall tests with p <= 0.05": (p.loc["(all)"] <= 0.05).mean(),
        "mean p of groups": groups.mean(),
        "random in beta, mean": probability.loc["beta", "random"].mean(),
        "random in beta, highest": probability.loc["beta", "random"].max(),
        "planted, probability": planted[0]["alpha", "speculative"],
        "planted, p": planted[1]["speculative"],
    }
    return pd.Series(figures, name=f"{vendor} {frequency}")


if __name__ == "__main__":
    replicates = int(sys.argv[1]) if len(sys.argv) > 1 else 12
    for vendor, frequency in PANELS:
        print(
            study(vendor, frequency, replicates * (1 + (frequency == "weekly"))).round(3),
            flush=True,
        )
