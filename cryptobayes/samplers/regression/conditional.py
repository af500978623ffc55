"""Evaluate a recognised regression at the current values of the model's other variables."""

import operator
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
from cryptobayes.samplers.regression.families import RegressionRows
from cryptobayes.samplers.regression.recognition import RegressionGraph
from cryptobayes.samplers.regression.size_prior import is_beta_bernoulli, log_size_prior


class Conditional(NamedTuple):
    """The regression in numbers, with all coefficients and all indicators each in one vector."""

    data: Any  # as the likelihood's family has prepared them for its kernel
    rows: RegressionRows
    prior: SpikeSlab
    certain: Ints  # the indicators whose prior is 0 or 1


class FlatVariables:
    """Several variables of a point as one vector."""

    def __init__(self, keys: Sequence[str], point: Point, dtype: type) -> None:
        bounds = np.cumsum([0, *(np.size(point[key]) for key in keys)]).tolist()
        self.slices = {key: slice(bounds[i], bounds[i + 1]) for i, key in enumerate(keys)}
        self.shapes = {key: np.shape(point[key]) for key in keys}
        self.size = bounds[-1]
        self.dtype = dtype

    def join(self, point: Point) -> np.ndarray:
        """A new vector, which is empty if there are no variables."""
        parts = [point[key] for key in self.shapes]
        return np.concatenate([np.empty(0, self.dtype), *parts], axis=None)

    def split(self, vector: np.ndarray) -> Point:
        """The variables, by name."""
        return {key: vector[self.slices[key]].reshape(shape) for key, shape in self.shapes.items()}


class _PointFunction:
    """Outputs of the graph as a function of a point."""

    def __init__(self, model: pm.Model, outputs: Sequence[TensorVariable]) -> None:
        reached = set(ancestors(outputs))
        inputs = [value for value in model.value_vars if value in reached]
        self.keys = [value.name for value in inputs]
        self.function = pytensor.function(inputs, outputs, mode=INTERPRETED)

    def __call__(self, point: Point) -> list[Floats]:
        outputs = self.function(*(point[key] for key in self.keys))
        return [np.array(output, dtype=np.float64) for output in outputs]


