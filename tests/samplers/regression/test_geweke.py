"""Geweke's test of the logit's sampler."""

import numpy as np
import pytest

import cryptobayes as cb
from cryptobayes.samplers.kernels.regression import logistic, selection
from cryptobayes.samplers.regression import families
from tests.samplers.geweke import OFF, TIED, UNEVEN, worst_z_score
from tests.support import Z_LIMIT, noise_frame


def logit(selection=UNEVEN, **options):
    X, priors = noise_frame(14), cb.LogitPriors(intercept_sd=1, selection=selection)
    price = np.exp(noise_frame(14, seed=1)["a"].cumsum())
    return cb.Logit.from_prices(price, X, priors=priors, **{"own_history": False} | options)


def give_data(model, step, response):
    step.read.current.data.successes[:] = response
    signs = 1 - 2 * response
    return lambda draw: -np.logaddexp(0, signs * (model.design @ model.equations[0].at(draw))).sum()


VARIANTS = {
    "logit": logit,
    "logit, beta-binomial, own history": lambda: logit(TIED, own_history=True),
    "logit, no selection": lambda: logit(OFF),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_sampler_keeps_the_joint_distribution(variant):
    assert worst_z_score(VARIANTS[variant](), give_data) < Z_LIMIT


def test_a_reversed_acceptance_rule_is_caught(monkeypatch):
    # Run the callers as Python, so that they see the changed rule.
    callers = {
        families: ["sweep_logistic"],
        logistic: ["update_regression"],
        selection: ["jump", "_jump_within"],
    }
    for module, names in callers.items():
        for name in names:
            monkeypatch.setattr(module, name, getattr(module, name).py_func)
    accepts = selection.accepts
    monkeypatch.setattr(selection, "accepts", lambda *arguments: not accepts(*arguments))
    assert worst_z_score(logit(), give_data, 3_000) > Z_LIMIT
