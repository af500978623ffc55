"""The one way to run many refits: in this process, on local cores or on a Dask cluster."""

import io
import pickle
import threading
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import cloudpickle
import joblib
import numpy as np
from rich.progress import track
from threadpoolctl import threadpool_limits

from cryptobayes.errors import InputError, warn_caller

type _Warned = tuple[str, type[Warning]]

# An array of this size travels apart from the tasks that use it.
_LARGE_BYTES = 32_768
# Warning filters, PyTensor's flags and BLAS's threads belong to a whole process, so the threads of
# a Dask worker take turns. The kernels hold the GIL in any case.
_TURN = threading.Lock()


def run_all[R](
    function: Callable[..., R],
    tasks: Sequence[tuple[Any, ...]],
    *,
    cores: int | None,
    progressbar: bool,
    description: str,
) -> list[R]:
    """Return ``function(*task)`` for each task, in order, using ``cores`` processes (all if None).

    Each task must carry its own seed, so that the results do not depend on the number of
    workers, and must leave its arrays unchanged. Inside ``joblib.parallel_config(backend=...)``
    the tasks run on that backend, unless ``cores`` is 1. Each distinct warning is given once, at
    the end.
    """
    if cores is not None and not (isinstance(cores, int | np.integer) and cores >= 1):
        raise InputError(f"cores must be a positive whole number, not {cores!r}.")
    outcomes: Iterable[tuple[R, list[_Warned]]]
    if len(tasks) < 2 or cores == 1 or joblib.effective_n_jobs(cores or -1) == 1:
        outcomes = (_run(function, task) for task in tasks)
    else:
        # Copy-on-write maps stay writable; numba would compile again for read-only arrays.
        pool = joblib.Parallel(
            cores or -1, return_as="generator", max_nbytes=_LARGE_BYTES, mmap_mode="c"
        )
        outcomes = pool(joblib.delayed(_run_packed)(*_pack(function, task)) for task in tasks)
    done = list(track(outcomes, description, len(tasks)) if progressbar else outcomes)
    for message, category in dict.fromkeys(each for _, warned in done for each in warned):
        warn_caller(message, category)
    return [result for result, _ in done]


def _run[R](function: Callable[..., R], task: tuple[Any, ...]) -> tuple[R, list[_Warned]]:
    # BLAS's rounding depends on its number of threads.
    with warnings.catch_warnings(record=True) as caught, threadpool_limits(1):
        return function(*task), [(str(each.message), each.category) for each in caught]


def _pack(function: Callable[..., Any], task: tuple[Any, ...]) -> tuple[Any, ...]:
    """The pickled call, followed by the large arrays that it refers to.

    joblib sends an array only once if it is an argument itself and the same object each time. Ours
    lie deep inside models, and a panel's windows are different views of the same memory.
    """
    file = io.BytesIO()
    packer = _Packer(file)
    packer.dump((function, task))
    return file.getvalue(), *packer.owners.values()


def _run_packed(call: bytes, *owners: np.ndarray) -> tuple[Any, list[_Warned]]:
    with _TURN:
        return _run(*_Unpacker(call, owners).load())


class _Packer(cloudpickle.Pickler):
    """Pickles a large array as its place within the array that owns its memory."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.owners: dict[int, np.ndarray] = {}

    def persistent_id(self, array: object) -> tuple[Any, ...] | None:
        if type(array) is not np.ndarray or array.nbytes < _LARGE_BYTES or array.dtype.hasobject:
            return None
        owner = array
        while type(owner.base) is np.ndarray:
            owner = owner.base
        if not owner.flags.forc:
            return None
        self.owners[id(owner)] = owner
        position, offset = list(self.owners).index(id(owner)), array.ctypes.data - owner.ctypes.data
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
