import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import cryptobayes as cb
from cryptobayes.samplers import nhpg
from cryptobayes.samplers.kernels.nhpg.mode_search import Modes
from tests.support import assert_mean, quick_fit, switching_series

# Three levels for two states: the tight state holds either the first five dates or the last five.
LEVELS = np.repeat([-1.0, 0.0, 1.0], [5, 4, 5])
NOISE = np.array([1, -1, 0, 2, -2, 4, -5, 3, -2, 1.5, 0, -1, -2, 2])
Y = pd.Series(LEVELS + 1e-3 * NOISE, pd.date_range("2020", periods=14))
PRIORS = cb.NHPGPriors(intercept_sd=2000, variance_scale=1e-6)
MODEL = cb.NHPG(Y, lag=0, own_history=False, tails="normal", priors=PRIORS)


def exact_weights():
    """The chance that each level is the tight state's, by summing over all 2^14 paths."""
    z, paths = stats.zscore(Y.to_numpy()), np.array(list(itertools.product([0, 1], repeat=14)))
    logit = np.linspace(-15, 15, 601)[:, None]
    log_mass, spread, centre = np.zeros(len(paths)), [], []
    for inside in (paths == 0, paths == 1):
        n, total, precision = inside.sum(axis=1), inside @ z, inside.sum(axis=1) + 2000.0**-2
        scale = 1e-6 + (inside @ z**2 - total**2 / precision) / 2
        log_mass += special.gammaln(1 + n / 2) - (1 + n / 2) * np.log(scale) - np.log(precision) / 2
        stays, moves = (inside[:, :-1] & inside[:, 1:]).sum(axis=1), inside[:, :-1].sum(axis=1)
        log_mass += special.logsumexp(
            stays * logit - moves * np.logaddexp(0, logit) - logit**2 / 18, axis=0
        )
        spread.append(scale / (1 + n / 2))
        centre.append(total / precision)
    tight = np.choose(np.argmin(spread, axis=0), centre)
    return np.bincount(np.digitize(tight, [-0.6, 0.6]), special.softmax(log_mass))


def visits(fit):
    tight = fit.posterior["mean_coefficient"].isel(state=0, mean_term=0)
    return np.eye(3)[np.digitize(tight, [-0.5, 0.5])]


def test_modes_get_their_exact_weights():
    fit, exact = quick_fit(MODEL, 3000), exact_weights()
    assert np.sort(exact)[-2] > 0.1
    assert_mean(visits(fit), exact)
    table = cb.modes(fit)
    np.testing.assert_allclose(
        table["weight"][:2], np.sort(visits(fit.thinned(2000)).mean((0, 1)))[:0:-1], atol=0.01
    )
    assert set(table["switches"][:2]) == {("2020-01-06",), ("2020-01-10",)}
    assert "searches found" in repr(fit)


def test_without_jumps_those_chains_are_stuck(monkeypatch):
    search = nhpg.search
    monkeypatch.setattr(nhpg, "search", lambda *arguments: Modes(search(*arguments).start, None))
    assert np.ptp(visits(quick_fit(MODEL, 500)), axis=1).max() == 0


def test_one_mode_needs_no_jumps():
    fit = quick_fit(cb.NHPG(*switching_series(300), tails="normal", own_history=False))
    assert (fit.idata["sample_stats"]["n_modes"] == 1).all()
    assert cb.modes(fit)["weight"].iloc[0] > 0.95


def test_an_odd_first_draw_does_not_split_a_mode(monkeypatch):
    fit = quick_fit(MODEL, 50)
    # The first two clash on two dates, but the averages of the groups that they start do not.
    doubts = itertools.chain([0.0, 0.9, 0.9], itertools.cycle([0.05, 0.5]))

    def states(*_):
        calm = np.r_[[next(doubts)] * 2, np.ones(12)]
        return np.c_[calm, 1 - calm]

    monkeypatch.setattr(cb.NHPG, "state_probabilities", states)
    assert cb.modes(fit)["weight"].tolist() == [1.0]


@pytest.mark.slow
def test_the_papers_specification_finds_the_best_mode_on_bitcoin(real_data):
    price, X = (
        cb.read_series(real_data / "series/btc_usd.csv"),
        cb.regime_covariates(real_data / "series"),
    )
    paper = {"response": "log_price", "own_history": False, "tails": "normal"}
    fit = quick_fit(
        cb.NHPG.from_prices(price, X, start="2017", end="2019-10-17", **paper), 500, sweeps=4
    )
    assert float(fit.posterior["loglik"].mean()) == pytest.approx(623.9, abs=1)
    best = cb.modes(fit).iloc[0]
    assert (best["sigma_0"], best["sigma_1"]) == pytest.approx((0.082, 0.176), abs=0.003)
    expected = pd.to_datetime(["2017-05-06", "2018-08-07", "2019-05-11", "2019-09-24"])
    assert np.abs((pd.to_datetime(best["switches"]) - expected).days).max() <= 1


@pytest.fixture
def late_bitcoin(real_data):
    """Its states are vague, and its chains swap their labels often."""
    price = cb.read_series(real_data / "series/btc_usd.csv")
    X = cb.regime_covariates(real_data / "series")
    return cb.NHPG.from_prices(price, X, start="2020", end="2022-08-31")


@pytest.mark.slow
def test_vague_states_need_no_jumps_and_keep_their_tuning(late_bitcoin):
    stats = quick_fit(late_bitcoin, 600, tune=200, chains=4, sweeps=3).idata["sample_stats"]
    assert (stats["n_modes"] == 1).all()
    assert stats["hamiltonian_acceptance"].coarsen(draw=100).mean().min() > 0.3
