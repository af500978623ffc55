"""Fit many models in parallel: in full for the user, or briefly for a study."""

import copy
import gc
import warnings
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cryptobayes.checks import label
from cryptobayes.errors import ConvergenceWarning, InputError, warn_caller
from cryptobayes.models.base import Model, check_model
from cryptobayes.models.fitting.fit import Fit, finished
from cryptobayes.parallel import run_all
from cryptobayes.seeds import Seed, generator

# A study averages over many fits, so each is shorter, and is held to looser limits, than a
# default fit.
STUDY_SETTINGS: dict[str, Any] = {"draws": 400, "tune": 80, "chains": 2, "sweeps": 4}
_MAX_R_HAT = 1.1
_NAMED_IN_WARNING = 20


def fit_all[K: Hashable, M: Model](
    models: Mapping[K, M],
    *,
    seed: Seed = None,
    cores: int | None = None,
    progressbar: bool = True,
    **settings: Any,
) -> dict[K, Fit[M]]:
    """Fit each of the named models, one per core or Dask worker, and return the fits by name.

    Parameters
    ----------
    seed
        With a whole number, each fit is the one that ``model.fit(seed=seed)`` gives, whatever
        ``cores`` and the other models are.
    settings
        ``draws``, ``tune``, ``chains``, ``sweeps`` and ``warm_start``, as in :meth:`Model.fit`.

    Warns
    -----
    ConvergenceWarning
        Once, naming the fits that have not converged.
    """
    if not isinstance(models, Mapping) or not models:
        raise InputError('Name the models to fit, as in {"BTC": model, "ETH": other_model}.')
    for model in models.values():
        check_model(model)
    _check_settings(settings)
    models = {name: model.ready_to_fit() for name, model in models.items()}
    rng = generator(seed)
    seed = int(rng.integers(2**63)) if seed is rng else seed
    tasks = [(name, model, seed, settings) for name, model in models.items()]
    results = run_all(_draws, tasks, cores=cores, progressbar=progressbar, description="Fitting")
    named = dict(zip(models, results, strict=True))
    warn_of_unconverged({name: converged for name, (_, converged) in named.items()})
    return {name: Fit(models[name], idata) for name, (idata, _) in named.items()}


def _draws(
    name: Hashable, model: Model, seed: Seed, settings: dict[str, Any]
) -> tuple[xr.DataTree, bool]:
    """A fit without its model, whose data the caller has already; and whether it converged."""
    try:
        fit = quiet_fit(model, seed=seed, **settings)
    except InputError as error:
        raise InputError(f"{name!r} cannot be fitted. {error}") from error
    return fit.idata, fit.converged


def warn_of_unconverged(converged: Mapping[Any, bool]) -> None:
    """One warning that names those of several full fits that have not converged."""
    failed = [name for name, passed in converged.items() if not passed]
    if failed:
        names = [label(name) if isinstance(name, pd.Timestamp) else repr(name) for name in failed]
        warn_caller(
            f"{len(failed):,} of {len(converged):,} fits have not converged: those for "
            f"{', '.join(names[:_NAMED_IN_WARNING])}"
            f"{' and others' * (len(names) > _NAMED_IN_WARNING)}. "
            "Refit them with more draws or sweeps.",
            ConvergenceWarning,
        )


def quiet_fit[M: Model](model: M, **settings: Any) -> Fit[M]:
    """One fit among many: on one core, and leaving it to the caller to warn of them together."""
    settings = {"cores": 1, "progressbar": False} | settings
    # A copy has no cached graph or statistics, and frees those it builds along with the fit.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return finished(copy.copy(model).fit(**settings))


def study_fit[M: Model](model: M, seed: Seed, **settings: Any) -> Fit[M]:
    """One short fit of a study. :func:`warn_of_disagreement` reports on them all together."""
    _check_settings(settings)
    return quiet_fit(model, seed=seed, **STUDY_SETTINGS | settings)


def _check_settings(names: Collection[str]) -> None:
    for name in set(names) - {*STUDY_SETTINGS, "warm_start"}:
        raise InputError(
            f"{name!r} is not an argument here, nor one of {', '.join(STUDY_SETTINGS)}."
        )


def worst_r_hat(fit: Fit) -> float:
    """Over the indicators, the log-likelihood and the model's headline quantities."""
    return float(fit.diagnostics.dropna(subset="ess")["r_hat"].max())


def warn_of_disagreement(r_hats: Sequence[float]) -> None:
    """One warning for all the fits of a study whose chains disagree."""
    if failed := np.count_nonzero(np.array(r_hats) > _MAX_R_HAT):
        warn_caller(
            f"In {failed} of {len(r_hats)} fits the chains disagree (R-hat up to "
            f"{np.nanmax(r_hats):.3g}). Pass more draws or sweeps.",
            ConvergenceWarning,
        )


def fit_each[R](
    models: Sequence[Model | Callable[[], Model]],
    extract: Callable[[Fit], R],
    *,
    description: str,
    seed: Seed = None,
    cores: int | None = None,
    progressbar: bool = True,
    **settings: Any,
) -> list[R]:
    """``extract(fit)`` for each model of a study. ``settings`` go to :meth:`Model.fit`.

    Give a model with large data of its own as a function that makes it, so that they are never
    all in memory.
    """
    seeds = generator(seed).spawn(len(models))
    tasks = [(model, extract, each, settings) for model, each in zip(models, seeds, strict=True)]
    pairs = run_all(_fit_one, tasks, cores=cores, progressbar=progressbar, description=description)
    warn_of_disagreement([r_hat for _, r_hat in pairs])
    return [result for result, _ in pairs]


def _fit_one[R](
    model: Model | Callable[[], Model],
    extract: Callable[[Fit], R],
    seed: Seed,
    settings: dict[str, Any],
) -> tuple[R, float]:
    if callable(model):
        gc.collect()  # The last model's data are held by its graph, which has cycles.
        model = model()
    fit = study_fit(model, seed, **settings)
    return extract(fit), worst_r_hat(fit)
