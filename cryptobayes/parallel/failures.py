"""Errors as results, so that one failed fit does not end a study."""

import pickle
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import cloudpickle
import pandas as pd

from cryptobayes.checks import label
from cryptobayes.errors import FailedFitWarning, InputError, warn_caller

_MOST_NAMED = 20


@dataclass(frozen=True)
class Failure:
    """What stands in for a result that could not be had."""

    error: Exception

    @property
    def reason(self) -> str:
        """The error's message, and its type unless it blames the input."""
        if isinstance(self.error, InputError):
            return str(self.error)
        return f"{type(self.error).__name__}: {self.error}"


class Finished[K, R](dict[K, R]):
    """The results of the tasks that finished, by name. ``failed`` says why each other did not."""

    def __init__(self, results: Mapping[K, R], failed: Mapping[K, str]) -> None:
        super().__init__(results)
        self.failed = dict(failed)


def attempt[R](function: Callable[..., R], *arguments: Any, **options: Any) -> R | Failure:
    """The function's result, or its error as a :class:`Failure`. Ctrl-C is passed on."""
    try:
        return function(*arguments, **options)
    except Exception as error:
        return Failure(_portable(error))


def _portable(error: Exception) -> Exception:
    """A copy that can leave a worker, and whose traceback is text and so keeps no data alive."""
    try:
        copy = pickle.loads(cloudpickle.dumps(error))
    except Exception:
        copy = RuntimeError(f"{type(error).__name__}: {error}")
    if not isinstance(error, InputError):
        copy.add_note("".join(traceback.format_exception(error)))
    return copy


def report_failures(failures: Mapping[Any, Failure], n_tasks: int) -> None:
    """Warn of the failures or, if there is nothing else, raise."""
    names_by_reason: dict[str, list[Any]] = {}
    for name, failure in failures.items():
        names_by_reason.setdefault(failure.reason, []).append(name)
    lines = [f"For {list_names(names)}: {reason}" for reason, names in names_by_reason.items()]
    if len(lines) > _MOST_NAMED:
        lines[_MOST_NAMED:] = [f"There are {len(lines) - _MOST_NAMED:,} further reasons."]
    account = "\n".join(lines)
    if len(failures) < n_tasks:
        heading = f"{len(failures):,} of {n_tasks:,} fits failed, and are left out."
        warn_caller(f"{heading}\n{account}", FailedFitWarning)
        return
    for failure in failures.values():
        if not isinstance(failure.error, InputError):
            raise failure.error
    raise InputError(f"Nothing could be fitted.\n{account}")


def list_names(names: Sequence[Any]) -> str:
    """The names of some of a study's fits, for a message."""
    shown = [label(name) if isinstance(name, pd.Timestamp) else repr(name) for name in names]
    if len(shown) > _MOST_NAMED:
        return f"{', '.join(shown[:_MOST_NAMED])} and {len(shown) - _MOST_NAMED:,} others"
    return ", ".join(shown)
