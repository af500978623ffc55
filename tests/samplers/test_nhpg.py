"""Geweke's test of the regime model's sampler."""

import numpy as np
import pytest

import cryptobayes as cb
from cryptobayes.samplers.kernels.nhpg import filtering, mode_jumps, mode_survey
from tests.samplers.geweke import OFF, TIED, UNEVEN, worst_z_score
from tests.support import Z_LIMIT, noise_frame, one_draw

pytestmark = pytest.mark.slow


def nhpg(selection=UNEVEN, missing=False, stay_days=None, **options):
    priors = cb.NHPGPriors(
        intercept_sd=0.4,
        mean_slab_sd=0.5,
        variance_shape=4,
        variance_scale=2,
        transition_intercept_sd=1,
        transition_slab_sd=2,
        volatility_sd=0.5,
        scale_sd=0.1,
        scale_slab_sd=0.2,
        stay_days=stay_days,
        scale=selection,
        dof_rate=0.5,
        concentration=1.5,
        mean=selection,
        transition=selection,
    )
    y = noise_frame(16, seed=1)["a"]
    y.iloc[7] = np.nan if missing else y.iloc[7]
    defaults = {"tails": "normal", "scale": "constant"}
    return cb.NHPG(y, noise_frame(16), priors=priors, **defaults | options)


def give_data(model, step, response):
    priors, theta = model.design.priors, model.parameters
    data = step.data = model.design.observations(response)
    return lambda draw: filtering.run_filter(data, priors, theta(draw)).forward.log_density.sum()


VARIANTS = {
    "nhpg": lambda: nhpg(own_history=False),
    "nhpg, own history, a missing value": lambda: nhpg(missing=True),
    "nhpg, scale equation, lasting states": lambda: nhpg(
        stay_days=6, tails="student", scale="selected"
    ),
    "nhpg, one state, scale equation, beta-binomial": lambda: nhpg(
        TIED, states=1, scale="selected", own_history=False
    ),
    "nhpg, three states, beta-binomial": lambda: nhpg(TIED, states=3, own_history=False),
    "nhpg, student, no selection": lambda: nhpg(OFF, tails="student", own_history=False),
    "nhpg, student, volatility scale": lambda: nhpg(tails="student", scale="volatility"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_sampler_keeps_the_joint_distribution(variant):
    assert worst_z_score(VARIANTS[variant](), give_data) < Z_LIMIT


@pytest.mark.parametrize(
    "options",
    [
        {"own_history": False, "stay_days": 6, "scale": "selected"},
        {"selection": TIED, "states": 3, "tails": "student"},
    ],
)
def test_mode_jumps_keep_the_joint_distribution(options, monkeypatch):
    model, rng = nhpg(**options), np.random.default_rng(0)
    starts = [model.parameters(one_draw(model, seed)) for seed in range(3)]
    mixture = mode_survey.build_mixture(rng, model.design.observed, model.design.priors, starts)
    mixture = mixture._replace(weight=np.array([0.6, 0.3, 0.1]))
    jumps = []

    def counted(*arguments):
        moved, made = mode_jumps.jump_between_modes(*arguments)
        jumps.append(made)
        return moved, made

    monkeypatch.setattr("cryptobayes.samplers.nhpg.jump_between_modes", counted)
    assert (
        worst_z_score(model, give_data, spoil=lambda step: setattr(step, "mixture", mixture))
        < Z_LIMIT
    )
    assert np.mean(jumps) > 0.1


def test_transitions_shifted_by_one_date_are_caught():
    def shift(step):
        step.data = step.data._replace(
            transition_design=np.roll(step.data.transition_design, 1, axis=1)
        )

    assert worst_z_score(nhpg(own_history=False), give_data, spoil=shift) > Z_LIMIT
