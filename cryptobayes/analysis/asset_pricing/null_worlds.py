"""The data sets under each null hypothesis, from which the bootstrap draws."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cryptobayes.arrays import Flags, Floats
from cryptobayes.models.ipca.classical.alternation import alternate, identify, normal_root
from cryptobayes.models.ipca.classical.least_squares import LeastSquares
from cryptobayes.models.ipca.problem import Problem

OVERALL = "(all)"
# Far inside the spread of the draws.
TOLERANCE = 1e-3
# Times the number of assets. It keeps the regressions of thin periods solvable.
_RIDGE = 1e-9


class World(NamedTuple):
    """Data under a null hypothesis, the noise to add, and what refits start from."""

    problem: Problem
    gamma: Floats
    root: Floats
    noise: Floats  # (part, L, T): a draw adds each part of each period, times a random number
    centre: Floats | float  # what the draws' coefficients are measured from
    normal: bool = False  # whether that number is normal, or a sign


def null_worlds(
    fit: LeastSquares, blocks: dict[str, Flags], equation: str, by: str
) -> Iterator[tuple[World, list[str]]]:
    """Each set of data to resample, with the terms whose tests it serves."""
    problem, (gamma, factors, *_), k = fit.model.problem, fit.solution, fit.model.factors
    residual = problem.managed - problem.fitted(gamma @ factors)

    def without(block: Flags | bool) -> World:
        truth, paths = identify(np.where(block, 0, gamma), factors, k)
        noiseless = problem._replace(managed=problem.fitted(truth @ paths))
        return World(noiseless, truth, normal_root(problem, paths), residual[None], 0.0)

    if equation == "beta":
        possible = (term for term, block in blocks.items() if (~block[:, 0]).sum() >= k)
        yield from (
            (_without_betas(fit, blocks[term][:, 0], residual), [term]) for term in possible
        )
    elif equation == "delta" and by != "characteristic":
        yield without(blocks[OVERALL]), list(blocks)
    else:
        # Noise in Γβ leaks one row's true value into the others, so those must stay in the data.
        yield without(False)._replace(centre=gamma), list(blocks)


def _without_betas(fit: LeastSquares, rows: Flags, residual: Floats) -> World:
    """The data as they are, but for noise in place of what only these rows' instruments see.

    Resampling all the residuals would make real factors of those that only fit a wild period's
    noise, and such factors load on anything. They also leave no residual there, so the noise is
    sized by each period's variance across assets: more, if these rows' residuals are larger.
    """
    problem, (gamma, factors, *_), k = fit.model.problem, fit.solution, fit.model.factors
    gram, panel = problem.gram.transpose(2, 0, 1), fit.model.sample
    others, shared = gram[:, ~rows][:, :, ~rows], gram[:, ~rows][:, :, rows]
    proxy = np.linalg.solve(others + _RIDGE * gram[:, :1, :1] * np.eye(others.shape[1]), shared)
    own = gram[:, rows][:, :, rows] - shared.mT @ proxy
    managed = problem.managed.copy()
    managed[rows] = np.vecmat(managed[~rows].T, proxy).T
    managed[rows] += np.matvec(own, problem.drivers.T @ gamma[rows, k:].T).T

    squares = np.add.reduceat(panel.returns**2, panel.bounds[:-1])
    left = np.maximum(squares - problem.explained(gamma @ factors), 0)
    values, vectors = np.linalg.eigh(own)
    variances = np.maximum(values, 0) * (left / np.maximum(np.diff(panel.bounds) - k, 1))[:, None]
    seen = ((residual[rows].T - np.vecmat(residual[~rows].T, proxy)) ** 2).sum()
    variances *= seen / variances.sum() if seen > variances.sum() > 0 else 1
    noise = np.zeros((rows.sum(), *managed.shape))
    noise[:, rows] = (vectors * np.sqrt(variances)[:, None]).T

    null = problem._replace(managed=managed)
    start = alternate(null, gamma, TOLERANCE)
    return World(null, start.gamma, normal_root(null, start.factors), noise, 0.0, normal=True)
