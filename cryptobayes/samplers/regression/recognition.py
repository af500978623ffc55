"""Find a regression in a PyMC graph, and refuse any that the steps would not sample exactly."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import pymc as pm
from pytensor import scalar
from pytensor.graph.traversal import ancestors, toposort
from pytensor.tensor import TensorVariable
from pytensor.tensor.shape import Shape, Shape_i

from cryptobayes.errors import InputError
from cryptobayes.samplers.regression.families import LikelihoodFamily, LikelihoodTerms, find_family
from cryptobayes.samplers.regression.operations import core_op, is_linear
from cryptobayes.samplers.regression.size_prior import BetaBernoulliRV, is_beta_bernoulli


class RegressionGraph(NamedTuple):
    """The parts of a recognised model, as expressions in its random variables."""

    coefficients: list[TensorVariable]
    indicators: list[TensorVariable]
    likelihood: TensorVariable
    family: LikelihoodFamily
    terms: LikelihoodTerms
    design_inputs: list[TensorVariable]  # what multiplies or rearranges the coefficients


def recognise(model: pm.Model, variables: Sequence[TensorVariable]) -> RegressionGraph:
    """Sort ``variables`` into coefficients and indicators, and find the likelihood they enter."""
    coefficients, indicators = _coefficients_and_indicators(model, variables)
    likelihood = _only_likelihood(model, variables)
    family = find_family(likelihood)
    terms = family.terms(likelihood)
    if used := _names_used(model, terms.parameters.values(), variables):
        raise InputError(f"{used} may enter only the mean or the logit of {likelihood.name!r}.")
    design_inputs = _design_inputs(model, terms.predictor, coefficients, indicators)
    return RegressionGraph(coefficients, indicators, likelihood, family, terms, design_inputs)


def _coefficients_and_indicators(
    model: pm.Model, variables: Sequence[TensorVariable]
) -> tuple[list[TensorVariable], list[TensorVariable]]:
    coefficients = []
    indicators = []
    for variable in variables:
        if isinstance(variable.owner.op, pm.Normal.rv_type):
            coefficients.append(variable)
        elif isinstance(variable.owner.op, pm.Bernoulli.rv_type | BetaBernoulliRV):
            indicators.append(variable)
        else:
            raise InputError(
                f"{variable.name!r} must be Normal (coefficients) or Bernoulli (indicators). "
                "For heavier tails, give a Normal a random scale."
            )
        if (transform := model.rvs_to_transforms[variable]) is not None:
            raise InputError(
                f"{variable.name!r} has the transform {type(transform).__name__}, which the step "
                "would miss. Drop the transform, or leave that variable to another step."
            )
    if not coefficients:
        raise InputError("Pass the Normal coefficients to the step too.")
    for variable in indicators:
        if is_beta_bernoulli(variable) and (len(indicators) > 1 or variable.ndim > 1):
            raise InputError(f"{variable.name!r} must be a vector, and the step's only indicators.")
    return coefficients, indicators


def _names_used(
    model: pm.Model, outputs: Iterable[Any], variables: Sequence[TensorVariable]
) -> str:
    """Name those of ``variables`` that ``outputs`` use, other than through a random variable."""
    reached = set(ancestors(list(outputs), blockers=model.basic_RVs))
    return " and ".join(repr(variable.name) for variable in variables if variable in reached)


def _only_likelihood(model: pm.Model, variables: Sequence[TensorVariable]) -> TensorVariable:
    """The observed variable that uses ``variables``. No other term of the model may use them."""
    for potential in model.potentials:
        if used := _names_used(model, [potential], variables):
            raise InputError(
                f"The Potential {potential.name!r} uses {used}; the step would miss it."
            )
    for other in model.free_RVs:
        if used := _names_used(model, other.owner.inputs, variables):
            if other.name.endswith("_unobserved"):
                raise InputError("The observed data hold NaN. Drop the rows with no outcome.")
            raise InputError(f"The prior of {other.name!r} uses {used}; the step would miss it.")
    users = [rv for rv in model.observed_RVs if _names_used(model, rv.owner.inputs, variables)]
    if len(users) != 1:
        names = ", ".join(repr(rv.name) for rv in users) or "none"
        raise InputError(f"The step's variables must enter exactly one likelihood; found {names}.")
    return users[0]


def _design_inputs(
    model: pm.Model,
    predictor: TensorVariable,
    coefficients: Sequence[TensorVariable],
    indicators: Sequence[TensorVariable],
) -> list[TensorVariable]:
    """Check that the predictor is linear; return the other inputs that shape the design.

    Reading the operations, unlike trying values, also catches a clip that is rarely reached.
    """
    other_variables = [rv for rv in model.free_RVs if rv not in (*coefficients, *indicators)]
    dependents = set(coefficients)  # every value that depends on a coefficient
    # Sums of coefficients and other random variables. Trying values would miss an indicator on
    # one of these while that variable is 0, as it usually is at the start.
    mixed_sums: set[TensorVariable] = set()
    design_inputs = []
    for node in toposort([predictor], blockers=model.basic_RVs):
        op = core_op(node.outputs[0])
        varying = [value in dependents for value in node.inputs]
        if not any(varying) or isinstance(op, Shape | Shape_i):
            continue
        if not is_linear(op, varying):
            raise InputError(f"The predictor is not linear in the coefficients: it applies {op}.")
        others = [value for value in node.inputs if value not in dependents]
        is_sum = isinstance(op, scalar.Add | scalar.Sub)
        takes_mixed_sum = not mixed_sums.isdisjoint(node.inputs)
        if (is_sum or takes_mixed_sum) and (used := _names_used(model, others, indicators)):
            raise InputError(f"{used} may only switch the step's coefficients, not other terms.")
        if takes_mixed_sum or (is_sum and _names_used(model, others, other_variables)):
            mixed_sums.update(node.outputs)
        if not is_sum:
            design_inputs += others
        dependents.update(node.outputs)
    if predictor not in dependents:
        raise InputError("The step's coefficients do not enter the likelihood.")
    return design_inputs
