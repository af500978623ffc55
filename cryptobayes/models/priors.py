"""The models' priors. All are unit-free: rescaling a covariate or the response changes nothing."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from cryptobayes.errors import InputError
from cryptobayes.samplers.kernels.compiler import Floats

if TYPE_CHECKING:
    from cryptobayes.models.equation import Equation

_EVEN = 0.5


def _check_positive(value: object, name: str) -> None:
    if not (isinstance(value, numbers.Real) and 0 < float(value) < math.inf):
        raise InputError(f"{name} must be a positive number, not {value!r}.")


@dataclass(frozen=True)
class Selection:
    """The prior on which terms an equation includes. Give at most one of the first three.

    Parameters
    ----------
    probability
        Each term's independent chance of being in: one number, or a mapping by term. It is 0.5
        wherever it is not given, 1 means always in, and 0 never.
    expected_size
        The prior mean number of selected terms, shared evenly among the candidates.
    beta_binomial
        The shapes (a, b) of a Beta prior on a common inclusion rate. It guards against many
        candidates: (1, 1) makes every model size equally likely.
    always
        Terms that are always in. They get no indicator and no row in the inclusion table.

    Examples
    --------
    >>> Selection(probability={"vix": 0.2}, always=["gold"]).chances(["vix", "oil"])
    array([0.2, 0.5])
    """

    probability: float | Mapping[str, float] | None = None
    expected_size: float | None = None
    beta_binomial: tuple[float, float] | None = None
    always: Sequence[str] = ()

    def __post_init__(self) -> None:
        given = (self.probability, self.expected_size, self.beta_binomial)
        if sum(each is not None for each in given) > 1:
            raise InputError("Give only one of probability, expected_size and beta_binomial.")
        always = (self.always,) if isinstance(self.always, str) else tuple(self.always)
        object.__setattr__(self, "always", always)
        if isinstance(self.probability, Mapping):
            object.__setattr__(self, "probability", dict(self.probability))
        for chance in self.by_term().values() if self.by_term() else [self._chance("")]:
            if not (isinstance(chance, numbers.Real) and 0 <= chance <= 1):
                raise InputError(f"A prior probability must lie from 0 to 1: {chance!r}.")
        if self.expected_size is not None:
            _check_positive(self.expected_size, "expected_size")
        if self.beta_binomial is not None:
            if np.shape(self.beta_binomial) != (2,):
                raise InputError("beta_binomial must be a pair of positive numbers (a, b).")
            for shape in self.beta_binomial:
                _check_positive(shape, "Each shape of beta_binomial")

    def by_term(self) -> Mapping[str, float]:
        return self.probability if isinstance(self.probability, Mapping) else {}

    def _chance(self, term: str) -> float:
        if isinstance(self.probability, Mapping):
            return self.probability.get(term, _EVEN)
        return _EVEN if self.probability is None else self.probability

    def candidates(self, terms: Sequence[str], equation: str) -> tuple[str, ...]:
        """Those of ``terms`` that are not always in."""
        for term in (*self.always, *self.by_term()):
            if term not in terms:
                raise InputError(
                    f"The {equation} prior names {term!r}, which is not among its terms: "
                    f"{', '.join(terms) or 'none'}."
                )
        free = tuple(t for t in terms if t not in self.always and self._chance(t) < 1)
        if self.expected_size is not None and self.expected_size >= len(free):
            raise InputError(f"expected_size must be below the {len(free)} {equation} candidates.")
        return free

    def chances(self, candidates: Sequence[str]) -> Floats:
        """Each candidate's prior inclusion probability."""
        if self.beta_binomial is not None:
            return np.full(len(candidates), self.beta_binomial[0] / sum(self.beta_binomial))
        if self.expected_size is not None:
            return np.full(len(candidates), self.expected_size / len(candidates))
        return np.array([self._chance(term) for term in candidates], dtype=float)


@dataclass(frozen=True, kw_only=True)
class Priors:
    """Checks each field: a ``Selection`` where the default is one, else a positive number."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(field.default, Selection):
                if not isinstance(value, Selection):
                    raise InputError(f"{field.name} must be a cb.Selection, not {value!r}.")
            elif field.type == bool | None:
                if not isinstance(value, bool | None):
                    raise InputError(f"{field.name} must be True or False, not {value!r}.")
            elif value is not None or field.default is not None:
                _check_positive(value, field.name)

    def varied(self, equation: "Equation", chances: Mapping[str, float], scale: float = 1) -> Self:
        """These priors with other chances for an equation's candidates, and its slab rescaled."""
        _check_positive(scale, "A slab's scale")
        named = hasattr(self, equation.name)
        selection, slab = (
            (equation.name, f"{equation.name}_slab_sd") if named else ("selection", "slab_sd")
        )
        certain = {term: p for term, p in equation.selection.by_term().items() if p in (0, 1)}
        changes: dict[str, Any] = {
            selection: Selection({**chances, **certain}, always=equation.selection.always),
            slab: scale * getattr(self, slab),
        }
        return replace(self, **changes)


