"""Name a user's own classes in a saved fit, and find them again without importing anything."""

import dataclasses
import sys

from cryptobayes.errors import InputError

# By full name, the latest class that a user has derived from one of ours, or has saved.
_SEEN: dict[str, type] = {}
_SEPARATOR = ":"


class UnknownClassError(InputError):
    """A file names a class that this process has not defined."""


class Extensible:
    """The base of models and priors. A user's subclass becomes known to saved fits by itself."""

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        if not is_built_in(cls):
            _SEEN[_full_name(cls)] = cls


def is_full_name(name: str) -> bool:
    """Whether a file's name for a record is that of a user's class."""
    return _SEPARATOR in name


def own_name(kind: type) -> str | None:
    """What files call a user's class, or None if they cannot hold it."""
    if not _may_be_built(kind):
        return None
    _SEEN[_full_name(kind)] = kind
    return _full_name(kind)


def own_class(name: str) -> type:
    """The class that :func:`own_name` gave this name."""
    module, _, qualified_name = name.partition(_SEPARATOR)
    found: object = sys.modules.get(module)
    for part in qualified_name.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    # A class that was defined inside a function cannot be reached through its module.
    for kind in (found, _SEEN.get(name)):
        if isinstance(kind, type) and _full_name(kind) == name and _may_be_built(kind):
            return kind
    remedy = f"Import {module} before cb.load."
    if module == "__main__":
        remedy = "It was defined in a script or notebook: run that definition before cb.load."
    elif module in sys.modules:
        remedy = f"{module} is imported, but has defined no such model or record."
    raise UnknownClassError(f"It needs the class {qualified_name} from {module}. {remedy}")


def _may_be_built(kind: type) -> bool:
    """Whether a file may call ``kind``, which must not let it run another library's code."""
    if is_built_in(kind):
        return False
    if issubclass(kind, tuple) and hasattr(kind, "_fields") and kind.__bases__ == (tuple,):
        return True
    homes = {_package(each) for each in _SEEN.values() if issubclass(each, Extensible)}
    return dataclasses.is_dataclass(kind) and _package(kind) in homes


def _full_name(kind: type) -> str:
    return f"{kind.__module__}{_SEPARATOR}{kind.__qualname__}"


def _package(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def is_built_in(kind: type) -> bool:
    """Whether this package defines the class."""
    return _package(kind) == "cryptobayes"
