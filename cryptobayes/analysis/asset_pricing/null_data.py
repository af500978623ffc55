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
# Times each instrument's mean sum of squares. It keeps the regressions of thin periods solvable.
_RIDGE = 1e-9


class NullData(NamedTuple):
    """Data under a null hypothesis, the noise to add, and what refits start from."""

    problem: Problem
    gamma: Floats
    root: Floats
    noise: Floats  # (part, L, T): a draw adds each part of each period, times a random number
    centre: Floats | float = 0.0  # what the draws' coefficients are measured from
    normal: bool = False  # whether that number is normal, or a sign


def null_data_sets(
    fit: LeastSquares, tested: dict[str, Flags], equation: str, by: str
) -> Iterator[tuple[NullData, list[str]]]:
    """Each set of data to resample, with the terms whose tests it serves."""
    problem = fit.model.problem
    gamma = fit.solution.gamma
    residual = problem.managed - problem.fitted(gamma @ fit.solution.factors)
    if equation == "beta":
        for term, entries in tested.items():
            rows = entries.any(axis=1)
            if np.count_nonzero(~rows) >= fit.model.factors:
                yield _without_betas(fit, rows, residual), [term]
    elif equation == "delta" and by != "characteristic":
        yield _fitted_at(fit, np.where(tested[OVERALL], 0, gamma), residual), list(tested)
    else:
        # Noise in Γβ leaks one row's true value into the others, so those must stay in the data.
        yield _fitted_at(fit, gamma, residual)._replace(centre=gamma), list(tested)


def _fitted_at(fit: LeastSquares, gamma: Floats, residual: Floats) -> NullData:
    """The portfolios that ``gamma`` implies, and the fit's residuals as noise."""
    problem = fit.model.problem
    gamma, factors = identify(gamma, fit.solution.factors, fit.model.factors)
    return NullData(
        problem=problem._replace(managed=problem.fitted(gamma @ factors)),
        gamma=gamma,
        root=normal_root(problem, factors),
        noise=residual[None],
    )


def _without_betas(fit: LeastSquares, rows: Flags, residual: Floats) -> NullData:
    """The data as they are, but for noise in place of what only these rows' instruments see.

    Resampling all the residuals would make real factors of those that only fit a wild period's
    noise, and such factors load on anything. They also leave no residual there, so the noise is
    sized by each period's variance across assets: more, if these rows' residuals are larger.
    """
    model = fit.model
    problem = model.problem
    gamma = fit.solution.gamma
    gram = problem.gram.transpose(2, 0, 1)
    # In each period, regress the tested instruments on the others; `own` is what that leaves.
    others = gram[:, ~rows][:, :, ~rows]
    shared = gram[:, ~rows][:, :, rows]
    proxy = np.linalg.solve(others + _RIDGE * np.diag(others.mean(axis=0).diagonal()), shared)
    own = gram[:, rows][:, :, rows] - shared.mT @ proxy
    managed = problem.managed.copy()
    managed[rows] = np.vecmat(managed[~rows].T, proxy).T
    direct = gamma[rows, model.classical_blocks.direct]
    managed[rows] += np.matvec(own, problem.drivers.T @ direct.T).T

    panel = model.sample
    squares = np.add.reduceat(panel.returns**2, panel.bounds[:-1])
    unexplained = np.maximum(squares - problem.explained(gamma @ fit.solution.factors), 0)
    period_variance = unexplained / np.maximum(np.diff(panel.bounds) - model.factors, 1)
    values, vectors = np.linalg.eigh(own)
    variances = np.maximum(values, 0) * period_variance[:, None]
    own_squares = ((residual[rows].T - np.vecmat(residual[~rows].T, proxy)) ** 2).sum()
    if own_squares > variances.sum() > 0:
        variances *= own_squares / variances.sum()
    noise = np.zeros((rows.sum(), *managed.shape))
    noise[:, rows] = (vectors * np.sqrt(variances)[:, None]).T

    null = problem._replace(managed=managed)
    start = alternate(null, gamma, TOLERANCE)
    return NullData(
        problem=null,
        gamma=start.gamma,
        root=normal_root(null, start.factors),
        noise=noise,
        normal=True,
    )
