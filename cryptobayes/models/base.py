"""What every model can do: be fitted, and simulate."""

import contextlib
import dataclasses
import logging
import secrets
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from numpy.typing import ArrayLike
from pytensor.graph.replace import graph_replace

from cryptobayes.checks import check_count, check_storage
from cryptobayes.errors import InputError
from cryptobayes.models.fitting.convergence import shortfall
from cryptobayes.models.fitting.fit import Fit, check_fit, warn_if_unsound
from cryptobayes.models.fitting.interface import ModelInterface
from cryptobayes.models.fitting.sampling import Sampling, sample
from cryptobayes.samplers.base import INTERPRETED
from cryptobayes.seeds import Seed, generator

_SIMULATION_TRIES = 200
_OVERFLOW = 1e100

# Messages about a run go where PyMC's do.
_log = logging.getLogger("pymc")


class Simulation[M](NamedTuple):
    """Simulated data, inside a model that is ready to fit, and the truth behind it."""

    model: M
    parameters: xr.Dataset  # laid out as one draw of a fit's posterior


class Model(ModelInterface):
    """A frozen specification together with its raw data.

    ``start`` and ``end`` choose the modelled dates. A subclass supplies the abstract members of
    ``ModelInterface``, and can then be fitted and simulated.
    """

    def fit(
        self,
        draws: int = 1000,
        *,
        tune: int = 250,
        chains: int = 4,
        cores: int | None = None,
        sweeps: int | None = None,
        seed: Seed = None,
        progressbar: bool = True,
        warm_start: Fit | None = None,
    ) -> Fit[Self]:
        """Sample the posterior with ``pm.sample`` and the compiled steps.

        Parameters
        ----------
        draws, tune
            Draws kept, and discarded before them, in each chain.
        chains, cores
            Independent chains, and processes to run them in (by default one per core).
        sweeps
            Gibbs sweeps per stored draw; more give better draws for no more memory. By default,
            a fit that narrowly fails to converge is run once more with up to 8 times as many.
        seed
            The same seed gives the same draws, whatever ``cores`` is.
        warm_start
            A fit of a similar model, whose last draws start the chains wherever the shapes agree.

        Warns
        -----
        ConvergenceWarning
            Once, naming the quantities that have not converged; or after Ctrl-C, which stops all
            chains and returns the draws so far.
        """
        if warm_start is not None:
            check_fit(warm_start, type(self))
        model = self.ready_to_fit()
        settings = Sampling(
            draws=draws,
            tune=tune,
            chains=chains,
            cores=cores,
            sweeps=model.default_sweeps if sweeps is None else sweeps,
            progressbar=progressbar,
            warm_start=None if warm_start is None else warm_start.posterior,
        )
        if seed is None:
            seed = secrets.randbits(64)
        rng = generator(seed)
        fit = Fit(model, sample(model, settings, rng))
        if sweeps is None and fit.complete:
            fit = _rerun_if_slow_to_mix(fit, settings, rng)
        fit.idata["posterior"].attrs["seed"] = "a generator" if seed is rng else str(seed)
        warn_if_unsound(fit)
        return fit

    def simulate(
        self, parameters: Mapping[str, ArrayLike] | None = None, *, seed: Seed = None
    ) -> Simulation[Self]:
        """Simulate the response over the modelled dates, with the covariates and scaling held.

        Parameters
        ----------
        parameters
            Values for free variables of :attr:`pymc`, by name. The rest come from the prior, and
            are drawn again if they make the series overflow.
        """
        rng = generator(seed)
        for _ in range(_SIMULATION_TRIES):
            prior = self.sample_prior(1, parameters, rng)
            response = self.replicate(next(self.each_draw(prior)), rng)
            with contextlib.suppress(FloatingPointError):
                if not (np.abs(response) > _OVERFLOW).any():
                    simulated = dataclasses.replace(self.with_response(response), generated=True)
                    truth = simulated.derive(prior).isel(chain=0, draw=0, drop=True)
                    return Simulation(simulated, truth)
        raise InputError("The simulated series overflows: its own-lag coefficient is explosive.")

    def prior_predictive(self, draws: int = 200, *, seed: Seed = None) -> xr.DataTree:
        """Draw parameters from the prior and data from each, for ArviZ's predictive plots.

        Vague priors give wild data: under the default ones an NHPG's own lag can be explosive.
        """
        check_count(draws, "draws", 1, 1_000_000)
        response = self.pymc.rvs_to_values[self.pymc.observed_RVs[0]].data
        check_storage(draws * response.size, "The replications")
        rng = generator(seed)
        prior = self.sample_prior(draws, seed=rng)
        observed, replicated = self.replications(prior, rng)
        groups = {"prior": self.derive(prior), "prior_predictive": replicated}
        return xr.DataTree.from_dict(groups | {"observed_data": observed})

    def sample_prior(
        self, draws: int, given: Mapping[str, ArrayLike] | None = None, seed: Seed = None
    ) -> xr.Dataset:
        """Draw the free variables from the prior, as one chain, holding those ``given``."""
        model = self.pymc
        free = {rv.name: rv for rv in model.free_RVs}
        dims = {name: model.named_vars_to_dims[name] for name in free}
        held = {}
        for name, value in (given or {}).items():
            if name not in free:
                raise InputError(f"{name!r} is not a parameter; they are {', '.join(free)}.")
            shape = tuple(len(model.coords[dim]) for dim in dims[name])
            if np.shape(value) not in (shape, ()):
                raise InputError(f"{name!r} must have the shape {shape}, for {dims[name]}.")
            held[free[name]] = pt.constant(np.full(shape, value, free[name].dtype))
            _check_support(model, name, np.asarray(value))
        outputs = graph_replace([rv + 0 for rv in free.values()], held, strict=False)
        values = pm.draw(outputs, draws, random_seed=generator(seed), mode=INTERPRETED)
        if draws == 1:  # pm.draw then leaves the draws' axis out
            values = [value[None] for value in values]
        return xr.Dataset(
            {
                name: (("chain", "draw", *dims[name]), value[None])
                for name, value in zip(free, values, strict=True)
            },
            {dim: list(model.coords[dim]) for name in free for dim in dims[name]},
        )


