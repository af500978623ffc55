"""The public steps, in models that a user might write."""

import itertools

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import special, stats

import cryptobayes as cb
from cryptobayes.samplers import BetaBernoulli, PolyaGammaStep, ReversibleJumpStep
from cryptobayes.samplers.base import INTERPRETED
from tests.support import assert_mean, assert_same_posterior

RNG = np.random.default_rng(0)
X = RNG.normal(size=(30, 3)) + 0.7 * RNG.normal(size=(30, 1))
Y = X @ [0.4, 0.0, 0.3] + RNG.normal(size=30)
EVENTS = (Y > 0).astype(int)
MODELS = np.array(list(itertools.product([0, 1], repeat=3)))


def sample(step, draws=3000, **options):
    settings = {"tune": 300, "chains": 2, "cores": 1, "random_seed": 1, "quiet": True}
    return pm.sample(draws, step=step, compute_convergence_checks=False, **settings | options)


def sample_uncompiled(step, draws=3000, **options):
    with pytensor.config.change_flags(mode=INTERPRETED):
        return sample(step, draws, **options)


def normal_evidence(design, y=Y, sigma=1.0, slab_sd=1.0):
    covariance = sigma**2 * np.eye(len(y)) + slab_sd**2 * design @ design.T
    return stats.multivariate_normal(cov=covariance).pdf(y)


def exact_inclusion(log_prior=0.0, design=X, y=Y):
    evidence = np.exp(log_prior) * np.array([normal_evidence(design * each, y) for each in MODELS])
    return evidence @ MODELS / evidence.sum()


@pytest.mark.parametrize(
    "predictor",
    [
        lambda g, beta: X @ (g * beta),
        lambda g, beta: pm.math.dot(pm.Data("X", X), pm.Deterministic("effect", beta * g)),
        lambda g, beta: (X * g) @ beta,
        lambda g, beta: pt.einsum("ij,j->i", X, g * beta),
        lambda g, beta: -np.diff(X, append=0) @ pt.cumsum(g * beta),
        lambda g, beta: (X * pt.switch(g, beta, 0.0)).sum(axis=1),
        lambda g, beta: sum(g[j] * beta[j] * X[:, j] for j in range(3)),
    ],
)
def test_normal_selection_matches_enumeration_however_it_is_written(predictor):
    chances = np.array([0.3, 0.5, 0.7])
    with pm.Model():
        g, beta = pm.Bernoulli("g", chances), pm.Normal("beta", shape=3)
        pm.Normal("y", predictor(g, beta) + 2.0, 1.0, observed=Y + 2.0)
        idata = sample_uncompiled(ReversibleJumpStep([beta, g]))
    assert_mean(idata.posterior["g"], exact_inclusion(MODELS @ special.logit(chances)))
    assert 0 < idata.sample_stats["flip_acceptance"].mean() < 1
    assert 0 < idata.sample_stats["swap_acceptance"].mean() < 1


def test_a_probability_may_be_indexed_after_its_link():
    draws, rows = [], np.arange(30) % 7
    for link in (lambda eta: pm.math.invlogit(eta)[rows], lambda eta: pm.math.invlogit(eta[rows])):
        with pm.Model():
            beta = pm.Normal("beta", shape=3)
            pm.Bernoulli("y", link(X @ beta), observed=EVENTS)
            draws.append(sample_uncompiled(PolyaGammaStep([beta]), 10).posterior["beta"])
    np.testing.assert_allclose(*draws)


def test_one_indicator_per_group():
    with pm.Model():
        g, beta = pm.Bernoulli("g", 0.5, shape=2), pm.Normal("beta", shape=3)
        pm.Normal("y", X @ (g[[0, 1, 0]] * beta), 1.0, observed=Y)
        idata = sample_uncompiled(ReversibleJumpStep([g, beta]))
    models = MODELS[MODELS[:, 0] == MODELS[:, 2]]
    evidence = np.array([normal_evidence(X * each) for each in models])
    assert_mean(idata.posterior["g"], evidence @ models[:, :2] / evidence.sum())


