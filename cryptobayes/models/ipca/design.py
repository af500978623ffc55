"""A panel's instruments, period by period: its sufficient statistics, and simulation."""

import itertools
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cryptobayes.arrays import Floats, Ints
from cryptobayes.samplers.kernels.ipca.blocks import stack_drivers
from cryptobayes.samplers.kernels.ipca.likelihood import FactorDraw, PanelStatistics
from cryptobayes.samplers.kernels.numerics import by_period

# An eigenvalue of Z'Z below this share of the largest is rounding, not a direction.
_RANK_TOLERANCE = 1e-11


@dataclass(frozen=True, eq=False)
class PanelDesign:
    """Z_t is rows ``bounds[t]:bounds[t + 1]`` of the chosen ``columns`` of ``table``.

    The table may take gigabytes, so columns are chosen from its products, and not copied out.
    """

    table: Floats
    bounds: Ints
    observed: Floats  # (T, G): the observed factors, in units of their spread
    columns: list[int] | slice = field(default=slice(None), kw_only=True)

    @cached_property
    def instruments(self) -> Floats:
        """All the Z_t, stacked."""
        return self.table[:, self.columns]

    @cached_property
    def _periods(self) -> list[slice]:
        return [slice(start, stop) for start, stop in itertools.pairwise(self.bounds)]

    @cached_property
    def gram(self) -> Floats:
        """Z_t'Z_t, of shape (T, L, L)."""
        whole = np.stack([self.table[rows].T @ self.table[rows] for rows in self._periods])
        return np.ascontiguousarray(whole[:, self.columns][:, :, self.columns])

    @cached_property
    def _whitener(self) -> Floats:
        """H_t with H_t H_t' = (Z_t'Z_t)⁺; thin periods and twin columns leave columns of zeros."""
        values, vectors = np.linalg.eigh(self.gram)
        spanned = values > _RANK_TOLERANCE * values[:, -1:]
        return vectors / np.sqrt(np.where(spanned, values, np.inf))[:, None, :]

    def managed(self, values: Floats) -> Floats:
        """Z_t' times each period's values, of shape (T, L)."""
        whole = np.stack([values[rows] @ self.table[rows] for rows in self._periods])
        return np.ascontiguousarray(whole[:, self.columns])

    def regress(self, values: Floats) -> Floats:
        """Each period's least-squares slopes of the values on Z_t, of shape (T, L)."""
        return np.matvec(self._whitener, np.vecmat(self.managed(values), self._whitener))

    def spread(self, slopes: Floats) -> Floats:
        """Z_t times each period's slopes, a value per row."""
        padded = np.zeros((len(slopes), self.table.shape[1]))
        padded[:, self.columns] = slopes
        pairs = zip(self._periods, padded, strict=True)
        return np.concatenate([self.table[rows] @ slope for rows, slope in pairs])

    def statistics(self, returns: Floats) -> PanelStatistics:
        """Reduce the returns, one per row, to what the likelihood depends on."""
        managed = self.managed(returns)
        n = managed.shape[1]
        inside = (np.vecmat(managed, self._whitener) ** 2).sum(axis=1)
        last_row = np.column_stack([managed, inside])
        packed = np.vstack([self.gram[:, *np.tril_indices(n)].T, last_row.T]).copy()
        return PanelStatistics(
            packed=packed,
            total=by_period.unpack(packed.sum(axis=1, keepdims=True), n + 1, 1)[:, 0, :, 0],
            outside=np.maximum(np.add.reduceat(returns**2, self.bounds[:-1]) - inside, 0.0),
            rank=self._whitener.any(axis=1).sum(axis=1).astype(float),
            n_rows=np.diff(self.bounds).astype(float),
            drivers=stack_drivers(self.observed),
        )

    def replicate(self, rng: np.random.Generator, draw: FactorDraw) -> Floats:
        """Draw fresh factors and noise for every period; return a value per row."""
        n_periods = len(self._periods)
        factors = rng.standard_normal((n_periods, len(draw.premium)))
        noise = rng.standard_normal(len(self.table))
        if draw.dof is not None:
            size = np.sqrt(draw.dof / rng.chisquare(draw.dof, n_periods))
            factors *= size[:, None]
            noise *= size.repeat(np.diff(self.bounds))
        inside, outside = draw.variance**0.5
        slopes = draw.mean_slopes(self.observed) + factors @ draw.gamma_beta.T
        return self.spread(slopes + (inside - outside) * self.regress(noise)) + outside * noise
