"""Geweke's test: alternating a sampler with simulated data must leave the prior unchanged."""

import numpy as np

import cryptobayes as cb
from cryptobayes.samplers.transforms import point_entry
from tests.support import mcse, one_draw

UNEVEN = cb.Selection({"a": 0.3, "b": 0.6})
TIED = cb.Selection(beta_binomial=(1, 2))
OFF = cb.Selection(1)


def worst_z_score(model, give_data, n=10_000, spoil=lambda step: None):
    """``give_data(model, step, response)`` hands the step new data, and returns a function that
    gives a draw's log-likelihood under them.
    """
    rng = np.random.default_rng(1)
    step = model.step()
    draw = one_draw(model)
    entries = {rv.name: point_entry(model.pymc, rv) for rv in model.pymc.free_RVs}
    point = {entry.key: entry.unconstrain(draw[name]) for name, entry in entries.items()}
    step.setup_chain(rng, 0, n)
    step.step(point)
    draws = []
    gains = []
    for _ in range(n):
        log_likelihood = give_data(model, step, model.replicate(draw, rng))
        spoil(step)
        point, _ = step.step(point)
        before = log_likelihood(draw)
        draw = {name: entry.constrain(point[entry.key]) for name, entry in entries.items()}
        draws.append(np.concatenate([value.ravel() for value in draw.values()]))
        gains.append(log_likelihood(draw) - before)

    prior = model.sample_prior(20_000, seed=2)
    direct = np.hstack([prior[name].to_numpy().reshape(20_000, -1) for name in entries])
    centre = np.median(direct, axis=0)
    spread = direct.std(axis=0)

    def features(values):
        bounded = np.tanh((values - centre) / spread)
        return np.hstack([bounded, bounded**2, bounded[:, 1:] * bounded[:, :-1]])

    ours, theirs = features(np.array(draws)), features(direct)
    error = np.hypot(mcse(ours[None]), theirs.std(axis=0) / np.sqrt(len(theirs)))
    # A draw before the step and one after it are equally plausible parents of the data.
    z_gain = np.mean(gains) / mcse([gains])
    return max(np.abs((ours.mean(axis=0) - theirs.mean(axis=0)) / error).max(), abs(z_gain))
