"""Where each block of IPCA's coefficients lies, and each series that multiplies one.

    block      beta    clock    delta    alpha
    columns    Γβ      κ        Γδ       Γα
    series     f_t     τ_t - 1  g_t      1

The series after the latent factors are known, and are called the *drivers*. Their coefficients
are *direct*: they reach the returns without passing through the factors. A block that a model
lacks has no columns. The constant stays among the drivers even without an alpha, as λ needs it.

This file alone knows the order.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

# The constant's position among the drivers, and among all the series.
CONSTANT_SERIES = -1


class Direct(NamedTuple):
    """An array for each direct block, with that block's columns along its last axis."""

    clock: np.ndarray
    delta: np.ndarray
    alpha: np.ndarray

    def joined(self) -> np.ndarray:
        """The blocks side by side. One of a single column may come as a vector."""
        return np.column_stack(self)


@dataclass(frozen=True, kw_only=True)
class FactorBlocks:
    """The widths of a model's blocks, and the positions that follow from them."""

    n_factors: int
    n_observed: int
    has_clock: bool
    has_alpha: bool

    @property
    def n_drivers(self) -> int:
        return self.has_clock + self.n_observed + 1

    @property
    def n_direct(self) -> int:
        return self.has_clock + self.n_observed + self.has_alpha

    @property
    def n_columns(self) -> int:
        return self.n_factors + self.n_direct

    @cached_property
    def beta(self) -> slice:
        return slice(0, self.n_factors)

    @cached_property
    def clock(self) -> slice:
        return slice(self.beta.stop, self.beta.stop + self.has_clock)

    @cached_property
    def delta(self) -> slice:
        return slice(self.clock.stop, self.clock.stop + self.n_observed)

    @cached_property
    def alpha(self) -> slice:
        return slice(self.delta.stop, self.delta.stop + self.has_alpha)

    @cached_property
    def direct(self) -> slice:
        """The columns of every block but Γβ."""
        return slice(self.beta.stop, None)

    @cached_property
    def priced(self) -> slice:
        """The drivers [g_t, 1], which [C, λ] turns into the factors' mean. They come last."""
        return slice(-self.n_observed - 1, None)

    def join(self, beta: np.ndarray, direct: Direct) -> np.ndarray:
        """All the blocks side by side."""
        return np.concatenate([beta, *direct], axis=1)

    def split_direct(self, columns: np.ndarray) -> Direct:
        """Undo :meth:`Direct.joined`."""
        clock, delta, alpha = (
            columns[:, block.start - self.n_factors : block.stop - self.n_factors]
            for block in (self.clock, self.delta, self.alpha)
        )
        return Direct(clock=clock, delta=delta, alpha=alpha)


def stack_drivers(observed: np.ndarray, lengths: np.ndarray | None = None) -> np.ndarray:
    """The drivers by (driver, period), from g (T, G) and, on the clock, τ (T,)."""
    n_periods = len(observed)
    clock = np.empty((n_periods, 0)) if lengths is None else lengths - 1
    return Direct(clock=clock, delta=observed, alpha=np.ones(n_periods)).joined().T.copy()
