"""How kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba

_FOLDER = Path(__file__).parent
_SOURCES = b"".join(path.read_bytes() for path in sorted(_FOLDER.rglob("*.py")))
SOURCE_VERSION = int(hashlib.sha256(_SOURCES).hexdigest()[:12], 16)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile ``function`` on first use, and keep the result on disk.

    Sums may be reordered, which lets them vectorise, but NaN and infinity keep their meaning.
    """
    return _compiled(function, forceinline=False)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """A kernel that melts into its callers, so their loops vectorise."""
    return _compiled(function, forceinline=True)


def _compiled[F: Callable[..., Any]](function: F, **options: Any) -> F:
    # numba does not notice when a kernel's callee in another file changes, so the cache's folder
    # is named after the source of all the kernels.
    config: Any = numba.config
    chosen = config.CACHE_DIR
    config.CACHE_DIR = str(Path(chosen or _FOLDER / "__pycache__") / f"{SOURCE_VERSION:x}")
    try:
        options |= {
            "no_cfunc_wrapper": True,
            "error_model": "numpy",
            "fastmath": {"reassoc", "contract"},
        }
        return cast(F, numba.njit(cache=True, **options)(function))
    finally:
        config.CACHE_DIR = chosen
