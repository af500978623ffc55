"""Fit many models in parallel: in full for the user, or briefly for a study."""

import copy
import gc
import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from cryptobayes.errors import ConvergenceWarning, InputError, warn_caller
from cryptobayes.models.base import Model, check_model
from cryptobayes.models.fitting.fit import Fit, finished
from cryptobayes.models.fitting.sampling import check_sampling
from cryptobayes.parallel import run_each
from cryptobayes.parallel.failures import Failure, Finished, attempt, list_names
from cryptobayes.seeds import Seed, generator

# A study averages over many fits, so each is shorter, and is held to looser limits, than a
# default fit.
STUDY_SETTINGS: dict[str, Any] = {"draws": 400, "tune": 80, "chains": 2, "sweeps": 4}
_MAX_R_HAT = 1.1


def fit_all[K: Hashable, M: Model](
    models: Mapping[K, M],
    *,
    seed: Seed = None,
    cores: int | None = None,
    progressbar: bool = True,
    **settings: Any,
) -> Finished[K, Fit[M]]:
    """Fit each of the named models, one per core or Dask worker, and return the fits by name.

    Parameters
    ----------
    models
        The models, by any names.
    seed
        With a whole number, each fit is the one that ``model.fit(seed=seed)`` gives, whatever
        ``cores`` and the other models are.
    cores, progressbar
        The processes to use, by default one per core; and whether to show progress.
    settings
        ``draws``, ``tune``, ``chains``, ``sweeps`` and ``warm_start``, as in :meth:`Model.fit`.

    Returns
    -------
    dict
        The fits that finished. Its attribute ``failed`` has the reason for each of the others.

    Warns
    -----
    ConvergenceWarning, FailedFitWarning
        Once each, naming the fits that have not converged, and those that failed.

    Examples
    --------
    >>> import cryptobayes as cb
    >>> market = cb.simulate_market(seed=1)
    >>> models = {"gold": cb.Logit(market.events, market.covariates[["gold"]])}
    >>> fits = cb.fit_all(models, seed=1, progressbar=False)
    >>> list(fits), fits.failed
    (['gold'], {})
    """
    if not isinstance(models, Mapping) or not models:
        raise InputError('Name the models to fit, as in {"BTC": model, "ETH": other_model}.')
    for model in models.values():
        check_model(model)
    check_settings(settings)
    rng = generator(seed)
    if seed is rng:
        seed = int(rng.integers(2**63))
    ready: dict[K, Any] = {name: attempt(model.ready_to_fit) for name, model in models.items()}
    tasks = {
        name: model if isinstance(model, Failure) else (model, seed, settings)
        for name, model in ready.items()
    }
    results = run_each(_draws, tasks, cores=cores, progressbar=progressbar, description="Fitting")
    warn_of_unconverged({name: converged for name, (_, converged) in results.items()})
    fits = {name: Fit(ready[name], idata) for name, (idata, _) in results.items()}
    return Finished(fits, results.failed)


def _draws(model: Model, seed: Seed, settings: dict[str, Any]) -> tuple[xr.DataTree, bool]:
    """A fit without its model, whose data the caller has already; and whether it converged."""
    fit = quiet_fit(model, seed=seed, **settings)
    return fit.idata, fit.converged


def warn_of_unconverged(converged: Mapping[Any, bool]) -> None:
    """One warning that names those of several full fits that have not converged."""
    names = [name for name, passed in converged.items() if not passed]
    if names:
        warn_caller(
            f"{len(names):,} of {len(converged):,} fits have not converged: those for "
            f"{list_names(names)}. Refit them with more draws or sweeps.",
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
    return quiet_fit(model, seed=seed, **STUDY_SETTINGS | settings)


def check_settings(settings: Mapping[str, Any]) -> None:
    """Refuse, before a study starts, settings that every one of its fits would refuse."""
    for name in settings:
        if name not in (*STUDY_SETTINGS, "warm_start"):
            raise InputError(
                f"{name!r} is not an argument here, nor one of {', '.join(STUDY_SETTINGS)}."
            )
    check_sampling(settings)


def worst_r_hat(fit: Fit) -> float:
    """Over the indicators, the log-likelihood and the model's headline quantities."""
    return float(fit.diagnostics.dropna(subset="ess")["r_hat"].max())


def warn_of_disagreement(r_hats: Sequence[float]) -> None:
    """One warning for all the fits of a study whose chains disagree."""
    n_disagree = np.count_nonzero(np.array(r_hats) > _MAX_R_HAT)
    if n_disagree:
        warn_caller(
            f"In {n_disagree} of {len(r_hats)} fits the chains disagree (R-hat up to "
            f"{np.nanmax(r_hats):.3g}). Pass more draws or sweeps.",
            ConvergenceWarning,
        )


def fit_each[K, R](
    models: Mapping[K, Model | Callable[[], Model] | Failure],
    extract: Callable[[Fit], R],
    *,
    description: str,
    seed: Seed = None,
    cores: int | None = None,
    progressbar: bool = True,
    **settings: Any,
) -> Finished[K, R]:
    """``extract(fit)`` for each of a study's models that can be fitted, by name.

    Give a model with large data of its own as a function that makes it, so that they are never
    all in memory, and one that could not be made as its failure. ``settings`` go to
    :meth:`Model.fit`.
    """
    check_settings(settings)
    streams = generator(seed).spawn(len(models))
    tasks = {
        name: model if isinstance(model, Failure) else (model, extract, stream, settings)
        for (name, model), stream in zip(models.items(), streams, strict=True)
    }
    pairs = run_each(_fit_one, tasks, cores=cores, progressbar=progressbar, description=description)
    warn_of_disagreement([r_hat for _, r_hat in pairs.values()])
    return Finished({name: result for name, (result, _) in pairs.items()}, pairs.failed)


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
