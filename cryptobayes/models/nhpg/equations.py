"""Which terms each of the regime model's equations has, and with which priors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cryptobayes.arrays import Floats
from cryptobayes.errors import InputError
from cryptobayes.models.equation import Equation
from cryptobayes.models.nhpg.priors import NHPGPriors
from cryptobayes.models.own_history import LAG_TERM, VOLATILITY_TERMS
from cryptobayes.models.priors import Selection
from cryptobayes.models.terms import INTERCEPT, Terms
from cryptobayes.samplers.kernels.nhpg.state import RegimePriors
from cryptobayes.samplers.kernels.regression.conjugate import SpikeSlab

type Chosen = Sequence[str] | None

# On a coarse calendar, a regime lasts at least so many periods a priori.
_SHORTEST_STAY = 6


@dataclass(frozen=True, eq=False)
class EquationBuilder:
    """Builds a model's equations from its terms, and priors that have all their defaults."""

    terms: Terms
    priors: NHPGPriors

    def mean(self, chosen: Chosen) -> Equation:
        always = {INTERCEPT: self._prior("intercept_sd")}
        if self.priors.drift_sd is not None:
            always[INTERCEPT] = self.priors.drift_sd / np.sqrt(self._periods_per_year)
        if self._has_history:
            always[LAG_TERM] = self._prior("intercept_sd")
        groups = _narrowed(self.terms.covariates, chosen, "mean_terms")
        slab_sd = self._prior("mean_slab_sd") / self._slab_width(list(groups))
        return Equation.build("mean", always, groups, slab_sd, self.priors.mean)

    def transition(self, chosen: Chosen) -> Equation:
        always = {INTERCEPT: self._prior("transition_intercept_sd")}
        if self._has_history:
            always |= dict.fromkeys(VOLATILITY_TERMS, self._prior("volatility_sd"))
        groups = _narrowed(self.terms.covariates, chosen, "transition_terms")
        slab_sd = self.priors.transition_slab_sd * self._slab_width(list(groups))
        return Equation.build("transition", always, groups, slab_sd, self.priors.transition)

    def scale(self, chosen: Chosen) -> Equation:
        """It has no intercept, since each state has its σ."""
        own = VOLATILITY_TERMS if self._has_history else ()
        always = dict.fromkeys(own, self._prior("scale_sd"))
        groups = _narrowed(self.terms.built_in | self.terms.covariates, chosen, "scale_terms")
        return Equation.build("scale", always, groups, self.priors.scale_slab_sd, self.priors.scale)

    def kernel_priors(self, equations: dict[str, Equation]) -> RegimePriors:
        """The same priors as the graph's, for the kernels."""
        variance = self._prior("variance_shape"), self._prior("variance_scale")
        return RegimePriors(
            mean=equations["mean"].kernel_prior(*variance),
            transition=_kernel_prior(equations.get("transition")),
            scale=_kernel_prior(equations.get("scale")),
            stay_offset=self._stay_offset if "transition" in equations else np.inf,
            scale_sd=self._prior("scale_sd"),
            dof_shape=float(self.priors.dof_shape),
            dof_rate=float(self.priors.dof_rate),
            concentration=float(self.priors.concentration),
        )

    @property
    def _stay_offset(self) -> float:
        if self.priors.stay_days is None:
            return 0.0
        periods = max(self.priors.stay_days * self._periods_per_year / 365, _SHORTEST_STAY)
        return float(np.log(periods - 1))

    @property
    def _has_history(self) -> bool:
        return self.terms.constants.history.has_terms

    @property
    def _periods_per_year(self) -> float:
        return self.terms.exogenous.sample.period.periods_per_year

    def _prior(self, name: str) -> float:
        return float(getattr(self.priors, name))

    def _slab_width(self, columns: list[str]) -> Floats:
        """w in ``NHPGPriors``: 1 for a covariate with no memory, and near 0 for a trending one."""
        if not self.priors.allow_for_persistence:
            return np.ones(len(columns))
        sample = self.terms.exogenous.sample
        rho = self.terms.constants.persistence[sample.known.columns.get_indexer(columns)]
        rho = rho.clip(0, 1 - 1 / len(sample.dates))
        return np.sqrt((1 - rho) / (1 + rho))


def _narrowed(groups: dict[str, str], chosen: Chosen, argument: str) -> dict[str, str]:
    """The terms of the ``chosen`` groups, or of all."""
    if chosen is None:
        return groups
    names = [chosen] if isinstance(chosen, str) else list(chosen)
    if unknown := [name for name in names if name not in groups.values()]:
        raise InputError(
            f"{argument} names {unknown[0]!r}, which is not a column of X or another of its "
            f"candidates: {', '.join(dict.fromkeys(groups.values())) or 'none'}."
        )
    return {term: group for term, group in groups.items() if group in names}


def _kernel_prior(equation: Equation | None) -> SpikeSlab:
    """An equation that the model lacks has no terms."""
    prior = (equation or Equation.build("", {}, [], 1.0, Selection())).kernel_prior()
    return prior._replace(group=prior.group.astype(np.int64))