def test_binomial_logit_matches_quadrature():
    trials, offset = np.arange(30) % 4, np.linspace(-1, 1, 30)
    successes = np.random.default_rng(1).binomial(trials, special.expit(offset + 0.5 * X[:, 0]))
    nodes, weights = np.polynomial.hermite_e.hermegauss(120)
    a, b = np.meshgrid(0.3 + 0.5 * nodes, 0.8 * nodes, indexing="ij")

    def mass(slope):
        chance = special.expit(offset + a[..., None] + slope[..., None] * X[:, 0])
        return np.outer(weights, weights) * stats.binom.pmf(successes, trials, chance).prod(axis=-1)

    def model():
        intercept, slope = pm.Normal("a", 0.3, 0.5), pm.Normal("b", 0, 0.8)
        return (
            intercept,
            slope,
            lambda g: pm.Binomial(
                "y", trials, logit_p=offset + intercept + g * slope * X[:, 0], observed=successes
            ),
        )

    with pm.Model():
        *coefficients, observe = model()
        observe(1.0)
        posterior = sample_uncompiled(PolyaGammaStep(coefficients)).posterior
    for name, grid in (("a", a), ("b", b)):
        for power in (1, 2):
            assert_mean(posterior[name] ** power, np.average(grid**power, weights=mass(b)))
    with pm.Model():
        *coefficients, observe = model()
        observe(g := pm.Bernoulli("g", 0.5))
        idata = sample_uncompiled(ReversibleJumpStep([g, *coefficients]))
    assert_mean(idata.posterior["g"], mass(b).sum() / (mass(b).sum() + mass(0 * b).sum()))


def test_noise_scale_and_inclusion_rate_go_to_nuts():
    with pm.Model():
        sigma, rate = pm.LogNormal("sigma", 0, 0.5), pm.Beta("rate", 2, 3)
        g, beta = pm.Bernoulli("g", rate, shape=3), pm.Normal("beta", shape=3)
        pm.Normal("y", X @ (g * beta), sigma, observed=Y)
        posterior = sample(ReversibleJumpStep([g, beta])).posterior
    grid = np.exp(np.linspace(-1, 1, 81))
    mass = np.array([[normal_evidence(X * each, sigma=s) for s in grid] for each in MODELS])
    size = MODELS.sum(axis=1)
    mass *= np.outer(special.beta(2 + size, 6 - size), stats.norm.pdf(np.log(grid), 0, 0.5))
    assert_mean(posterior["g"], mass.sum(axis=1) @ MODELS / mass.sum())
    assert_mean(posterior["sigma"], mass.sum(axis=0) @ grid / mass.sum())


def test_beta_bernoulli_is_that_rate_integrated_out():
    with pm.Model() as model:
        g, beta = BetaBernoulli("g", 2, 3, n=3), pm.Normal("beta", shape=3)
        pm.Normal("y", X @ (g * beta), 1.0, observed=Y)
        idata = sample_uncompiled(ReversibleJumpStep([g, beta]))
    size = MODELS.sum(axis=1)
    log_prior = stats.betabinom.logpmf(size, 3, 2, 3) - np.log(special.comb(3, size))
    assert_mean(idata.posterior["g"], exact_inclusion(log_prior))
    np.testing.assert_allclose(pm.logp(model["g"], MODELS).eval(mode=INTERPRETED), log_prior)


@pytest.mark.parametrize("centred", [True, False])
def test_random_slab_scale_matches_quadrature(centred):
    with pm.Model():
        scale, g = pm.LogNormal("scale", -0.5, 0.5), pm.Bernoulli("g", 0.5, shape=3)
        beta = pm.Normal("beta", 0, scale if centred else 1, shape=3)
        pm.Normal("y", X @ (g * beta * (1 if centred else scale)), 1.0, observed=Y)
        posterior = sample(ReversibleJumpStep([g, beta]), 2000).posterior
    grid = np.exp(np.linspace(-3, 2, 101))
    mass = np.array([[normal_evidence(X * each, slab_sd=s) for s in grid] for each in MODELS])
    mass *= stats.norm.pdf(np.log(grid), -0.5, 0.5)
    assert_mean(posterior["g"], mass.sum(axis=1) @ MODELS / mass.sum())
    assert_mean(posterior["scale"], mass.sum(axis=0) @ grid / mass.sum())


