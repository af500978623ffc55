"""Two jumps over the groups of Γα and Γδ, which differ in what else they let move.

The data pin the expected slopes Γα + Γβ λ down, so a group can come or go only if λ or Γβ
compensates. One jump frees λ, with the factors integrated out. The other frees Γβ along λ.
"""

import numpy as np

from cryptobayes.arrays import Floats
from cryptobayes.samplers.kernels.ipca.blocks import CONSTANT_SERIES, FactorBlocks
from cryptobayes.samplers.kernels.ipca.likelihood import (
    INSTRUMENTS,
    RETURNS,
    FactorPosterior,
    PanelStatistics,
)
from cryptobayes.samplers.kernels.ipca.state import (
    ALWAYS_IN,
    FactorParameters,
    FactorPriors,
    direct_indicators,
    loading_sd,
    rows_in,
    selected,
    set_direct_indicators,
    set_direct_slabs,
)
from cryptobayes.samplers.kernels.numerics import by_period, packed
from cryptobayes.samplers.kernels.regression.conjugate import CrossProducts
from cryptobayes.samplers.kernels.regression.selection import update_regression

# The sd of the auxiliary variable around λ, over λ's prior sd. Less would hold λ back, and more
# would lose its direction.
_AUXILIARY_SD = 0.25
_RESPONSE = -1  # its position after the regressors


def jump_with_premia(
    rng: np.random.Generator,
    data: PanelStatistics,
    priors: FactorPriors,
    theta: FactorParameters,
    posterior: FactorPosterior,
    tally: Floats,
) -> None:
    """Jump, and draw the direct blocks with [C, λ], given Γβ."""
    # Σ_t (A_t / σ² - U_t'U_t) ⊗ d_t d_t' are the cross products with the factors integrated out.
    outer = by_period.packed_outer(data.drivers)
    sums = packed.remainder_sums(data.packed, 1 / theta.variance[0], posterior.whitened, outer)
    moments = by_period.unpack(sums, len(data.total), len(data.drivers))
    regressors = _regressors(priors.blocks, selected(priors, theta).gamma_beta)
    sd = np.full(theta.premia.shape, priors.hyper.premium_sd)
    premia = _jump(rng, priors, theta, regressors, moments, sd.ravel(), tally)
    theta.set_premia(premia.reshape(sd.shape))


def jump_with_loadings(
    rng: np.random.Generator,
    priors: FactorPriors,
    theta: FactorParameters,
    moments: Floats,
    tally: Floats,
) -> Floats:
    """Jump, and draw the direct blocks, Γβ u and [C, λ] across u; return the shift in [C, λ].

    The factors' innovations are held, so the factors shift too. Each half of the product Γβ λ is
    free where the other is fixed, which keeps the regression linear. The unit vector u is the
    direction of an auxiliary variable, λ plus normal noise, so conditioning on it adds only a
    normal term to λ's prior. ``moments`` is Σ_t A_t ⊗ [f, d][f, d]'.
    """
    blocks = priors.blocks
    n_instruments = len(theta.beta_slab)
    premium_sd = priors.hyper.premium_sd
    auxiliary = theta.premium + _AUXILIARY_SD * premium_sd * rng.standard_normal(blocks.n_factors)
    axes = np.linalg.qr(auxiliary[:, None], "complete").Q
    along, across = axes[:, 0], axes[:, 1:]
    is_in = rows_in(priors, theta)
    held_loadings = is_in[:, None] * theta.beta_slab @ across
    old_premia = across.T @ theta.premia

    regressors = _regressors(blocks, held_loadings, n_latent=blocks.n_factors, n_more=n_instruments)
    loadings_along = range(_RESPONSE - n_instruments, _RESPONSE)
    regressors[range(n_instruments), blocks.beta, loadings_along] = np.outer(is_in, along)
    # The response is the returns less what the held loadings make of the factors' innovations.
    regressors[INSTRUMENTS, blocks.beta, _RESPONSE] = -held_loadings @ across.T
    regressors[INSTRUMENTS, blocks.priced, _RESPONSE] = held_loadings @ old_premia
    premia_sd = np.full(old_premia.shape, premium_sd)
    premia_sd[:, CONSTANT_SERIES] /= np.sqrt(1 + _AUXILIARY_SD**-2)
    sd = np.append(premia_sd, loading_sd(priors, theta))
    drawn = _jump(rng, priors, theta, regressors, moments / theta.variance[0], sd, tally)

    new_premia, new_loadings = np.split(drawn, [old_premia.size])
    theta.beta_slab[:] += np.outer(new_loadings - theta.beta_slab @ along, along)
    shift = across @ (new_premia.reshape(old_premia.shape) - old_premia)
    theta.set_premia(theta.premia + shift)
    return shift


def _regressors(
    blocks: FactorBlocks, loadings: Floats, *, n_latent: int = 0, n_more: int = 0
) -> Floats:
    """The regressors and then the response, as combinations of [Z, r] ⊗ series.

    The series are ``n_latent`` factors and the drivers. The regressors are those of the direct
    blocks, of the [C, λ] of factors with these ``loadings``, and ``n_more`` that are left blank.
    """
    n_instruments, n_factors = loadings.shape
    n_priced = blocks.n_observed + 1
    n_direct = n_instruments * blocks.n_direct
    n_filled = n_direct + n_factors * n_priced
    weights = np.zeros((n_instruments + 1, n_latent + blocks.n_drivers, n_filled + n_more + 1))
    instrument, driver = np.divmod(np.arange(n_direct), max(blocks.n_direct, 1))
    weights[instrument, n_latent + driver, np.arange(n_direct)] = 1
    priced = weights[INSTRUMENTS, blocks.priced, n_direct:n_filled]
    for series in range(n_priced):
        priced[:, series, series::n_priced] = loadings
    weights[RETURNS, CONSTANT_SERIES, _RESPONSE] = 1
    return weights


def _jump(
    rng: np.random.Generator,
    priors: FactorPriors,
    theta: FactorParameters,
    regressors: Floats,
    moments: Floats,
    other_sd: Floats,
    tally: Floats,
) -> Floats:
    """Update the direct blocks; return the other coefficients, which are always in."""
    weights = regressors.reshape(-1, regressors.shape[-1])
    cross = weights.T @ moments.reshape(len(weights), -1) @ weights
    sd = np.append(priors.direct.sd, other_sd)
    group = np.append(priors.direct.group, np.full(len(other_sd), ALWAYS_IN))
    prior = priors.direct._replace(group=group, mean=np.zeros(len(sd)), sd=sd)
    included = direct_indicators(theta)
    slab = np.empty((1, len(sd)))
    update_regression(rng, CrossProducts(cross[None], np.zeros(1)), prior, included, slab, tally)
    n_direct = len(priors.direct.sd)
    set_direct_indicators(theta, included)
    set_direct_slabs(priors, theta, slab[0, :n_direct].reshape(len(theta.beta_slab), -1))
    return slab[0, n_direct:]
