"""The processes that run a fit's chains: how they start, and how Ctrl-C stops them."""

import contextlib
import multiprocessing
import signal
import sys
import threading
import types
from collections.abc import Callable, Iterator
from multiprocessing.context import BaseContext, SpawnContext, SpawnProcess
from multiprocessing.process import BaseProcess
from typing import Any

# Two threads that hid the main module at once could each put the other's stand-in back.
_STARTING = threading.Lock()


def can_start_chains() -> bool:
    """False in a worker of ``multiprocessing.Pool`` or joblib, which then runs them itself."""
    chosen = multiprocessing.get_start_method(allow_none=True)
    is_pythons_own = chosen is None or chosen in multiprocessing.get_all_start_methods()
    return is_pythons_own and not multiprocessing.current_process().daemon


def chain_context() -> BaseContext:
    """Start chains by the method that the user or Python has chosen, with no need of a guard."""
    # Asking for the default method would fix it, and a later set_start_method would then fail.
    chosen = multiprocessing.get_start_method(allow_none=True)
    method = chosen or multiprocessing.get_all_start_methods()[0]
    # Apple's BLAS crashes in a forked process.
    if sys.platform == "darwin" or method not in ("fork", "forkserver"):
        return _SpawnContext()
    if method == "fork":
        return multiprocessing.get_context("fork")
    # The server then imports PyMC once, in place of each chain of each fit.
    multiprocessing.set_forkserver_preload(["__main__", "pymc", "cryptobayes.models.loading"])
    return _ServerContext()


class _ChainProcess(BaseProcess):
    """A fresh process that does not run the user's script again, and leaves Ctrl-C to its parent.

    Python runs the main module in a spawned process only so that what it defines can be unpickled.
    PyMC sends a chain its step by cloudpickle, which carries such definitions along. So the script
    is not needed, and needs no ``if __name__ == "__main__"``.
    """

    def start(self) -> None:
        with _STARTING:
            script = sys.modules["__main__"]
            sys.modules["__main__"] = types.ModuleType("__main__")
            try:
                super().start()
            finally:
                sys.modules["__main__"] = script

    def run(self) -> None:
        # A terminal interrupts every process, and PyMC drops all the draws if a chain has ended.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        super().run()


class _SpawnedChain(_ChainProcess, SpawnProcess):
    pass


class _SpawnContext(SpawnContext):
    Process = _SpawnedChain


if sys.platform != "win32":

    class _ServedChain(_ChainProcess, multiprocessing.context.ForkServerProcess):
        pass

    class _ServerContext(multiprocessing.context.ForkServerContext):
        Process = _ServedChain


@contextlib.contextmanager
def stopping_between_draws(step: Any) -> Iterator[Callable[..., None]]:
    """Turn Ctrl-C into a stop of all chains after the current draw; a second one acts at once.

    Left alone, the interrupt would surface inside numba as a SystemError, and with one core PyMC
    would end only the current chain. Yields the callback to give to ``pm.sample``.
    """
    pressed = threading.Event()

    def interrupt(*_: Any) -> None:
        raise KeyboardInterrupt

    def on_ctrl_c(*_: Any) -> None:
        if pressed.is_set():
            raise KeyboardInterrupt
        pressed.set()

    def after_draw(**_: Any) -> None:
        if pressed.is_set():
            step.step = interrupt  # so that the chains yet to start end at once
            raise KeyboardInterrupt

    in_main_thread = threading.current_thread() is threading.main_thread()
    may_handle = in_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if may_handle:
        signal.signal(signal.SIGINT, on_ctrl_c)
    try:
        yield after_draw
    except Exception:
        # With no draw past warm-up, PyMC complains that it cannot build a trace.
        if pressed.is_set():
            raise KeyboardInterrupt from None
        raise
    finally:
        if may_handle:
            signal.signal(signal.SIGINT, signal.default_int_handler)
