"""The one routine that fits a model, and the fit that it returns."""

from __future__ import annotations

import logging
import os
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import xarray as xr
from threadpoolctl import threadpool_limits

from cryptobayes.data.calendar import DateLike
from cryptobayes.data.checks import check_count, label
from cryptobayes.errors import ConvergenceWarning, InputError
from cryptobayes.models.convergence import diagnose, explain_failure, shortfall
from cryptobayes.models.forecast import Forecast
from cryptobayes.samplers.base import INTERPRETED

if TYPE_CHECKING:
    from cryptobayes.models.base import Model

type Seed = int | np.random.Generator | None

MAX_STORED_VALUES = 200_000_000
MAX_HORIZON = 10_000

# Messages about a run go where PyMC's do.
_log = logging.getLogger("pymc")


def generator(seed: Seed) -> np.random.Generator:
    """The generator for a user's seed."""
    if seed is not None and not isinstance(seed, np.random.Generator):
        check_count(seed, "seed", 0, 2**128)
    return np.random.default_rng(seed)


def check_storage(n_values: int, what: str) -> None:
    """Refuse a request before its arrays fill the memory."""
    if n_values > MAX_STORED_VALUES:
        raise InputError(
            f"{what} would hold {n_values:,} values; the limit is {MAX_STORED_VALUES:,}. "
            "Ask for fewer."
        )


@dataclass(frozen=True, eq=False, repr=False)
class Fit[M: Model]:
    """A model and its posterior draws.

    Attributes
    ----------
    model
        The model that was fitted; ``model.pymc`` is its PyMC graph.
    idata
        The draws, for ArviZ. Its posterior holds the graph's free variables, and beside them
        each equation's ``*_coefficient`` and the total ``loglik``, in the user's units.
    """

    model: M
    idata: xr.DataTree

    @property
    def posterior(self) -> xr.Dataset:
        return self.idata["posterior"].to_dataset()

    @cached_property
    def diagnostics(self) -> pd.DataFrame:
        """``r_hat``, ``ess`` and ``converged`` for each quantity that the fit is judged on."""
        equations = self.model.equations
        return diagnose(
            self.posterior,
            indicators=[each.indicator for each in equations if each.candidates],
            strict=["loglik", *self.model.headline],
            loose=[f"{each.name}_coefficient" for each in equations],
        )

    @property
    def converged(self) -> bool:
        return bool(self.diagnostics["converged"].all())

    def forecast(
        self, h: int = 1, covariates: pd.DataFrame | None = None, *, seed: Seed = None
    ) -> Forecast:
        """Draw the next ``h`` periods from the posterior predictive, one path per posterior draw.

        Nothing dated after the last modelled date T is used, unless it is in ``covariates``.

        Parameters
        ----------
        covariates
            Future covariates to condition on, by their own dates. With a lag of 1 they must cover
            T+1 to T+h-1. Without them the covariates are simulated too.
        """
        check_count(h, "h", 1, MAX_HORIZON)
        posterior = self.posterior
        check_storage(h * posterior["loglik"].size, "The forecast's draws")
        return self.model._forecast(posterior, h, covariates, generator(seed))

    def log_predictive(self, end: DateLike | None = None) -> pd.Series:
        """Score the model's data after its last modelled date, up to ``end``.

        Each value is the log density of one date given the earlier ones, averaged over the
        posterior draws. Neither the parameters nor the scaling learn from the later data.
        """
        later = self.model._extended(end)
        scored = later.dates > self.model.dates[-1]
        if not scored.any():
            raise InputError(f"The model has no data to score after {label(self.model.dates[-1])}.")
        total, posterior = np.full(scored.sum(), -np.inf), self.posterior
        with np.errstate(invalid="ignore"):
            for draw in self.model._each_draw(posterior):
                total = np.logaddexp(total, later._log_densities(draw)[scored])
        total -= np.log(posterior["loglik"].size)
        return pd.Series(total, later.dates[scored], name="log_predictive").dropna()

    def __repr__(self) -> str:
        chains, draws = self.posterior["loglik"].shape
        verdict = "converged" if self.converged else "NOT converged"
        table = self.diagnostics
        return (
            f"{self.model!r}\n  {chains} chains of {draws:,} draws, {verdict}: "
            f"R-hat at most {table['r_hat'].max():.3f}, ESS at least {table['ess'].min():,.0f}"
        )


