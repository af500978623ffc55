"""A hidden Markov model as a PyMC distribution, with its states summed out."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pymc.distributions.distribution import SymbolicRandomVariable, support_point
from pymc.distributions.shape_utils import change_dist_size, convert_shape
from pymc.util import check_dist_not_registered
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key
from pytensor.tensor import TensorVariable

from cryptobayes.errors import InputError
from cryptobayes.samplers.kernels.compiler import source_version
from cryptobayes.samplers.kernels.hmm import log_likelihood_and_gradient, prior_path


class _Forward(Op):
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
        if not all(isinstance(each.type, DisconnectedType) for each in cotangents[1:]):
            return [grad_not_implemented(self, i, each) for i, each in enumerate(inputs)]
        return [cotangents[0] * gradient for gradient in outputs[1:]]


class _PriorPath(Op):
    """(initial, transition, uniforms) -> the states."""

    __props__ = ()

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(
            self, [pt.as_tensor(each).astype("float64") for each in inputs], [pt.lvector()]
        )

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: list[Any]) -> None:
        outputs[0][0] = prior_path(*(np.array(each, order="C") for each in inputs))

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        return [shapes[2]]


# PyTensor keeps compiled graphs on disk under these version numbers.
@register_funcify_default_op_cache_key(_Forward)
def _compile_forward(op: Op, node: Apply, **kwargs: Any) -> tuple[Any, int]:
    @numba_njit
    def forward(initial: Any, transition: Any, log_emission: Any) -> Any:
        return log_likelihood_and_gradient(initial.copy(), transition.copy(), log_emission.copy())

    return forward, source_version()


@register_funcify_default_op_cache_key(_PriorPath)
def _compile_path(op: Op, node: Apply, **kwargs: Any) -> tuple[Any, int]:
    @numba_njit
    def path(initial: Any, transition: Any, uniforms: Any) -> Any:
        return prior_path(initial.copy(), transition.copy(), uniforms.copy())

    return path, source_version()


def hidden_markov_logp(log_emission: Any, transition: Any, initial: Any) -> TensorVariable:
    """The forward algorithm, for log emissions (T, K) and transitions (T - 1, K, K) or (K, K)."""
    n_dates, n_states = log_emission.shape
    # The kernels do not check bounds, so the shapes are enforced here.
    initial = pt.specify_shape(initial, (n_states,))
    return check_parameters(
        _Forward()(initial, _each_move(transition, n_dates, n_states), log_emission.T)[0],
        *(pt.all(each >= 0) for each in (initial, transition)),
        *(pt.all(pt.abs(each.sum(axis=-1) - 1) < 1e-6) for each in (initial, transition)),
        msg="initial, and each row of transition, must be probabilities that sum to 1",
    )


def _each_move(transition: TensorVariable, n_dates: Any, n_states: Any) -> TensorVariable:
    """In the kernels' layout (K, K, T), in which the first date's matrix is not read."""
    if transition.ndim == 2:
        transition = pt.broadcast_to(transition, (n_dates - 1, *transition.shape))
    transition = pt.specify_shape(transition, (n_dates - 1, n_states, n_states))
    return pt.concatenate([pt.eye(n_states)[None], transition]).transpose(1, 2, 0)


def _check_shapes(emission: tuple[Any, ...], transition: tuple[Any, ...], n_dates: Any) -> None:
    """Explain the mismatches that show before any data flow; unknown lengths are None."""
    if len({*transition[-2:], *(n for n in emission[-1:] if n != 1)} - {None}) > 1:
        raise InputError(f"emission {emission} and transition {transition} disagree on the states.")
    if (
        len(transition) == 3
        and isinstance(n_dates, int)
        and transition[0] not in (None, n_dates - 1)
    ):
        raise InputError(
            f"{n_dates} dates need {n_dates - 1} transition matrices, not {transition[0]}."
        )


class HiddenMarkovRV(SymbolicRandomVariable):
    name = "hidden_markov"
    _print_name = ("HiddenMarkov", "\\operatorname{HiddenMarkov}")

    @classmethod
    def rv_op(cls, emission: Any, transition: Any, initial: Any) -> Any:
        rng = pt.random.shared_rng(seed=None)
        inner = [each.type() for each in (rng, emission, transition, initial)]
        n_dates, n_states = inner[1].shape
        next_rng, uniforms = pt.random.uniform(size=(n_dates,), rng=inner[0], return_next_rng=True)
        path = _PriorPath()(
            pt.specify_shape(inner[3], (n_states,)),
            _each_move(inner[2], n_dates, n_states),
            uniforms,
        )
        moves = "m,k,k" if transition.ndim == 3 else "k,k"
        op = cls(
            inputs=inner,
            outputs=[next_rng, inner[1][pt.arange(n_dates), path]],
            extended_signature=f"[rng],(t,k),({moves}),(k)->[rng],(t)",
        )
        return op(rng, emission, transition, initial)


class HiddenMarkov(pm.Distribution):
    """A series of T values whose distribution switches with a hidden chain of K states.

    The states are summed out by the forward algorithm, which has a gradient, so NUTS can sample
    the parameters. Prior and posterior predictive sampling simulate a fresh state path.

    Parameters
    ----------
    emission
        A scalar distribution made with ``.dist()``, of shape (T, K) or (K,): entry [t, k] is the
        distribution of y_t in state k.
    transition
        Of shape (T - 1, K, K) or (K, K): entry [t, i, j] is P(s_{t+1} = j | s_t = i).
    initial
        The probabilities of the first state; uniform by default.

    Examples
    --------
    >>> with pm.Model():
    ...     sigma = pm.HalfNormal("sigma", shape=2)
    ...     transition = pm.Dirichlet("transition", np.ones((2, 2)))
    ...     emission = pm.Normal.dist(0, sigma)
    ...     y = HiddenMarkov("y", emission, transition, observed=[0.1, -2.0, 1.5])
    """

    rv_type = HiddenMarkovRV
    rv_op = HiddenMarkovRV.rv_op

    @classmethod
    def dist(cls, emission: Any, transition: Any, initial: Any = None, *, shape: Any = None) -> Any:
        owner = getattr(emission, "owner", None)
        if getattr(getattr(owner, "op", None), "ndim_supp", None) != 0 or emission.ndim > 2:
            raise InputError(
                "emission must be a scalar distribution of shape (T, K), from .dist()."
            )
        check_dist_not_registered(emission)
        transition = pt.as_tensor(transition)
        if transition.ndim not in (2, 3):
            raise InputError("transition must have the shape (T - 1, K, K) or (K, K).")
        n_states = transition.shape[-1]
        shape = convert_shape(shape) or ()
        if len(shape) > 1:
            raise InputError("HiddenMarkov models one series; declare one variable for each.")
        if shape:
            n_dates = shape[-1]
        elif emission.ndim == 2:
            n_dates = emission.shape[0]
        else:
            raise InputError("Give HiddenMarkov its length, through shape, dims or observed.")
        _check_shapes(emission.type.shape, transition.type.shape, n_dates)
        initial = pt.ones(n_states) / n_states if initial is None else pt.as_tensor(initial)
        emission = change_dist_size(emission, (n_dates, n_states))
        return cls.rv_op(emission, transition, initial)

    def logp(value: Any, rng: Any, emission: Any, transition: Any, initial: Any) -> TensorVariable:
        return hidden_markov_logp(pm.logp(emission, value[:, None]), transition, initial)

    def support_point(rv: Any, rng: Any, emission: Any, *_: Any) -> TensorVariable:
        return support_point(emission)[:, 0]
