"""The PyMC graph of the Bayesian IPCA."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from cryptobayes.arrays import Floats
from cryptobayes.models.equation import Equation
from cryptobayes.models.graph.call import Call, custom_dist, simulated
from cryptobayes.models.ipca.design import PanelDesign
from cryptobayes.models.ipca.priors import IPCAPriors
from cryptobayes.models.ipca.specification import IPCASpecification
from cryptobayes.samplers.kernels.ipca.likelihood import FactorDraw

# The likelihood's parameters are fields of a FactorDraw. These are their dimensions.
_CORE_DIMS = {
    "gamma_alpha": "l",
    "gamma_beta": "l,k",
    "premium": "k",
    "variance": "v",
    "gamma_delta": "l,g",
    "transfer": "k,g",
    "dof": "d",
    "clock_slope": "l,c",
}


def declare(model: IPCASpecification) -> None:
    """Add the variables to the current PyMC model, in units of the data's spreads."""
    graph = pm.modelcontext(None)
    priors = model.priors
    equations = {each.name: each for each in model.equations}
    parts = {}
    graph.add_coord("noise", ["inside", "outside"])
    if "alpha" in equations:
        parts["gamma_alpha"] = equations["alpha"].declare()
    if "delta" in equations or model.tails == "clock":
        graph.add_coord("instrument", model.instruments)
    if "delta" in equations:
        scale = model.delta_scale[:, None]
        parts["gamma_delta"] = equations["delta"].declare(before="instrument", scale=scale)
    if "beta" in equations:
        graph.add_coord("factor", range(model.factors))
        parts["gamma_beta"] = _declare_loadings(equations["beta"], priors)
        parts["premium"] = pm.Normal("premium", sigma=priors.premium_sd, dims="factor")
    if "beta" in equations and "delta" in equations:
        dims = "factor", "delta_term"
        parts["transfer"] = pm.Normal("transfer", sigma=priors.premium_sd, dims=dims)
    parts["variance"] = pm.InverseGamma(
        "variance", priors.variance_shape, priors.variance_scale, dims="noise"
    )
    if model.tails == "student":
        graph.add_coord("tail", ["period"])
        parts["dof"] = 2 + pm.Gamma("dof_excess", priors.dof_shape, priors.dof_rate, dims="tail")
    if model.tails == "clock":
        graph.add_coord("clock", ["length"])
        dims = "instrument", "clock"
        parts["clock_slope"] = pm.Normal("clock_slope", sigma=model.clock_sd, dims=dims)
    likelihood = _PanelLikelihood(model.design, model.constants.scale, model.factors, tuple(parts))
    custom_dist(
        "returns",
        likelihood,
        *parts.values(),
        signature=",".join(f"({_CORE_DIMS[name]})" for name in parts) + "->(n)",
        observed=np.array(model.sample.returns),
    )


def _declare_loadings(beta: Equation, priors: IPCAPriors) -> TensorVariable:
    pm.modelcontext(None).add_coord(beta.term_dim, beta.terms)
    half_dof = priors.beta_dof / 2
    row_variance = pm.InverseGamma("beta_scale", half_dof, half_dof, dims=beta.term_dim)
    return beta.declare(after="factor", scale=pt.sqrt(row_variance)[:, None])


@dataclass(frozen=True, eq=False)
class _PanelLikelihood:
    """All the returns given the ``names`` fields of a FactorDraw, with factors integrated out."""

    design: PanelDesign
    scale: float
    factors: int
    names: tuple[str, ...]

    def _draw(self, parameters: tuple[Any, ...]) -> FactorDraw:
        """Of arrays or of symbolic variables, with zeros for what the model lacks."""
        n_instruments = self.design.gram.shape[1]
        n_observed = self.design.observed.shape[1]
        given = dict(zip(self.names, parameters, strict=True))
        return FactorDraw(
            gamma_alpha=given.get("gamma_alpha", np.zeros(n_instruments)),
            gamma_beta=given.get("gamma_beta", np.zeros((n_instruments, 0))),
            premium=given.get("premium", np.zeros(0)),
            variance=given["variance"],
            gamma_delta=given.get("gamma_delta", np.zeros((n_instruments, 0))),
            transfer=given.get("transfer", np.zeros((self.factors, n_observed))),
            dof=given["dof"][0] if "dof" in given else None,
            clock_slope=given.get("clock_slope", np.zeros((n_instruments, 0))),
        )

    def logp(self, value: Any, *parameters: Any) -> TensorVariable:
        draw = self._draw(parameters)
        gram = self.design.gram
        inside, outside = draw.variance[0], draw.variance[1]
        shapes = [gram.shape[:2], (2, len(gram)), (2, len(gram)), gram.shape[:1]]
        managed, squares, dimensions, length = Call(self._statistics, shapes)(value)

        mean = self._mean_slopes(draw, length)
        fitted = (gram * mean[:, None, :]).sum(axis=-1)
        residual_squares = squares[0] - ((2 * managed - fitted) * mean).sum(axis=1)
        distance = residual_squares / inside
        log_determinant = pt.log(draw.variance * self.scale**2) @ dimensions.sum(axis=1)
        log_determinant += pt.log(length) @ dimensions[0]
        if self.factors:
            # Woodbury's identity: each period needs only the K x K precision of its factors.
            beta = draw.gamma_beta
            precision = pt.eye(self.factors) + beta.T @ pt.tensordot(gram, beta, 1) / inside
            root = pt.linalg.cholesky(precision)
            score = (managed - fitted) @ beta / inside
            explained = pt.linalg.solve_triangular(root, score, lower=True, b_ndim=1)
            distance -= (explained**2).sum(axis=1)
            log_determinant += 2 * pt.log(pt.diagonal(root, axis1=1, axis2=2)).sum()
        distance = distance / length + squares[1] / outside
        return self._radial(distance, draw.dof).sum() - 0.5 * log_determinant

    def _mean_slopes(self, draw: FactorDraw, length: Any) -> TensorVariable:
        """By period, or as one row if it is the same in all."""
        mean = pt.as_tensor(draw.gamma_alpha)[None]
        if self.factors:
            mean += draw.gamma_beta @ draw.premium
        if "gamma_delta" in self.names:
            through_factors = draw.gamma_beta @ draw.transfer if self.factors else 0
            mean += pt.dot(self.design.observed, (draw.gamma_delta + through_factors).T)
        if "clock_slope" in self.names:
            mean += pt.outer(length - 1, draw.clock_slope[:, 0])
        return mean

    def _radial(self, distance: Any, dof: Any) -> TensorVariable:
        n_rows = np.diff(self.design.bounds).astype(float)
        if dof is None:
            return -0.5 * (distance + n_rows * np.log(2 * np.pi))
        half = (dof + n_rows) / 2
        constant = pt.gammaln(half) - pt.gammaln(dof / 2) - pt.log(dof * np.pi) * n_rows / 2
        return constant - half * pt.log1p(distance / dof)

    def simulate(self, *parameters_and_size: Any) -> TensorVariable:
        return simulated(self._replicate, len(self.design.table), *parameters_and_size[:-1])

    def _statistics(self, value: Floats) -> list[Floats]:
        """Z_t'r_t; the squares and the dimensions inside and outside the span of Z_t; and τ_t."""
        data = self.design.statistics(value / self.scale)
        squares = np.array([data.inside, data.outside])
        dimensions = np.array([data.rank, data.n_rows - data.rank])
        return [data.managed.T.copy(), squares, dimensions, data.lengths]

    def _replicate(self, rng: np.random.Generator, *parameters: Floats) -> Floats:
        return self.scale * self.design.replicate(rng, self._draw(parameters))
