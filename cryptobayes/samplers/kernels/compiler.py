"""How kernels are compiled and cached.

A compiled kernel holds the code of all that it calls, but numba watches only the kernel's own
file. So each cache folder is named after a hash of every source that its kernels can call.
"""

import functools
import hashlib
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from numba.core.caching import InTreeCacheLocator
from numba.misc.appdirs import user_cache_dir

# The kernels in these folders serve one model each, and no kernel elsewhere may import them.
MODEL_FOLDERS = ("ipca", "nhpg")

_KERNELS = Path(__file__).parent
_PACKAGE = _KERNELS.parents[1]
_SOURCES = {path: path.read_bytes() for path in sorted(_KERNELS.rglob("*.py"))}
_OPTIONS: dict[str, Any] = {
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile ``function`` on first use, and keep the result on disk.

    Sums may be reordered, which lets them vectorise, but NaN and infinity keep their meaning.
    """
    return _compiled(function, inline=False)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """A kernel that is compiled into the body of its callers, so that their loops vectorise."""
    return _compiled(function, inline=True)


@functools.cache
def source_version(folder: Path = _KERNELS) -> int:
    """A hash of what the kernels in ``folder`` can call: all but other models' kernels."""
    models = [_KERNELS / name for name in MODEL_FOLDERS]
    out_of_reach = [model for model in models if not folder.is_relative_to(model)]
    digest = hashlib.sha256(numba.__version__.encode())
    for path, source in _SOURCES.items():
        if not any(path.is_relative_to(model) for model in out_of_reach):
            digest.update(source)
    return int(digest.hexdigest()[:12], 16)


def _compiled[F: Callable[..., Any]](function: F, inline: bool) -> F:
    jit = numba.njit(cache=_cache_root() is not None, forceinline=inline, **_OPTIONS)
    # numba has one setting for the whole process, which it reads as a function is decorated.
    settings = vars(numba.config)
    others = settings["CACHE_LOCATOR_CLASSES"]
    settings["CACHE_LOCATOR_CLASSES"] = f"{__name__}.{_VersionedLocator.__name__}"
    try:
        return cast(F, jit(function))
    finally:
        settings["CACHE_LOCATOR_CLASSES"] = others


@functools.cache
def _cache_root() -> Path | None:
    """The first writable one of NUMBA_CACHE_DIR, the package's own cache and the user's."""
    candidates = [_PACKAGE / "__pycache__", Path(user_cache_dir("cryptobayes", appauthor=False))]
    if chosen := vars(numba.config)["CACHE_DIR"]:
        candidates.insert(0, Path(chosen))
    for root in candidates:
        try:
            root.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=root).close()
        except OSError:
            continue
        return root
    return None


class _VersionedLocator(InTreeCacheLocator):
    """Tells numba where a kernel is cached. The path is short, as Windows allows 260 characters."""

    def __init__(self, py_func: Callable[..., Any], py_file: str) -> None:
        super().__init__(py_func, py_file)
        self.folder = Path(py_file).parent

    def get_cache_path(self) -> str:
        return f"{_cache_root()}/{self.folder.name}-{source_version(self.folder):x}"
