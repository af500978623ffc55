"""Name the states after sampling, so that each means one thing in all draws: 0 is the calmest."""

from collections.abc import Callable, Hashable, Iterable

import numpy as np
import xarray as xr
from scipy.optimize import linear_sum_assignment

from cryptobayes.arrays import Floats, Ints

# σ tells two states apart if its posteriors overlap by no more than this tail.
_OVERLAP = 0.01
# The pattern that all draws are matched to is learned from this many, in a few rounds.
_REFERENCE_DRAWS = 200
_ROUNDS = 5


def order_states(posterior: xr.Dataset) -> xr.Dataset:
    """Sort each draw's states by σ."""
    return _permuted(posterior, np.argsort(posterior["variance"].to_numpy(), axis=-1))


def label_by_dates(
    posterior: xr.Dataset, smoothed: Callable[[xr.Dataset], Iterable[Floats]]
) -> xr.Dataset:
    """Relabel sorted draws so that each state covers the same dates in all (Stephens, 2000).

    The sort on σ blends states that differ in something else. The new states are in order of their
    median σ. ``smoothed`` gives each draw's state probabilities (state, date), chain by chain.
    """
    variance = posterior["variance"].to_numpy()
    low, high = np.quantile(variance, [_OVERLAP, 1 - _OVERLAP], axis=(0, 1))
    if (high[:-1] < low[1:]).all():
        return posterior

    stride = max(variance[..., 0].size // _REFERENCE_DRAWS, 1)
    some = posterior.isel(draw=slice(None, None, stride))
    # An average of the sorted draws may be the very blend, so the first round starts from one.
    reference = max(smoothed(some), key=lambda states: states.std(axis=1).min())
    for _ in range(_ROUNDS):
        total = sum(states[_match(reference, states)] for states in smoothed(some))
        reference = np.asarray(total) / some["variance"][..., 0].size

    order = np.reshape(
        [_match(reference, states) for states in smoothed(posterior)], variance.shape
    )
    typical = np.median(np.take_along_axis(variance, order, axis=-1), axis=(0, 1))
    return _permuted(posterior, order[..., np.argsort(typical)])


def _match(reference: Floats, states: Floats) -> Ints:
    """Which of ``states`` rises and falls with each of the reference's.

    Their overlap would instead pair the larger states, whatever dates they cover.
    """
    centred = reference - reference.mean(axis=1, keepdims=True)
    _, order = linear_sum_assignment(centred @ states.T, maximize=True)
    return order


def _permuted(posterior: xr.Dataset, order: Ints) -> xr.Dataset:
    """Permute every array that is indexed by state together; ``order`` is (chain, draw, state)."""
    permuted: dict[Hashable, xr.DataArray] = {}
    for name, draws in posterior.items():
        if name == "destination":
            permuted[name] = draws.copy(data=_reorder_destinations(draws.to_numpy(), order))
        elif "state" in draws.dims:
            positions = order.reshape(order.shape + (1,) * (draws.ndim - order.ndim))
            values = np.take_along_axis(draws.to_numpy(), positions, axis=2)
            permuted[name] = draws.copy(data=values)
    return posterior.assign(permuted)


def _reorder_destinations(destination: Floats, order: Ints) -> Floats:
    """Rows skip their own state, so go through the square matrix."""
    elsewhere = ~np.eye(order.shape[-1], dtype=bool)
    square = np.zeros(order.shape + order.shape[-1:])
    square[..., elsewhere] = destination.reshape(*order.shape[:-1], -1)
    square = np.take_along_axis(square, order[..., :, None], axis=-2)
    square = np.take_along_axis(square, order[..., None, :], axis=-1)
    return square[..., elsewhere].reshape(destination.shape)