class ConditionalReader:
    """Reads the design, offset and priors, and reads them again only when their inputs change."""

    def __init__(self, model: pm.Model, graph: RegressionGraph) -> None:
        values = model.rvs_to_values
        self.family = graph.family
        self.parameter_names = list(graph.terms.parameters)
        self.coefficient_keys = [values[rv].name for rv in graph.coefficients]
        self.indicator_keys = [values[rv].name for rv in graph.indicators]
        self.beta_bernoulli = any(map(is_beta_bernoulli, graph.indicators))

        observed = values[graph.likelihood]
        terms = [graph.terms.predictor, observed, *graph.terms.parameters.values()]
        by_row = [self.family.by_row(term, observed) for term in terms]
        predictor, *others = model.replace_rvs_by_values([*by_row, *_prior_terms(graph)])
        slopes = _column_slopes(predictor, [values[rv] for rv in graph.coefficients])
        self.predictor = _PointFunction(model, [predictor])
        self.other_terms = _PointFunction(model, others)
        self.column_slopes = _PointFunction(model, [slopes])

        own_keys = {*self.coefficient_keys, *self.indicator_keys}
        in_design = set(ancestors(graph.design_inputs, blockers=model.basic_RVs))
        design_keys = {values[rv].name for rv in model.free_RVs if rv in in_design}
        self.design_varies = not design_keys <= own_keys
        self.anything_varies = not {*self.predictor.keys, *self.other_terms.keys} <= own_keys
        reached = ancestors([predictor, *others])
        self.shared = [each for each in reached if isinstance(each, SharedVariable)]
        self.shared_seen: list[Any] | None = None

    def __call__(self, point: Point) -> Conditional:
        # pm.set_data replaces an array, and does not write into it.
        shared = [each.get_value(borrow=True) for each in self.shared]
        if self.shared_seen is None or any(map(operator.is_not, shared, self.shared_seen)):
            self.coefficients = FlatVariables(self.coefficient_keys, point, np.float64)
            self.indicators = FlatVariables(self.indicator_keys, point, np.int64)
            self.current = self._read(point, None)
            self.shared_seen = shared
        elif self.anything_varies:
            self.current = self._read(point, self.current)
        return self.current

    def forget(self) -> None:
        """Read everything afresh next time."""
        self.shared_seen = None

    def _read(self, point: Point, last: Conditional | None) -> Conditional:
        all_in = np.ones(self.indicators.size, np.int64)
        offset = self._predict(point, np.zeros(self.coefficients.size), all_in)
        if last is None or self.design_varies:
            units = np.eye(self.coefficients.size)
            design = np.stack([self._predict(point, unit, all_in) - offset for unit in units])
            if not (np.isfinite(design).all() and np.isfinite(offset).all()):
                raise InputError("The predictor is not finite: its data hold NaN or infinity.")
            group = self._find_groups(point, design, offset, last)
        else:
            design = last.rows.design
            group = last.prior.group
        observed, *parameters, slab_mean, slab_sd, inclusion = self.other_terms(point)
        named = dict(zip(self.parameter_names, parameters, strict=True))
        rows = RegressionRows(design, offset, observed, named)
        prior = self._prior(group, slab_mean, slab_sd, inclusion)
        certain = np.flatnonzero(np.isinf(prior.log_odds))
        return Conditional(self.family.prepare(rows), rows, prior, certain)

    def _prior(self, group: Ints, mean: Floats, sd: Floats, inclusion: Floats) -> SpikeSlab:
        n = self.indicators.size
        if self.beta_bernoulli:
            log_odds = np.zeros(n)
            log_size = log_size_prior(n, *inclusion)
        else:
            log_odds = logit(inclusion)
            log_size = np.zeros(n + 1)
        return SpikeSlab(
            group, mean, sd, log_odds, families=np.array([0, n]), log_size=log_size[None]
        )

    def _at(self, point: Point, coefficients: Floats, included: Ints) -> Point:
        return point | self.coefficients.split(coefficients) | self.indicators.split(included)

    def _predict(self, point: Point, coefficients: Floats, included: Ints) -> Floats:
        return self.predictor(self._at(point, coefficients, included))[0]

    def _find_groups(
        self, point: Point, design: Floats, offset: Floats, last: Conditional | None
    ) -> Ints:
        """See which columns vanish with each indicator, then check that nothing else happens."""
        n = self.indicators.size
        rng = np.random.default_rng(0)
        largest = np.abs(design).max(axis=1, initial=0.0)
        trial = rng.standard_normal(len(design)) / np.where(largest > 0, largest, 1.0)

        def explains(group: Ints, included: Ints) -> bool:
            switches = np.append(included, 1)[group]  # group -1 is always in
            expected = offset + (trial * switches) @ design
            predicted = self._predict(point, trial, included)
            return np.allclose(predicted, expected, rtol=1e-6, atol=1e-6)

        patterns = [np.zeros(n, np.int64), *rng.integers(0, 2, (8, n))]
        if last is not None and all(explains(last.prior.group, each) for each in patterns[:3]):
            return last.prior.group

        one_in = np.eye(n, dtype=np.int64)
        one_out = 1 - one_in
        group = np.full(len(design), -1)
        for indicator, included in enumerate(one_out):
            (slopes,) = self.column_slopes(self._at(point, trial, included))
            group[(slopes == 0) & (largest > 0)] = indicator
        if not all(explains(group, each) for each in [*patterns, *one_in, *one_out]):
            raise InputError(
                "Each indicator must only switch its own coefficients on and off, as in "
                "X @ (indicators * beta), and no coefficient may have two indicators."
            )
        return group


def _column_slopes(
    predictor: TensorVariable, coefficients: Sequence[TensorVariable]
) -> TensorVariable:
    """Each coefficient's slope in an irregular sum of the rows: 0 only if its column is."""
    weights = pt.sin(pt.arange(1.0, predictor.size + 1) ** 2)
    slopes = pt.grad((predictor * weights).sum(), coefficients, disconnected_inputs="ignore")
    return pt.concatenate([each.ravel() for each in slopes])


def _prior_terms(graph: RegressionGraph) -> list[TensorVariable]:
    """The slabs' means and sds, and the indicators' chances (or their rate's two shapes)."""
    slab_mean = _flat_parameter(graph.coefficients, 0)
    slab_sd = _flat_parameter(graph.coefficients, 1)
    if any(map(is_beta_bernoulli, graph.indicators)):
        node = graph.indicators[0].owner
        alpha, beta, _ = node.op.dist_params(node)
        return [slab_mean, slab_sd, pt.stack([alpha, beta])]
    return [slab_mean, slab_sd, _flat_parameter(graph.indicators, 0)]


def _flat_parameter(variables: Sequence[TensorVariable], position: int) -> TensorVariable:
    """One parameter of the variables' distributions, with an entry for each of their elements."""
    parts = [pt.zeros(0)]
    for variable in variables:
        parameter = variable.owner.op.dist_params(variable.owner)[position]
        parts.append(pt.second(variable, parameter).ravel())
    return pt.concatenate(parts)
