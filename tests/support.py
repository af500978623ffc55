"""Small models, and comparisons whose tolerances come from the Monte Carlo error."""

import warnings

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from arviz_stats.base import array_stats
from pytensor.graph.replace import graph_replace

import cryptobayes as cb
from cryptobayes.samplers.base import INTERPRETED

# Settings for studies that fit many times.
BRIEF = {"draws": 50, "tune": 20, "sweeps": 1, "cores": 1, "seed": 1, "progressbar": False}
# Two-sided, this is exceeded once in 150,000 comparisons.
Z_LIMIT = 4.5


def mcse(draws):
    """Of the mean of each element of draws by (chain, draw, ...)."""
    values = np.asarray(draws, float)
    flat = values.reshape(*values.shape[:2], -1).transpose(2, 0, 1)
    error, moves = np.zeros(len(flat)), np.ptp(flat, axis=(1, 2)) > 0
    if moves.any():
        error[moves] = array_stats.mcse(flat[moves], method="mean")
    # An event never seen in n draws may still have a chance of about 1 / n.
    return np.maximum(error, ~moves / flat[0].size).reshape(values.shape[2:])


def assert_mean(draws, expected):
    z = (np.asarray(draws, float).mean(axis=(0, 1)) - expected) / mcse(draws)
    assert np.abs(z).max() < Z_LIMIT, f"z-scores {np.round(z, 1)}"


def assert_same_posterior(ours, theirs, names):
    """The means agree, and so do the mean distances from the centre."""
    for name in names:
        first, second = np.asarray(ours[name], float), np.asarray(theirs[name], float)
        centre = first.mean(axis=(0, 1))
        for a, b in ((first, second), (np.abs(first - centre), np.abs(second - centre))):
            z = (a.mean(axis=(0, 1)) - b.mean(axis=(0, 1))) / np.hypot(mcse(a), mcse(b))
            assert np.abs(z).max() < Z_LIMIT, f"{name}: z-scores {np.round(z, 1)}"


def quick_fit(model, draws=100, **options):
    """A fit too short to converge, for tests of everything but convergence."""
    settings = {"tune": 60, "chains": 2, "cores": 1, "sweeps": 1, "seed": 1, "progressbar": False}
    with warnings.catch_warnings(action="ignore", category=cb.ConvergenceWarning):
        return model.fit(draws, **settings | options)


def noise_frame(n, columns=("a", "b"), seed=0, freq="D"):
    dates = pd.date_range("2020-01-01", periods=n, freq=freq, name="date")
    values = np.random.default_rng(seed).normal(size=(n, len(columns)))
    return pd.DataFrame(values, dates, list(columns))


def switching_series(n=120, seed=0, freq="D"):
    """Spells of 15 calm and 15 wild periods, with yesterday's ``a`` in the mean."""
    X = noise_frame(n, seed=seed, freq=freq)
    sigma = np.where(np.arange(n) // 15 % 2, 2.0, 0.4)
    noise = np.random.default_rng(seed + 100).normal(0, sigma)
    return 0.15 * X["a"].shift(fill_value=0).rename("y") + noise, X


def panel_frame(n_periods=12, n_assets=7, seed=0, names=("a", "b")):
    rng = np.random.default_rng(seed)
    dates = pd.date_range("2020-01-01", periods=n_periods)
    index = pd.MultiIndex.from_product([dates, [f"c{i}" for i in range(n_assets)]])
    frame = pd.DataFrame(rng.normal(size=(len(index), len(names))), index, list(names))
    market = rng.normal(0, 0.05, n_periods).repeat(n_assets)
    frame["ret"] = market + rng.normal(0, 0.05, len(index))
    return frame.rename_axis(["date", "asset"]).reset_index()


def small_panel(n_periods=12, n_assets=7, seed=0, names=("a", "b"), groups=None, thin=False):
    """With ``thin``, the first period has one asset and the second two."""
    frame = panel_frame(n_periods, n_assets, seed, names)
    if thin:
        frame = frame.drop([*range(1, n_assets), *range(n_assets + 2, 2 * n_assets)])
    return cb.Panel(frame, "ret", list(names), groups, lag=0)


def one_draw(model, seed=0, **given):
    """The free variables at one prior draw."""
    return next(model.each_draw(model.sample_prior(1, given, seed)))


def graph_log_likelihood(model, draw, value=None):
    """The PyMC graph's own logp of the observed variable, or of ``value`` in its place."""
    graph = model.pymc
    (observed,) = graph.observed_RVs
    logp = pm.logp(
        observed, graph.rvs_to_values[observed] if value is None else value, warn_rvs=False
    )
    inputs = {rv: rv.type(rv.name) for rv in graph.free_RVs}
    logp = graph_replace(logp.sum(), inputs, strict=False)
    values = {inputs[rv]: draw[rv.name] for rv in graph.free_RVs}
    return float(logp.eval(values, mode=INTERPRETED, on_unused_input="ignore"))


TAME = cb.NHPGPriors(
    intercept_sd=0.3, mean_slab_sd=0.3, variance_shape=4, variance_scale=2, scale_sd=0.1
)


def fit_at(model, draws=1, **given):
    """A fit whose draws are all at one point."""
    posterior = model.derive(model.sample_prior(1, given, seed=0)).isel(draw=[0] * draws)
    posterior = posterior.assign(loglik=(("chain", "draw"), np.zeros((1, draws))))
    return cb.Fit(
        model, xr.DataTree.from_dict({"posterior": posterior.assign_coords(draw=range(draws))})
    )
