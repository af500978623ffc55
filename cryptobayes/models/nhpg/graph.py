"""The PyMC graph of the regime-switching regression.

It states the likelihood apart from the kernels, and so is what they are tested against.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from cryptobayes.arrays import Floats
from cryptobayes.models.equation import Equation
from cryptobayes.models.graph.call import Call, custom_dist, simulated
from cryptobayes.models.graph.hidden_markov import hidden_markov_logp
from cryptobayes.models.nhpg.design import RegimeDesign
from cryptobayes.models.own_history import VOLATILITY_TERMS
from cryptobayes.samplers.kernels.nhpg.emission import LOWEST_DOF
from cryptobayes.samplers.kernels.nhpg.state import RegimeParameters

# The likelihood's arguments, with their dimensions. Each slab arrives with its excluded terms at 0.
_CORE_DIMS = {
    "mean_slab": "k,p",
    "transition_slab": "k,q",
    "variance": "k",
    "scale_slab": "r",
    "scale_slope": "k,h",
    "excess_dof": "d",
    "destination": "k,j",
}


def declare(
    design: RegimeDesign,
    equations: Mapping[str, Equation],
    template: RegimeParameters,
) -> None:
    """Add the model's variables to the current PyMC model, which has a ``date`` coordinate.

    ``template`` has their shapes.
    """
    model = pm.modelcontext(None)
    priors = design.priors
    n_states = len(template.variance)
    model.add_coord("state", range(n_states))

    parts: dict[str, Any] = {}
    shape, scale = priors.mean.variance_shape, priors.mean.variance_scale
    parts["variance"] = pm.InverseGamma("variance", shape, scale, dims="state")
    sigma = pt.sqrt(parts["variance"])[:, None]
    parts["mean_slab"] = equations["mean"].declare(before="state", scale=sigma)
    if "transition" in equations:
        parts["transition_slab"] = equations["transition"].declare(before="state")
    if "scale" in equations:
        parts["scale_slab"] = equations["scale"].declare()
    if template.scale_slope.size:
        model.add_coord("scale_term", VOLATILITY_TERMS)
        dims = ("state", "scale_term")
        parts["scale_slope"] = pm.Normal("scale_slope", sigma=priors.scale_sd, dims=dims)
    if n_states > 2:
        model.add_coord("other_state", range(n_states - 1))
        weights = np.full((n_states, n_states - 1), priors.concentration)
        parts["destination"] = pm.Dirichlet("destination", weights, dims=("state", "other_state"))
    if len(template.excess_dof):
        model.add_coord("tail", ["both"])
        parts["excess_dof"] = pm.Gamma("excess_dof", priors.dof_shape, priors.dof_rate, dims="tail")

    custom_dist(
        "y",
        _RegimeLikelihood(design, template, tuple(parts)),
        *parts.values(),
        signature=",".join(f"({_CORE_DIMS[name]})" for name in parts) + "->(t)",
        observed=design.y[design.present],
        dims="date",
    )


class _RegimeLikelihood:
    """The series given the parameters. Own history follows the value, in the logp and in draws."""

    def __init__(
        self, design: RegimeDesign, template: RegimeParameters, names: tuple[str, ...]
    ) -> None:
        self.design = design
        self.template = template
        self.names = names

    def logp(self, value: Any, *parameters: Any) -> TensorVariable:
        theta = dict(zip(self.names, parameters, strict=True))
        design = self.design
        shapes = [each.shape for each in self._regressions(design.y[design.present])]
        residual, in_transition, *in_emission = Call(self._regressions, shapes)(value)
        log_density = pm.logp(_emission(theta, *in_emission), residual)
        log_emission = (log_density - np.log(design.unit)) * design.present
        n_states = len(self.template.variance)
        if n_states == 1:
            return log_emission.sum()
        stay_logit = design.priors.stay_offset + theta["transition_slab"] @ in_transition
        transition = _transition(theta, stay_logit.T[1:, :, None], n_states)
        return hidden_markov_logp(log_emission.T, transition, pt.full(n_states, 1 / n_states))

    def simulate(self, *parameters_and_size: Any) -> TensorVariable:
        return simulated(self._replicate, int(self.design.present.sum()), *parameters_and_size[:-1])

    def _regressions(self, value: Floats) -> list[Floats]:
        data = self.design.observations(self.design.filled(value))
        return [
            data.response,
            data.transition_design,
            data.mean_design,
            data.scale_design,
            data.volatility_design,
        ]

    def _replicate(self, rng: np.random.Generator, *parameters: Floats) -> Floats:
        given: dict[str, Any] = {
            name: np.array(value, order="C")
            for name, value in zip(self.names, parameters, strict=True)
        }
        return self.design.replicate(rng, self.template._replace(**given))[self.design.present]


def _emission(
    theta: Mapping[str, Any], mean_design: Any, scale_design: Any, volatility_design: Any
) -> TensorVariable:
    """The distribution of the standardised residual, by (state, date)."""
    mu = theta["mean_slab"] @ mean_design
    sigma = pt.sqrt(theta["variance"])[:, None]
    if "scale_slab" in theta:
        sigma *= pt.exp(theta["scale_slab"] @ scale_design)
    if "scale_slope" in theta:
        sigma *= pt.exp(theta["scale_slope"] @ volatility_design)
    if "excess_dof" in theta:
        return pm.StudentT.dist(nu=LOWEST_DOF + theta["excess_dof"][0], mu=mu, sigma=sigma)
    return pm.Normal.dist(mu, sigma)


def _transition(theta: Mapping[str, Any], stay_logit: Any, n_states: int) -> TensorVariable:
    """The chance of each move, by (date - 1, from, to)."""
    same = np.eye(n_states)
    elsewhere = 1 - same
    if "destination" in theta:
        elsewhere = pt.zeros(same.shape)[np.nonzero(elsewhere)].set(theta["destination"].ravel())
    return pt.sigmoid(stay_logit) * same + pt.sigmoid(-stay_logit) * elsewhere
