"""The interface that the three models share."""

import contextlib
import dataclasses
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from numpy.typing import ArrayLike
from pytensor.graph.replace import graph_replace

from cryptobayes.arrays import Floats
from cryptobayes.checks import check_count, check_storage
from cryptobayes.data.calendar import DateLike
from cryptobayes.display import Summarised
from cryptobayes.errors import InputError
from cryptobayes.models.draws import by_draw
from cryptobayes.models.equation import Equation
from cryptobayes.models.fitting.fit import Fit, check_fit, fit_model
from cryptobayes.models.fitting.sampling import Sampling
from cryptobayes.models.forecast import Forecast
from cryptobayes.samplers.base import INTERPRETED, KernelStep
from cryptobayes.seeds import Seed, generator

type Draw = Mapping[str, np.ndarray]

_SIMULATION_TRIES = 200


class Simulation[M](NamedTuple):
    """Simulated data, inside a model that is ready to fit, and the truth behind it."""

    model: M
    parameters: xr.Dataset  # laid out as one draw of a fit's posterior


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Model(Summarised):
    """A frozen specification together with its raw data.

    ``start`` and ``end`` choose the modelled dates. ``constants`` holds what is measured once on
    them, such as scalings; it is set only to hold those fixed while the data change.
    """

    _: dataclasses.KW_ONLY
    start: DateLike | None = None
    end: DateLike | None = None
    constants: Any = None

    headline: ClassVar[tuple[str, ...]]  # held to the strict convergence limits, as indicators are

    @property
    @abstractmethod
    def dates(self) -> pd.Index:
        """The modelled dates."""

    @property
    @abstractmethod
    def equations(self) -> tuple[Equation, ...]:
        """The equations in which terms are selected."""

    @cached_property
    def pymc(self) -> pm.Model:
        """The generative PyMC model."""
        with pm.Model(model=None) as model:
            self.declare()
        return model

    @abstractmethod
    def step(self, sweeps: int = 1) -> KernelStep:
        """A step method that updates all the variables of :attr:`pymc`."""

    @abstractmethod
    def with_covariates(self, X: pd.DataFrame) -> Self:
        """A fresh model of the same response on other covariates."""

    def window(self, start: DateLike | None = None, end: DateLike | None = None) -> Self:
        """A fresh model of other dates, whose scaling and priors come from those dates alone."""
        return dataclasses.replace(self, start=start, end=end, constants=None)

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
        each, earlier = (
            self.default_sweeps if sweeps is None else sweeps,
            getattr(warm_start, "posterior", None),
        )
        settings = Sampling(draws, tune, chains, cores, each, progressbar, earlier)
        return fit_model(self.ready_to_fit(), settings, seed, may_rerun=sweeps is None)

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
            draw = next(self.each_draw(prior := self.sample_prior(1, parameters, rng)))
            response = self.replicate(draw, rng)
            with contextlib.suppress(FloatingPointError):
                if not (np.abs(response) > 1e100).any():
                    simulated = self.with_response(response)
                    truth = simulated.derive(prior).isel(chain=0, draw=0, drop=True)
                    return Simulation(simulated, truth)
        raise InputError("The simulated series overflows: its own-lag coefficient is explosive.")

    def prior_predictive(self, draws: int = 200, *, seed: Seed = None) -> xr.DataTree:
        """Draw parameters from the prior and data from each, for ArviZ's predictive plots.

        Vague priors give wild data: under the default ones an NHPG's own lag can be explosive.
        """
        check_count(draws, "draws", 1, 1_000_000)
        check_storage(
            draws * self.pymc.rvs_to_values[self.pymc.observed_RVs[0]].data.size, "The replications"
        )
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
        leading = (None,) if draws > 1 else (None, None)
        return xr.Dataset(
            {
                name: (("chain", "draw", *dims[name]), value[leading])
                for name, value in zip(free, values, strict=True)
            },
            {dim: list(model.coords[dim]) for name in free for dim in dims[name]},
        )

    def with_chances(self, chances: Callable[[Equation], ArrayLike], scale: float = 1) -> Self:
        """The same model with other prior inclusion probabilities, and its slabs rescaled."""
        model: Any = self
        priors = model.priors
        for each in (equation for equation in self.equations if equation.candidates):
            values = np.broadcast_to(chances(each), len(each.candidates)).astype(float).tolist()
            priors = priors.varied(each, dict(zip(each.candidates, values, strict=True)), scale)
        return dataclasses.replace(model, priors=priors)

    def __getstate__(self) -> dict[str, Any]:
        """The specification and the data. The graph and other cached parts are built again."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    # What each model supplies to the shared routines.

    @abstractmethod
    def declare(self) -> None:
        """Add the variables to the current PyMC model."""

    @property
    @abstractmethod
    def default_sweeps(self) -> int:
        """Per stored draw, by default."""

    def ready_to_fit(self) -> Self:
        """The model without whatever :meth:`updated` holds only for the sake of earlier draws."""
        return self

    def initial_values(self) -> dict[str, Any]:
        """Initial values. Chains start from different models, so that R-hat can tell."""
        return {each.indicator: "prior" for each in self.equations if each.candidates}

    @abstractmethod
    def derive(self, posterior: xr.Dataset) -> xr.Dataset:
        """Add what users read, in their units, to draws of the free variables."""

    def total_log_likelihood(self, posterior: xr.Dataset, stats: xr.Dataset) -> Floats:
        """Of all the modelled data in the user's units, by (chain, draw)."""
        totals = [np.nansum(self.log_densities(draw)) for draw in self.each_draw(posterior)]
        return by_draw(totals, posterior).to_numpy()

    @abstractmethod
    def log_densities(self, draw: Draw) -> Floats:
        """Of each modelled date given the earlier ones; NaN where nothing is observed."""

    @abstractmethod
    def replicate(self, draw: Draw, rng: np.random.Generator) -> Floats:
        """Simulate the response at one draw."""

    def observed_part(self, response: Floats) -> np.ndarray:
        """A simulated response as the graph's observed variable holds it."""
        return response

    def replications(self, draws: xr.Dataset, seed: Seed) -> tuple[xr.Dataset, xr.Dataset]:
        """The observed variable, and a replication of it at each draw."""
        (rv,), rng = self.pymc.observed_RVs, generator(seed)
        data, dims = self.pymc.rvs_to_values[rv].data, self.pymc.named_vars_to_dims.get(rv.name)
        coords = (
            {dims[0]: list(self.pymc.coords[dims[0]])}
            if dims
            else {f"{rv.name}_dim_0": range(len(data))}
        )
        check_storage(draws.sizes["chain"] * draws.sizes["draw"] * len(data), "The replications")
        values = [self.observed_part(self.replicate(draw, rng)) for draw in self.each_draw(draws)]
        replicated = by_draw(values, draws, **coords).to_dataset(name=rv.name)
        return xr.Dataset({rv.name: (list(coords), data)}, coords), replicated

    @abstractmethod
    def with_surrogates(self, rng: np.random.Generator) -> Self:
        """The same model on covariates that look like its own, but cannot matter."""

    @abstractmethod
    def with_response(self, response: Floats) -> Self:
        """The same model, constants included, of a simulated response."""

    @abstractmethod
    def extended(self, end: DateLike | None) -> Self:
        """The same model, constants included, running on to a later date."""

    @abstractmethod
    def updated(self, data: Any, X: pd.DataFrame | None) -> Self:
        """The same model, constants included, running on through newer data."""

    @abstractmethod
    def simulate_ahead(
        self,
        posterior: xr.Dataset,
        h: int,
        covariates: pd.DataFrame | None,
        rng: np.random.Generator,
    ) -> Forecast:
        """Simulate the h periods after the last modelled date."""

    def each_draw(self, posterior: xr.Dataset) -> Iterator[Draw]:
        """The free variables at each draw, chain by chain."""
        arrays = {rv.name: np.array(posterior[rv.name], order="C") for rv in self.pymc.free_RVs}
        for position in np.ndindex(posterior.sizes["chain"], posterior.sizes["draw"]):
            yield {name: array[position] for name, array in arrays.items()}


def _check_support(graph: pm.Model, name: str, value: np.ndarray) -> None:
    rv = graph[name]
    if rv.dtype == "int64" and not np.isin(value, [0, 1]).all():
        raise InputError(f"{name!r} holds indicators, which are 0 or 1.")
    positive = graph.rvs_to_transforms[rv] is not None
    if not np.isfinite(value).all() or (positive and (value <= 0).any()):
        raise InputError(f"{name!r} must be {'positive and ' * positive}finite.")


def check_model(model: object, kind: type = Model) -> None:
    """Refuse anything but a ``kind`` of model."""
    if not isinstance(model, kind):
        what = "model" if kind is Model else f"model of the kind {kind.__name__}"
        hint = " A fit's model is fit.model." if isinstance(model, Fit) else ""
        raise InputError(f"Pass a {what}, not {type(model).__name__}.{hint}")
