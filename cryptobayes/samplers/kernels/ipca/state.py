"""The unknowns of the Bayesian IPCA, and their priors as the selection kernel needs them."""

from typing import NamedTuple

import numpy as np

from cryptobayes.arrays import Flags, Floats, Ints
from cryptobayes.samplers.kernels.ipca.likelihood import Structure
from cryptobayes.samplers.kernels.regression.conjugate import SpikeSlab

_NONE = np.empty(0)
ABSENT = SpikeSlab(np.empty(0, int), _NONE, _NONE, _NONE, np.zeros(2, int), np.zeros((1, 1)))


class Parameters(NamedTuple):
    """The unknowns, named as the PyMC model names them, in units of the returns' spread."""

    alpha_included: Ints  # (group,)
    alpha_slab: Floats  # (L,), or empty without alpha
    delta_included: Ints  # (candidate,)
    delta_slab: Floats  # (L, G)
    beta_included: Ints  # (group,)
    beta_slab: Floats  # (L, K)
    beta_scale: Floats  # (L,): the variance of each row of the slab, over its prior's
    premium: Floats  # (K,): λ
    transfer: Floats  # (K, G): C
    variance: Floats  # (2,): inside the span of Z_t, and outside it
    dof_excess: Floats  # (1,): the degrees of freedom less 2, or empty with normal tails
    clock_slope: Floats  # (L, 1) on the clock, or (L, 0)


def blank_parameters(n_instruments: int, n_factors: int, n_observed: int) -> Parameters:
    """The values of the variables that a model may lack."""
    none = np.empty(0, np.int64)
    return Parameters(
        *(none, _NONE, none, np.zeros((n_instruments, n_observed))),
        *(none, np.zeros((n_instruments, n_factors)), np.ones(n_instruments)),
        *(np.zeros(n_factors), np.zeros((n_factors, n_observed)), np.ones(2), _NONE),
        np.zeros((n_instruments, 0)),
    )


class Hyperparameters(NamedTuple):
    """The priors of what is not selected."""

    premium_sd: float  # of λ and of C
    beta_dof: float  # beta_scale is inverse-gamma, which makes the rows Student-t
    variance_shape: float
    variance_scale: float
    dof_shape: float
    dof_rate: float


class Priors(NamedTuple):
    """The priors of ``Parameters``. Indicators are stacked as Γα's, Γδ's and then Γβ's."""

    direct: SpikeSlab  # over [κ, Γδ, Γα] row by row
    gammas: SpikeSlab  # over [Γβ, κ, Γδ, Γα] row by row, at a beta_scale of 1
    hyper: Hyperparameters


def stack_priors(
    equations: tuple[SpikeSlab, SpikeSlab, SpikeSlab],
    delta_scale: Floats,
    clock_sd: Floats,
    n_factors: int,
    hyper: Hyperparameters,
) -> Priors:
    """Join the priors of Γα and Γβ, by instrument, and of Γδ, by observed factor.

    ``equations`` is (alpha, delta, beta). ``delta_scale`` multiplies the sd of each row of Γδ.
    ``clock_sd`` has the shape of κ, which is always in.
    """
    alpha, delta, beta = equations
    n, sizes = len(delta_scale), [len(each.log_odds) for each in equations]
    families, log_size = np.cumsum([0, *sizes]), np.zeros((3, max(sizes) + 1))
    for row, each in zip(log_size, equations, strict=True):
        row[: each.log_size.shape[1]] = each.log_size[0]
    log_odds = np.concatenate([each.log_odds for each in equations])

    def by_row(*parts: np.ndarray) -> np.ndarray:
        alphas, deltas, betas, clock = parts
        columns = [betas] * n_factors + [clock, np.broadcast_to(deltas, (n, len(delta.sd)))]
        return np.column_stack(columns + [alphas] * (len(alphas) > 0))

    starts = zip(equations, families, strict=False)
    groups = (np.where(each.group < 0, -1, each.group + start) for each, start in starts)
    group = by_row(*groups, np.full(clock_sd.shape, -1))
    sd = by_row(alpha.sd, np.outer(delta_scale, delta.sd), beta.sd, clock_sd)
    gammas = SpikeSlab(group.ravel(), np.zeros(sd.size), sd.ravel(), log_odds, families, log_size)
    group, sd = group[:, n_factors:].ravel(), sd[:, n_factors:].ravel()
    return Priors(SpikeSlab(group, 0 * sd, sd, log_odds, families[:3], log_size[:2]), gammas, hyper)


def indicators(theta: Parameters) -> Ints:
    return np.concatenate([theta.alpha_included, theta.delta_included, theta.beta_included])


def set_indicators(theta: Parameters, included: Ints) -> None:
    """Undo :func:`indicators`; ``included`` may stop before Γβ's."""
    first = len(theta.alpha_included)
    second = first + len(theta.delta_included)
    theta.alpha_included[:], theta.delta_included[:] = included[:first], included[first:second]
    theta.beta_included[: len(included) - second] = included[second:]


def slabs(theta: Parameters) -> Floats:
    """[Γβ, κ, Γδ, Γα] before selection."""
    alpha = theta.alpha_slab.reshape(len(theta.beta_slab), -1)
    return np.concatenate([theta.beta_slab, theta.clock_slope, theta.delta_slab, alpha], axis=1)


def set_direct_slabs(theta: Parameters, slab: Floats) -> None:
    """Write [κ, Γδ, Γα]."""
    first = theta.clock_slope.shape[1]
    last = first + theta.delta_slab.shape[1]
    theta.clock_slope[:], theta.delta_slab[:] = slab[:, :first], slab[:, first:last]
    theta.alpha_slab[:] = slab[:, last:].ravel()


def set_slabs(theta: Parameters, slab: Floats) -> None:
    """Undo :func:`slabs`."""
    theta.beta_slab[:] = slab[:, : len(theta.premium)]
    set_direct_slabs(theta, slab[:, len(theta.premium) :])


def coefficients_in(priors: Priors, theta: Parameters) -> Flags:
    """Whether each entry of :func:`slabs` is included."""
    return (np.append(indicators(theta), 1)[priors.gammas.group] == 1).reshape(
        len(theta.beta_slab), -1
    )


def rows_in(priors: Priors, theta: Parameters) -> Flags:
    """Whether each row of Γβ is included."""
    return coefficients_in(priors, theta)[:, 0]


def loading_sd(priors: Priors, theta: Parameters) -> Floats:
    """The prior sd of each row of Γβ, as a column."""
    return priors.gammas.sd.reshape(len(theta.beta_scale), -1)[:, :1] * np.sqrt(
        theta.beta_scale[:, None]
    )


def coefficient_sd(priors: Priors, theta: Parameters) -> Floats:
    """The prior sd of each entry of :func:`slabs`."""
    sd = priors.gammas.sd.reshape(len(theta.beta_scale), -1).copy()
    sd[:, : len(theta.premium)] = loading_sd(priors, theta)
    return sd


def structure(priors: Priors, theta: Parameters) -> Structure:
    """Apply the indicators to the slabs."""
    gamma, (k, g) = slabs(theta) * coefficients_in(priors, theta), theta.transfer.shape
    alpha = gamma[:, -1] if len(theta.alpha_slab) else np.zeros(len(gamma))
    first = k + theta.clock_slope.shape[1]
    return Structure(
        *(alpha, gamma[:, :k], theta.premium, theta.variance),
        *(gamma[:, first : first + g], theta.transfer, 2 + theta.dof_excess, theta.clock_slope),
    )
