"""The one way to run many refits: in this process, on local cores or on a Dask cluster."""

import threading
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import joblib
import numpy as np
from rich.progress import track
from threadpoolctl import threadpool_limits

from cryptobayes.errors import InputError, warn_caller
from cryptobayes.parallel.failures import Failure, Finished, attempt, report_failures
from cryptobayes.parallel.packing import LARGE_BYTES, pack, unpack

type _Task = tuple[Any, ...]  # a function's arguments

# Warning filters, PyTensor's flags and BLAS's threads belong to a whole process, so the threads of
# a Dask worker take turns. The kernels hold the GIL in any case.
_TURN = threading.Lock()


def run_all[R](
    function: Callable[..., R],
    tasks: Sequence[_Task],
    *,
    cores: int | None,
    progressbar: bool,
    description: str,
) -> list[R]:
    """Return ``function(*task)`` for each task, in order, using ``cores`` processes (all if None).

    The first error ends the call, so this suits tasks that are of no use without each other.

    Each task must carry its own seed, so that the results do not depend on the number of
    workers, and must leave its arrays unchanged. Inside ``joblib.parallel_config(backend=...)``
    the tasks run on that backend, unless ``cores`` is 1. Each distinct warning is given once, at
    the end.
    """
    positions = range(len(tasks))
    results: dict[int, R] = {}
    _collect(_run_tasks(function, tasks, cores), positions, results, progressbar, description)
    return [results[position] for position in positions]


def run_each[K, R](
    function: Callable[..., R],
    tasks: Mapping[K, _Task | Failure],
    *,
    cores: int | None,
    progressbar: bool,
    description: str,
) -> Finished[K, R]:
    """Run named tasks as :func:`run_all` does, but let no failure cost the others their results.

    One ``FailedFitWarning`` names those that failed; only if all did is an error raised. A task
    that could not even be set up is given as its :class:`Failure`.
    """
    ready = {name: task for name, task in tasks.items() if not isinstance(task, Failure)}
    ran = _run_tasks(partial(attempt, function), list(ready.values()), cores)
    outcomes: dict[K, Any] = {}
    try:
        _collect(ran, list(ready), outcomes, progressbar, description)
    except BrokenExecutor as error:
        # A worker was killed, say for lack of memory, and has taken the pool with it.
        outcomes = dict.fromkeys(ready, Failure(error)) | outcomes
    outcomes = dict(tasks) | outcomes
    failures = {name: each for name, each in outcomes.items() if isinstance(each, Failure)}
    if failures:
        report_failures(failures, len(tasks))
    results = {name: each for name, each in outcomes.items() if name not in failures}
    return Finished(results, {name: each.reason for name, each in failures.items()})


class _Done(NamedTuple):
    """A task that has run."""

    position: int
    result: Any
    warned: list[tuple[str, type[Warning]]]


def _run_tasks(
    function: Callable[..., Any], tasks: Sequence[_Task], cores: int | None
) -> Iterable[_Done]:
    """The tasks as they end, in any order."""
    if cores is not None and not (isinstance(cores, int | np.integer) and cores >= 1):
        raise InputError(f"cores must be a positive whole number, not {cores!r}.")
    calls = [(position, function, task) for position, task in enumerate(tasks)]
    if len(calls) < 2 or cores == 1 or joblib.effective_n_jobs(cores or -1) == 1:
        return (_run(*call) for call in calls)
    # Copy-on-write maps stay writable; numba would compile again for read-only arrays.
    pool = joblib.Parallel(
        cores or -1, return_as="generator_unordered", max_nbytes=LARGE_BYTES, mmap_mode="c"
    )
    return pool(joblib.delayed(_run_packed)(*pack(call)) for call in calls)


def _collect[K](
    ran: Iterable[_Done],
    names: Sequence[K],
    results: dict[K, Any],
    progressbar: bool,
    description: str,
) -> None:
    """Put each result in ``results`` as it arrives, and then give the tasks' warnings."""
    warned: list[list[tuple[str, type[Warning]]]] = [[] for _ in names]
    for done in track(ran, description, len(names)) if progressbar else ran:
        results[names[done.position]] = done.result
        warned[done.position] = done.warned
    for message, category in dict.fromkeys(chain.from_iterable(warned)):
        warn_caller(message, category)


def _run(position: int, function: Callable[..., Any], task: _Task) -> _Done:
    # BLAS's rounding depends on its number of threads.
    with warnings.catch_warnings(record=True) as caught, threadpool_limits(1):
        result = function(*task)
    return _Done(position, result, [(str(each.message), each.category) for each in caught])


def _run_packed(call: bytes, *owners: np.ndarray) -> _Done:
    with _TURN:
        return _run(*unpack(call, owners))
