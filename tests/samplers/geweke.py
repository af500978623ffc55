"""Geweke's test: alternating a sampler with simulated data must leave the prior unchanged."""

import numpy as np

import cryptobayes as cb
from cryptobayes.samplers.base import _constrained, _unconstrained
from tests.support import mcse, one_draw

UNEVEN = cb.Selection({"a": 0.3, "b": 0.6})
TIED = cb.Selection(beta_binomial=(1, 2))
OFF = cb.Selection(1)


def worst_z_score(model, give_data, n=10_000, spoil=lambda step: None):
    """``give_data(model, step, response)`` hands the step new data, and returns a function that
    gives a draw's log-likelihood under them.
    """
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
