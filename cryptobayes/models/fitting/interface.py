"""What a model supplies, and the one rule for its constants.

A model's ``constants`` are what it measures on its modelled dates, such as scalings. Draws mean
something only in those units. So a variant of a model is made in one of two ways:

- :meth:`ModelInterface.varied` measures them afresh;
- :meth:`ModelInterface.held` keeps them, for the sake of draws that exist already.

Whatever samples afresh calls :meth:`ModelInterface.ready_to_fit`, which lets held constants go.
"""

import dataclasses
from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from numpy.typing import ArrayLike

from cryptobayes.arrays import Floats
from cryptobayes.checks import check_storage
from cryptobayes.data.calendar import DateLike
from cryptobayes.display import Summarised
from cryptobayes.errors import InputError
from cryptobayes.models.draws import Draw, by_draw
from cryptobayes.models.equation import Equation
from cryptobayes.models.forecast import Forecast
from cryptobayes.models.own_classes import Extensible
from cryptobayes.samplers.base import KernelStep
from cryptobayes.seeds import Seed, generator


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ModelInterface(Summarised, Extensible):
    """All that a fit asks of its model. Models inherit it through ``Model``."""

    start: DateLike | None = None
    end: DateLike | None = None
    constants: Any = None
    # Simulated data are generated in the units of the constants, which are then part of the truth.
    generated: bool = False

    headline: ClassVar[tuple[str, ...]]  # held to the strict convergence limits, as indicators are

    # The data and the constants

    @property
    @abstractmethod
    def dates(self) -> pd.Index:
        """The modelled dates."""

    def measure(self) -> Any:
        """The constants, from the modelled dates alone."""
        return None

    def set_constants(self) -> None:
        """Measure the constants unless they are given. ``__post_init__`` calls this."""
        if self.constants is None:
            vars(self).update(constants=self.measure(), _measured=True)

    def varied(self, **changes: Any) -> Self:
        """A fresh model with other fields, whose constants are measured on its own data."""
        return dataclasses.replace(self, constants=None, generated=False, **changes)

    def held(self, **changes: Any) -> Self:
        """A model with other fields and the same constants, to which this one's draws apply."""
        return dataclasses.replace(self, generated=False, **changes)

    def ready_to_fit(self) -> Self:
        """This model, without constants that are held for the sake of earlier draws."""
        if self.generated or "_measured" in vars(self):
            return self
        return self.varied()

    def window(self, start: DateLike | None = None, end: DateLike | None = None) -> Self:
        """A fresh model of other dates, whose scaling and priors come from those dates alone."""
        return self.varied(start=start, end=end)

    def with_chances(self, chances: Callable[[Equation], ArrayLike], scale: float = 1) -> Self:
        """A model to fit with other prior inclusion probabilities, and its slabs rescaled."""
        model = self.ready_to_fit()
        priors = getattr(model, "priors", None)
        if priors is None:
            raise InputError(
                f"{type(self).__name__} has no field called priors, so they cannot be varied."
            )
        for equation in model.equations:
            if equation.candidates:
                values = np.broadcast_to(chances(equation), len(equation.candidates))
                by_term = dict(zip(equation.candidates, values.astype(float).tolist(), strict=True))
                priors = priors.varied(equation.name, by_term, scale)
        changes: dict[str, Any] = {"priors": priors}
        return dataclasses.replace(model, **changes)

    @abstractmethod
    def with_covariates(self, X: pd.DataFrame) -> Self:
        """A fresh model of the same response on other covariates."""

    @abstractmethod
    def with_surrogates(self, rng: np.random.Generator) -> Self:
        """A fresh model on covariates that look like its own, but cannot matter."""

    @abstractmethod
    def with_response(self, response: Floats) -> Self:
        """The same model, constants held, of a simulated response."""

    @abstractmethod
    def extended(self, end: DateLike | None) -> Self:
        """The same model, constants held, running on to a later date."""

    @abstractmethod
    def updated(self, data: Any, X: pd.DataFrame | None) -> Self:
        """The same model, constants held, running on through newer data."""

    def __getstate__(self) -> dict[str, Any]:
        """The specification and the data. The graph and other cached parts are built again."""
        names = [field.name for field in dataclasses.fields(self)] + ["_measured"]
        return {name: vars(self)[name] for name in names if name in vars(self)}

    # The graph and its sampler

    @property
    @abstractmethod
    def equations(self) -> tuple[Equation, ...]:
        """The equations in which terms are selected."""

    @abstractmethod
    def declare(self) -> None:
        """Add the variables to the current PyMC model."""

    @cached_property
    def pymc(self) -> pm.Model:
        """The generative PyMC model."""
        with pm.Model(model=None) as model:
            self.declare()
        return model

    @abstractmethod
    def step(self, sweeps: int = 1) -> KernelStep:
        """A step method that updates all the variables of :attr:`pymc`."""

    @property
    @abstractmethod
    def default_sweeps(self) -> int:
        """Per stored draw, by default."""

    def initial_values(self) -> dict[str, Any]:
        """Initial values. Chains start from different models, so that R-hat can tell."""
        return {each.indicator: "prior" for each in self.equations if each.candidates}

    @abstractmethod
    def fit(self, *arguments: Any, **settings: Any) -> Any:
        """Sample the posterior. ``Model`` does this for every model."""

    # Functions of the draws

    def each_draw(self, posterior: xr.Dataset) -> Iterator[Draw]:
        """The free variables at each draw, chain by chain."""
        arrays = {rv.name: np.array(posterior[rv.name], order="C") for rv in self.pymc.free_RVs}
        for position in np.ndindex(posterior.sizes["chain"], posterior.sizes["draw"]):
            yield {name: array[position] for name, array in arrays.items()}

    @abstractmethod
    def derive(self, posterior: xr.Dataset) -> xr.Dataset:
        """Add what users read, in their units, to draws of the free variables."""

    def derive_fitted(self, posterior: xr.Dataset) -> xr.Dataset:
        """The same for draws from the posterior, whose labels the data may help to settle."""
        return self.derive(posterior)

    @abstractmethod
    def log_densities(self, draw: Draw) -> Floats:
        """Of each modelled date given the earlier ones; NaN where nothing is observed."""

    def total_log_likelihood(self, posterior: xr.Dataset, stats: xr.Dataset) -> Floats:
        """Of all the modelled data in the user's units, by (chain, draw)."""
        totals = [np.nansum(self.log_densities(draw)) for draw in self.each_draw(posterior)]
        return by_draw(totals, posterior).to_numpy()

    @abstractmethod
    def replicate(self, draw: Draw, rng: np.random.Generator) -> Floats:
        """Simulate the response at one draw."""

    def observed_part(self, response: Floats) -> np.ndarray:
        """A simulated response as the graph's observed variable holds it."""
        return response

    def replications(self, draws: xr.Dataset, seed: Seed) -> tuple[xr.Dataset, xr.Dataset]:
        """The observed variable, and a replication of it at each draw."""
        (rv,) = self.pymc.observed_RVs
        data = self.pymc.rvs_to_values[rv].data
        dims = self.pymc.named_vars_to_dims.get(rv.name)
        if dims:
            coords = {dims[0]: list(self.pymc.coords[dims[0]])}
        else:
            coords = {f"{rv.name}_dim_0": list(range(len(data)))}
        check_storage(draws.sizes["chain"] * draws.sizes["draw"] * len(data), "The replications")
        rng = generator(seed)
        values = [self.observed_part(self.replicate(draw, rng)) for draw in self.each_draw(draws)]
        replicated = by_draw(values, draws, **coords).to_dataset(name=rv.name)
        return xr.Dataset({rv.name: (list(coords), data)}, coords), replicated

    @abstractmethod
    def simulate_ahead(
        self,
        posterior: xr.Dataset,
        h: int,
        covariates: pd.DataFrame | None,
        rng: np.random.Generator,
    ) -> Forecast:
        """Simulate the h periods after the last modelled date."""
