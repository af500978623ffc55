"""The one routine that samples a model: ``pm.sample`` with the model's own step."""

import contextlib
import os
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor
import xarray as xr
from threadpoolctl import threadpool_limits

from cryptobayes.checks import check_count, check_storage, label
from cryptobayes.models.fitting.interface import ModelInterface
from cryptobayes.samplers.base import INTERPRETED

_FEWEST_DRAWS = 4


class Sampling(NamedTuple):
    """The settings of a run; see :meth:`Model.fit`."""

    draws: int
    tune: int
    chains: int
    cores: int | None
    sweeps: int
    progressbar: bool
    warm_start: xr.Dataset | None = None  # a posterior, whose last draws start the chains


def sample(model: ModelInterface, settings: Sampling, rng: np.random.Generator) -> xr.DataTree:
    """Return labelled draws; after Ctrl-C, those so far, with ``complete`` set to 0."""
    draws, tune, chains, cores, sweeps, progressbar, warm_start = settings
    cores = _available_cores() if cores is None else cores
    check_count(draws, "draws", _FEWEST_DRAWS, 10_000_000)
    check_count(tune, "tune", 0, 10_000_000)
    check_count(chains, "chains", 1, 1_000)
    check_count(cores, "cores", 1, 1_000)
    check_count(sweeps, "sweeps", 1, 100_000)
    # The steps never evaluate the graph, so nothing in it is worth compiling. One BLAS thread
    # keeps the chains from fighting over cores, and the draws the same for any `cores`.
    with pytensor.config.change_flags(mode=INTERPRETED), threadpool_limits(1):
        start = model.pymc.initial_point(random_seed=0)
        check_storage(chains * (draws + tune) * sum(map(np.size, start.values())), "The draws")
        step = model.step(sweeps)
        step.compile(start)
        with _stopping_between_draws(step) as callback:
            idata = pm.sample(
                draws,
                tune=tune,
                chains=chains,
                cores=int(min(cores, chains)),
                step=step,
                initvals=model.initial_values()
                if warm_start is None
                else _warm(model, warm_start, chains),
                random_seed=rng,
                progressbar=progressbar,
                quiet=not progressbar,
                compute_convergence_checks=False,
                callback=callback,
                model=model.pymc,
            )
        raw, stats = idata["posterior"].to_dataset(), idata["sample_stats"].to_dataset()
        if raw.sizes["draw"] < _FEWEST_DRAWS:
            raise KeyboardInterrupt
        posterior = model.derive(raw)
        posterior["loglik"] = ("chain", "draw"), model.total_log_likelihood(posterior, stats)
    complete = int(posterior["loglik"].size == chains * draws)
    idata["posterior"] = posterior.assign_attrs(
        sweeps=sweeps, trained_to=label(model.dates[-1]), complete=complete
    )
    idata["sample_stats"] = stats.drop_vars("loglik", errors="ignore")
    return idata


@contextlib.contextmanager
def _stopping_between_draws(step: Any) -> Iterator[Callable[..., None]]:
    """Turn Ctrl-C into a stop of all chains after the current draw; a second one acts at once.

    Left alone, the interrupt would surface inside numba as a SystemError, and with one core PyMC
    would end only the current chain. Yields the callback to give to ``pm.sample``.
    """
    pressed = threading.Event()

    def stop(*_: Any) -> None:
        raise KeyboardInterrupt

    def note(*_: Any) -> None:
        if pressed.is_set():
            stop()
        pressed.set()

    def callback(**_: Any) -> None:
        if pressed.is_set():
            step.step = stop
            stop()

    ours = threading.current_thread() is threading.main_thread()
    ours = ours and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if ours:
        signal.signal(signal.SIGINT, note)
    try:
        yield callback
    except Exception:
        # With no draw past warm-up, PyMC complains that it cannot build a trace.
        if pressed.is_set():
            raise KeyboardInterrupt from None
        raise
    finally:
        if ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)


def _warm(model: ModelInterface, earlier: xr.Dataset, chains: int) -> list[dict[str, Any]]:
    """Each chain's initial values: an earlier chain's last draw, where its labels are the same."""
    graph, last = model.pymc, earlier.isel(draw=-1)
    names = [
        rv.name
        for rv in graph.free_RVs
        if rv.name in last
        and all(tuple(last[dim].to_numpy()) == graph.coords[dim] for dim in last[rv.name].dims[1:])
    ]
    return [
        model.initial_values()
        | {name: last[name].to_numpy()[chain % last.sizes["chain"]] for name in names}
        for chain in range(chains)
    ]


def _available_cores() -> int:
    return getattr(os, "process_cpu_count", os.cpu_count)() or 1
