"""Put a Python function of arrays into a PyTensor graph."""

import warnings
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import generate_fallback_impl, numba_funcify
from pytensor.tensor import TensorVariable

from cryptobayes.arrays import Floats


class Call(Op):
    """A Python function of arrays, with outputs of known shapes.

    It has no gradient. Called on observed data alone, it is folded into constants.
    """

    def __init__(self, function: Callable[..., list[Floats]], shapes: Sequence[Any]) -> None:
        self.function = function
        self.shapes = shapes

    def make_node(self, *inputs: Any) -> Apply:
        outputs = [pt.tensor(dtype="float64", shape=shape) for shape in self.shapes]
        return Apply(self, [pt.as_tensor(each) for each in inputs], outputs)

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: list[Any]) -> None:
        for output, result in zip(outputs, self.function(*inputs), strict=True):
            output[0] = result


@numba_funcify.register(Call)
def _compile_call(op: Op, node: Apply, **kwargs: Any) -> Any:
    # PyTensor warns that a call back into Python is slow. This one spends its time in a kernel.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return generate_fallback_impl(op, node, **kwargs)


def custom_dist(name: str, likelihood: Any, *parameters: Any, **options: Any) -> None:
    """Declare a variable with the ``simulate`` and ``logp`` of ``likelihood``.

    PyMC keeps both functions for the life of the process. They must not keep the data too, which
    the variable's own graph holds for as long as it is needed.
    """
    weak = weakref.proxy(likelihood)
    pm.CustomDist(
        name,
        *parameters,
        dist=lambda *arguments: weak.simulate(*arguments),
        logp=lambda *arguments: weak.logp(*arguments),
        **options,
    )


def simulated(function: Callable[..., Floats], length: int, *parameters: Any) -> TensorVariable:
    """A random vector, drawn by ``function(rng, *parameters)`` with a seed from the graph."""

    def draw(seed: Any, *values: Floats) -> list[Floats]:
        return [function(np.random.default_rng(int(seed)), *values)]

    seed = pm.Uniform.dist(0, 2.0**53)
    return Call(draw, [(length,)])(seed, *parameters)
