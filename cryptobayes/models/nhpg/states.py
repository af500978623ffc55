"""Name the states after sampling: state 0 is the calmest."""

from collections.abc import Hashable

import numpy as np
import xarray as xr

from cryptobayes.arrays import Floats, Ints


def order_states(posterior: xr.Dataset) -> xr.Dataset:
    """Sort each draw's states by σ, permuting every array that is indexed by state together."""
    order = np.argsort(posterior["variance"].to_numpy(), axis=-1)
    ordered: dict[Hashable, xr.DataArray] = {}
    for name, draws in posterior.items():
        if name == "destination":
            ordered[name] = draws.copy(data=_reorder_destinations(draws.to_numpy(), order))
        elif "state" in draws.dims:
            positions = order.reshape(order.shape + (1,) * (draws.ndim - order.ndim))
            ordered[name] = draws.copy(data=np.take_along_axis(draws.to_numpy(), positions, axis=2))
    return posterior.assign(ordered)


def _reorder_destinations(destination: Floats, order: Ints) -> Floats:
    """Rows skip their own state, so go through the square matrix."""
    elsewhere = ~np.eye(order.shape[-1], dtype=bool)
    square = np.zeros(order.shape + order.shape[-1:])
    square[..., elsewhere] = destination.reshape(*order.shape[:-1], -1)
    square = np.take_along_axis(square, order[..., :, None], axis=-2)
    square = np.take_along_axis(square, order[..., None, :], axis=-1)
    return square[..., elsewhere].reshape(destination.shape)
