"""Other volatility models against our GARCH(1,1)-t baseline, out of sample.

    uv run python benchmarks/peer_volatility.py [--rscript PATH]

`--rscript` names an Rscript that has stochvol; the default is the one on PATH. Each figure is the
mean one-day log score less the baseline's, with its standard error. A forecaster takes the training
returns `past` and the `later` ones, and gives each later return's log density given those before.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from arch import arch_model
from scipy import special, stats
from vendor import FOLDER

import cryptobayes as cb
from cryptobayes.analysis.backtests.baselines import garch_t
from cryptobayes.analysis.backtests.scoring import diebold_mariano

TRAINING_STARTS = {"btc": "2014-01-01", "eth": "2016-06-01"}
START = "2022-03-01"
END = "2024-12-31"
REFIT_EVERY = 365
PARTICLES = 300  # for each parameter draw
WARM_UP = 250  # training days over which the particle filter forgets its start


def unit_t_logpdf(z, dof):
    """The log density of Student's t, scaled to the variance 1."""
    return stats.t.logpdf(z, dof, scale=np.sqrt((dof - 2) / dof))


def garch(past, later):
    """The baseline of our backtests. Its log score is exact, so one simulated path will do."""
    rng = np.random.default_rng(1)
    return garch_t(past.to_numpy(), later.to_numpy(), [1], 1, rng).log_score


def weekday_garch(past, later, weeks=None):
    """The baseline on returns divided by their weekday's relative mean absolute return.

    These factors come from the last `weeks` of `past`, or from all of it.
    """
    sizes = past.abs() if weeks is None else past.abs().tail(7 * weeks)
    factors = sizes.groupby(sizes.index.day_of_week).mean() / sizes.mean()
    past_factors = factors[past.index.day_of_week].to_numpy()
    later_factors = factors[later.index.day_of_week].to_numpy()
    log_jacobian = -np.log(later_factors)
    return garch(past / past_factors, later / later_factors) + log_jacobian


def egarch(past, later):
    """EGARCH(1,1) with an asymmetry term and Student-t shocks, estimated by `arch`.

    It is filtered forward here, because `arch` bounds each variance by the whole sample's.
    """
    unit = past.std()
    result = arch_model(past / unit, vol="EGARCH", o=1, dist="t", rescale=False).fit(disp="off")
    mean, omega, alpha, gamma, beta, dof = result.params
    log_variance = 2 * np.log(result.conditional_volatility.iloc[-1])
    shock = result.std_resid.iloc[-1]
    scores = []
    for change in later / unit:
        news = alpha * (abs(shock) - np.sqrt(2 / np.pi)) + gamma * shock
        log_variance = omega + news + beta * log_variance
        sd = np.exp(log_variance / 2)
        shock = (change - mean) / sd
        scores.append(unit_t_logpdf(shock, dof) - np.log(unit * sd))
    return np.array(scores)


def stochvol(past, later, rscript):
    """Stochastic volatility with leverage and Student-t shocks, sampled by `svtlsample`."""
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "returns.txt"), past)
        subprocess.run([rscript, Path(__file__).with_suffix(".R")], cwd=folder, check=True)
        draws = pd.read_csv(Path(folder, "draws.csv"))
    returns = np.append(past.iloc[-WARM_UP:], later)
    return particle_log_scores(returns, draws, np.random.default_rng(1))[WARM_UP:]


def particle_log_scores(returns, draws, rng):
    """Each return's log density given the earlier ones, in stochvol's model.

        y_t = mean + exp(h_t / 2) √τ_t ε_t,    τ_t ~ InverseGamma(ν / 2, (ν - 2) / 2)
        h_{t+1} = μ + φ (h_t - μ) + σ η_t,     ε_t and η_t standard normal, with correlation ρ

    Each parameter draw has its own filter, and the draws keep equal weights: as for the other
    forecasters, later returns move the volatility but not the parameters.
    """
    names = ["mean", "mu", "phi", "sigma", "nu", "rho"]
    mean, mu, phi, sigma, nu, rho = draws[names].to_numpy().T[..., None]
    shape = (len(draws), PARTICLES)
    h = rng.normal(mu, sigma / np.sqrt(1 - phi**2), shape)
    scores = []
    for observed in returns:
        log_weights = unit_t_logpdf((observed - mean) * np.exp(-h / 2), nu) - h / 2
        scores.append(special.logsumexp(log_weights) - np.log(h.size))
        h = resample(h, log_weights, rng)

        # Leverage acts through ε, not the whole Student-t shock, so draw τ given h and the return.
        shock = (observed - mean) * np.exp(-h / 2)
        tau = (nu - 2 + shock**2) / rng.chisquare(nu + 1, shape)
        eta = rng.normal(rho * shock / np.sqrt(tau), np.sqrt(1 - rho**2))
        h = mu + phi * (h - mu) + sigma * eta
    return np.array(scores)


def resample(particles, log_weights, rng):
    """Multinomial resampling within each row."""
    counts = rng.multinomial(particles.shape[1], special.softmax(log_weights, axis=1))
    return np.repeat(particles, counts.ravel()).reshape(particles.shape)


def log_scores(forecaster, returns):
    """The score on each date from START on, with refits on an expanding window."""
    cuts = range(returns.index.get_loc(START), len(returns), REFIT_EVERY)
    scores = [forecaster(returns.iloc[:cut], returns.iloc[cut : cut + REFIT_EVERY]) for cut in cuts]
    return pd.Series(np.concatenate(scores), returns[START:].index)


def has_stochvol(rscript):
    return subprocess.run([rscript, "-e", "library(stochvol)"], capture_output=True).returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", default="Rscript")
    rscript = shutil.which(parser.parse_args().rscript)
    peers = {
        "EGARCH-t": egarch,
        "weekday-adjusted GARCH-t, all years' factors": weekday_garch,
        "weekday-adjusted GARCH-t, last 52 weeks' factors": partial(weekday_garch, weeks=52),
    }
    if rscript and has_stochvol(rscript):
        peers["stochvol's svtlsample"] = partial(stochvol, rscript=Path(rscript).absolute())
    else:
        print("Skipping stochvol: name an Rscript that has it with --rscript.", file=sys.stderr)

    print("| coin | peer | gain | standard error |\n|---|---|---|---|")
    for coin, first in TRAINING_STARTS.items():
        prices = cb.read_series(FOLDER / "series" / f"{coin}_usd.csv")
        returns = np.log(prices).diff()[first:END]
        baseline = log_scores(garch, returns)
        for name, peer in peers.items():
            test = diebold_mariano(log_scores(peer, returns) - baseline)
            print(f"| {coin} | {name} | {test['gain']:+.4f} | {test['se']:.4f} |", flush=True)


if __name__ == "__main__":
    main()
