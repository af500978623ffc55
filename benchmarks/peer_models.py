"""Our models as a capable PyMC user would write them without this library, with the same priors."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt


def scanned_regimes(model):
    """Two Gaussian states, summed out by a forward algorithm in `scan`."""
    data, priors = model.design.observations(model.design.y), model.priors
    with pm.Model(coords={"state": range(2)}) as graph:
        variance = pm.InverseGamma(
            "variance", priors.variance_shape, priors.variance_scale, dims="state"
        )
        sigma = pt.sqrt(variance)[:, None]
        mean = model.equations[0].declare(before="state", scale=sigma) @ data.mean_design
        stay = model.equations[1].declare(before="state") @ data.transition_design
        log_density = pm.logp(pm.Normal.dist(mean, sigma), data.response)
        shift = pt.logsumexp(log_density, axis=0)
        density = pt.exp(log_density - shift)

        def update(stays, densities, filtered):
            joint = densities * (filtered * stays + (filtered * (1 - stays))[::-1])
            return joint / joint.sum(), pt.log(joint.sum())

        first = density[:, 0] / 2
        _, terms = pytensor.scan(
            update,
            sequences=[pt.sigmoid(stay).T[1:], density.T[1:]],
            outputs_info=[first / first.sum(), None],
            return_updates=False,
        )
        pm.Potential("y", pt.log(first.sum()) + terms.sum() + shift.sum())
    return graph


def sampled_factors(model):
    """IPCA with its factors as parameters. It uses per-period statistics, so coins cost nothing."""
    data, priors, (alpha, beta) = model.statistics, model.priors, model.equations
    gram, managed = model.design.gram, model.design.managed(model.sample.returns)
    managed, length = managed / model.constants.scale, data.lengths[:, None]
    coords = {
        "factor": range(model.factors),
        "beta_term": beta.terms,
        "instrument": model.instruments,
        "clock": ["length"],
        "noise": ["inside", "outside"],
    }
    with pm.Model(coords=coords) as graph:
        half = priors.beta_dof / 2
        rows = pt.sqrt(pm.InverseGamma("beta_scale", half, half, dims="beta_term"))[:, None]
        premium = pm.Normal("premium", sigma=priors.premium_sd, dims="factor")
        factors = pm.Normal("f", premium, np.sqrt(length), shape=(len(length), model.factors))
        slope = pm.Normal("clock_slope", sigma=model.clock_sd, dims=("instrument", "clock"))
        variance = pm.InverseGamma(
            "variance", priors.variance_shape, priors.variance_scale, dims="noise"
        )
        slopes = alpha.declare() + factors @ beta.declare(after="factor", scale=rows).T
        slopes += (length - 1) * slope[:, 0]
        fitted = (gram * slopes[:, None, :]).sum(axis=-1)
        inside = data.packed[-1] - ((2 * managed - fitted) * slopes).sum(axis=1)
        squares = pt.stack([inside @ (1 / data.lengths), data.outside.sum()])
        dimensions = np.array([data.rank.sum(), (data.n_rows - data.rank).sum()])
        pm.Potential("returns", -0.5 * (squares / variance + dimensions * pt.log(variance)).sum())
    return graph
