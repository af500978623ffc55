"""The one routine that fits a model, and the fit that it returns."""

from __future__ import annotations

import logging
import math
import os
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import xarray as xr
from threadpoolctl import threadpool_limits

from cryptobayes.data.calendar import DateLike
from cryptobayes.data.checks import check_choice, check_count, label
from cryptobayes.errors import ConvergenceWarning, InputError
from cryptobayes.models.convergence import diagnose, explain_failure, shortfall
from cryptobayes.models.forecast import Forecast, by_draw
from cryptobayes.samplers.base import INTERPRETED

if TYPE_CHECKING:
    from cryptobayes.models.base import Model

type Seed = int | np.random.Generator | None

MAX_STORED_VALUES = 200_000_000
MAX_HORIZON = 10_000
_REPLICATED_VALUES = 20_000_000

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

    def thinned(self, draws: int) -> Fit[M]:
        """The same fit with about ``draws`` draws in all, spread evenly over the chains."""
        check_count(draws, "draws", 1, 2**62)
        stride = math.ceil(self.posterior["loglik"].size / draws)
        return Fit(self.model, self.idata.isel(draw=slice(None, None, stride)))

    def posterior_predictive(self, draws: int | None = None, *, seed: Seed = None) -> xr.DataTree:
        """Replicate the modelled data at about ``draws`` draws, for ArviZ's predictive plots.

        States, factors and own history are simulated afresh; covariates are held. By default there
        are 1,000 replications, or fewer of large data. The fit's own ``idata`` is not changed.
        """
        (observed,) = self.idata["observed_data"].to_dataset().values()
        default = max(1, min(1_000, _REPLICATED_VALUES // observed.size))
        tree = self.thinned(default if draws is None else draws).idata.copy()
        tree["observed_data"], tree["posterior_predictive"] = self.model._replications(
            tree["posterior"].to_dataset(), seed
        )
        return tree

    def log_likelihood(self) -> xr.DataTree:
        """The draws with a ``log_likelihood`` group for ``az.loo``: each date given its past."""
        model, posterior = self.model, self.posterior
        check_storage(posterior["loglik"].size * len(model.dates), "The log-likelihood terms")
        terms = [model._log_densities(draw) for draw in model._each_draw(posterior)]
        by_date = by_draw(terms, posterior, date=model.dates.rename("date")).dropna("date")
        tree = self.idata.copy()
        tree["log_likelihood"] = by_date.to_dataset(name=model.pymc.observed_RVs[0].name)
        return tree

    def update(self, data: Any, X: pd.DataFrame | None = None) -> Fit[M]:
        """Take in newer observations without a refit, so that forecasts start from them.

        The parameter draws and the scalings stay as they are. States and own history catch up.

        Parameters
        ----------
        data, X
            The series (or prices) and covariates, either whole or only the new rows; where they
            overlap the old ones, they win. For IPCA, a newer panel.
        """
        model, last = self.model._updated(data, X), self.model.dates[-1]
        if model.dates[-1] <= last:
            raise InputError(
                f"The newer data, with their covariates, do not go past {label(last)}."
            )
        return Fit(model, self.idata)

    def refit(self, model: Literal["median", "top"], **settings: Any) -> Fit[M]:
        """Fit only the median-probability model, or only the most probable one.

        ``settings`` go to :meth:`Model.fit`.
        """
        check_choice(model, "model", ("median", "top"))
        names = [each.indicator for each in self.model.equations if each.candidates]
        draws = {name: np.concatenate(self.posterior[name].to_numpy()) for name in names}
        chosen = {name: each.mean(axis=0) > 0.5 for name, each in draws.items()}
        if model == "top" and draws:
            _, first, counts = np.unique(np.hstack([*draws.values()]), True, False, True, axis=0)
            chosen = {name: each[first[counts.argmax()]] for name, each in draws.items()}
        return self.model._with_chances(lambda equation: chosen[equation.indicator]).fit(**settings)

    def forecast(
        self,
        h: int = 1,
        covariates: pd.DataFrame | None = None,
        *,
        model: Literal["average", "median", "top"] = "average",
        seed: Seed = None,
    ) -> Forecast:
        """Draw the next ``h`` periods from the posterior predictive, one path per posterior draw.

        Nothing dated after the last modelled date T is used, unless it is in ``covariates``.

        Parameters
        ----------
        covariates
            Future covariates to condition on, by their own dates. With a lag of 1 they must cover
            T+1 to T+h-1. Without them the covariates are simulated too.
        model
            Average over the models, or use one of them alone, which costs a :meth:`refit`.
        """
        check_count(h, "h", 1, MAX_HORIZON)
        check_choice(model, "model", ("average", "median", "top"))
        check_storage(h * self.posterior["loglik"].size, "The forecast's draws")
        fit, rng = self, generator(seed)
        if model != "average":
            chains, draws = self.posterior["loglik"].shape
            fit = self.refit(model, draws=draws, chains=chains, seed=rng, progressbar=False)
        return fit.model._forecast(fit.posterior, h, covariates, rng)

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
        lines = [
            repr(self.model),
            f"{chains} chains of {draws:,} draws, {verdict}: R-hat at most "
            f"{table['r_hat'].max():.3f}, ESS at least {table['ess'].min():,.0f}",
        ]
        if (trained_to := self.posterior.attrs["trained_to"]) != label(self.model.dates[-1]):
            lines.append(f"updated: the parameters were learned from the data up to {trained_to}")
        if (found := self.idata["sample_stats"].get("n_modes")) is not None and found.max() > 1:
            counts = ", ".join(f"{n:.0f}" for n in found.to_numpy()[:, 0])
            lines.append(f"the chains' searches found {counts} modes; cb.modes(fit) weighs them")
        return "\n  ".join(lines)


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
    warm_start: Fit | None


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
    draws, tune, chains, cores, sweeps, progressbar, warm_start = settings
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
            initvals=model._starts() if warm_start is None else _warm(model, warm_start, chains),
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
    idata["posterior"] = posterior.assign_attrs(sweeps=sweeps, trained_to=label(model.dates[-1]))
    idata["sample_stats"] = stats.to_dataset().drop_vars("loglik", errors="ignore")
    return Fit(model, idata)


def _warm(model: Model, earlier: Fit, chains: int) -> list[dict[str, Any]]:
    """Each chain's initial values: an earlier chain's last draw, where its labels are the same."""
    check_fit(earlier, type(model))
    graph, last = model.pymc, earlier.posterior.isel(draw=-1)
    names = [
        rv.name
        for rv in graph.free_RVs
        if rv.name in last
        and all(tuple(last[dim].to_numpy()) == graph.coords[dim] for dim in last[rv.name].dims[1:])
    ]
    return [
        model._starts()
        | {name: last[name].to_numpy()[chain % last.sizes["chain"]] for name in names}
        for chain in range(chains)
    ]


def _available_cores() -> int:
    return getattr(os, "process_cpu_count", os.cpu_count)() or 1