def _rerun_if_slow_to_mix[M: Model](
    fit: Fit[M], settings: Sampling, rng: np.random.Generator
) -> Fit[M]:
    """Sample once more with more sweeps per draw, if that is all that the fit lacks."""
    factor = shortfall(fit.diagnostics, settings.chains, settings.draws)
    if factor == 1:
        return fit
    if settings.progressbar:
        _log.info(f"Some quantities mix slowly. Sampling again with {factor} times the sweeps.")
    longer = settings._replace(sweeps=factor * settings.sweeps, tune=settings.tune // 2)
    try:
        return Fit(fit.model, sample(fit.model, longer, rng))
    except KeyboardInterrupt:
        fit.idata["posterior"].attrs["complete"] = 0
        return fit


def _check_support(graph: pm.Model, name: str, value: np.ndarray) -> None:
    rv = graph[name]
    if rv.dtype == "int64" and not np.isin(value, [0, 1]).all():
        raise InputError(f"{name!r} holds indicators, which are 0 or 1.")
    is_finite = np.isfinite(value).all()
    if graph.rvs_to_transforms[rv] is not None and not (is_finite and (value > 0).all()):
        raise InputError(f"{name!r} must be positive and finite.")
    if not is_finite:
        raise InputError(f"{name!r} must be finite.")


def check_model(model: object, kind: type = Model) -> None:
    """Refuse anything but a ``kind`` of model."""
    if not isinstance(model, kind):
        what = "model" if kind is Model else f"model of the kind {kind.__name__}"
        hint = " A fit's model is fit.model." if isinstance(model, Fit) else ""
        raise InputError(f"Pass a {what}, not {type(model).__name__}.{hint}")
