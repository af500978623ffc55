"""The one way to run many refits."""

from collections.abc import Callable, Sequence
from typing import Any

import joblib
from rich.progress import track

from cryptobayes.errors import InputError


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
    workers. Inside ``joblib.parallel_config(backend=...)`` the tasks run on that backend.
    """
    if cores is not None and not (isinstance(cores, int) and cores >= 1):
        raise InputError(f"cores must be a positive whole number, not {cores!r}.")
    pool = joblib.Parallel(1 if len(tasks) < 2 else cores or -1, return_as="generator")
    results = pool(joblib.delayed(function)(*task) for task in tasks)
    return list(track(results, description, len(tasks)) if progressbar else results)
