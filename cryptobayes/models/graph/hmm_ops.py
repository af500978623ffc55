"""The hidden Markov kernels as PyTensor operations, in the kernels' own layout."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key

from cryptobayes.samplers.kernels.compiler import source_version
from cryptobayes.samplers.kernels.hmm import log_likelihood_and_gradient, prior_path


class ForwardAlgorithm(Op):
    """(initial, transition, log_emission) -> the log-likelihood and its three gradients."""

    __props__ = ()

    def make_node(self, *inputs: Any) -> Apply:
        arrays = [pt.as_tensor(each).astype("float64") for each in inputs]
        return Apply(self, arrays, [pt.dscalar(), *(each.type() for each in arrays)])

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: list[Any]) -> None:
        results = log_likelihood_and_gradient(*(np.array(each, order="C") for each in inputs))
        for output, result in zip(outputs, results, strict=True):
            output[0] = result

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        return [(), *shapes]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        # Only the log-likelihood has a gradient; second derivatives are not offered.
        if not all(isinstance(each.type, DisconnectedType) for each in cotangents[1:]):
            return [grad_not_implemented(self, i, each) for i, each in enumerate(inputs)]
        return [cotangents[0] * gradient for gradient in outputs[1:]]


class PriorPath(Op):
    """(initial, transition, uniforms) -> the states."""

    __props__ = ()

    def make_node(self, *inputs: Any) -> Apply:
        arrays = [pt.as_tensor(each).astype("float64") for each in inputs]
        return Apply(self, arrays, [pt.lvector()])

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: list[Any]) -> None:
        outputs[0][0] = prior_path(*(np.array(each, order="C") for each in inputs))

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        return [shapes[2]]


# PyTensor keeps compiled graphs on disk under these version numbers. The copies make each array
# contiguous, so that one compiled kernel serves every graph.
@register_funcify_default_op_cache_key(ForwardAlgorithm)
def _compile_forward(op: Op, node: Apply, **kwargs: Any) -> tuple[Any, int]:
    @numba_njit
    def forward(initial: Any, transition: Any, log_emission: Any) -> Any:
        return log_likelihood_and_gradient(initial.copy(), transition.copy(), log_emission.copy())

    return forward, source_version()


@register_funcify_default_op_cache_key(PriorPath)
def _compile_path(op: Op, node: Apply, **kwargs: Any) -> tuple[Any, int]:
    @numba_njit
    def path(initial: Any, transition: Any, uniforms: Any) -> Any:
        return prior_path(initial.copy(), transition.copy(), uniforms.copy())

    return path, source_version()
