"""What single operations of a PyTensor graph do: which are linear, and which are a link."""

from collections.abc import Sequence
from typing import Any

from pytensor import scalar
from pytensor.compile.ops import ViewOp
from pytensor.raise_op import CheckAndRaise
from pytensor.scalar.math import Sigmoid
from pytensor.tensor import TensorVariable, basic, extra_ops, math, subtensor
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.einsum import Einsum
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.reshape import JoinDims, SplitDims
from pytensor.tensor.shape import Reshape, SpecifyShape

from cryptobayes.errors import InputError

_SUMS = (scalar.Add, scalar.Sub, scalar.Neg, math.Sum)
_COPIES = (scalar.Identity, ViewOp, SpecifyShape, CheckAndRaise)
_REPEATS = (scalar.Second, basic.Alloc, extra_ops.Repeat)
_RESHAPES = (DimShuffle, Reshape, JoinDims, SplitDims, basic.Join, basic.MakeVector, basic.Split)
_INDEXING = (subtensor.Subtensor, subtensor.AdvancedSubtensor)
_ASSIGNMENTS = (subtensor.IncSubtensor, subtensor.AdvancedIncSubtensor)
# Linear in all their floating-point inputs together.
_LINEAR = _SUMS + _COPIES + _REPEATS + _RESHAPES + _INDEXING + _ASSIGNMENTS


def core_op(variable: TensorVariable) -> Any:
    """The operation behind a variable, without its broadcasting wrapper; None for an input."""
    if variable.owner is None:
        return None
    op = variable.owner.op
    if isinstance(op, Elemwise):
        return op.scalar_op
    if isinstance(op, Blockwise):
        return op.core_op
    return op


def is_linear(op: Any, varying: Sequence[bool]) -> bool:
    """Whether an operation is linear in those of its inputs that are ``varying``."""
    if isinstance(op, scalar.TrueDiv):
        return not varying[1]
    if isinstance(op, scalar.Mul | math.Dot | Einsum):
        return sum(varying) == 1
    if isinstance(op, extra_ops.CumOp):
        return op.mode == "add"
    if isinstance(op, scalar.Switch):
        return not varying[0]
    if isinstance(op, scalar.Cast):
        return op.o_type.dtype == "float64"
    return isinstance(op, _LINEAR)


def logit_of(chance: TensorVariable, likelihood_name: str) -> TensorVariable:
    """Look through names, indexing and added leading axes for the sigmoid's argument."""
    op = core_op(chance)
    if isinstance(op, Sigmoid):
        return chance.owner.inputs[0]
    adds_axes = isinstance(op, DimShuffle) and op.is_left_expand_dims
    if adds_axes or isinstance(op, scalar.Identity | ViewOp):
        return logit_of(chance.owner.inputs[0], likelihood_name)
    if isinstance(op, _INDEXING):
        whole, *positions = chance.owner.inputs
        return op(logit_of(whole, likelihood_name), *positions)
    raise InputError(f"{likelihood_name!r} needs a logit link: give it logit_p=.")
