"""The unknowns of the Bayesian IPCA, and their priors as the selection kernel needs them."""

from typing import NamedTuple

import numpy as np

from cryptobayes.arrays import Flags, Floats, Ints
from cryptobayes.samplers.kernels.ipca.blocks import Direct, FactorBlocks
from cryptobayes.samplers.kernels.ipca.likelihood import FactorDraw
from cryptobayes.samplers.kernels.regression.conjugate import SpikeSlab

# The equations, in the order in which their indicators and their tallies are stacked.
EQUATIONS = ("alpha", "delta", "beta")
BETA_EQUATION = EQUATIONS.index("beta")
ALWAYS_IN = -1  # the group of a coefficient that has no indicator

_NO_EQUATION = SpikeSlab(
    group=np.empty(0, int),
    mean=np.empty(0),
    sd=np.empty(0),
    log_odds=np.empty(0),
    families=np.zeros(2, int),
    log_size=np.zeros((1, 1)),
)


class FactorParameters(NamedTuple):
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
    dof_excess: Floats | None  # (1,): with Student-t tails, the degrees of freedom less 2
    clock_slope: Floats  # (L, 1) on the clock, or (L, 0): κ

    @property
    def premia(self) -> Floats:
        """[C, λ], of shape (K, G + 1)."""
        return np.column_stack([self.transfer, self.premium])

    def set_premia(self, premia: Floats) -> None:
        self.transfer[:] = premia[:, :-1]
        self.premium[:] = premia[:, -1]


def blank_parameters(n_instruments: int, blocks: FactorBlocks) -> FactorParameters:
    """The values of the variables that a model may lack."""
    no_indicators = np.empty(0, np.int64)
    return FactorParameters(
        alpha_included=no_indicators,
        alpha_slab=np.empty(0),
        delta_included=no_indicators,
        delta_slab=np.zeros((n_instruments, blocks.n_observed)),
        beta_included=no_indicators,
        beta_slab=np.zeros((n_instruments, blocks.n_factors)),
        beta_scale=np.ones(n_instruments),
        premium=np.zeros(blocks.n_factors),
        transfer=np.zeros((blocks.n_factors, blocks.n_observed)),
        variance=np.ones(2),
        dof_excess=None,
        clock_slope=np.zeros((n_instruments, 0)),
    )


class FactorHyperparameters(NamedTuple):
    """The priors of what is not selected."""

    premium_sd: float  # of λ and of C
    beta_dof: float  # beta_scale is inverse-gamma, which makes the rows Student-t
    variance_shape: float
    variance_scale: float
    dof_shape: float
    dof_rate: float


class FactorPriors(NamedTuple):
    """The priors of ``FactorParameters``."""

    blocks: FactorBlocks
    direct: SpikeSlab  # over the direct blocks, row by row
    gammas: SpikeSlab  # over all the blocks, row by row, at a beta_scale of 1
    hyper: FactorHyperparameters

    def by_instrument(self, values: np.ndarray) -> np.ndarray:
        """A value for each coefficient of ``gammas``, as (L, column)."""
        return values.reshape(-1, self.blocks.n_columns)


def stack_priors(
    blocks: FactorBlocks,
    equations: dict[str, SpikeSlab],
    delta_scale: Floats,
    clock_sd: Floats,
    hyper: FactorHyperparameters,
) -> FactorPriors:
    """Join the priors of Γα and Γβ, by instrument, and of Γδ, by observed factor.

    ``equations`` holds those that the model has. ``delta_scale`` multiplies the sd of each row of
    Γδ. ``clock_sd`` has the shape of κ, which is always in.
    """
    n_instruments = len(delta_scale)
    equations = {name: equations.get(name, _NO_EQUATION) for name in EQUATIONS}
    sizes = [len(each.log_odds) for each in equations.values()]
    families = np.cumsum([0, *sizes])
    log_odds = np.concatenate([each.log_odds for each in equations.values()])
    log_size = np.zeros((len(EQUATIONS), max(sizes) + 1))
    groups = {}
    for family, (name, each) in enumerate(equations.items()):
        log_size[family, : each.log_size.shape[1]] = each.log_size[0]
        groups[name] = np.where(each.group < 0, ALWAYS_IN, each.group + families[family])

    def table(
        *, beta: np.ndarray, clock: np.ndarray, delta: np.ndarray, alpha: np.ndarray
    ) -> np.ndarray:
        direct = Direct(
            clock=clock,
            delta=np.broadcast_to(delta, (n_instruments, blocks.n_observed)),
            alpha=alpha.reshape(n_instruments, -1),
        )
        return blocks.join(beta.repeat(blocks.n_factors).reshape(n_instruments, -1), direct)

    def prior(columns: slice, n_equations: int) -> SpikeSlab:
        return SpikeSlab(
            group=group[:, columns].ravel(),
            mean=np.zeros(sd[:, columns].size),
            sd=sd[:, columns].ravel(),
            log_odds=log_odds,
            families=families[: n_equations + 1],
            log_size=log_size[:n_equations],
        )

    group = table(**groups, clock=np.full(clock_sd.shape, ALWAYS_IN))
    sd = table(
        beta=equations["beta"].sd,
        clock=clock_sd,
        delta=np.outer(delta_scale, equations["delta"].sd),
        alpha=equations["alpha"].sd,
    )
    return FactorPriors(
        blocks=blocks,
        direct=prior(blocks.direct, BETA_EQUATION),
        gammas=prior(slice(None), len(EQUATIONS)),
        hyper=hyper,
    )


