"""The one routine that samples a model: ``pm.sample`` with the model's own step."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor
import xarray as xr
from pymc.sampling.parallel import ParallelSamplingError
from threadpoolctl import threadpool_limits

from cryptobayes.checks import check_count, check_storage, label
from cryptobayes.errors import InputError
from cryptobayes.models.fitting.interface import ModelInterface
from cryptobayes.models.fitting.processes import (
    can_start_chains,
    chain_context,
    stopping_between_draws,
)
from cryptobayes.samplers.base import INTERPRETED

_FEWEST_DRAWS = 4
_RANGES = {
    "draws": (_FEWEST_DRAWS, 10_000_000),
    "tune": (0, 10_000_000),
    "chains": (1, 1_000),
    "cores": (1, 1_000),
    "sweeps": (1, 100_000),
}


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
    check_sampling(settings._asdict())
    # The steps never evaluate the graph, so nothing in it is worth compiling. One BLAS thread
    # keeps the chains from fighting over cores, and the draws the same for any `cores`.
    with (
        pytensor.config.change_flags(mode=INTERPRETED),
        threadpool_limits(1),
        _explaining_numerical_failure(model),
    ):
        idata = _run_chains(model, settings, rng)
        if idata["posterior"].sizes["draw"] < _FEWEST_DRAWS:
            raise KeyboardInterrupt
        stats = idata["sample_stats"].to_dataset()
        posterior = model.derive_fitted(idata["posterior"].to_dataset())
        posterior["loglik"] = ("chain", "draw"), model.total_log_likelihood(posterior, stats)
    idata["posterior"] = posterior.assign_attrs(
        sweeps=settings.sweeps,
        trained_to=label(model.dates[-1]),
        complete=int(posterior["loglik"].size == settings.chains * settings.draws),
    )
    idata["sample_stats"] = stats.drop_vars("loglik", errors="ignore")
    return idata


def check_sampling(settings: Mapping[str, Any]) -> None:
    """Refuse any of these settings of a run that is out of its range."""
    for name, (lowest, highest) in _RANGES.items():
        is_automatic = name in ("cores", "sweeps") and settings.get(name) is None
        if name in settings and not is_automatic:
            check_count(settings[name], name, lowest, highest)


def _run_chains(model: ModelInterface, settings: Sampling, rng: np.random.Generator) -> xr.DataTree:
    start = model.pymc.initial_point(random_seed=0)
    n_draws = settings.chains * (settings.draws + settings.tune)
    check_storage(n_draws * sum(map(np.size, start.values())), "The draws")
    step = model.step(settings.sweeps)
    step.compile(start)
    initial_values: Any = model.initial_values()
    if settings.warm_start is not None:
        initial_values = _last_draws(model, settings.warm_start, settings.chains)
    cores = settings.cores or _available_cores()
    with stopping_between_draws(step) as callback:
        return pm.sample(
            settings.draws,
            tune=settings.tune,
            chains=settings.chains,
            cores=int(min(cores, settings.chains)) if can_start_chains() else 1,
            step=step,
            initvals=initial_values,
            random_seed=rng,
            progressbar=settings.progressbar,
            quiet=not settings.progressbar,
            compute_convergence_checks=False,
            callback=callback,
            mp_ctx=chain_context(),
            model=model.pymc,
        )


@contextlib.contextmanager
def _explaining_numerical_failure(model: ModelInterface) -> Iterator[None]:
    """A kernel raises FloatingPointError where the data leave it nothing that it can compute."""
    try:
        yield
    except (FloatingPointError, ParallelSamplingError) as error:
        cause = error.__cause__ if isinstance(error, ParallelSamplingError) else error
        if not isinstance(cause, FloatingPointError):
            raise
        raise InputError(
            f"{type(model).__name__} cannot be fitted to these data, on which its arithmetic "
            f"breaks down: {str(cause).rstrip('.')}. Look for values that are constant, repeated "
            "or far out of scale."
        ) from cause


def _last_draws(model: ModelInterface, earlier: xr.Dataset, chains: int) -> list[dict[str, Any]]:
    """Each chain's initial values: an earlier chain's last draw, where its labels are the same."""
    graph = model.pymc
    last = earlier.isel(draw=-1)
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