def test_with_no_data_a_random_slab_scale_keeps_its_prior():
    with pm.Model():
        scale, g = pm.LogNormal("scale", 0, 0.5), pm.Bernoulli("g", 0.3, shape=3)
        beta = pm.Normal("beta", 0, scale, shape=3)
        pm.Binomial("y", np.zeros(30, int), logit_p=X @ (g * beta), observed=np.zeros(30, int))
        posterior = sample(ReversibleJumpStep([g, beta])).posterior
    assert_mean(posterior["g"], 0.3)
    assert_mean(np.log(posterior["scale"]), 0)
    assert_mean(np.log(posterior["scale"]) ** 2, 0.25)
    assert_mean((posterior["beta"] / posterior["scale"]) ** 2, 1)


@pytest.mark.slow
def test_hierarchical_logit_agrees_with_stock_pymc():
    rng = np.random.default_rng(2)
    site, design = np.arange(120) % 6, rng.normal(size=(120, 3))
    events = rng.logistic(size=120) < rng.normal(size=6)[site] + design @ [0.6, 0, 0.3]
    with pm.Model():
        spread = pm.HalfNormal("spread")
        intercepts = pm.Deterministic("intercepts", spread * pm.Normal("z", shape=6))
        g, beta = pm.Bernoulli("g", 0.5, shape=3), pm.Normal("beta", shape=3)
        pm.Bernoulli("y", logit_p=intercepts[site] + design @ (g * beta), observed=events)
        ours, stock = sample(ReversibleJumpStep([g, beta])), sample(None, 6000)
    assert_same_posterior(ours.posterior, stock.posterior, ["g", "beta", "spread", "intercepts"])


def test_the_step_follows_set_data():
    with pm.Model():
        design, y = pm.Data("X", X * [1, 1, 0]), pm.Data("y_data", Y)
        g, beta = pm.Bernoulli("g", 0.5, shape=3), pm.Normal("beta", shape=3)
        pm.Normal("y", design @ (g * beta), 1.0, observed=y, shape=y.shape)
        step = ReversibleJumpStep([g, beta])
        assert_mean(sample_uncompiled(step).posterior["g"], exact_inclusion(design=X * [1, 1, 0]))
        pm.set_data({"X": X[:20, ::-1], "y_data": Y[:20]})
        expected = exact_inclusion(design=X[:20, ::-1], y=Y[:20])
        assert_mean(sample_uncompiled(step).posterior["g"], expected)


def test_indicators_with_a_certain_prior_stay_put():
    with pm.Model():
        g = pm.Bernoulli("g", [1.0, 0.0, 0.5], initval=np.array([0, 1, 0]))
        beta = pm.Normal("beta", shape=3)
        pm.Normal("y", X @ (g * beta), 1.0, observed=Y)
        posterior = sample_uncompiled(ReversibleJumpStep([g, beta])).posterior
    allowed = np.where((MODELS[:, 0] == 1) & (MODELS[:, 1] == 0), 0, -np.inf)
    assert_mean(posterior["g"], exact_inclusion(allowed))


def test_same_seed_same_draws_serial_or_spawned_and_used_twice():
    with pm.Model() as model:
        g, beta = pm.Bernoulli("g", 0.5, shape=3), pm.Normal("beta", shape=3)
        pm.Bernoulli("y", logit_p=pm.Data("X", X) @ (g * beta), observed=EVENTS)
        step = ReversibleJumpStep([g, beta])
        serial, again = sample_uncompiled(step, 50), sample_uncompiled(step, 50)
        spawned = sample_uncompiled(step, 50, cores=2, mp_ctx="spawn")
    for other in (again, spawned):
        np.testing.assert_array_equal(serial.posterior["beta"], other.posterior["beta"])
    assert (serial.posterior["beta"][0] != serial.posterior["beta"][1]).all()

    point = {value.name: np.ones(3, value.dtype) for value in model.value_vars}
    moved, _ = step.step(point)
    assert list(moved) == list(point)
    assert all((value == 1).all() for value in point.values())


def bernoulli(logit):
    return pm.Bernoulli("y", logit_p=logit, observed=EVENTS)


