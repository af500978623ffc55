"""A hidden Markov model as a PyMC distribution, with its states summed out."""

from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pymc.distributions.distribution import SymbolicRandomVariable, support_point
from pymc.distributions.shape_utils import change_dist_size, convert_shape
from pymc.util import check_dist_not_registered
from pytensor.tensor import TensorVariable

from cryptobayes.errors import InputError
from cryptobayes.models.graph.hmm_ops import ForwardAlgorithm, PriorPath


def hidden_markov_logp(log_emission: Any, transition: Any, initial: Any) -> TensorVariable:
    """The forward algorithm, for log emissions (T, K) and transitions (T - 1, K, K) or (K, K)."""
    n_dates, n_states = log_emission.shape
    # The kernels do not check bounds, so the shapes are enforced here.
    initial = pt.specify_shape(initial, (n_states,))
    moves = _transition_by_date(transition, n_dates, n_states)
    log_likelihood, *_ = ForwardAlgorithm()(initial, moves, log_emission.T)
    return check_parameters(
        log_likelihood,
        _are_probabilities(initial),
        _are_probabilities(transition),
        msg="initial, and each row of transition, must be probabilities that sum to 1",
    )


def _are_probabilities(rows: TensorVariable) -> TensorVariable:
    return pt.all(rows >= 0) & pt.all(pt.abs(rows.sum(axis=-1) - 1) < 1e-6)


def _transition_by_date(transition: TensorVariable, n_dates: Any, n_states: Any) -> TensorVariable:
    """In the kernels' layout (K, K, T), in which the first date's matrix is not read."""
    if transition.ndim == 2:
        transition = pt.broadcast_to(transition, (n_dates - 1, *transition.shape))
    transition = pt.specify_shape(transition, (n_dates - 1, n_states, n_states))
    return pt.concatenate([pt.eye(n_states)[None], transition]).transpose(1, 2, 0)


def _check_shapes(emission: tuple[Any, ...], transition: tuple[Any, ...], n_dates: Any) -> None:
    """Explain the mismatches that show before any data flow; unknown lengths are None."""
    state_counts = set(transition[-2:])
    if emission and emission[-1] != 1:  # a length of 1 is broadcast
        state_counts.add(emission[-1])
    if len(state_counts - {None}) > 1:
        raise InputError(f"emission {emission} and transition {transition} disagree on the states.")
    n_moves = transition[0] if len(transition) == 3 else None
    if n_moves is not None and isinstance(n_dates, int) and n_moves != n_dates - 1:
        raise InputError(f"{n_dates} dates need {n_dates - 1} transition matrices, not {n_moves}.")


def _is_scalar_distribution(emission: Any) -> bool:
    if not isinstance(emission, TensorVariable) or emission.owner is None:
        return False
    return getattr(emission.owner.op, "ndim_supp", None) == 0


def _series_length(emission: TensorVariable, shape: Any) -> Any:
    shape = convert_shape(shape) or ()
    if len(shape) > 1:
        raise InputError("HiddenMarkov models one series; declare one variable for each.")
    if shape:
        return shape[0]
    if emission.ndim == 2:
        return emission.shape[0]
    raise InputError("Give HiddenMarkov its length, through shape, dims or observed.")


class HiddenMarkovRV(SymbolicRandomVariable):
    """Draws every state's emission on every date, and picks among them by a simulated path."""

    name = "hidden_markov"
    _print_name = ("HiddenMarkov", "\\operatorname{HiddenMarkov}")

    @classmethod
    def rv_op(cls, emission: Any, transition: Any, initial: Any) -> Any:
        rng = pt.random.shared_rng(seed=None)
        inputs = [each.type() for each in (rng, emission, transition, initial)]
        inner_rng, inner_emission, inner_transition, inner_initial = inputs
        n_dates, n_states = inner_emission.shape
        next_rng, uniforms = pt.random.uniform(size=(n_dates,), rng=inner_rng, return_next_rng=True)
        path = PriorPath()(
            pt.specify_shape(inner_initial, (n_states,)),
            _transition_by_date(inner_transition, n_dates, n_states),
            uniforms,
        )
        moves = "m,k,k" if transition.ndim == 3 else "k,k"
        op = cls(
            inputs=inputs,
            outputs=[next_rng, inner_emission[pt.arange(n_dates), path]],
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
        Of shape (T - 1, K, K) or (K, K): entry [t, i, j] is P(s_{t+1} = j | s_t = i). Entries
        may be 0, as in a left-to-right chain.
    initial
        The probabilities of the first state; uniform by default.

    Examples
    --------
    >>> with pm.Model():
    ...     sigma = pm.HalfNormal("sigma", shape=2)
    ...     transition = pm.Dirichlet("transition", [[9, 1], [1, 9]])
    ...     emission = pm.Normal.dist(0, sigma)
    ...     y = HiddenMarkov("y", emission, transition, observed=[0.1, -2.0, 1.5])
    """

    rv_type = HiddenMarkovRV
    rv_op = HiddenMarkovRV.rv_op

    @classmethod
    def dist(cls, emission: Any, transition: Any, initial: Any = None, *, shape: Any = None) -> Any:
        if not _is_scalar_distribution(emission) or emission.ndim > 2:
            raise InputError(
                "emission must be a scalar distribution of shape (T, K), from .dist()."
            )
        check_dist_not_registered(emission)
        transition = pt.as_tensor(transition)
        if transition.ndim not in (2, 3):
            raise InputError("transition must have the shape (T - 1, K, K) or (K, K).")
        n_states = transition.shape[-1]
        n_dates = _series_length(emission, shape)
        _check_shapes(emission.type.shape, transition.type.shape, n_dates)
        initial = pt.ones(n_states) / n_states if initial is None else pt.as_tensor(initial)
        emission = change_dist_size(emission, (n_dates, n_states))
        return cls.rv_op(emission, transition, initial)

    def logp(value: Any, rng: Any, emission: Any, transition: Any, initial: Any) -> TensorVariable:
        return hidden_markov_logp(pm.logp(emission, value[:, None]), transition, initial)

    def support_point(rv: Any, rng: Any, emission: Any, *_: Any) -> TensorVariable:
        return support_point(emission)[:, 0]
