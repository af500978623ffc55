"""The PyMC graph of the Bayesian IPCA."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from cryptobayes.models.call import Call, simulated
from cryptobayes.models.equation import Equation
from cryptobayes.models.ipca.design import Design, Structure
from cryptobayes.models.priors import IPCAPriors
from cryptobayes.samplers.kernels.compiler import Floats


def declare(
    design: Design,
    returns: Floats,
    scale: float,
    equations: Sequence[Equation],
    priors: IPCAPriors,
    factors: int,
) -> None:
    """Add the model's variables to the current PyMC model. Parameters are in units of ``scale``."""
    *alpha, beta = equations
    pm.modelcontext(None).add_coords({"factor": range(factors), "noise": ["inside", "outside"]})
    gamma_alpha = alpha[0].declare() if alpha else pt.zeros(len(beta.terms))
    pm.modelcontext(None).add_coord(beta.term_dim, beta.terms)
    half_dof = priors.beta_dof / 2
    row_variance = pm.InverseGamma("beta_scale", half_dof, half_dof, dims=beta.term_dim)
    gamma_beta = beta.declare(after="factor", scale=pt.sqrt(row_variance)[:, None])
    premium = pm.Normal("premium", sigma=priors.premium_sd, dims="factor")
    variance = pm.InverseGamma(
        "variance", priors.variance_shape, priors.variance_scale, dims="noise"
    )
    likelihood = _Likelihood(design, scale, factors)
    pm.CustomDist(
        "returns",
        *(gamma_alpha, gamma_beta, premium, variance),
        dist=likelihood.simulate,
        logp=likelihood.logp,
        signature="(l),(l,k),(k),(v)->(n)",
        observed=returns,
    )


class _Likelihood:
    """All the returns given the parameters, with the factors integrated out."""

    def __init__(self, design: Design, scale: float, factors: int) -> None:
        self.design, self.scale, self.factors = design, scale, factors

    def logp(
        self, value: Any, gamma_alpha: Any, gamma_beta: Any, premium: Any, variance: Any
    ) -> TensorVariable:
        gram, (inside, outside) = self.design.gram, (variance[0], variance[1])
        shapes = [gram.shape[:2], (2,), (2,)]
        managed, squares, dimensions = Call(self._statistics, shapes)(value)

        mean = gamma_alpha + gamma_beta @ premium
        fitted = pt.tensordot(gram, mean, 1)
        residual_squares = squares[0] - ((2 * managed - fitted) @ mean).sum()
        # Woodbury's identity: each period needs only the K x K precision of its factors.
        precision = pt.eye(self.factors) + gamma_beta.T @ pt.tensordot(gram, gamma_beta, 1) / inside
        root = pt.linalg.cholesky(precision)
        score = (managed - fitted) @ gamma_beta / inside
        explained = pt.linalg.solve_triangular(root, score, lower=True, b_ndim=1)

        distance = residual_squares / inside + squares[1] / outside - (explained**2).sum()
        log_determinant = 2 * pt.log(pt.diagonal(root, axis1=1, axis2=2)).sum()
        log_determinant += dimensions @ pt.log(2 * np.pi * variance * self.scale**2)
        return -0.5 * (distance + log_determinant)

    def simulate(self, *parameters_and_size: Any) -> TensorVariable:
        return simulated(self._replicate, len(self.design.instruments), *parameters_and_size[:-1])

    def _statistics(self, value: Floats) -> list[Floats]:
        """Z_t'r_t, then the squares and the dimensions inside and outside the instruments' span."""
        data = self.design.statistics(value / self.scale)
        squares = np.array([data.total[-1, -1], data.outside.sum()])
        dimensions = np.array([data.rank.sum(), data.n_rows.sum() - data.rank.sum()])
        return [data.cross[-1, :-1].T.copy(), squares, dimensions]

    def _replicate(self, rng: np.random.Generator, *parameters: Floats) -> Floats:
        return self.scale * self.design.replicate(rng, Structure(*parameters))
