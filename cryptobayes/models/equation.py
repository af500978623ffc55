"""A linear equation with selection, as the graph, the kernels and the tables each need it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pytensor.tensor import TensorVariable
from scipy.special import logit

from cryptobayes.arrays import Floats, Ints
from cryptobayes.errors import InputError
from cryptobayes.models.priors import Selection
from cryptobayes.samplers.kernels.regression.conjugate import SpikeSlab
from cryptobayes.samplers.regression.size_prior import BetaBernoulli, log_size_prior


@dataclass(frozen=True, eq=False)
class Equation:
    """The terms of one equation, and the candidates (terms or groups) that switch them.

    An equation called ``mean`` owns the variables ``mean_included``, ``mean_slab`` and
    ``mean_coefficient``, and the dimensions ``mean_candidate`` and ``mean_term``.
    """

    name: str
    terms: tuple[str, ...]
    candidates: tuple[str, ...]
    group: Ints  # (term,): the position of its candidate, or -1 if it is always in
    sd: Floats  # (term,): of its slab
    selection: Selection

    @classmethod
    def build(
        cls,
        name: str,
        fixed: Mapping[str, float],
        optional: Sequence[str] | Mapping[str, str],
        slab_sd: float | Floats,
        selection: Selection,
    ) -> Self:
        """Put the ``fixed`` terms, given with their sds, before the ``optional`` ones.

        A mapping gives each optional term's group. Otherwise each is a group of its own.
        """
        groups = optional if isinstance(optional, Mapping) else {term: term for term in optional}
        clashes = [term for term in fixed if term in groups]
        if clashes:
            raise InputError(
                f"The model adds its own {clashes[0]!r} term. Rename or drop that column."
            )
        candidates = selection.candidates(list(dict.fromkeys(groups.values())), name)
        position = {candidate: i for i, candidate in enumerate(candidates)}
        group = [-1] * len(fixed) + [position.get(each, -1) for each in groups.values()]
        sd = [*fixed.values(), *np.broadcast_to(slab_sd, len(groups))]
        return cls(
            name=name,
            terms=(*fixed, *groups),
            candidates=candidates,
            group=np.array(group),
            sd=np.array(sd, float),
            selection=selection,
        )

    @property
    def indicator(self) -> str:
        """The name of the indicator variable, which exists only if there are candidates."""
        return f"{self.name}_included"

    @property
    def candidate_dim(self) -> str:
        return f"{self.name}_candidate"

    @property
    def term_dim(self) -> str:
        return f"{self.name}_term"

    @property
    def chances(self) -> Floats:
        """Each candidate's prior inclusion probability."""
        return self.selection.chances(self.candidates)

    def declare(self, before: str = "", after: str = "", scale: Any = 1.0) -> TensorVariable:
        """Add the indicators and the slab to the current PyMC model; return their product.

        ``before`` and ``after`` name a further dimension of the slab on either side of the terms.
        """
        model = pm.modelcontext(None)
        dim = self.candidate_dim
        model.add_coord(self.term_dim, self.terms)
        along_terms = (slice(None), None) if after else (slice(None),)
        dims = [each for each in (before, self.term_dim, after) if each]
        slab = pm.Normal(f"{self.name}_slab", sigma=scale * self.sd[along_terms], dims=dims)
        if not self.candidates:
            return slab
        model.add_coord(dim, self.candidates)
        if self.selection.beta_binomial is None:
            included = pm.Bernoulli(self.indicator, self.chances, dims=dim)
        else:
            shapes = self.selection.beta_binomial
            included = BetaBernoulli(self.indicator, *shapes, len(self.candidates), dims=dim)
        # A term that is always in has the group -1, which picks the 1 at the end.
        return pt.concatenate([included, [1]])[self.group][along_terms] * slab

    def kernel_prior(self, variance_shape: float = 0.0, variance_scale: float = 0.0) -> SpikeSlab:
        """The same prior, for the selection kernel."""
        n = len(self.candidates)
        shapes = self.selection.beta_binomial
        if shapes is None:
            log_odds = logit(self.chances)
            log_size = np.zeros(n + 1)
        else:
            log_odds = np.zeros(n)
            log_size = log_size_prior(n, *shapes)
        return SpikeSlab(
            group=self.group,
            mean=np.zeros(len(self.sd)),
            sd=self.sd,
            log_odds=log_odds,
            families=np.array([0, n]),
            log_size=log_size[None],
            variance_shape=float(variance_shape),
            variance_scale=float(variance_scale),
        )

    def is_in(self, posterior: xr.Dataset) -> xr.DataArray:
        """Whether each term is in, by (chain, draw, term)."""
        flags = np.ones((posterior.sizes["chain"], posterior.sizes["draw"], 1), bool)
        if self.candidates:
            flags = np.concatenate([posterior[self.indicator].to_numpy() == 1, flags], axis=-1)
        return xr.DataArray(flags[..., self.group], dims=("chain", "draw", self.term_dim))

    def at(self, draw: Mapping[str, np.ndarray]) -> Floats:
        """``indicator * slab`` at one draw, for a slab whose last dimension is the terms."""
        return np.append(draw.get(self.indicator, []), 1)[self.group] * draw[f"{self.name}_slab"]

    def standardised(self, posterior: xr.Dataset) -> xr.DataArray:
        """Draws of ``indicator * slab``."""
        return posterior[f"{self.name}_slab"].where(self.is_in(posterior), 0.0)
