"""What the step methods share: PyMC's conventions, and the acceptance statistics."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pymc as pm
from pymc.step_methods.compound import BlockedStep, StepMethodState
from pymc.util import get_random_generator, get_value_vars_from_user_vars
from pytensor.compile.mode import Mode

from cryptobayes.arrays import Floats
from cryptobayes.samplers.kernels.regression.selection import new_tally
from cryptobayes.samplers.transforms import point_entry

type Point = dict[str, np.ndarray]
type Stats = list[dict[str, float]]

# For graphs that run a few times, or are tiny: compiling them would cost more than it saves.
INTERPRETED = Mode(linker="py", optimizer=None)

_MOVES = ("flip", "swap")


def rate_names(*equations: str) -> list[str]:
    """The sample statistics of jumps: the share accepted, by kind, within each stored draw."""
    return [f"{prefix}{move}_acceptance" for prefix in equations for move in _MOVES]


def declare_stats(names: Sequence[str]) -> dict[str, Any]:
    """Scalar statistics, in the form that PyMC asks for."""
    return {name: (np.float64, []) for name in names}


def rates(tally: Floats) -> list[float]:
    """Acceptance rates in the order of :func:`rate_names`; NaN where nothing was proposed."""
    pairs = tally.reshape(-1, 2).tolist()
    return [accepted / proposed if proposed else np.nan for proposed, accepted in pairs]


class KernelStep(BlockedStep):
    """A step that runs ``sweeps`` sweeps of a kernel for each stored draw."""

    _state_class = StepMethodState

    def __init__(
        self, vars: Sequence[Any], *, sweeps: int, model: pm.Model | None, rng: Any = None
    ) -> None:
        self.vars = get_value_vars_from_user_vars(vars, pm.modelcontext(model))
        self.sweeps = sweeps
        self.rng = get_random_generator(rng)
        self.tune = True

    def setup_chain(self, rng: Any, tune: int, draws: int) -> None:
        """PyMC calls this before each chain."""
        super().setup_chain(rng, tune, draws)
        self.tune = tune > 0
        self.forget()

    def forget(self) -> None:
        """Drop whatever is kept between draws, since one instance runs chain after chain."""

    def compile(self, point: Point) -> None:
        """Compile the kernels now, so that forked chains inherit them and do not each compile."""
        sweeps = self.sweeps
        self.sweeps = 1
        self.setup_chain(np.random.default_rng(0), tune=0, draws=1)
        self.step(point)
        self.sweeps = sweeps


class SweepStep[P: NamedTuple](KernelStep):
    """A step over a whole built-in model, whose variables are the fields of a named tuple.

    A field that the model lacks, such as the indicators when nothing is selected, keeps its
    value in ``template``.
    """

    equations: ClassVar[tuple[str, ...]]

    def __init__(
        self, vars: Sequence[Any], *, template: P, sweeps: int, model: pm.Model, **_: Any
    ) -> None:
        super().__init__(vars, sweeps=sweeps, model=model)
        self.template = template
        variables = [model.values_to_rvs[value] for value in self.vars]
        self.entries = {variable.name: point_entry(model, variable) for variable in variables}

    def advance(self, theta: P, tally: Floats) -> list[float]:
        """Run the sweeps on ``theta`` in place; return the statistics that follow the rates."""
        raise NotImplementedError

    def step(self, point: Point) -> tuple[Point, Stats]:
        """Make one stored draw."""
        # The point may be shared memory, so the kernels get new arrays.
        values = {name: entry.constrain(point[entry.key]) for name, entry in self.entries.items()}
        theta = self.template._replace(**values)
        tally = new_tally(len(self.equations))
        others = self.advance(theta, tally)
        moved = {
            entry.key: entry.unconstrain(getattr(theta, name))
            for name, entry in self.entries.items()
        }
        stats = dict(zip(self.stats_dtypes_shapes, rates(tally) + others, strict=True))
        return point | moved, [stats]
