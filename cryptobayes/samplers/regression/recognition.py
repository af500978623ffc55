"""Find a regression in a PyMC graph, and refuse any that the steps would not sample exactly."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import pymc as pm
from pytensor import scalar
from pytensor.compile.ops import ViewOp
from pytensor.graph.traversal import ancestors, toposort
from pytensor.raise_op import CheckAndRaise
from pytensor.scalar.math import Sigmoid
from pytensor.tensor import TensorVariable, basic, extra_ops, math, subtensor
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.einsum import Einsum
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.reshape import JoinDims, SplitDims
from pytensor.tensor.shape import Reshape, Shape, Shape_i, SpecifyShape

from cryptobayes.errors import InputError
from cryptobayes.samplers.regression.size_prior import BetaBernoulliRV

# Linear in all their floating-point inputs together.
_LINEAR = (
    *(scalar.Add, scalar.Sub, scalar.Neg, scalar.Identity, scalar.Second),
    *(DimShuffle, ViewOp, math.Sum, basic.Alloc, basic.Join, basic.MakeVector, basic.Split),
    *(Reshape, SpecifyShape, JoinDims, SplitDims, extra_ops.Repeat, CheckAndRaise),
    *(subtensor.Subtensor, subtensor.AdvancedSubtensor),
    *(subtensor.IncSubtensor, subtensor.AdvancedIncSubtensor),
)


class Regression(NamedTuple):
    """The parts of a recognised model, as expressions in its random variables."""

    coefficients: list[TensorVariable]
    indicators: list[TensorVariable]
    likelihood: TensorVariable
    predictor: TensorVariable  # the logit, or the Normal mean
    trials: TensorVariable | None  # None for a Normal likelihood
    sigma: TensorVariable | None  # None for a logit
    design_inputs: list[TensorVariable]  # what multiplies or rearranges the coefficients


def recognise(model: pm.Model, variables: Sequence[TensorVariable]) -> Regression:
    """Sort ``variables`` into coefficients and indicators, and find the likelihood they enter."""
    coefficients, indicators = _sort(model, variables)
    likelihood = _only_likelihood(model, variables)
    op, parameters = likelihood.owner.op, likelihood.owner.op.dist_params(likelihood.owner)
    trials = sigma = None
    if isinstance(op, pm.Normal.rv_type):
        predictor, sigma = parameters
    elif isinstance(op, pm.Bernoulli.rv_type):
        trials, predictor = basic.constant(1), _logit(parameters[0], likelihood)
    elif isinstance(op, pm.Binomial.rv_type):
        trials, predictor = parameters[0], _logit(parameters[1], likelihood)
    else:
        raise InputError(f"{likelihood.name!r} must be Bernoulli, Binomial or Normal.")
    if used := _used(model, [part for part in (trials, sigma) if part is not None], variables):
        raise InputError(f"{used} may enter only the mean or the logit of {likelihood.name!r}.")
    design_inputs = _check_linear(model, predictor, coefficients, indicators)
    return Regression(coefficients, indicators, likelihood, predictor, trials, sigma, design_inputs)


def _sort(
    model: pm.Model, variables: Sequence[TensorVariable]
) -> tuple[list[TensorVariable], list[TensorVariable]]:
    coefficients, indicators = [], []
    for variable in variables:
        if isinstance(variable.owner.op, pm.Bernoulli.rv_type | BetaBernoulliRV):
            indicators.append(variable)
        elif not isinstance(variable.owner.op, pm.Normal.rv_type):
            raise InputError(
                f"{variable.name!r} must be Normal (coefficients) or Bernoulli (indicators). "
                "For heavier tails, give a Normal a random scale."
            )
        elif model.rvs_to_transforms[variable] is not None:
            raise InputError(f"{variable.name!r} has a transform, so it is not plainly Normal.")
        else:
            coefficients.append(variable)
    if not coefficients:
        raise InputError("Pass the Normal coefficients to the step too.")
    tied = [each for each in indicators if isinstance(each.owner.op, BetaBernoulliRV)]
    if tied and (len(indicators) > 1 or tied[0].ndim > 1):
        raise InputError(f"{tied[0].name!r} must be a vector, and the step's only indicators.")
    return coefficients, indicators


def _used(model: pm.Model, outputs: Iterable[Any], variables: Sequence[TensorVariable]) -> str:
    """Name those of ``variables`` that ``outputs`` use, other than through a random variable."""
    reached = set(ancestors(list(outputs), blockers=model.basic_RVs))
    return " and ".join(repr(variable.name) for variable in variables if variable in reached)


def _only_likelihood(model: pm.Model, variables: Sequence[TensorVariable]) -> TensorVariable:
    for potential in model.potentials:
        if used := _used(model, [potential], variables):
            raise InputError(
                f"The Potential {potential.name!r} uses {used}; the step would miss it."
            )
    for other in model.free_RVs:
        if used := _used(model, other.owner.inputs, variables):
            if other.name.endswith("_unobserved"):
                raise InputError("The observed data hold NaN. Drop the rows with no outcome.")
            raise InputError(f"The prior of {other.name!r} uses {used}; the step would miss it.")
    users = [rv for rv in model.observed_RVs if _used(model, rv.owner.inputs, variables)]
    if len(users) != 1:
        names = ", ".join(repr(rv.name) for rv in users) or "none"
        raise InputError(f"The step's variables must enter exactly one likelihood; found {names}.")
    return users[0]


def _core(variable: TensorVariable) -> Any:
    """The operation behind a variable, without its broadcasting wrapper."""
    op = variable.owner.op if variable.owner else None
    if isinstance(op, Elemwise):
        return op.scalar_op
    return op.core_op if isinstance(op, Blockwise) else op


def _logit(chance: TensorVariable, likelihood: TensorVariable) -> TensorVariable:
    """Look through names, indexing and added leading axes for the sigmoid's argument."""
    while isinstance(op := _core(chance), scalar.Identity | ViewOp) or (
        isinstance(op, DimShuffle) and op.is_left_expand_dims
    ):
        chance = chance.owner.inputs[0]
    if isinstance(op, subtensor.Subtensor | subtensor.AdvancedSubtensor):
        whole, *positions = chance.owner.inputs
        return op(_logit(whole, likelihood), *positions)
    if not isinstance(op, Sigmoid):
        raise InputError(f"{likelihood.name!r} needs a logit link: give it logit_p=.")
    return chance.owner.inputs[0]


