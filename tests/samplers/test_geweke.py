"""Geweke's test: alternating a sampler with simulated data must leave the prior unchanged."""

import numpy as np
import pytest

import cryptobayes as cb
from cryptobayes.samplers.base import _constrained, _unconstrained
from cryptobayes.samplers.kernels.ipca import sweep as ipca
from cryptobayes.samplers.kernels.nhpg import mode_jumps, mode_search, switching
from cryptobayes.samplers.kernels.regression import logistic, selection
from cryptobayes.samplers.regression import steps as regression
from tests.support import Z_LIMIT, mcse, noise_frame, one_draw, small_panel

UNEVEN = cb.Selection({"a": 0.3, "b": 0.6})
TIED = cb.Selection(beta_binomial=(1, 2))
OFF = cb.Selection(1)


def logit(selection=UNEVEN, **options):
    X, priors = noise_frame(14), cb.LogitPriors(intercept_sd=1, selection=selection)
    price = np.exp(noise_frame(14, seed=1)["a"].cumsum())
    return cb.Logit.from_prices(price, X, priors=priors, **{"own_history": False} | options)


def nhpg(selection=UNEVEN, missing=False, **options):
    priors = cb.NHPGPriors(
        intercept_sd=0.4,
        mean_slab_sd=0.5,
        variance_shape=4,
        variance_scale=2,
        transition_intercept_sd=1,
        transition_slab_sd=2,
        volatility_sd=0.5,
        scale_sd=0.1,
        dof_rate=0.5,
        concentration=1.5,
        mean=selection,
        transition=selection,
    )
    y = noise_frame(16, seed=1)["a"]
    y.iloc[7] = np.nan if missing else y.iloc[7]
    defaults = {"tails": "normal", "scale": "constant"}
    return cb.NHPG(y, noise_frame(16), priors=priors, **defaults | options)


def factor_model(selection=UNEVEN, factors=2, groups=None, **options):
    priors = cb.IPCAPriors(
        alpha_slab_sd=0.7,
        beta_slab_sd=0.7,
        beta_dof=6,
        variance_shape=4,
        variance_scale=3,
        premium_sd=0.7,
        alpha=selection,
        beta=selection,
        delta=selection,
        delta_slab_sd=0.4,
        clock_sd=1,
        dof_rate=0.5,
    )
    return cb.IPCA(small_panel(6, 6, thin=True, groups=groups), factors, priors=priors, **options)


def give_data(model, step, response):
    """Hand the step new data; return the log-likelihood of a draw under them."""
    if isinstance(model, cb.Logit):
        step.read.current = step.read.current._replace(observed=response)
        return lambda draw: (
            -np.logaddexp(
                0, (1 - 2 * response) * (model.design @ model.equations[0].at(draw))
            ).sum()
        )
    priors, theta = model._kernel_priors, model._template._replace
    if isinstance(model, cb.NHPG):
        data = step.data = model.design.observations(response)
        return lambda draw: switching.run_filter(
            data, priors, theta(**draw)
        ).forward.log_density.sum()
    data = step.data = model.design.statistics(response / model.constants.scale)

    def log_likelihood(draw):
        marginal = ipca.integrate_factors(
            data, model.structure(draw).gamma_beta, draw["variance"][0]
        )
        return ipca.log_densities(data, priors, theta(**draw), marginal).sum()

    return log_likelihood


def worst_z_score(model, n=10_000, spoil=lambda step: None):
    rng, step, draw = np.random.default_rng(1), model.step(), one_draw(model)
    keys = {rv.name: model.pymc.rvs_to_values[rv].name for rv in model.pymc.free_RVs}
    point = {keys[name]: _unconstrained(keys[name], value) for name, value in draw.items()}
    step.setup_chain(rng, 0, n)
    step.step(point)
    draws, gains = [], []
    for _ in range(n):
        log_likelihood = give_data(model, step, model.replicate(draw, rng))
        spoil(step)
        point, before = step.step(point)[0], log_likelihood(draw)
        draw = {name: _constrained(key, point[key]) for name, key in keys.items()}
        draws.append(np.concatenate([value.ravel() for value in draw.values()]))
        gains.append(log_likelihood(draw) - before)

    prior = model.sample_prior(20_000, seed=2)
    direct = np.hstack([prior[name].to_numpy().reshape(20_000, -1) for name in keys])
    centre, spread = np.median(direct, axis=0), direct.std(axis=0)

    def features(values):
        bounded = np.tanh((values - centre) / spread)
        return np.hstack([bounded, bounded**2, bounded[:, 1:] * bounded[:, :-1]])

    ours, theirs = features(np.array(draws)), features(direct)
    error = np.hypot(mcse(ours[None]), theirs.std(axis=0) / np.sqrt(len(theirs)))
    # A draw before the step and one after it are equally plausible parents of the data.
    z_gain = np.mean(gains) / mcse([gains])
    return max(np.abs((ours.mean(axis=0) - theirs.mean(axis=0)) / error).max(), abs(z_gain))