def check_fit(fit: object, kind: type = object) -> None:
    """Refuse anything but the fit of a ``kind`` of model."""
    if not isinstance(fit, Fit):
        raise InputError(f"Pass the result of model.fit(), not {type(fit).__name__}.")
    if not isinstance(fit.model, kind):
        raise InputError(f"This needs a fit of {kind.__name__}, not of {type(fit.model).__name__}.")


class Sampling(NamedTuple):
    """The settings of a run; see :meth:`Model.fit`."""

    draws: int
    tune: int
    chains: int
    cores: int | None
    sweeps: int | None
    progressbar: bool


def fit_model[M: Model](model: M, settings: Sampling, seed: Seed) -> Fit[M]:
    """Sample, try once more with longer sweeps if that is all it lacks, and warn if it fails."""
    rng, sweeps = generator(seed), model._sweeps if settings.sweeps is None else settings.sweeps
    fit = _sample(model, settings._replace(sweeps=sweeps), rng)
    if (
        settings.sweeps is None
        and (factor := shortfall(fit.diagnostics, settings.chains, settings.draws)) > 1
    ):
        if settings.progressbar:
            _log.info(f"Some quantities mix slowly. Sampling again with {factor} times the sweeps.")
        sweeps *= factor
        fit = _sample(model, settings._replace(sweeps=sweeps, tune=settings.tune // 2), rng)
    if not fit.converged:
        message = explain_failure(fit.diagnostics, settings.chains, sweeps)
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return fit


def _sample[M: Model](model: M, settings: Sampling, rng: np.random.Generator) -> Fit[M]:
    """Run ``pm.sample`` with the model's step, and label the draws."""
    draws, tune, chains, cores, sweeps, progressbar = settings
    cores = _available_cores() if cores is None else cores
    check_count(draws, "draws", 4, 10_000_000)
    check_count(tune, "tune", 0, 10_000_000)
    check_count(chains, "chains", 1, 1_000)
    check_count(cores, "cores", 1, 1_000)
    check_count(sweeps, "sweeps", 1, 100_000)
    # The steps never evaluate the graph, so nothing in it is worth compiling. One BLAS thread
    # keeps the chains from fighting over cores, and the draws the same for any `cores`.
    with pytensor.config.change_flags(mode=INTERPRETED), threadpool_limits(1):
        start = model.pymc.initial_point(random_seed=0)
        check_storage(chains * (draws + tune) * sum(map(np.size, start.values())), "The draws")
        step = model.step(sweeps or 1)
        step.compile(start)
        idata = pm.sample(
            draws,
            tune=tune,
            chains=chains,
            cores=min(cores, chains),
            step=step,
            initvals=model._starts(),
            random_seed=rng,
            progressbar=progressbar,
            quiet=not progressbar,
            compute_convergence_checks=False,
            model=model.pymc,
        )
        if idata["posterior"].sizes["chain"] * idata["posterior"].sizes["draw"] < chains * draws:
            # PyMC swallows an interrupt, and would pass a part of the run off as all of it.
            raise KeyboardInterrupt
        posterior, stats = model._derive(idata["posterior"].to_dataset()), idata["sample_stats"]
        posterior["loglik"] = ("chain", "draw"), model._log_likelihood(posterior, stats.dataset)
    idata["posterior"] = posterior.assign_attrs(sweeps=sweeps)
    idata["sample_stats"] = stats.to_dataset().drop_vars("loglik", errors="ignore")
    return Fit(model, idata)


def _available_cores() -> int:
    return getattr(os, "process_cpu_count", os.cpu_count)() or 1
