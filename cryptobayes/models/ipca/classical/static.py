"""Principal components with constant loadings, on an unbalanced panel: r_it = b_i' f_t + e_it."""

import warnings
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.linalg import eigh

from cryptobayes.arrays import Floats
from cryptobayes.checks import check_amount, check_count, check_storage
from cryptobayes.data.panel.panel import Panel
from cryptobayes.display import Summarised
from cryptobayes.errors import ConvergenceWarning, InputError
from cryptobayes.models.ipca.classical.alternation import identify
from cryptobayes.samplers.kernels.numerics import by_period

SHRINKAGE = 0.1
MAX_FACTORS = 50
_TOLERANCE = 1e-6
_MAX_ITERATIONS = 2_000


class Grid(NamedTuple):
    """Returns by (period, asset), with zeros where there is none."""

    returns: Floats
    present: Floats

    @classmethod
    def of(cls, panel: Panel) -> Self:
        assets = panel.assets
        shape = len(panel.dates), len(assets.categories)
        check_storage(2 * shape[0] * shape[1], "Static PCA's table of periods and assets")
        cells = panel.periods, assets.codes
        returns = np.zeros(shape)
        returns[cells] = panel.returns
        present = np.zeros(shape)
        present[cells] = 1
        return cls(returns, present)

    def periods(self, span: slice) -> Self:
        return type(self)(self.returns[span], self.present[span])

    def penalty(self, shrinkage: float) -> float:
        """That share of the largest singular value that pure noise would have."""
        squares = np.vdot(self.returns, self.returns)
        sides = len(self.present) ** 0.5 + np.count_nonzero(self.present.sum(axis=0)) ** 0.5
        return shrinkage * np.sqrt(squares / self.present.sum()) * sides


@dataclass(frozen=True, eq=False, repr=False)
class StaticPCA(Summarised):
    """Orthonormal ``loadings`` by asset, and ``factors`` by date, largest first."""

    panel: Panel
    loadings: pd.DataFrame
    factors: pd.DataFrame

    @property
    def fitted(self) -> Floats:
        """A value per row of the panel: with the realised factors, then with their means."""
        loadings = self.loadings.to_numpy()[self.panel.assets.codes]
        factors = self.factors.to_numpy()
        realised = np.vecdot(loadings, factors[self.panel.periods])
        return np.array([realised, loadings @ factors.mean(axis=0)])

    def describe(self) -> list[str]:
        n_assets, k = self.loadings.shape
        n_periods = len(self.factors)
        return [f"Static PCA with {k} factors, of {n_assets:,} assets over {n_periods:,} periods"]


def static_pca(panel: Panel, factors: int = 3, *, shrinkage: float = SHRINKAGE) -> StaticPCA:
    """Fit constant loadings to the observed returns alone, by alternating ridge regressions.

    Parameters
    ----------
    shrinkage
        Each singular value falls by this share of the largest that noise would give. Without it,
        an asset with few returns gets unbounded loadings. On a balanced panel it leaves the
        principal axes as they are.
    """
    if not isinstance(panel, Panel):
        raise InputError("static_pca takes a Panel; make one with cb.build_panel or cb.Panel.")
    grid = Grid.of(panel)
    check_count(factors, "factors", 1, min(*grid.returns.shape, MAX_FACTORS))
    check_amount(shrinkage, "shrinkage")
    penalty = grid.penalty(shrinkage)
    if not penalty > 0:
        raise InputError("Static PCA needs a shrinkage above 0, and returns that are not all 0.")
    loadings, paths = factorise(grid, first_loadings(grid, factors), penalty)
    loadings, paths = identify(loadings.T, paths, factors)
    columns = pd.RangeIndex(factors, name="factor")
    return StaticPCA(
        panel,
        pd.DataFrame(loadings, panel.assets.categories, columns),
        pd.DataFrame(paths.T, panel.dates, columns),
    )


def first_loadings(grid: Grid, n_factors: int) -> Floats:
    """(K, N), from the principal components of the table with zeros in its gaps."""
    wide = len(grid.returns) < grid.returns.shape[1]
    shorter = grid.returns if wide else grid.returns.T
    n = len(shorter)
    values, vectors = eigh(shorter @ shorter.T, subset_by_index=[n - n_factors, n - 1])
    size = np.maximum(values, np.finfo(float).tiny)[:, None] ** 0.25
    return vectors.T @ shorter / size if wide else vectors.T * size


def factorise(
    grid: Grid, loadings: Floats, penalty: float, tolerance: float = _TOLERANCE
) -> tuple[Floats, Floats]:
    """Return loadings (K, N) and factors (K, T), starting from ``loadings``."""
    total = np.vdot(grid.returns, grid.returns)
    gain = -np.inf
    transposed = Grid(grid.returns.T, grid.present.T)
    for _ in range(_MAX_ITERATIONS):
        paths, _ = regress_rows(grid, loadings, penalty)
        loadings, explained = regress_rows(transposed, paths, penalty)
        before = gain
        gain = explained - penalty * np.vdot(paths, paths)
        loadings, paths = _balance(loadings, paths)
        if gain - before < tolerance * total:
            return loadings, paths
    warnings.warn(
        "Static PCA has not converged. Raise shrinkage.", ConvergenceWarning, stacklevel=3
    )
    return loadings, paths


def regress_rows(grid: Grid, design: Floats, penalty: float) -> tuple[Floats, float]:
    """Each row's ridge coefficients (K, rows) on ``design``, and the objective's total fall."""
    k = len(design)
    root = np.zeros((k, k, len(grid.returns)))
    root[np.tril_indices(k)] = by_period.packed_outer(design) @ grid.present.T
    root[range(k), range(k)] += penalty
    coefficients = design @ grid.returns.T
    by_period.cholesky(root)
    by_period.solve(root, coefficients.reshape(k, 1, -1))
    explained = np.vdot(coefficients, coefficients)
    by_period.back_solve(root, coefficients)
    return coefficients, float(explained)


def _balance(loadings: Floats, paths: Floats) -> tuple[Floats, Floats]:
    """The same product at the least penalty, which alternation alone approaches slowly."""
    left, first = np.linalg.qr(loadings.T)
    right, second = np.linalg.qr(paths.T)
    u, sizes, vt = np.linalg.svd(first @ second.T)
    return (u * sizes**0.5).T @ left.T, (vt.T * sizes**0.5).T @ right.T