REFUSED = {
    "not linear.*tanh": lambda g, b: bernoulli(pt.tanh(X @ (g * b))),
    "not linear.*clip": lambda g, b: bernoulli(pt.clip(X @ (g * b), -1e9, 1e9)),
    "not linear.*mul": lambda g, b: bernoulli(X @ (g * b * b)),
    "not linear.*div": lambda g, b: bernoulli(X @ (g / b)),
    "found 'y', 'z'": lambda g, b: (bernoulli(X @ (g * b)), pm.Normal("z", b[0], observed=1.0)),
    "found 'y', 'w'": lambda g, b: (
        bernoulli(X @ (g * b)),
        pm.Poisson("w", 1 + g.sum(), observed=1),
    ),
    "found none": lambda g, b: bernoulli(0.0),
    "Potential 'p' uses 'b'": lambda g, b: (bernoulli(X @ (g * b)), pm.Potential("p", -b.sum())),
    "Potential 'p' uses 'g'": lambda g, b: (bernoulli(X @ (g * b)), pm.Potential("p", -g.sum())),
    "prior of 'c' uses 'b'": lambda g, b: (bernoulli(X @ (g * b)), pm.Normal("c", b[0])),
    "logit link": lambda g, b: pm.Bernoulli("y", pm.math.invprobit(X @ (g * b)), observed=EVENTS),
    "Bernoulli, Binomial or Normal": lambda g, b: pm.Laplace("y", X @ (g * b), 1, observed=Y),
    "only the mean": lambda g, b: pm.Normal("y", X @ (g * b), 1 + g[0], observed=Y),
    "not other terms": lambda g, b: bernoulli(X @ (g * b) + g[0] * pm.Normal("a")),
    "only switch the step": lambda g, b: bernoulli(X @ (g * (pm.Normal("mu") + 0.3 * b))),
    "its own coefficients": lambda g, b: bernoulli(X @ ((1 + g) * b)),
    "two indicators": lambda g, b: bernoulli(X @ (g * g[0] * b)),
    "do not enter": lambda g, b: bernoulli(X @ g),
    "not finite": lambda g, b: bernoulli(np.where(X > 2, np.nan, X) @ (g * b)),
    "between 0 and": lambda g, b: pm.Binomial("y", 1, logit_p=X @ (g * b), observed=2 * EVENTS),
    "the limit is": lambda g, b: pm.Binomial("y", 10**9, logit_p=X @ (g * b), observed=EVENTS),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_a_model_that_would_not_be_exact_is_refused(reason):
    with pm.Model():
        g, b = pm.Bernoulli("g", 0.5, shape=3), pm.Normal("b", shape=3)
        REFUSED[reason](g, b)
        with pytest.raises(cb.InputError, match=f"(?i){reason}"):
            ReversibleJumpStep([g, b])


@pytest.mark.parametrize(
    ("slab", "reason"),
    [
        (lambda g: pm.Laplace("b", 0, 1, shape=3), "must be Normal"),
        (lambda g: pm.Normal("b", 0, 0.01 + g), "prior of 'b' uses 'g'"),
        (
            lambda g: pm.Normal("b", shape=3, transform=pm.distributions.transforms.ordered),
            "transform",
        ),
    ],
)
def test_a_slab_that_would_not_be_exact_is_refused(slab, reason):
    with pm.Model():
        g = pm.Bernoulli("g", 0.5, shape=3)
        bernoulli(X @ (g * (b := slab(g))))
        with pytest.raises(cb.InputError, match=reason):
            ReversibleJumpStep([g, b])


def test_each_step_says_what_it_needs():
    with pm.Model():
        g, b = pm.Bernoulli("g", 0.5, shape=3), pm.Normal("b", shape=3)
        pm.Normal("y", X @ (g * b), observed=Y)
        for step, variables, reason in (
            (PolyaGammaStep, [g, b], "use ReversibleJumpStep"),
            (PolyaGammaStep, [b], "Bernoulli or Binomial"),
            (ReversibleJumpStep, [b], "indicators"),
            (ReversibleJumpStep, [g], "coefficients"),
        ):
            with pytest.raises(cb.InputError, match=reason):
                step(variables)
