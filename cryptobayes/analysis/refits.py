"""Fit many models in parallel, and keep only what an analysis needs of each."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cryptobayes.errors import ConvergenceWarning, InputError
from cryptobayes.models.base import Model
from cryptobayes.models.fitting import Fit, Seed, finished, generator
from cryptobayes.parallel import run_all

# A study averages over many fits, so each is shorter, and is held to looser limits, than a
# default fit.
STUDY_SETTINGS: dict[str, Any] = {"draws": 400, "tune": 80, "chains": 2, "sweeps": 4}
_MAX_R_HAT = 1.1


def quiet_fit[M: Model](model: M, seed: Seed, **settings: Any) -> Fit[M]:
    """One fit of a study, on one core. :func:`warn_of_failures` reports on them all together."""
    for name in settings.keys() - {*STUDY_SETTINGS, "warm_start"}:
        raise InputError(
            f"{name!r} is not an argument here, nor one of {', '.join(STUDY_SETTINGS)}."
        )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return finished(
            model.fit(**STUDY_SETTINGS | settings, cores=1, seed=seed, progressbar=False)
        )


def worst_r_hat(fit: Fit) -> float:
    """Over the indicators, the log-likelihood and the model's headline quantities."""
    return float(fit.diagnostics.dropna(subset="ess")["r_hat"].max())


def warn_of_failures(r_hats: Sequence[float], stacklevel: int) -> None:
    """One warning for all the fits of a study whose chains disagree."""
    if failed := np.count_nonzero(np.array(r_hats) > _MAX_R_HAT):
        warnings.warn(
            f"In {failed} of {len(r_hats)} fits the chains disagree (R-hat up to "
            f"{np.nanmax(r_hats):.3g}). Pass more draws or sweeps.",
            ConvergenceWarning,
            stacklevel=stacklevel + 1,
        )


def fit_each[R](
    models: Sequence[Model],
    extract: Callable[[Fit], R],
    *,
    description: str,
    seed: Seed = None,
    cores: int | None = None,
    progressbar: bool = True,
    **settings: Any,
) -> list[R]:
    """``extract(fit)`` for each model. ``settings`` go to :meth:`Model.fit`."""
    seeds = generator(seed).spawn(len(models))
    tasks = [(model, extract, each, settings) for model, each in zip(models, seeds, strict=True)]
    pairs = run_all(_fit_one, tasks, cores=cores, progressbar=progressbar, description=description)
    warn_of_failures([r_hat for _, r_hat in pairs], stacklevel=3)
    return [result for result, _ in pairs]


def _fit_one[R](
    model: Model, extract: Callable[[Fit], R], seed: Seed, settings: dict[str, Any]
) -> tuple[R, float]:
    fit = quiet_fit(model, seed, **settings)
    return extract(fit), worst_r_hat(fit)
