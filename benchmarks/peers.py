"""Effective samples per second, beside other samplers of the same posterior, on one core each.

    uv run python benchmarks/peers.py [path of an Rscript that has BoomSpikeSlab]

The figure is the lowest ESS over the indicators that move, σ and the expected returns, per second
of processor time. Warm-up counts, and compilation does not.
"""

import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import nutpie
import pymc as pm
import xarray as xr
from threadpoolctl import threadpool_limits
from vendor import FOLDER, PAPER_SPAN, coin

import cryptobayes as cb
from cryptobayes.models.convergence import mixing

BOOM = """
library(BoomSpikeSlab)
d <- as.matrix(read.table("data")); y <- d[, 1]; x <- d[, -1]; p <- ncol(x)
prior <- SpikeSlabGlmPriorDirect(rep(0, p), diag(c(1 / 25, rep(1, p - 1))),
                                 prior.inclusion.probabilities = c(1, rep(0.5, p - 1)))
class(prior) <- c(class(prior), "SpikeSlabGlmPrior")
spent <- system.time(fit <- logit.spike(y ~ x - 1, niter = 21000, prior = prior, ping = 0, seed = 1,
                                        sampler.weights = c(DA = 1, RWM = 0, TIM = 0)))
write.table(1 * (fit$beta[-(1:1000), -1] != 0), "draws", row.names = FALSE, col.names = FALSE)
cat(spent[["user.self"]])
"""


def timed(run):
    began = time.process_time()
    return run(), time.process_time() - began


def ours(model, draws, sweeps):
    settings = {"chains": 1, "sweeps": sweeps, "seed": 1, "progressbar": False}
    model.fit(4, tune=1, **settings)
    return timed(lambda: model.fit(draws, tune=200, **settings).posterior)


def stock_pymc(model, draws):
    settings = {"chains": 1, "random_seed": 1, "quiet": True, "compute_convergence_checks": False}
    with model.pymc:
        indicators = [rv for rv in model.pymc.free_RVs if rv.dtype == "int64"]
        others = [rv for rv in model.pymc.free_RVs if rv not in indicators]
        steps = [pm.BinaryGibbsMetropolis(indicators), pm.NUTS(others)]
        pm.sample(4, tune=4, step=steps, **settings)
        idata, seconds = timed(lambda: pm.sample(draws, tune=500, step=steps, **settings))
    return model.derive(idata["posterior"].to_dataset()), seconds


def with_nutpie(model, draws):
    compiled = nutpie.compile_pymc_model(model.pymc)
    settings = {"draws": draws, "tune": 300, "chains": 1, "seed": 1, "progress_bar": False}
    idata, seconds = timed(lambda: nutpie.sample(compiled, **settings))
    return model.derive(idata["posterior"].to_dataset()), seconds


def boom(model, rscript):
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "data"), np.column_stack([model.events, model.design]))
        Path(folder, "run.R").write_text(BOOM)
        seconds = float(subprocess.check_output([rscript, "run.R"], cwd=folder).split()[-1])
        draws = np.loadtxt(Path(folder, "draws"))[None]
    return xr.Dataset({"logit_included": (("chain", "draw", "logit_candidate"), draws)}), seconds


def report(job, runs):
    """Print each sampler's rate, our ratio to it, and how far its means lie from ours."""
    first = next(iter(runs.values()))[0]
    names = [
        name for name in first if name.endswith("_included") or name in ("sigma", "expected_return")
    ]
    rates = []
    for sampler, (posterior, seconds) in runs.items():
        ess = min(mixing(posterior[n], binary=n.endswith("_included"))["ess"].min() for n in names)
        rates.append(ess / seconds)
        gap = max(
            np.nanmax(
                np.abs(posterior[n].to_numpy().mean((0, 1)) - first[n].to_numpy().mean((0, 1)))
                / first[n].to_numpy().std((0, 1))
            )
            for n in names
        )
        print(
            f"{job}, {sampler}: ESS {ess:,.0f} in {seconds:.1f} s = {rates[-1]:,.1f}/s; we are "
            f"{rates[0] / rates[-1]:.1f}x; means within {gap:.2f} posterior sd",
            flush=True,
        )


def main(rscript=None):
    price, X = coin("btc")
    logit = cb.Logit.from_prices(price, X, threshold=0.04, lag=0, own_history=False, **PAPER_SPAN)
    runs = {"ours": ours(logit, 20_000, 2), "stock PyMC": stock_pymc(logit, 5_000)}
    report("logit", runs | ({"BoomSpikeSlab": boom(logit, rscript)} if rscript else {}))

    regimes = cb.NHPG.from_prices(price, X, own_history=False, **PAPER_SPAN)
    report("NHPG", {"ours": ours(regimes, 5_000, 4), "stock PyMC": stock_pymc(regimes, 3_000)})
    off = cb.Selection(1)
    regimes = cb.NHPG.from_prices(
        price, X, priors=cb.NHPGPriors(mean=off, transition=off, mean_slab_sd=0.1), **PAPER_SPAN
    )
    report(
        "NHPG, no selection",
        {"ours": ours(regimes, 5_000, 2), "nutpie": with_nutpie(regimes, 1_000)},
    )

    market = cb.read_market(FOLDER / "panels" / "cryptocompare.parquet")
    panel = cb.build_panel(market, start="2018-04-01", end="2020-03-30")
    factors = cb.IPCA(panel, 3, priors=cb.IPCAPriors(alpha=off, beta=off))
    report(
        "IPCA, no selection", {"ours": ours(factors, 2_000, 2), "nutpie": with_nutpie(factors, 300)}
    )


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main(*sys.argv[1:])
