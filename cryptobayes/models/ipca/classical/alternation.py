"""Alternating least squares for r_t = Z_t Γ [f_t, h_t], on per-period statistics.

The drivers h_t are observed: the observed factors, then a one if there is an alpha. With the
factors solved for, a plain alternation is a gradient step in Γ, preconditioned by the normal
matrix Σ Z'Z ⊗ f f'. L-BFGS adds the curvature that this misses, and lets an old normal matrix
serve for many steps. Periods run along the last axis.

Unranked characteristics may differ in size by many orders. The solution does not depend on their
units but its rounding does, so it is found for standardised instruments and carried back.
"""

from collections import deque
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve

from cryptobayes.arrays import Floats
from cryptobayes.errors import InputError
from cryptobayes.models.ipca.problem import Problem
from cryptobayes.samplers.kernels.numerics import by_period

TOLERANCE = 1e-8
MAX_ITERATIONS = 2_000
_MEMORY = 12
# The normal matrix is computed afresh after a step this large, and after so many steps.
_LARGE_STEP = 0.1
_REFRESH_EVERY = 25
# Relative to the diagonal. It picks the shortest factors when a period has too few assets.
_RIDGE = 1e-11
_ROUNDING = 1e-13


class Solution(NamedTuple):
    """Γβ is orthonormal, the drivers' columns are orthogonal to it, and factors are ordered."""

    gamma: Floats  # (L, K + M)
    factors: Floats  # (K + M, T): the latent ones, then the drivers
    iterations: int
    converged: bool


class Iterate(NamedTuple):
    """A value of Γ, with the best factors for it."""

    gamma: Floats
    factors: Floats
    explained: float
    ascent: Floats  # half the gradient of `explained`


def evaluate(problem: Problem, gamma: Floats) -> Iterate:
    """Solve every period's regression for its factors."""
    gram, managed, drivers, _ = problem
    n, width = gamma.shape
    k = width - len(drivers)
    gram_gamma = gamma.T @ gram
    inner = (gamma[:, :k].T @ gram_gamma.reshape(n, -1)).reshape(k, width, managed.shape[1])
    latent = gamma[:, :k].T @ managed - np.einsum("kmt,mt->kt", inner[:, k:], drivers)
    root = inner[:, :k].copy()
    root[range(k), range(k)] += _RIDGE * np.trace(root) + np.finfo(float).tiny
    by_period.cholesky(root)
    by_period.solve(root, latent.reshape(k, 1, managed.shape[1]))
    by_period.back_solve(root, latent)
    factors = np.ascontiguousarray(np.vstack([latent, drivers]))
    residual = managed - np.einsum("lkt,kt->lt", gram_gamma, factors)
    ascent = residual @ factors.T
    explained = np.vdot(gamma, managed @ factors.T + ascent)
    # Only the ridge gives the gradient a part within the span of Γβ. The objective is flat there,
    # so L-BFGS would follow that part without end.
    basis = np.linalg.qr(gamma[:, :k]).Q
    return Iterate(gamma, factors, explained, ascent - basis @ (basis.T @ ascent))


def best_slopes(problem: Problem, gamma: Floats) -> Floats:
    """Γ times each period's best factors and its drivers, of shape (L, T)."""
    if problem.sizes is None:
        return gamma @ evaluate(problem, gamma).factors
    standard = _standardised(gamma, problem.sizes, len(problem.drivers))
    return best_slopes(problem.standardised(problem.sizes), standard) / problem.sizes[:, None]


def _standardised(gamma: Floats, sizes: Floats, n_drivers: int) -> Floats:
    """The same model for standardised instruments, with an orthonormal Γβ."""
    beta, direct = np.hsplit(gamma * sizes[:, None], [gamma.shape[1] - n_drivers])
    basis = np.linalg.qr(beta).Q
    return np.hstack([basis, direct - basis @ (basis.T @ direct)])


def first_guess(problem: Problem, n_factors: int) -> Floats:
    """The principal components of the managed portfolios, and zeros for the drivers."""
    if problem.sizes is not None:
        return first_guess(problem.standardised(problem.sizes), n_factors) / problem.sizes[:, None]
    axes = np.linalg.eigh(problem.managed @ problem.managed.T).eigenvectors[:, ::-1]
    return np.hstack([axes[:, :n_factors], np.zeros((len(axes), len(problem.drivers)))])


