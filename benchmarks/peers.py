"""Our speed beside other tools on the same job, on one core each.

    uv run python benchmarks/peers.py [--rscript PATH] [logit|nhpg|ipca|least_squares ...]

`--rscript` names an Rscript that has BoomSpikeSlab. A sampler's figure is its lowest ESS over the
indicators that move, σ, the expected returns and the systematic variances, per second of
processor time. Warm-up counts, and compilation does not.
"""

import argparse
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import nutpie
import peer_least_squares
import pymc as pm
import xarray as xr
from peer_models import sampled_factors, scanned_regimes
from threadpoolctl import threadpool_limits
from timing import timed
from vendor import FOLDER, PAPER_SPAN, coin

import cryptobayes as cb
from cryptobayes.models.fitting.convergence import mixing

OFF = cb.Selection(1)
READ = ("sigma", "expected_return")
BOOM = """
library(BoomSpikeSlab)
d <- as.matrix(read.table("data")); y <- d[, 1]; x <- d[, -1]; p <- ncol(x)
prior <- SpikeSlabGlmPriorDirect(rep(0, p), diag(c(1 / 25, rep(1, p - 1))),
                                 prior.inclusion.probabilities = c(1, rep(0.5, p - 1)))
class(prior) <- c(class(prior), "SpikeSlabGlmPrior")
spent <- system.time(fit <- logit.spike(y ~ x - 1, niter = 41000, prior = prior, ping = 0, seed = 1,
                                        sampler.weights = c(DA = 1, RWM = 0, TIM = 0)))
write.table(1 * (fit$beta[-(1:1000), -1] != 0), "draws", row.names = FALSE, col.names = FALSE)
cat(spent[["user.self"]])
"""


def ours(model, draws, sweeps):
    settings = {"chains": 1, "sweeps": sweeps, "seed": 1, "progressbar": False}
    model.fit(4, tune=1, **settings)
    fit, seconds = timed(model.fit, draws, tune=200, **settings)
    return fit.posterior, seconds


def stock_pymc(model, graph, draws):
    settings = {"chains": 1, "random_seed": 1, "quiet": True, "compute_convergence_checks": False}
    with graph:
        indicators = [rv for rv in graph.free_RVs if rv.dtype == "int64"]
        others = [rv for rv in graph.free_RVs if rv not in indicators]
        steps = [pm.BinaryGibbsMetropolis(indicators), pm.NUTS(others)]
        pm.sample(4, tune=4, step=steps, **settings)
        idata, seconds = timed(pm.sample, draws, tune=500, step=steps, **settings)
    return model.derive(idata["posterior"].to_dataset()), seconds


def with_nutpie(model, graph, draws):
    compiled = nutpie.compile_pymc_model(graph)
    settings = {"draws": draws, "tune": 300, "chains": 1, "seed": 1, "progress_bar": False}
    idata, seconds = timed(nutpie.sample, compiled, **settings)
    return model.derive(idata["posterior"].to_dataset()), seconds


def boom(model, rscript):
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "data"), np.column_stack([model.events, model.design]))
        Path(folder, "run.R").write_text(BOOM)
        seconds = float(subprocess.check_output([rscript, "run.R"], cwd=folder).split()[-1])
        draws = np.loadtxt(Path(folder, "draws"))[None]
    return xr.Dataset({"logit_included": (("chain", "draw", "logit_candidate"), draws)}), seconds


def judged(posterior):
    """The mean, its Monte Carlo error and the ESS of each quantity that counts."""
    names = [n for n in posterior if n.endswith("_included") or n in READ]
    if not names:  # With selection off, a logit has only its coefficients.
        names = ["logit_coefficient"]
    parts = {name: posterior[name] for name in sorted(names)}
    if "beta_slab" in posterior:
        parts["systematic"] = (posterior["beta_slab"] ** 2).sum("factor")
    ess = np.concatenate(
        [mixing(part, binary=name.endswith("_included"))["ess"] for name, part in parts.items()]
    )
    draws = np.hstack([part.to_numpy()[0] for part in parts.values()])
    return draws.mean(axis=0), draws.std(axis=0) / np.sqrt(ess), ess


def rows(job, run, peers):
    """Our rate beside each peer's, and the widest gap between means in Monte Carlo errors."""
    mean, error, ess = judged(run[0])
    rate = ess.min() / run[1]
    for name, (posterior, seconds) in peers.items():
        their_mean, their_error, their_ess = judged(posterior)
        theirs = their_ess.min() / seconds
        # A rare indicator may never move in a short run, which does not make its mean exact.
        their_error = np.maximum(their_error, error * np.sqrt(ess / their_ess))
        z = np.nanmax(np.abs(mean - their_mean) / np.hypot(error, their_error))
        note = f"ESS {their_ess.min():,.0f}; |z| at most {z:.1f} of {len(mean)}"
        yield job, f"{rate:,.0f} ESS/s", name, f"{theirs:.3g} ESS/s", rate / theirs, note


def logit(rscript):
    paper = {"threshold": 0.04, "lag": 0, "own_history": False, **PAPER_SPAN}
    model = cb.Logit.from_prices(*coin("btc"), **paper)
    peers = {"BoomSpikeSlab": boom(model, rscript)} if rscript else {}
    peers["stock PyMC"] = stock_pymc(model, model.pymc, 5_000)
    yield from rows("logit", ours(model, 20_000, 2), peers)
    model = cb.Logit.from_prices(*coin("btc"), priors=cb.LogitPriors(selection=OFF), **paper)
    peers = {"nutpie": with_nutpie(model, model.pymc, 5_000)}
    yield from rows("logit, no selection", ours(model, 20_000, 2), peers)


def nhpg(_):
    model = cb.NHPG.from_prices(*coin("btc"), own_history=False, **PAPER_SPAN)
    peers = {
        "stock PyMC, scan": stock_pymc(model, scanned_regimes(model), 3_000),
        "stock PyMC, our graph": stock_pymc(model, model.pymc, 10_000),
    }
    yield from rows("NHPG", ours(model, 10_000, 4), peers)


def default_nhpg(_):
    priors = cb.NHPGPriors(mean=OFF, transition=OFF, scale=OFF, mean_slab_sd=0.1)
    model = cb.NHPG.from_prices(*coin("btc"), priors=priors, **PAPER_SPAN)
    peers = {"nutpie, our graph": with_nutpie(model, model.pymc, 2_000)}
    yield from rows("default NHPG, no selection", ours(model, 5_000, 4), peers)


def ipca(_):
    market = cb.read_market(FOLDER / "panels" / "cryptocompare.parquet")
    panel = cb.build_panel(market, start="2018-04-01", end="2020-03-30")
    model = cb.IPCA(panel, 3, priors=cb.IPCAPriors(alpha=OFF, beta=OFF))
    peers = {
        "nutpie, factors sampled": with_nutpie(model, sampled_factors(model), 4_000),
        "nutpie, our graph": with_nutpie(model, model.pymc, 300),
    }
    job = f"IPCA, no selection, L = {len(model.instruments)}"
    yield from rows(job, ours(model, 4_000, 2), peers)


def least_squares(_):
    return peer_least_squares.speed()


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (logit, nhpg, default_nhpg, ipca, least_squares)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript")
    parser.add_argument("jobs", nargs="*", choices=list(jobs))
    chosen = parser.parse_args()
    print("| job | ours | peer | its figure | ratio | agreement |\n|---|---|---|---|---|---|")
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for name in chosen.jobs or jobs:
            for *cells, ratio, note in jobs[name](chosen.rscript):
                print("", *cells, f"{ratio:,.1f}", note, "", sep=" | ", flush=True)