def _check_linear(
    model: pm.Model,
    predictor: TensorVariable,
    coefficients: Sequence[TensorVariable],
    indicators: Sequence[TensorVariable],
) -> list[TensorVariable]:
    """Follow the coefficients to the predictor; return the other inputs that shape the design.

    Reading the operations, unlike trying values, also catches a clip that is rarely reached.
    """
    carriers, design_inputs = set(coefficients), []
    # Sums of coefficients and other random variables. Trying values would miss an indicator on
    # one of these while that variable is 0, as it usually is at the start.
    mixed: set[TensorVariable] = set()
    foreign = [rv for rv in model.free_RVs if rv not in (*coefficients, *indicators)]
    for node in toposort([predictor], blockers=model.basic_RVs):
        carrying = [value in carriers for value in node.inputs]
        op = _core(node.outputs[0])
        if not any(carrying) or isinstance(op, Shape | Shape_i):
            continue
        if not _is_linear(op, carrying):
            raise InputError(f"The predictor is not linear in the coefficients: it applies {op}.")
        others = [value for value in node.inputs if value not in carriers]
        adds, holds_mixed = (
            isinstance(op, scalar.Add | scalar.Sub),
            not mixed.isdisjoint(node.inputs),
        )
        if (adds or holds_mixed) and (used := _used(model, others, indicators)):
            raise InputError(f"{used} may only switch the step's coefficients, not other terms.")
        if holds_mixed or (adds and _used(model, others, foreign)):
            mixed.update(node.outputs)
        design_inputs += [] if adds else others
        carriers.update(node.outputs)
    if predictor not in carriers:
        raise InputError("The step's coefficients do not enter the likelihood.")
    return design_inputs


def _is_linear(op: Any, carrying: Sequence[bool]) -> bool:
    """Whether an operation is linear in the inputs that carry coefficients."""
    if isinstance(op, scalar.TrueDiv):
        return not carrying[1]
    if isinstance(op, scalar.Mul | math.Dot | Einsum):
        return sum(carrying) == 1
    if isinstance(op, extra_ops.CumOp):
        return op.mode == "add"
    if isinstance(op, scalar.Switch):
        return not carrying[0]
    if isinstance(op, scalar.Cast):
        return op.o_type.dtype == "float64"
    return isinstance(op, _LINEAR)
