"""Models as a user would write them: the manual's, and one with its own priors and constants."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cryptobayes.models.equation import Equation
from cryptobayes.models.priors import Priors, Selection
from cryptobayes.models.scaling import Scaling

_PAGE = (Path(__file__).parents[1] / "docs" / "extending.md").read_text("utf-8")
LINEAR_SOURCE = re.search(r"```python\n(.*?)```", _PAGE, re.DOTALL)[1]
exec(LINEAR_SOURCE)
Linear = globals()["Linear"]


@dataclass(frozen=True, kw_only=True)
class RobustPriors(Priors):
    slab_sd: float = 1.0
    selection: Selection = Selection()


@dataclass(frozen=True)
class Spread:
    mad: float


class RobustConstants(NamedTuple):
    covariates: Scaling
    spread: Spread


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Robust(Linear):
    priors: RobustPriors = field(default_factory=RobustPriors)
    terms: list[str] | None = None
    notes: object = None

    def measure(self):
        spread = Spread(float(np.abs(self.sample.response).median()))
        return RobustConstants(Scaling.measure(self.sample.covariates), spread)

    @property
    def sigma(self):
        return 1.5 * self.constants.spread.mad

    @cached_property
    def equations(self):
        slab_sd = self.priors.slab_sd * self.sigma
        optional = list(self.sample.known)
        fixed = {"intercept": self.sigma}
        return (Equation.build("mean", fixed, optional, slab_sd, self.priors.selection),)
