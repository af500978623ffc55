import copy

import numpy as np
import pytest

import cryptobayes as cb
from cryptobayes.samplers.kernels.nhpg import marginal_jumps
from cryptobayes.samplers.kernels.nhpg.filtering import run_filter
from cryptobayes.samplers.kernels.nhpg.vector import expand
from cryptobayes.samplers.kernels.regression.conjugate import masked
from tests.support import Z_LIMIT, noise_frame, one_draw

UNEVEN = cb.Selection({"a": 0.3, "b": 0.6})


def changes(selection, states=2, n=3_000):
    """What jumps do to draws from the joint distribution: every column has a mean of zero."""
    X = noise_frame(60)
    X = X.assign(b=X["a"] + 0.5 * X["b"] + 1)
    priors = cb.NHPGPriors(
        intercept_sd=3,
        variance_shape=4,
        variance_scale=2,
        transition_intercept_sd=1,
        transition=selection,
    )
    model = cb.NHPG(X["a"], X, states=states, own_history=False, mean_terms=[], priors=priors)
    rng, priors, rows = np.random.default_rng(0), model.design.priors, []

    def simulated(draw):
        theta = copy.deepcopy(model.parameters(draw))
        data = model.design.observations(model.replicate(draw, rng))
        return data, theta, run_filter(data, priors, theta)

    def features(theta, filtered):
        stay = masked(priors.transition, theta.transition_included, theta.transition_slab).ravel()
        fit = filtered.forward.log_density.sum()
        return np.r_[theta.transition_included, theta.transition_included.prod(), stay**2, fit]

    data, theta, filtered = simulated(one_draw(model, 1))
    expansion = expand(data, priors, theta, filtered)
    for draw in model.each_draw(model.sample_prior(n, seed=2)):
        data, theta, filtered = simulated(draw)
        before = features(theta, filtered)
        for _ in range(5):
            filtered = marginal_jumps.jump(
                rng, data, priors, theta, filtered, expansion, marginal_jumps.TRANSITION
            )
        rows.append(features(theta, run_filter(data, priors, theta)) - before)
    return np.array(rows)


def worst_z_score(rows):
    return np.abs(rows.mean(axis=0) / rows.std(axis=0)).max() * np.sqrt(len(rows))


@pytest.mark.parametrize(
    ("selection", "states"), [(UNEVEN, 2), (cb.Selection(beta_binomial=(1, 2)), 3)]
)
def test_jumps_alone_keep_the_joint_distribution(selection, states):
    rows = changes(selection, states)
    assert np.abs(rows[:, :2]).mean() > 0.05
    assert worst_z_score(rows) < Z_LIMIT


def test_a_dropped_proposal_density_is_caught(monkeypatch):
    propose, jump = marginal_jumps._propose, marginal_jumps.jump
    monkeypatch.setattr(marginal_jumps, "jump", jump.py_func)
    monkeypatch.setattr(marginal_jumps, "_propose", lambda *arguments: 0 * propose(*arguments))
    assert worst_z_score(changes(UNEVEN, n=1_500)) > Z_LIMIT
