"""The Student-t periods of the Bayesian IPCA: their degrees of freedom, scale and weights."""

import numpy as np

from cryptobayes.arrays import Floats
from cryptobayes.samplers.kernels.ipca.likelihood import (
    Marginal,
    PanelStatistics,
    distances,
    radial_log_densities,
)
from cryptobayes.samplers.kernels.ipca.state import Parameters, Priors, loading_sd, structure

_ROUNDS = 4
# Of the log scale and the log excess degrees of freedom, times the root of the periods' number.
_STEPS = np.array([2.0, 6.0])


def update_tails(
    rng: np.random.Generator,
    data: PanelStatistics,
    priors: Priors,
    theta: Parameters,
    marginal: Marginal,
) -> Floats:
    """Move the overall scale and the degrees of freedom; return fresh weights by period.

    With many assets the weights and the variances pin one another down. So with the weights
    integrated out, every covariance is multiplied by one number c and the means are held:
    σ² → c σ², Γβ → √c Γβ and [C, λ] → [C, λ] / √c. ``marginal`` is kept in step.
    """
    model, hyper = structure(priors, theta), priors.hyper
    distance, means = distances(data, model, marginal), model.factor_means
    rising = 0.5 * ((theta.beta_slab / loading_sd(priors, theta)) ** 2).sum()
    falling = 0.5 * ((means / hyper.premium_sd) ** 2).sum()
    falling += (hyper.variance_scale / theta.variance).sum()
    power = (theta.beta_slab.size - means.size - data.n_rows.sum()) / 2 - 2 * hyper.variance_shape

    def log_target(logs: Floats) -> float:
        c, excess = np.exp(logs)
        radial = radial_log_densities(distance / c, data.n_rows, np.array([2 + excess])).sum()
        prior = hyper.dof_shape * logs[1] - hyper.dof_rate * excess
        return radial + prior + power * logs[0] - rising * c - falling / c

    logs = np.append(0.0, np.log(theta.dof_excess))
    current = log_target(logs)
    for step in np.tile(np.diag(_STEPS / np.sqrt(len(distance))), (_ROUNDS, 1)):
        proposal = logs + step * rng.standard_normal()
        if (proposed := log_target(proposal)) > current - rng.standard_exponential():
            logs, current = proposal, proposed
    c, theta.dof_excess[0] = np.exp(logs)
    theta.variance[:] *= c
    theta.beta_slab[:] *= c**0.5
    for array in (theta.premium, theta.transfer, marginal.whitened):
        array /= c**0.5
    return draw_weights(rng, distance / c, data.n_rows, 2 + theta.dof_excess)


def draw_weights(rng: np.random.Generator, distance: Floats, n_rows: Floats, dof: Floats) -> Floats:
    """Each period's precision multiplier, given its squared distance."""
    return rng.chisquare(dof + n_rows) / (dof + distance)
