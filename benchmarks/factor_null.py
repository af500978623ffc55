"""What is found in real panels whose alphas have been removed, and whether a planted one is.

Each 30-day block's pooled slopes are subtracted from its returns, and the periods are then drawn
with replacement. A random characteristic is tried in Γβ on the real returns, because removing the
slopes also takes variance from the real characteristics alone.

Usage: factor_null.py alpha|size|beta|beta_size [replicates]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from factor_data import PANELS, real_panel

import cryptobayes as cb
from cryptobayes.data.panel.cross_sections import CrossSections

QUIET = {"cores": 1, "progressbar": False}
CHAINS = {"draws": 150, "tune": 100, "chains": 2, "sweeps": 1}
PLANTED = {"daily": 0.008, "weekly": 0.06}


def without_alphas(panel: cb.Panel) -> cb.Panel:
    returns = panel.returns.copy()
    block = (panel.dates - panel.dates[0]).days // 30
    for rows in pd.Series(returns).groupby(block[panel.periods]).indices.values():
        Z = panel.instruments[rows]
        returns[rows] -= Z @ np.linalg.lstsq(Z.T @ Z, Z.T @ returns[rows], 1e-10)[0]
    return panel.with_returns(returns)


def resampled(panel: cb.Panel, rng: np.random.Generator) -> cb.Panel:
    return with_noise(panel, rng, rng.integers(len(panel.dates), size=len(panel.dates)))


def with_noise(panel: cb.Panel, rng: np.random.Generator, periods: np.ndarray) -> cb.Panel:
    """Those periods, in which `fb_likes`, which has too little data, becomes the group "random"."""
    index = np.concatenate([np.arange(*panel.bounds[t : t + 2]) for t in periods])
    whole = panel.contents
    column = panel.characteristics.index("fb_likes")
    rows = whole.sections.used.take(index)
    rows = rows._replace(date=panel.dates.to_numpy().repeat(np.diff(panel.bounds)[periods]))
    rows.instruments[:, 1 + column] = rng.uniform(-0.5, 0.5, len(index))
    rows.observed[:, column] = True
    groups = panel.groups | {"social": panel.groups["social"][1:], "random": ("fb_likes",)}
    sections = CrossSections(rows, rows.take(slice(0)))
    return cb.Panel._of(
        whole._replace(sections=sections, returns=panel.returns[index], groups=groups)
    )


def probabilities(model: cb.IPCA, rng: np.random.Generator) -> pd.Series:
    with warnings.catch_warnings(action="ignore", category=cb.ConvergenceWarning):
        return cb.inclusion(model.fit(**CHAINS, **QUIET, seed=rng))["probability"]


def findings(panel: cb.Panel, rng: np.random.Generator, draws: int) -> tuple[pd.Series, pd.Series]:
    model = cb.IPCA(panel, 8)
    probability = probabilities(model, rng)
    test = cb.bootstrap_test(model.least_squares(), draws=draws, **QUIET, seed=rng)
    return probability, test.p_value


def alpha_study(vendor: str, frequency: str, replicates: int) -> pd.Series:
    rng = np.random.default_rng(1)
    null = without_alphas(real_panel(vendor, frequency))
    models = (cb.IPCA(resampled(null, rng), 8) for _ in range(replicates))
    alpha = np.array([probabilities(model, rng)["alpha"] for model in models])
    panel = resampled(null, rng)
    skewness = panel.instruments[:, 1 + panel.characteristics.index("rskew")]
    probability, p_value = findings(
        panel.with_returns(panel.returns + PLANTED[frequency] * skewness), rng, 99
    )
    figures = {
        "replicates": replicates,
        "alpha groups": alpha.size,
        "share above 0.9": (alpha > 0.9).mean(),
        "mean probability": alpha.mean(),
        "planted, probability": probability["alpha", "speculative"],
        "planted, p": p_value["speculative"],
    }
    return pd.Series(figures, name=f"{vendor} {frequency}")


def size_study(vendor: str, frequency: str, replicates: int) -> pd.Series:
    """Least squares still finds a small alpha once the slopes are gone, so that is removed too."""
    rng = np.random.default_rng(1)
    null = without_alphas(real_panel(vendor, frequency))
    left = cb.IPCA(null, 8).least_squares()
    null = null.with_returns(
        null.returns - left.model.design.instruments @ left.gamma_alpha.to_numpy()
    )
    fits = (cb.IPCA(resampled(null, rng), 8).least_squares() for _ in range(replicates))
    p = pd.DataFrame([cb.bootstrap_test(fit, draws=19, seed=rng, **QUIET).p_value for fit in fits])
    overall = p["(all)"]
    groups = p.drop(columns="(all)").to_numpy()
    figures = {"replicates": replicates, "groups": groups.size}
    for level in (0.05, 0.1):
        figures[f"groups with p <= {level}"] = (groups <= level).mean()
        figures[f"overall tests with p <= {level}"] = (overall <= level).mean()
    return pd.Series(figures, name=f"{vendor} {frequency}")


def beta_study(vendor: str, frequency: str, replicates: int) -> pd.Series:
    rng = np.random.default_rng(1)
    panel = real_panel(vendor, frequency)
    panels = (with_noise(panel, rng, np.arange(len(panel.dates))) for _ in range(replicates))
    found = [probabilities(cb.IPCA(each, 8), rng)["beta", "random"] for each in panels]
    return pd.Series(found, name=f"{vendor} {frequency}")


def beta_size_study(vendor: str, frequency: str, replicates: int) -> pd.Series:
    rng = np.random.default_rng(1)
    panel = real_panel(vendor, frequency)
    p = []
    for _ in range(replicates):
        noisy = with_noise(panel, rng, np.arange(len(panel.dates)))
        # One group for all the rest leaves too few instruments to test, which saves its draws.
        rest = tuple(name for name in noisy.characteristics if name != "fb_likes")
        groups = {"random": ("fb_likes",), "rest": rest}
        fit = cb.IPCA(cb.Panel._of(noisy.contents._replace(groups=groups)), 8).least_squares()
        p.append(cb.bootstrap_test(fit, "beta", draws=19, seed=rng, **QUIET).p_value["random"])
    figures = {
        "replicates": replicates,
        "p <= 0.05": np.less_equal(p, 0.05).sum(),
        "mean": np.mean(p),
    }
    return pd.Series(figures, name=f"{vendor} {frequency}")


STUDIES = {
    "alpha": alpha_study,
    "size": size_study,
    "beta": beta_study,
    "beta_size": beta_size_study,
}


if __name__ == "__main__":
    study = STUDIES[sys.argv[1]]
    replicates = int(sys.argv[2]) if len(sys.argv) > 2 else 8
    for vendor, frequency in PANELS:
        # A weekly panel's fits are cheaper.
        table = study(vendor, frequency, replicates * (2 if frequency == "weekly" else 1))
        print(table.round(3), flush=True)
