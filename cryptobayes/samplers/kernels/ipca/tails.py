"""The Student-t periods of the Bayesian IPCA: their degrees of freedom, scale and weights."""

import numpy as np

from cryptobayes.arrays import Floats
from cryptobayes.samplers.kernels.ipca.likelihood import (
    FactorPosterior,
    PanelStatistics,
    distances,
    radial_log_densities,
)
from cryptobayes.samplers.kernels.ipca.state import (
    FactorParameters,
    FactorPriors,
    loading_sd,
    selected,
)

_ROUNDS = 4
# Of the log scale and the log excess degrees of freedom, times the root of the periods' number.
_STEPS = np.array([2.0, 6.0])


def update_tails(
    rng: np.random.Generator,
    data: PanelStatistics,
    priors: FactorPriors,
    theta: FactorParameters,
    posterior: FactorPosterior,
    dof_excess: Floats,
) -> Floats:
    """Move the overall scale and the degrees of freedom; return fresh weights by period.

    With many assets the weights and the variances pin one another down. So with the weights
    integrated out, every covariance is multiplied by one number c and the means are held:
    σ² → c σ², Γβ → √c Γβ and [C, λ] → [C, λ] / √c. ``posterior`` is kept in step.
    ``dof_excess`` is the field of ``theta``.
    """
    hyper = priors.hyper
    draw = selected(priors, theta)
    distance = distances(data, draw, posterior)
    means = draw.factor_means
    # Apart from the distances, the log target is power * log c - times_c * c - over_c / c.
    times_c = 0.5 * ((theta.beta_slab / loading_sd(priors, theta)) ** 2).sum()
    over_c = 0.5 * ((means / hyper.premium_sd) ** 2).sum()
    over_c += (hyper.variance_scale / theta.variance).sum()
    power = (theta.beta_slab.size - means.size - data.n_rows.sum()) / 2 - 2 * hyper.variance_shape

    def log_target(logs: Floats) -> float:
        log_c, log_excess = logs
        c, excess = np.exp(logs)
        radial = radial_log_densities(distance / c, data.n_rows, 2 + excess).sum()
        prior = hyper.dof_shape * log_excess - hyper.dof_rate * excess
        return radial + prior + power * log_c - times_c * c - over_c / c

    logs = np.append(0.0, np.log(dof_excess))
    current = log_target(logs)
    for step in np.tile(np.diag(_STEPS / np.sqrt(len(distance))), (_ROUNDS, 1)):
        proposal = logs + step * rng.standard_normal()
        proposed = log_target(proposal)
        if proposed > current - rng.standard_exponential():
            logs = proposal
            current = proposed
    c, excess = np.exp(logs)
    dof_excess[0] = excess
    theta.variance[:] *= c
    theta.beta_slab[:] *= c**0.5
    theta.set_premia(theta.premia / c**0.5)
    posterior.whitened[:] /= c**0.5
    return draw_weights(rng, distance / c, data.n_rows, 2 + excess)


def draw_weights(rng: np.random.Generator, distance: Floats, n_rows: Floats, dof: float) -> Floats:
    """Each period's precision multiplier, given its squared distance."""
    return rng.chisquare(dof + n_rows) / (dof + distance)
