"""What the models' priors share. All are unit-free: rescaling the data changes nothing."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from cryptobayes.arrays import Floats
from cryptobayes.checks import check_positive
from cryptobayes.errors import InputError
from cryptobayes.models.encoding import record
from cryptobayes.models.own_classes import Extensible

_EVEN = 0.5


@record("Selection")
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
        for chance in (*self.by_term().values(), self._common_chance):
            if not (isinstance(chance, numbers.Real) and 0 <= chance <= 1):
                raise InputError(f"A prior probability must lie from 0 to 1: {chance!r}.")
        if self.expected_size is not None:
            check_positive(self.expected_size, "expected_size")
        if self.beta_binomial is not None:
            if np.shape(self.beta_binomial) != (2,):
                raise InputError("beta_binomial must be a pair of positive numbers (a, b).")
            for shape in self.beta_binomial:
                check_positive(shape, "Each shape of beta_binomial")

    def by_term(self) -> Mapping[str, float]:
        """The probabilities that were given by name."""
        return self.probability if isinstance(self.probability, Mapping) else {}

    @property
    def _common_chance(self) -> float:
        """Of each term that is not named."""
        if self.probability is None or isinstance(self.probability, Mapping):
            return _EVEN
        return self.probability

    def _chance(self, term: str) -> float:
        return self.by_term().get(term, self._common_chance)

    def candidates(self, terms: Sequence[str], equation: str) -> tuple[str, ...]:
        """Those of ``terms`` that are not always in."""
        for term in (*self.always, *self.by_term()):
            if term not in terms:
                raise InputError(
                    f"The {equation} prior names {term!r}, which is not among its terms: "
                    f"{', '.join(terms) or 'none'}."
                )
        free = tuple(term for term in terms if term not in self.always and self._chance(term) < 1)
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
class Priors(Extensible):
    """The base of a model's priors, which checks each field by the look of its default.

    A field holds a ``Selection`` or a flag where its default is one, and otherwise a positive
    number. Priors with other fields need a ``__post_init__`` of their own.
    """

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(field.default, Selection):
                if not isinstance(value, Selection):
                    raise InputError(f"{field.name} must be a cb.Selection, not {value!r}.")
            elif isinstance(field.default, bool) or field.type == bool | None:
                if not isinstance(value, bool | None):
                    raise InputError(f"{field.name} must be True or False, not {value!r}.")
            elif value is not None or field.default is not None:
                check_positive(value, field.name)

    def varied(self, equation: str, chances: Mapping[str, float], scale: float = 1) -> Self:
        """These priors with other chances for an equation's candidates, and its slab rescaled."""
        check_positive(scale, "A slab's scale")
        is_by_equation = hasattr(self, equation)
        selection_field = equation if is_by_equation else "selection"
        slab_field = f"{equation}_slab_sd" if is_by_equation else "slab_sd"
        selection = getattr(self, selection_field)
        certain = {term: p for term, p in selection.by_term().items() if p in (0, 1)}
        changes: dict[str, Any] = {
            selection_field: Selection({**chances, **certain}, always=selection.always),
            slab_field: scale * getattr(self, slab_field),
        }
        return replace(self, **changes)


def check_priors(priors: object, kind: type[Priors]) -> None:
    """Refuse another model's priors."""
    if not isinstance(priors, kind):
        raise InputError(f"priors must be a cb.{kind.__name__}, not {type(priors).__name__}.")
