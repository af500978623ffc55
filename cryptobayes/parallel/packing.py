"""Pickle a task so that the large arrays inside it travel once for all tasks."""

import io
import pickle
from collections.abc import Sequence
from typing import Any

import cloudpickle
import numpy as np

# An array of this size travels apart from the tasks that use it.
LARGE_BYTES = 32_768


def pack(call: object) -> tuple[Any, ...]:
    """The pickled call, followed by the large arrays that it refers to.

    joblib sends an array only once if it is an argument itself and the same object each time. Ours
    lie deep inside models, and a panel's windows are different views of the same memory.
    """
    file = io.BytesIO()
    packer = _Packer(file)
    packer.dump(call)
    return file.getvalue(), *packer.owners.values()


def unpack(call: bytes, owners: Sequence[np.ndarray]) -> Any:
    """Undo :func:`pack`."""
    return _Unpacker(call, owners).load()


class _Packer(cloudpickle.Pickler):
    """Pickles a large array as its place within the array that owns its memory."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.owners: dict[int, np.ndarray] = {}

    def persistent_id(self, array: object) -> tuple[Any, ...] | None:
        if type(array) is not np.ndarray or array.nbytes < LARGE_BYTES or array.dtype.hasobject:
            return None
        owner = array
        while type(owner.base) is np.ndarray:
            owner = owner.base
        if not owner.flags.forc:
            return None
        self.owners[id(owner)] = owner
        position = list(self.owners).index(id(owner))
        offset = array.ctypes.data - owner.ctypes.data
        return position, array.shape, array.dtype, offset, array.strides


class _Unpacker(pickle.Unpickler):
    def __init__(self, call: bytes, owners: Sequence[np.ndarray]) -> None:
        super().__init__(io.BytesIO(call))
        # Dask may deliver an array unaligned, and NumPy would then sum it in another order.
        aligned = (np.require(owner.ravel("K"), requirements="A") for owner in owners)
        self.memory = [owner.view(np.uint8) for owner in aligned]

    def persistent_load(self, place: tuple[Any, ...]) -> np.ndarray:
        position, shape, dtype, offset, strides = place
        return np.ndarray(shape, dtype, self.memory[position], offset, strides)
