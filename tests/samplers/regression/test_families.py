"""A likelihood that the steps lack takes one new class."""

import numpy as np
import pymc as pm
import pytensor
from scipy import stats

from cryptobayes.samplers import ReversibleJumpStep
from cryptobayes.samplers.base import INTERPRETED
from cryptobayes.samplers.kernels.regression.conjugate import cross_products, masked
from cryptobayes.samplers.kernels.regression.selection import update_regression
from cryptobayes.samplers.regression import families
from tests.support import assert_mean


class StudentNoise(families.LikelihoodFamily):
    distribution = pm.StudentT
    uses_polya_gamma = False

    def terms(self, likelihood):
        dof, mean, sigma = likelihood.owner.op.dist_params(likelihood.owner)
        return families.LikelihoodTerms(mean, {"dof": dof, "sigma": sigma})

    def prepare(self, rows):
        return rows

    def update(self, rng, data, prior, state, sweeps):
        dof, sigma = data.parameters["dof"], data.parameters["sigma"]
        response = data.observed - data.offset
        for _ in range(sweeps):
            residual = response - masked(prior, state.included, state.slab)[0] @ data.design
            weight = rng.chisquare(dof + 1) / (dof * sigma**2 + residual**2)
            gaussian = cross_products(data.design, response, weight, np.zeros(len(dof), int), 1)
            update_regression(rng, gaussian, prior, *state)


def test_a_new_family_matches_quadrature(monkeypatch):
    monkeypatch.setattr(families, "FAMILIES", [*families.FAMILIES, StudentNoise()])
    rng = np.random.default_rng(0)
    x = rng.normal(size=20)
    y = 1 + 0.3 * x + 0.7 * rng.standard_t(3, 20)
    with pm.Model() as model, pytensor.config.change_flags(mode=INTERPRETED):
        included = pm.Bernoulli("included", 0.5)
        slope = pm.Normal("slope")
        pm.StudentT("y", nu=3, mu=1 + included * slope * x, sigma=0.7, observed=y)
        step = ReversibleJumpStep([included, slope], rng=rng)
        points = [model.initial_point()]
    for _ in range(4000):
        points.append(step.step(points[-1])[0])

    def likelihood(slopes):
        return stats.t.pdf(y, 3, 1 + np.outer(slopes, x), 0.7).prod(axis=1)

    grid = np.linspace(-5, 5, 1001)
    evidence = np.trapezoid(likelihood(grid) * stats.norm.pdf(grid), grid)
    assert_mean([[point["included"] for point in points]], evidence / (evidence + likelihood(0)[0]))