@dataclass(frozen=True, kw_only=True)
class LogitPriors(Priors):
    """Priors of :class:`Logit`, in log odds per standard deviation of a term.

    Parameters
    ----------
    intercept_sd, slab_sd, volatility_sd
        The sd of the zero-mean Normal priors on the intercept, on an included covariate, and
        on each own-volatility term.
    selection
        The prior on which covariates are in.
    """

    intercept_sd: float = 5.0
    slab_sd: float = 1.0
    volatility_sd: float = 1.0
    selection: Selection = Selection()


@dataclass(frozen=True, kw_only=True)
class NHPGPriors(Priors):
    """Priors of :class:`NHPG`, for the standardised response and standardised terms.

    A field left at None takes the model's default, and ``model.priors`` shows the result. A price
    with own history has defaults of its own, chosen for their forecasts. In each pair below the
    first is that case's, and the second is for any other model.

    Parameters
    ----------
    intercept_sd : 0.5, 10
        The sd of each state's intercept and own lag, in units of that state's σ.
    mean_slab_sd : 1 with own history, else 10
        The same for an included covariate.
    variance_shape, variance_scale : (2, 0.2), (1, 0.01)
        Each state's σ² is inverse-gamma.
    transition_intercept_sd, volatility_sd : (1.5, 0.5), (3, 1)
        In the log odds of staying: the sd of the intercept, and of each own-volatility term.
    transition_slab_sd
        The same for an included covariate.
    allow_for_persistence : True, False
        Trending covariates easily fit the past, and then spoil forecasts. This multiplies the
        transition slab of a covariate with autocorrelation ρ by w = sqrt((1 - ρ) / (1 + ρ)), which
        keeps its effect small, and divides its mean slab by w, so it needs more evidence to enter.
    scale_sd
        Of the slope of a state's log σ in each own-volatility term.
    concentration
        Of the symmetric Dirichlet prior on where a leaver goes, with three states or more.
    dof_shape, dof_rate
        With Student-t tails, the degrees of freedom are 2 plus a gamma variable.
    mean, transition
        The priors on which covariates are in each equation.
    """

    intercept_sd: float | None = None
    mean_slab_sd: float | None = None
    variance_shape: float | None = None
    variance_scale: float | None = None
    transition_intercept_sd: float | None = None
    volatility_sd: float | None = None
    transition_slab_sd: float = 1.0
    allow_for_persistence: bool | None = None
    scale_sd: float = 0.15
    concentration: float = 1.0
    dof_shape: float = 2.0
    dof_rate: float = 0.2
    mean: Selection = Selection()
    transition: Selection = Selection()

    def completed(self, *, of_price: bool, own_history: bool) -> Self:
        """These priors with every None replaced by its default."""
        defaults: dict[str, tuple[Any, Any]] = {
            "intercept_sd": (0.5, 10.0),
            "mean_slab_sd": (1.0, 1.0 if own_history else 10.0),
            "variance_shape": (2.0, 1.0),
            "variance_scale": (0.2, 0.01),
            "transition_intercept_sd": (1.5, 3.0),
            "volatility_sd": (0.5, 1.0),
            "allow_for_persistence": (True, False),
        }
        case = 0 if of_price and own_history else 1
        unset = (name for name in defaults if getattr(self, name) is None)
        return replace(self, **{name: defaults[name][case] for name in unset})


@dataclass(frozen=True, kw_only=True)
class IPCAPriors(Priors):
    """Priors of :class:`IPCA`, in units of the returns' standard deviation.

    The slab scales are fixed. One learned freely shrinks when there is no effect, and then
    groups with no effect drift back towards their prior probability.

    Parameters
    ----------
    alpha_slab_sd
        The sd of an included entry of Γα.
    beta_slab_sd, beta_dof
        The scale and the degrees of freedom of an included row of Γβ, which is Student-t because
        real characteristics' loadings differ tenfold in size. Factors have unit variance.
    delta_slab_sd
        The sd of an included entry of Γδ, per standard deviation of its observed factor.
    clock_sd
        The sd of an entry of κ, the slope on a period's length.
    market_sd
        The scale of the constant's row of Γβ, which is always in, and of Γδ and κ.
    premium_sd
        The sd of each factor's mean λ, which is its Sharpe ratio per period, and of its slope C
        on each observed factor.
    variance_shape, variance_scale
        Both noise variances are inverse-gamma.
    dof_shape, dof_rate
        With Student-t tails, the degrees of freedom are 2 plus a gamma variable.
    alpha, beta, delta
        The priors on which groups of characteristics are in Γα and in Γβ, and on which observed
        factors are in Γδ.
    """

    alpha_slab_sd: float = 0.04
    beta_slab_sd: float = 0.03
    beta_dof: float = 2.0
    delta_slab_sd: float = 0.05
    clock_sd: float = 0.1
    market_sd: float = 0.5
    premium_sd: float = 1.0
    variance_shape: float = 1.0
    variance_scale: float = 0.01
    dof_shape: float = 2.0
    dof_rate: float = 0.2
    alpha: Selection = Selection()
    beta: Selection = Selection()
    delta: Selection = Selection()


def check_priors(priors: object, kind: type[Priors]) -> None:
    """Refuse another model's priors."""
    if not isinstance(priors, kind):
        raise InputError(f"priors must be a cb.{kind.__name__}, not {type(priors).__name__}.")
