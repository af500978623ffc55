import itertools

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import special, stats

import cryptobayes as cb
from cryptobayes.samplers.base import INTERPRETED
from tests.support import assert_mean

RNG = np.random.default_rng(0)
TRANSITION, INITIAL = RNG.dirichlet(np.ones(3), (3, 3)), np.array([0.6, 0.3, 0.1])
RATES, COUNTS = RNG.uniform(1, 9, (4, 3)), np.array([2, 7, 0, 4])
PATHS = np.array(list(itertools.product(range(3), repeat=4)))


def path_chances(transition):
    moves = np.broadcast_to(transition, (3, 3, 3))[range(3), PATHS[:, :-1], PATHS[:, 1:]]
    return INITIAL[PATHS[:, 0]] * moves.prod(axis=1)


@pytest.mark.parametrize("transition", [TRANSITION, TRANSITION[0]])
def test_logp_of_any_emission_matches_all_paths(transition):
    with pm.Model() as model:
        cb.HiddenMarkov("y", pm.Poisson.dist(RATES), transition, INITIAL, observed=COUNTS)
    exact = path_chances(transition) @ stats.poisson.pmf(COUNTS, RATES[range(4), PATHS]).prod(
        axis=1
    )
    assert model.compile_logp()({}) == pytest.approx(np.log(exact))


def test_simulation_matches_all_paths():
    series = cb.HiddenMarkov.dist(pm.Poisson.dist(RATES), TRANSITION, INITIAL)
    draws, means = pm.draw(series, 20_000, random_seed=1), RATES[range(4), PATHS]
    assert_mean(draws[None], path_chances(TRANSITION) @ means)
    neighbours = path_chances(TRANSITION) @ (means[:, 1:] * means[:, :-1])
    assert_mean((draws[:, 1:] * draws[:, :-1])[None], neighbours)


def test_gradient():
    def logp(mu, logits, first):
        transition, initial = (
            pt.special.softmax(logits, axis=-1),
            pt.special.softmax(first, axis=-1),
        )
        series = cb.HiddenMarkov.dist(pm.Normal.dist(mu, 2.0), transition, initial)
        return pm.logp(series, COUNTS.astype(float))

    with pytensor.config.change_flags(mode=INTERPRETED):
        pytensor.gradient.verify_grad(logp, [RATES, np.log(TRANSITION), np.log(INITIAL)], rng=RNG)


def one_change_logp(y, mu, stay):
    """A chain that starts in state 0 and never leaves state 1: sum over the date of the change."""
    first, second = stats.norm.logpdf(y, mu[:, None]).cumsum(axis=1)
    leaves = np.append(np.full(len(y) - 1, np.log1p(-stay)), 0)
    return special.logsumexp(
        first + second[-1] - second + np.arange(len(y)) * np.log(stay) + leaves
    )


def test_a_left_to_right_chain_whose_first_state_underflows():
    y = np.repeat([0.0, 4.0, 0.0], [50, 100, 300])
    theta = pt.vector("theta", shape=(3,))
    # The zeros depend on the parameter too, so an infinite slope in one would give NaN.
    transition = np.array([[0, 1], [0, 1]]) + theta[2] * np.array([[1, -1], [0, 0]])
    series = cb.HiddenMarkov.dist(pm.Normal.dist(theta[:2]), transition, [1, 0], shape=len(y))
    logp = pm.logp(series, y)
    at = np.array([0.0, 4.0, 0.99])
    value, gradient = pytensor.function([theta], [logp, pt.grad(logp, theta)], INTERPRETED)(at)

    def exact(theta):
        return one_change_logp(y, theta[:2], theta[2])

    assert value == pytest.approx(-1218.0, abs=0.05)
    assert value == pytest.approx(exact(at), abs=1e-8)
    slopes = [(exact(at + h) - exact(at - h)) / 2e-6 for h in 1e-6 * np.eye(3)]
    np.testing.assert_allclose(gradient, slopes, atol=1e-4)


def test_nuts_and_posterior_predictive():
    y = np.random.default_rng(1).normal(np.repeat([-2, 2, -2, 2], 30), 0.5)
    with pm.Model(coords={"time": range(120)}):
        mu = pm.Normal("mu", [-1, 1], 2)
        transition = pm.Dirichlet("transition", np.ones((2, 2)))
        cb.HiddenMarkov("y", pm.Normal.dist(mu, 0.5), transition, observed=y, dims="time")
        idata = pm.sample(500, chains=1, cores=1, random_seed=1, quiet=True, nuts_sampler="pymc")
        replicated = pm.sample_posterior_predictive(idata, random_seed=1, progressbar=False)
    # The states are eight standard deviations apart, so the posterior is the conjugate one.
    assert_mean(idata.posterior["mu"], [(y[y * s > 0].sum() * 4 + s / 4) / 240.25 for s in (-1, 1)])
    assert_mean(idata.posterior["transition"][..., 0], [59 / 62, 2 / 61])
    assert replicated.posterior_predictive["y"].dims == ("chain", "draw", "time")


def test_bad_arguments_are_refused():
    emission = pm.Normal.dist([0.0, 1.0, 2.0])
    with pytest.raises(cb.InputError, match="scalar distribution"):
        cb.HiddenMarkov.dist(RATES, TRANSITION)
    with pytest.raises(cb.InputError, match="its length"):
        cb.HiddenMarkov.dist(emission, TRANSITION[0])
    with pytest.raises(cb.InputError, match="one series"):
        cb.HiddenMarkov.dist(emission, TRANSITION[0], shape=(2, 4))
    with pytest.raises(cb.InputError, match="disagree on the states"):
        cb.HiddenMarkov.dist(emission, np.eye(2), shape=4)
    with pytest.raises(cb.InputError, match="need 8 transition matrices"):
        pm.logp(cb.HiddenMarkov.dist(emission, TRANSITION, shape=9), np.zeros(9)).eval(
            mode=INTERPRETED
        )
    with pytest.raises(pm.logprob.utils.ParameterValueError, match="sum to 1"):
        pm.logp(cb.HiddenMarkov.dist(emission, 2 * TRANSITION, shape=4), np.zeros(4)).eval(
            mode=INTERPRETED
        )
