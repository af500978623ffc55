"""Evaluate a recognised regression at the current values of the model's other variables."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable
from scipy.special import logit

from cryptobayes.arrays import Floats, Ints
from cryptobayes.errors import InputError
from cryptobayes.samplers.base import INTERPRETED, Point
from cryptobayes.samplers.kernels.regression.conjugate import SpikeSlab
from cryptobayes.samplers.regression.recognition import Regression
from cryptobayes.samplers.regression.size_prior import BetaBernoulliRV, log_size_prior


class Conditional(NamedTuple):
    """The regression in numbers, with all coefficients and all indicators each in one vector."""

    design: Floats  # (coefficient, row)
    offset: Floats
    observed: Floats
    spread: Floats  # the trials of a logit, or the sd of a Normal
    prior: SpikeSlab


class Layout:
    """Several variables of a point as one flat vector."""

    def __init__(self, keys: Sequence[str], point: Point, dtype: type) -> None:
        self.shapes = {key: np.shape(point[key]) for key in keys}
        self.bounds = np.cumsum([0, *(np.size(point[key]) for key in keys)]).tolist()
        self.size, self.dtype = self.bounds[-1], dtype

    def join(self, point: Point) -> np.ndarray:
        """A new vector."""
        parts = [point[key] for key in self.shapes]
        return np.concatenate([np.empty(0, self.dtype), *parts], axis=None)

    def split(self, vector: np.ndarray) -> Point:
        """The variables, by name."""
        spans = zip(self.shapes.items(), self.bounds, self.bounds[1:], strict=False)
        return {key: vector[start:stop].reshape(shape) for (key, shape), start, stop in spans}


class _Expression:
    """Outputs of the graph as a function of a point."""

    def __init__(self, model: pm.Model, outputs: Sequence[TensorVariable]) -> None:
        reached = set(ancestors(outputs))
        inputs = [value for value in model.value_vars if value in reached]
        self.keys = [value.name for value in inputs]
        self.function = pytensor.function(inputs, outputs, mode=INTERPRETED)

    def __call__(self, point: Point) -> list[Any]:
        return self.function(*(point[key] for key in self.keys))


class ConditionalReader:
    """Reads the design, offset and priors, and reads them again only when their inputs change."""

    def __init__(self, model: pm.Model, regression: Regression) -> None:
        values = model.rvs_to_values
        self.coefficient_keys = [values[rv].name for rv in regression.coefficients]
        self.indicator_keys = [values[rv].name for rv in regression.indicators]
        self.tied = any(isinstance(rv.owner.op, BetaBernoulliRV) for rv in regression.indicators)
        observed = values[regression.likelihood]
        spread = regression.sigma if regression.trials is None else regression.trials
        rows = [pt.second(observed, part).ravel() for part in (regression.predictor, spread)]
        predictor, *terms = model.replace_rvs_by_values(
            [*rows, observed.ravel(), *_prior_terms(regression)]
        )
        self.predictor, self.terms = _Expression(model, [predictor]), _Expression(model, terms)
        # A coefficient's slope in an irregular sum of the rows is 0 only if its column is.
        mixed = (predictor * pt.sin(pt.arange(1.0, predictor.size + 1) ** 2)).sum()
        slopes = pt.grad(
            mixed, [values[rv] for rv in regression.coefficients], disconnected_inputs="ignore"
        )
        self.slopes = _Expression(model, [pt.concatenate([each.ravel() for each in slopes])])

        own = {*self.coefficient_keys, *self.indicator_keys}
        shaping = set(ancestors(regression.design_inputs, blockers=model.basic_RVs))
        self.varies = bool({*self.predictor.keys, *self.terms.keys} - own)
        self.design_varies = any(values[rv].name not in own for rv in shaping & {*model.free_RVs})
        reached = ancestors([predictor, *terms])
        self.data = [each for each in reached if isinstance(each, SharedVariable)]
        self.data_seen: list[Any] | None = None

    def __call__(self, point: Point) -> Conditional:
        data = [each.get_value(borrow=True) for each in self.data]
        if self.data_seen is None or any(
            a is not b for a, b in zip(data, self.data_seen, strict=True)
        ):
            self.coefficients = Layout(self.coefficient_keys, point, np.float64)
            self.indicators = Layout(self.indicator_keys, point, np.int64)
            self.current = self._read(point, None)
            self.data_seen = data
        elif self.varies:
            self.current = self._read(point, self.current)
        return self.current

    def forget(self) -> None:
        """Read everything afresh next time."""
        self.data_seen = None

    def _read(self, point: Point, last: Conditional | None) -> Conditional:
        all_in = np.ones(self.indicators.size, np.int64)
        offset = self._predict(point, np.zeros(self.coefficients.size), all_in)
        if last is None or self.design_varies:
            units = np.eye(self.coefficients.size)
            design = np.stack([self._predict(point, u, all_in) - offset for u in units])
            if not (np.isfinite(design).all() and np.isfinite(offset).all()):
                raise InputError("The predictor is not finite: its data hold NaN or infinity.")
            group = self._find_groups(point, design, offset, last)
        else:
            design, group = last.design, last.prior.group
        spread, observed, mean, sd, chance = (
            np.array(term, dtype=np.float64) for term in self.terms(point)
        )
        n = self.indicators.size
        log_odds = np.zeros(n) if self.tied else logit(chance)
        log_size = log_size_prior(n, *chance) if self.tied else np.zeros(n + 1)
        prior = SpikeSlab(group, mean, sd, log_odds, np.array([0, n]), log_size[None])
        return Conditional(design, offset, observed, spread, prior)

    def _at(self, point: Point, coefficients: Floats, included: Ints) -> Point:
        return {**point, **self.coefficients.split(coefficients), **self.indicators.split(included)}

    def _predict(self, point: Point, coefficients: Floats, included: Ints) -> Floats:
        return self.predictor(self._at(point, coefficients, included))[0].astype(np.float64)

    def _find_groups(
        self, point: Point, design: Floats, offset: Floats, last: Conditional | None
    ) -> Ints:
        """See which columns vanish with each indicator, then check that nothing else happens."""
        n, rng = self.indicators.size, np.random.default_rng(0)
        size = np.abs(design).max(axis=1, initial=0.0)
        trial = rng.standard_normal(len(size)) / np.where(size > 0, size, 1.0)

        def explains(group: Ints, included: Ints) -> bool:
            expected = offset + (trial * np.append(included, 1)[group]) @ design
            return np.allclose(self._predict(point, trial, included), expected, 1e-6, 1e-6)

        patterns = [np.zeros(n, np.int64), *rng.integers(0, 2, (8, n))]
        if last is not None and all(explains(last.prior.group, each) for each in patterns[:3]):
            return last.prior.group
        group, alone = np.full(len(size), -1), np.eye(n, dtype=np.int64)
        for g, included in enumerate(1 - alone):
            group[(self.slopes(self._at(point, trial, included))[0] == 0) & (size > 0)] = g
        if not all(explains(group, each) for each in [*patterns, *alone, *(1 - alone)]):
            raise InputError(
                "Each indicator must only switch its own coefficients on and off, as in "
                "X @ (indicators * beta), and no coefficient may have two indicators."
            )
        return group


def _prior_terms(regression: Regression) -> list[TensorVariable]:
    """The slabs' means and sds, and the indicators' chances (or their rate's two shapes)."""

    def flat(variables: Sequence[TensorVariable], position: int) -> TensorVariable:
        parts = [pt.zeros(0)]
        for rv in variables:
            parameters = rv.owner.op.dist_params(rv.owner)
            if isinstance(rv.owner.op, BetaBernoulliRV):
                return pt.stack(parameters[:2])
            parts.append(pt.second(rv, parameters[position]).ravel())
        return pt.concatenate(parts)

    coefficients = regression.coefficients
    return [flat(coefficients, 0), flat(coefficients, 1), flat(regression.indicators, 0)]
