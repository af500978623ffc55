"""PyMC's transforms in NumPy, for steps whose kernels work on the variables themselves."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pymc as pm
from pymc.logprob.transforms import LogTransform, SimplexTransform
from pytensor.tensor import TensorVariable
from scipy.special import softmax

from cryptobayes.arrays import Floats
from cryptobayes.errors import InputError


class PointEntry(NamedTuple):
    """How a random variable is held in a PyMC point."""

    key: str
    constrain: Callable[[np.ndarray], np.ndarray]  # always into a new array
    unconstrain: Callable[[np.ndarray], np.ndarray]


def point_entry(model: pm.Model, variable: TensorVariable) -> PointEntry:
    """Look up the variable's transform, and refuse one that is not written out here."""
    key = model.rvs_to_values[variable].name
    transform = model.rvs_to_transforms[variable]
    if transform is None:
        return PointEntry(key, np.array, np.asarray)
    # A subclass may compute something else under the same name.
    if type(transform) is LogTransform:
        return PointEntry(key, np.exp, np.log)
    if type(transform) is SimplexTransform:
        return PointEntry(key, _to_simplex, _from_simplex)
    raise InputError(
        f"{variable.name!r} has the transform {type(transform).__name__}, and the step knows only "
        "the log and the simplex. Declare it with default_transform=None and no transform=."
    )


def _to_simplex(value: Floats) -> Floats:
    last = -value.sum(axis=-1, keepdims=True)
    return softmax(np.concatenate([value, last], axis=-1), axis=-1)


def _from_simplex(chances: Floats) -> Floats:
    logs = np.log(chances)
    return logs[..., :-1] - logs.mean(axis=-1, keepdims=True)