VARIANTS = {
    "logit": logit,
    "logit, beta-binomial, own history": lambda: logit(TIED, own_history=True),
    "logit, no selection": lambda: logit(OFF),
    "nhpg": lambda: nhpg(own_history=False),
    "nhpg, own history, a missing value": lambda: nhpg(missing=True),
    "nhpg, three states, beta-binomial": lambda: nhpg(TIED, states=3, own_history=False),
    "nhpg, student, no selection": lambda: nhpg(OFF, tails="student", own_history=False),
    "nhpg, student, volatility scale": lambda: nhpg(tails="student", scale="volatility"),
    "ipca": factor_model,
    "ipca, one factor, beta-binomial": lambda: factor_model(TIED, factors=1),
    "ipca, no alpha, one group": lambda: factor_model(
        cb.Selection(), groups={"both": ["a", "b"]}, alpha=False
    ),
    "ipca, no selection, no clock": lambda: factor_model(OFF, tails="normal"),
    "ipca, observed factors": lambda: factor_model(observed=noise_frame(6) + 0.5),
    "ipca, only observed factors": lambda: factor_model(TIED, 0, observed=noise_frame(6)),
    "ipca, student, observed factors, no alpha": lambda: factor_model(
        tails="student", observed=noise_frame(6), alpha=False
    ),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_sampler_keeps_the_joint_distribution(variant):
    assert worst_z_score(VARIANTS[variant]()) < Z_LIMIT


@pytest.mark.parametrize(
    "options", [{"own_history": False}, {"selection": TIED, "states": 3, "tails": "student"}]
)
def test_mode_jumps_keep_the_joint_distribution(options, monkeypatch):
    model, rng = nhpg(**options), np.random.default_rng(0)
    starts = [model._template._replace(**one_draw(model, seed)) for seed in range(3)]
    mixture = mode_search.build_mixture(rng, model._observations, model._kernel_priors, starts)
    mixture = mixture._replace(weight=np.array([0.6, 0.3, 0.1]))
    jumps = []

    def counted(*arguments):
        moved, made = mode_jumps.jump_between_modes(*arguments)
        jumps.append(made)
        return moved, made

    monkeypatch.setattr("cryptobayes.samplers.nhpg.jump_between_modes", counted)
    assert worst_z_score(model, spoil=lambda step: setattr(step, "mixture", mixture)) < Z_LIMIT
    assert np.mean(jumps) > 0.1


def test_a_reversed_acceptance_rule_is_caught(monkeypatch):
    # Run the callers as Python, so that they see the changed rule.
    callers = {
        regression: ["sweep_logistic"],
        logistic: ["update_regression"],
        selection: ["jump", "_jump_within"],
    }
    for module, names in callers.items():
        for name in names:
            monkeypatch.setattr(module, name, getattr(module, name).py_func)
    accepts = selection.accepts
    monkeypatch.setattr(selection, "accepts", lambda *arguments: not accepts(*arguments))
    assert worst_z_score(logit(), 3_000) > Z_LIMIT


def test_a_dropped_prior_term_is_caught():
    def drop_the_prior_odds(step):
        gammas = step.priors.gammas
        step.priors = step.priors._replace(gammas=gammas._replace(log_odds=0 * gammas.log_odds))

    assert worst_z_score(factor_model(), 3_000, drop_the_prior_odds) > Z_LIMIT


def test_transitions_shifted_by_one_date_are_caught():
    def shift(step):
        step.data = step.data._replace(
            transition_design=np.roll(step.data.transition_design, 1, axis=1)
        )

    assert worst_z_score(nhpg(own_history=False), spoil=shift) > Z_LIMIT
