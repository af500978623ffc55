"""A model with its posterior draws, and what can be done with them."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from cryptobayes.checks import MAX_HORIZON, check_choice, check_count, check_storage, label
from cryptobayes.data.calendar import DateLike
from cryptobayes.display import Summarised
from cryptobayes.errors import ConvergenceWarning, InputError, warn_caller
from cryptobayes.models.draws import by_draw
from cryptobayes.models.fitting import storage
from cryptobayes.models.fitting.convergence import diagnose, explain_failure
from cryptobayes.models.fitting.indicators import (
    describe_selection,
    median_terms,
    ranked_models,
    visits,
)
from cryptobayes.models.fitting.interface import ModelInterface
from cryptobayes.models.fitting.sampling import Sampling, sample
from cryptobayes.models.forecast import Forecast
from cryptobayes.seeds import Seed, generator

_RETUNE = 50
_REPLICATED_VALUES = 20_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Fit[M: ModelInterface](Summarised):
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
        """The posterior group of :attr:`idata`."""
        return self.idata["posterior"].to_dataset()

    @property
    def indicators(self) -> dict[str, xr.DataArray]:
        """For each equation that selects, whether each candidate is in, by (chain, draw, term)."""
        return {
            each.name: self.posterior[each.indicator].rename({each.candidate_dim: "term"})
            for each in self.model.equations
            if each.candidates
        }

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
        """Whether every quantity in :attr:`diagnostics` is within its limits."""
        return bool(self.diagnostics["converged"].all())

    @property
    def complete(self) -> bool:
        """False if Ctrl-C stopped the run, and these are the draws up to then."""
        return bool(self.idata["posterior"].attrs["complete"])

    @property
    def is_updated(self) -> bool:
        """Whether :meth:`update` has given the model data that the draws did not see."""
        attrs = self.idata["posterior"].attrs
        # Files of format 1 have no flag, but every update then moved the last date.
        return "updated" in attrs or attrs["trained_to"] != label(self.model.dates[-1])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the draws, the data, the priors and the seed to one netCDF file, for ``cb.load``.

        An existing file is replaced only once the new one is whole, and keeps its permissions.
        If the disk is full, ``OSError`` is raised and nothing has changed.
        """
        storage.save(self.model, self.idata, path)

    def extend(
        self,
        draws: int = 1000,
        *,
        cores: int | None = None,
        seed: Seed = None,
        progressbar: bool = True,
    ) -> Fit[M]:
        """Return this fit with ``draws`` more in each chain, sampled on from its last draw."""
        if self.is_updated:
            raise InputError("An updated fit holds newer data than its draws saw. Fit it afresh.")
        old = self.posterior
        chains = old.sizes["chain"]
        values_per_draw = sum(each.size for each in old.values()) // old.sizes["draw"]
        check_storage(values_per_draw * draws, "The draws")
        settings = Sampling(
            draws=draws,
            tune=_RETUNE,
            chains=chains,
            cores=cores,
            sweeps=int(old.attrs["sweeps"]),
            progressbar=progressbar,
            warm_start=old,
        )
        more = sample(self.model, settings, generator(seed))
        if more["posterior"].sizes["chain"] < chains:
            raise KeyboardInterrupt
        tree = self.idata.copy()
        for name in ("posterior", "sample_stats"):
            joined = xr.concat([each[name].to_dataset() for each in (self.idata, more)], "draw")
            tree[name] = joined.assign_coords(draw=range(joined.sizes["draw"]))
        # IPCA's factors are matched across all the draws, so what is derived is derived again.
        posterior = self.model.derive_fitted(tree["posterior"].to_dataset())
        tree["posterior"] = posterior.assign_attrs(complete=more["posterior"].attrs["complete"])
        longer = Fit(self.model, tree)
        warn_if_unsound(longer)
        return longer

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
        tree["observed_data"], tree["posterior_predictive"] = self.model.replications(
            tree["posterior"].to_dataset(), seed
        )
        return tree

    def log_likelihood(self) -> xr.DataTree:
        """The draws with a ``log_likelihood`` group for ``az.loo``: each date given its past."""
        model = self.model
        posterior = self.posterior
        check_storage(posterior["loglik"].size * len(model.dates), "The log-likelihood terms")
        terms = [model.log_densities(draw) for draw in model.each_draw(posterior)]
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
            overlap the old ones, they win. For IPCA, a newer panel, and as ``X`` the newer observed
            factors. Data with nothing new are accepted, so a daily job can be run twice.
        """
        idata = self.idata.copy()
        idata["posterior"].attrs["updated"] = 1
        return Fit(self.model.updated(data, X), idata)

    def refit(self, model: Literal["median", "top"], **settings: Any) -> Fit[M]:
        """Fit only the median-probability model, or only the most probable one.

        ``settings`` go to :meth:`Model.fit`.
        """
        check_choice(model, "model", ("median", "top"))
        if not self.indicators:
            return self.model.fit(**settings)
        visited = visits(self.indicators)
        chosen = median_terms(visited) if model == "median" else ranked_models(visited)[0].iloc[0]
        narrowed = self.model.with_chances(
            lambda equation: chosen[equation.name].reindex(equation.candidates, fill_value=False)
        )
        return narrowed.fit(**settings)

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
        rng = generator(seed)
        fit = self
        if model != "average":
            chains, draws = self.posterior["loglik"].shape
            fit = finished(
                self.refit(model, draws=draws, chains=chains, seed=rng, progressbar=False)
            )
        return fit.model.simulate_ahead(fit.posterior, h, covariates, rng)

    def log_predictive(self, end: DateLike | None = None) -> pd.Series:
        """Score the model's data after its last modelled date, up to ``end``.

        Each value is the log density of one date given the earlier ones, averaged over the
        posterior draws. Neither the parameters nor the scaling learn from the later data.
        """
        later = self.model.extended(end)
        scored = later.dates > self.model.dates[-1]
        if not scored.any():
            raise InputError(f"The model has no data to score after {label(self.model.dates[-1])}.")
        posterior = self.posterior
        total = np.full(scored.sum(), -np.inf)
        with np.errstate(invalid="ignore"):
            for draw in self.model.each_draw(posterior):
                total = np.logaddexp(total, later.log_densities(draw)[scored])
        total -= np.log(posterior["loglik"].size)
        return pd.Series(total, later.dates[scored], name="log_predictive").dropna()

    def describe(self) -> list[str]:
        chains, draws = self.posterior["loglik"].shape
        verdict = "converged" if self.converged else "NOT converged"
        if not self.complete:
            verdict += " and INCOMPLETE"
        table = self.diagnostics
        lines = [
            *self.model.describe(),
            *(
                describe_selection(each.name, self.indicators[each.name], each.chances)
                for each in self.model.equations
                if each.candidates
            ),
            f"{chains} chains of {draws:,} draws, {verdict}: R-hat at most "
            f"{table['r_hat'].max():.3f}, ESS at least {table['ess'].min():,.0f}",
        ]
        if self.is_updated:
            trained_to = self.posterior.attrs["trained_to"]
            lines.append(f"updated: the parameters were learned from the data up to {trained_to}")
        n_modes = self.idata["sample_stats"].get("n_modes")
        if n_modes is not None and n_modes.max() > 1:
            counts = ", ".join(f"{n:.0f}" for n in n_modes.to_numpy()[:, 0])
            lines.append(f"the chains' searches found {counts} modes; cb.modes(fit) weighs them")
        return lines


def check_fit(fit: object, kind: type = object) -> None:
    """Refuse anything but the fit of a ``kind`` of model."""
    if not isinstance(fit, Fit):
        raise InputError(f"Pass the result of model.fit(), not {type(fit).__name__}.")
    if not isinstance(fit.model, kind):
        raise InputError(f"This needs a fit of {kind.__name__}, not of {type(fit.model).__name__}.")


def warn_if_unsound(fit: Fit) -> None:
    """Give the one warning that a fit may need: it was interrupted, or has not converged."""
    chains, draws = fit.posterior["loglik"].shape
    if not fit.complete:
        message = f"Sampling was interrupted; the fit has only {chains} x {draws:,} draws."
    elif not fit.converged:
        message = explain_failure(fit.diagnostics, chains, fit.posterior.attrs["sweeps"])
    else:
        return
    warn_caller(message, ConvergenceWarning)


def finished[M: ModelInterface](fit: Fit[M]) -> Fit[M]:
    """Pass Ctrl-C on, where the fit is only a part of a larger job."""
    if not fit.complete:
        raise KeyboardInterrupt
    return fit
