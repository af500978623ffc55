"""Two jumps over the groups of Γα and Γδ, which differ in what else they let move.

The data pin the expected slopes Γα + Γβ λ down, so a group can come or go only if λ or Γβ makes
room. One jump frees λ, with the factors integrated out. The other frees Γβ along λ.
"""

import numpy as np

from cryptobayes.arrays import Floats
from cryptobayes.samplers.kernels.ipca.likelihood import Marginal, PanelStatistics
from cryptobayes.samplers.kernels.ipca.state import (
    Parameters,
    Priors,
    loading_sd,
    rows_in,
    set_direct_slabs,
    set_indicators,
    structure,
)
from cryptobayes.samplers.kernels.numerics import by_period, packed
from cryptobayes.samplers.kernels.regression.conjugate import CrossProducts
from cryptobayes.samplers.kernels.regression.selection import update_regression

# The noise through which λ is seen, over its prior sd. Less would hold λ back, and more would
# lose its direction.
_BLUR = 0.25


def jump_with_premia(
    rng: np.random.Generator,
    data: PanelStatistics,
    priors: Priors,
    theta: Parameters,
    marginal: Marginal,
    tally: Floats,
) -> None:
    """Jump, and draw [κ, Γδ, Γα] with [C, λ], given Γβ."""
    # Σ_t (A_t / σ² - U_t'U_t) ⊗ d_t d_t' are the cross products with the factors integrated out.
    outer, gamma_beta = by_period.packed_outer(data.drivers), structure(priors, theta).gamma_beta
    sums = packed.remainder_sums(data.packed, 1 / theta.variance[0], marginal.whitened, outer)
    moments = by_period.unpack(sums, len(data.total), len(data.drivers))
    design = _design(theta, gamma_beta, n_before=0)
    sd = np.full(_means(theta).shape, priors.hyper.premium_sd)
    means = _jump(rng, priors, theta, design, moments, sd.ravel(), tally).reshape(sd.shape)
    theta.transfer[:], theta.premium[:] = means[:, :-1], means[:, -1]


def jump_with_loadings(
    rng: np.random.Generator, priors: Priors, theta: Parameters, moments: Floats, tally: Floats
) -> Floats:
    """Jump, and draw [κ, Γδ, Γα] with Γβ u and with [C, λ] across u; return the shift in [C, λ].

    The factors' innovations are held, so the factors shift too. Each half of the product Γβ λ is
    free where the other is fixed, which keeps the regression linear. The unit vector u points at
    a noisy sight of λ, and so adds only a normal term to λ's prior. ``moments`` is
    Σ_t A_t ⊗ [f, d][f, d]'.
    """
    (n, k), means, premium_sd = theta.beta_slab.shape, _means(theta), priors.hyper.premium_sd
    sight = theta.premium + _BLUR * premium_sd * rng.standard_normal(k)
    axes = np.linalg.qr(sight[:, None], "complete").Q
    along, across, is_in = axes[:, 0], axes[:, 1:], rows_in(priors, theta)
    held, before = is_in[:, None] * theta.beta_slab @ across, across.T @ means

    design = _design(theta, held, n_before=k, n_more=n)
    design[range(n), :k, range(-n - 1, -1)] = np.outer(is_in, along)
    design[:-1, :k, -1], design[:-1, -means.shape[1] :, -1] = -held @ across.T, held @ before
    mean_sd = np.full(before.shape, premium_sd)
    mean_sd[:, -1] /= np.sqrt(1 + _BLUR**-2)
    sd = np.append(mean_sd, loading_sd(priors, theta))
    drawn = _jump(rng, priors, theta, design, moments / theta.variance[0], sd, tally)

    theta.beta_slab[:] += np.outer(drawn[-n:] - theta.beta_slab @ along, along)
    shift = across @ (drawn[:-n].reshape(before.shape) - before)
    theta.transfer[:] += shift[:, :-1]
    theta.premium[:] += shift[:, -1]
    return shift


def _means(theta: Parameters) -> Floats:
    return np.column_stack([theta.transfer, theta.premium])


def _design(theta: Parameters, loadings: Floats, n_before: int, n_more: int = 0) -> Floats:
    """The regressors, and last the returns, as combinations of [Z, r] ⊗ series.

    The drivers come after ``n_before`` other series. The regressors are those of [κ, Γδ, Γα], of
    the means of factors with these ``loadings``, and ``n_more`` that are left blank.
    """
    (n, k), m = loadings.shape, theta.transfer.shape[1] + 1
    n_drivers = theta.clock_slope.shape[1] + m
    width = n_drivers - 1 + (len(theta.alpha_slab) > 0)
    design = np.zeros((n + 1, n_before + n_drivers, n * width + k * m + n_more + 1))
    rows, columns = np.divmod(np.arange(n * width), max(width, 1))
    design[rows, n_before + columns, np.arange(n * width)] = design[-1, -1, -1] = 1
    for j in range(m):
        design[:-1, j - m, n * width + j : n * width + k * m : m] = loadings
    return design


def _jump(
    rng: np.random.Generator,
    priors: Priors,
    theta: Parameters,
    design: Floats,
    moments: Floats,
    sd: Floats,
    tally: Floats,
) -> Floats:
    """Update [κ, Γδ, Γα]; return the other coefficients, which are always in with that ``sd``."""
    design, direct = design.reshape(-1, design.shape[-1]), priors.direct
    cross = design.T @ moments.reshape(len(design), -1) @ design
    group, sd = np.append(direct.group, np.full(len(sd), -1)), np.append(direct.sd, sd)
    prior = direct._replace(group=group, mean=0 * sd, sd=sd)
    included, slab = np.append(theta.alpha_included, theta.delta_included), np.empty((1, len(sd)))
    update_regression(rng, CrossProducts(cross[None], np.zeros(1)), prior, included, slab, tally)
    set_indicators(theta, included)
    set_direct_slabs(theta, slab[0, : len(direct.sd)].reshape(len(theta.beta_slab), -1))
    return slab[0, len(direct.sd) :]
