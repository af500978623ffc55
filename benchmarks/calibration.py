"""Simulation-based calibration of the three models.

    uv run python benchmarks/calibration.py [replications] [model ...]

Each replication draws parameters from the prior, simulates data and fits them. If the sampler is
exact, the rank of each true value among the posterior draws is uniform, and terms given an
inclusion probability near p are truly in about p of the time.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy import stats

import cryptobayes as cb
from cryptobayes.parallel import run_all

DRAWS = 99  # for ranks, thinned from ten times as many
RANK_BINS = 10
EDGES = [0, 0.1, 0.3, 0.5, 0.7, 0.9, 1]


def models():
    """Small data and moderate priors, so that probabilities spread between 0 and 1."""
    market = cb.simulate_market(seed=0)
    price, X = market.price[:150], market.covariates
    regime_priors = cb.NHPGPriors(
        intercept_sd=0.2, mean_slab_sd=0.25, variance_shape=2, variance_scale=1, scale_sd=0.1,
        transition_intercept_sd=1.5, stay_days=8,
    )  # fmt: skip
    factor_priors = cb.IPCAPriors(
        alpha_slab_sd=0.08, beta_slab_sd=0.06, beta_dof=4, variance_shape=3, variance_scale=2
    )
    return {
        "Logit": cb.Logit.from_prices(price, X, priors=cb.LogitPriors(intercept_sd=1, slab_sd=0.5)),
        "NHPG": cb.NHPG.from_prices(price, X, priors=regime_priors),
        "IPCA": cb.IPCA(market.panel.window(end="2022-02-10"), 2, priors=factor_priors),
    }


def replicate(model, seed):
    """The true values' ranks, and each term's probability beside whether it is truly in."""
    rng = np.random.default_rng(seed)
    simulated, truth = model.simulate(seed=rng)
    with warnings.catch_warnings(action="ignore", category=cb.ConvergenceWarning):
        fit = simulated.fit(10 * DRAWS, tune=100, chains=1, sweeps=1, seed=rng, progressbar=False)
    # The truth's states are in order of σ, and so the draws' must be, one by one.
    posterior = simulated.derive(fit.posterior).isel(chain=0, draw=slice(None, None, 10))
    ranks = {}
    # IPCA's normalised loadings are aligned to the draws, so the truth has no rank among them.
    names = ["logit_coefficient", "mean_coefficient", "transition_coefficient", "scale_coefficient"]
    for name in (name for name in [*names, *model.headline] if name in truth):
        below, ties = (posterior[name] < truth[name]), (posterior[name] == truth[name])
        values = np.ravel(below.sum("draw") + rng.integers(ties.sum("draw") + 1))
        ranks |= {f"{name}[{i}]": rank for i, rank in enumerate(values)}
    draw = {rv.name: np.array(truth[rv.name]) for rv in simulated.pymc.free_RVs}
    ranks["loglik"] = int((posterior["loglik"] < np.nansum(simulated.log_densities(draw))).sum())
    really_in = np.concatenate([truth[equation.indicator] for equation in model.equations])
    return ranks, cb.inclusion(fit)[["probability"]].assign(really_in=really_in)


def main(replications, names):
    for name, model in models().items():
        if names and name not in names:
            continue
        tasks = [(model, seed) for seed in range(replications)]
        results = run_all(replicate, tasks, cores=None, progressbar=False, description=name)
        ranks, terms = zip(*results, strict=True)
        bins = pd.DataFrame(ranks) * RANK_BINS // (DRAWS + 1)
        p = bins.apply(lambda x: stats.chisquare(np.bincount(x, minlength=RANK_BINS)).pvalue)
        print(
            f"\n{name}: {replications} replications, {len(p)} quantities, {(p < 0.05).sum()} with "
            f"p < 0.05; the lowest is {p.min():.4f} ({p.idxmin()}), or "
            f"{min(1, p.min() * len(p)):.2f} after Bonferroni's correction"
        )
        terms = pd.concat(terms)
        groups = terms.groupby(pd.cut(terms["probability"], EDGES, include_lowest=True))
        print(groups.mean().assign(terms=groups.size()).round(3).to_string(), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500, sys.argv[2:])