def alternate(
    problem: Problem,
    start: Floats,
    tolerance: float = TOLERANCE,
    max_iterations: int = MAX_ITERATIONS,
    root: Floats | None = None,
) -> Solution:
    """Minimise the squared residuals from ``start``, until an alternation barely moves Γ.

    No step raises the squares: one that would is replaced by a plain alternation. ``root``
    is the :func:`normal_root` of a similar problem, if one is at hand.
    """
    k = start.shape[1] - len(problem.drivers)
    if problem.sizes is not None:
        start = _standardised(start, problem.sizes, len(problem.drivers))
        found = alternate(problem.standardised(problem.sizes), start, tolerance, max_iterations)
        gamma, factors = identify(found.gamma / problem.sizes[:, None], found.factors, k)
        return found._replace(gamma=gamma, factors=factors)

    point = evaluate(problem, start)
    # Γβ has unit columns. A driver's column is measured by its effect beside the weakest factor's.
    size = np.sqrt((point.factors**2).sum(axis=1))
    unit = np.r_[np.ones(k), size[k:] / size[:k].min()] if k else np.zeros(len(size))
    history: deque[tuple[Floats, Floats]] = deque(maxlen=_MEMORY)
    root = normal_root(problem, point.factors) if root is None else root
    for iteration in range(1, max_iterations + 1):
        step = _direction(root, point.ascent, history)
        trial = evaluate(problem, point.gamma + step)
        if not trial.explained >= point.explained - _ROUNDING * abs(point.explained):
            root = normal_root(problem, point.factors)
            history.clear()
            step = _direction(root, point.ascent, history)
            trial = evaluate(problem, point.gamma + step)
        change = point.ascent - trial.ascent
        if np.vdot(step, change) > 0:
            history.append((step, change))
        point = trial
        moved = np.abs(step * unit).max()
        if moved < tolerance:
            return Solution(*identify(point.gamma, point.factors, k), iteration, converged=True)
        if moved > _LARGE_STEP or iteration % _REFRESH_EVERY == 0:
            root = normal_root(problem, point.factors)
    return Solution(*identify(point.gamma, point.factors, k), max_iterations, converged=False)


def normal_root(problem: Problem, factors: Floats) -> Floats:
    """The Cholesky factor of the normal matrix, Σ_t Z_t'Z_t ⊗ f_t f_t'."""
    n = len(problem.gram)
    k = len(factors)
    outer = by_period.packed_outer(factors).T
    packed = np.vstack([problem.gram[i, : i + 1] @ outer for i in range(n)])
    try:
        return np.linalg.cholesky(by_period.unpack(packed, n, k).reshape(n * k, n * k))
    except np.linalg.LinAlgError:
        raise InputError(
            f"Least squares cannot identify {n * k:,} loadings from these {factors.shape[1]:,} "
            "periods. Use fewer factors or characteristics, a longer window, or fit()."
        ) from None


def _direction(root: Floats, ascent: Floats, history: deque[tuple[Floats, Floats]]) -> Floats:
    """L-BFGS's two loops around the alternation's own step."""
    weights = []
    for step, change in reversed(history):
        weights.append(np.vdot(step, ascent) / np.vdot(step, change))
        ascent = ascent - weights[-1] * change
    result = cho_solve((root.T, False), ascent.ravel(), check_finite=False).reshape(ascent.shape)
    for (step, change), weight in zip(history, reversed(weights), strict=True):
        result += (weight - np.vdot(change, result) / np.vdot(step, change)) * step
    return result


def identify(gamma: Floats, factors: Floats, n_factors: int) -> tuple[Floats, Floats]:
    """Apply Kelly, Pruitt and Su's normalisation, which leaves Γ f_t as it is."""
    basis = np.linalg.qr(gamma[:, :n_factors]).Q
    latent = basis.T @ gamma @ factors
    rotation = np.linalg.eigh(latent @ latent.T).eigenvectors[:, ::-1]
    rotation = rotation * np.where(latent.mean(axis=1) @ rotation < 0, -1, 1)
    driven = gamma[:, n_factors:] - basis @ (basis.T @ gamma[:, n_factors:])
    return (
        np.hstack([basis @ rotation, driven]),
        np.vstack([rotation.T @ latent, factors[n_factors:]]),
    )