def indicators(theta: FactorParameters) -> Ints:
    """All of them, in the order of ``EQUATIONS``."""
    return np.concatenate([theta.alpha_included, theta.delta_included, theta.beta_included])


def direct_indicators(theta: FactorParameters) -> Ints:
    """Those before Γβ's."""
    return np.concatenate([theta.alpha_included, theta.delta_included])


def set_direct_indicators(theta: FactorParameters, included: Ints) -> None:
    n_alpha = len(theta.alpha_included)
    theta.alpha_included[:] = included[:n_alpha]
    theta.delta_included[:] = included[n_alpha:]


def set_indicators(theta: FactorParameters, included: Ints) -> None:
    n_direct = len(included) - len(theta.beta_included)
    set_direct_indicators(theta, included[:n_direct])
    theta.beta_included[:] = included[n_direct:]


def slabs(priors: FactorPriors, theta: FactorParameters) -> Floats:
    """Every block before selection, as (L, column)."""
    alpha = theta.alpha_slab.reshape(len(theta.beta_slab), -1)
    direct = Direct(clock=theta.clock_slope, delta=theta.delta_slab, alpha=alpha)
    return priors.blocks.join(theta.beta_slab, direct)


def set_direct_slabs(priors: FactorPriors, theta: FactorParameters, slab: Floats) -> None:
    direct = priors.blocks.split_direct(slab)
    theta.clock_slope[:] = direct.clock
    theta.delta_slab[:] = direct.delta
    theta.alpha_slab[:] = direct.alpha.ravel()


def set_slabs(priors: FactorPriors, theta: FactorParameters, slab: Floats) -> None:
    theta.beta_slab[:] = slab[:, priors.blocks.beta]
    set_direct_slabs(priors, theta, slab[:, priors.blocks.direct])


def coefficients_in(priors: FactorPriors, theta: FactorParameters) -> Flags:
    """Whether each entry of :func:`slabs` is included."""
    # ALWAYS_IN picks the 1 at the end.
    included = np.append(indicators(theta), 1)
    return priors.by_instrument(included[priors.gammas.group] == 1)


def rows_in(priors: FactorPriors, theta: FactorParameters) -> Flags:
    """Whether each row of Γβ is included."""
    return coefficients_in(priors, theta)[:, priors.blocks.beta.start]


def loading_sd(priors: FactorPriors, theta: FactorParameters) -> Floats:
    """The prior sd of each row of Γβ, as a column."""
    row_sd = priors.by_instrument(priors.gammas.sd)[:, priors.blocks.beta.start]
    return (row_sd * np.sqrt(theta.beta_scale))[:, None]


def coefficient_sd(priors: FactorPriors, theta: FactorParameters) -> Floats:
    """The prior sd of each entry of :func:`slabs`."""
    sd = priors.by_instrument(priors.gammas.sd).copy()
    sd[:, priors.blocks.beta] = loading_sd(priors, theta)
    return sd


def selected(priors: FactorPriors, theta: FactorParameters) -> FactorDraw:
    """Apply the indicators to the slabs."""
    blocks = priors.blocks
    gamma = slabs(priors, theta) * coefficients_in(priors, theta)
    return FactorDraw(
        gamma_alpha=gamma[:, blocks.alpha.start] if blocks.has_alpha else np.zeros(len(gamma)),
        gamma_beta=gamma[:, blocks.beta],
        premium=theta.premium,
        variance=theta.variance,
        gamma_delta=gamma[:, blocks.delta],
        transfer=theta.transfer,
        dof=None if theta.dof_excess is None else 2 + theta.dof_excess[0],
        clock_slope=theta.clock_slope,
    )
