"""The PyMC graph of the regime-switching regression."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from cryptobayes.arrays import Floats
from cryptobayes.models.equation import Equation
from cryptobayes.models.graph.call import Call, custom_dist, simulated
from cryptobayes.models.graph.hidden_markov import hidden_markov_logp
from cryptobayes.models.nhpg.design import Design, Structure
from cryptobayes.models.nhpg.priors import NHPGPriors
from cryptobayes.models.own_history import VOLATILITY_TERMS
from cryptobayes.samplers.kernels.nhpg.switching import LOWEST_DOF


def declare(
    design: Design, equations: Sequence[Equation], priors: NHPGPriors, states: int, student: bool
) -> None:
    """Add the model's variables to the current PyMC model, which has a ``date`` coordinate."""
    model = pm.modelcontext(None)
    model.add_coord("state", range(states))
    variance = pm.InverseGamma(
        "variance", priors.variance_shape, priors.variance_scale, dims="state"
    )
    mean = equations[0].declare(before="state", scale=pt.sqrt(variance)[:, None])
    stay = equations[1].declare(before="state")
    scale_slope, excess_dof, destination = pt.zeros((states, 0)), pt.zeros(0), pt.ones((states, 1))
    if design.n_scale_terms:
        model.add_coord("scale_term", VOLATILITY_TERMS)
        scale_slope = pm.Normal("scale_slope", sigma=priors.scale_sd, dims=("state", "scale_term"))
    if states > 2:
        model.add_coord("other_state", range(states - 1))
        weights = np.full((states, states - 1), priors.concentration)
        destination = pm.Dirichlet("destination", weights, dims=("state", "other_state"))
    if student:
        model.add_coord("tail", ["both"])
        excess_dof = pm.Gamma("excess_dof", priors.dof_shape, priors.dof_rate, dims="tail")
    likelihood = _Likelihood(design, states, student)
    custom_dist(
        "y",
        likelihood,
        *Structure(mean, stay, variance, scale_slope, excess_dof, destination),
        signature="(k,p),(k,q),(k),(k,h),(d),(k,j)->(t)",
        observed=design.y[design.present],
        dims="date",
    )


class _Likelihood:
    """The series given the parameters. Own history follows the value, in the logp and in draws."""

    def __init__(self, design: Design, states: int, student: bool) -> None:
        self.design, self.states, self.student = design, states, student

    def logp(self, value: Any, *parameters: Any) -> TensorVariable:
        theta: Any = Structure(*parameters)
        present, unit = self.design.present, self.design.constants.history.rule.scale
        shapes = [each.shape for each in self._regressions(self.design.y[present])]
        residual, mean_design, transition_design, scale_design = Call(self._regressions, shapes)(
            value
        )

        mu, sigma = theta.mean @ mean_design, pt.sqrt(theta.variance)[:, None]
        if self.design.n_scale_terms:
            sigma *= pt.exp(theta.scale_slope @ scale_design)
        if self.student:
            emission = pm.StudentT.dist(nu=LOWEST_DOF + theta.excess_dof[0], mu=mu, sigma=sigma)
        else:
            emission = pm.Normal.dist(mu, sigma)
        log_emission = (pm.logp(emission, residual) - np.log(unit)) * present

        logit, same = (theta.stay @ transition_design).T[1:, :, None], np.eye(self.states)
        elsewhere = pt.zeros(same.shape)[np.nonzero(1 - same)].set(theta.destination.ravel())
        transition = pt.sigmoid(logit) * same + pt.sigmoid(-logit) * elsewhere
        return hidden_markov_logp(log_emission.T, transition, pt.full(self.states, 1 / self.states))

    def simulate(self, *parameters_and_size: Any) -> TensorVariable:
        return simulated(self.replicate, int(self.design.present.sum()), *parameters_and_size[:-1])

    def _regressions(self, value: Floats) -> list[Floats]:
        data = self.design.observations(self.design.filled(value))
        return [data.response, data.mean_design, data.transition_design, data.scale_design]

    def replicate(self, rng: np.random.Generator, *parameters: Floats) -> Floats:
        return self.design.replicate(rng, Structure(*parameters))[self.design.present]
