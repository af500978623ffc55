"""Put draws in the normalisation of Kelly, Pruitt and Su, in which Γα and Γβ are identified."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from cryptobayes.arrays import Floats

_RANK_TOLERANCE = 1e-10


class Normalised(NamedTuple):
    """Draws with orthonormal Γβ, Γα orthogonal to it, and factors with diagonal second moments."""

    gamma_alpha: Floats  # (draw, L)
    gamma_beta: Floats  # (draw, L, K); columns past its rank are zero
    factor_mean: Floats  # (draw, K)
    factor_sd: Floats  # (draw, K)


def normalise(
    gamma_alpha: Floats, gamma_beta: Floats, premium: Floats, driven: Floats | None = None
) -> Normalised:
    """Normalise draws whose factors are N(premium, I), without changing what they imply.

    The part of Γα that Γβ spans moves into the factors' mean. Factors are ordered by their
    second moment, with positive means, in a common reference to which every draw is matched.
    ``driven`` (draw, L, G) holds further loadings on independent standard series, whose spanned
    part moves into the factors too.
    """
    n_factors = gamma_beta.shape[-1]
    expected = gamma_alpha + np.matvec(gamma_beta, premium)
    span = _leading_axes(gamma_beta, n_factors)
    priced = np.matvec(span, np.vecmat(expected, span))
    if driven is not None:
        gamma_beta = np.concatenate([gamma_beta, span @ (span.mT @ driven)], axis=-1)
    moment_root = np.concatenate([gamma_beta, priced[..., None]], axis=-1)

    mean_moment = np.tensordot(moment_root, moment_root, ([0, 2], [0, 2]))
    reference = np.linalg.eigh(mean_moment).eigenvectors[:, ::-1][:, :n_factors]
    reference *= np.where(priced.mean(axis=0) @ reference < 0, -1, 1)
    axes = np.stack([_match(each, reference) for each in _leading_axes(moment_root, n_factors)])
    factor_sd = np.linalg.norm(axes.mT @ gamma_beta, axis=-1)
    return Normalised(expected - priced, axes, np.vecmat(priced, axes), factor_sd)


def _leading_axes(matrices: Floats, n: int) -> Floats:
    axes, sizes, _ = np.linalg.svd(matrices, full_matrices=False)
    return (axes * (sizes > _RANK_TOLERANCE * sizes[:, :1])[:, None, :])[..., :n]


def _match(axes: Floats, reference: Floats) -> Floats:
    """Reorder and flip the columns, so that near-equal factors keep their names."""
    agreement = reference.T @ axes
    places, columns = linear_sum_assignment(np.abs(agreement), maximize=True)
    return axes[:, columns] * np.where(agreement[places, columns] < 0, -1, 1)
