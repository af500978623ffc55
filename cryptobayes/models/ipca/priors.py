"""The priors of the Bayesian IPCA."""

from dataclasses import dataclass

from cryptobayes.models.encoding import record
from cryptobayes.models.priors import Priors, Selection


@record("IPCAPriors")
@dataclass(frozen=True, kw_only=True)
class IPCAPriors(Priors):
    """Priors of :class:`IPCA`, in units of the returns' standard deviation.

    The slab scales are fixed. One learned freely shrinks when there is no effect, and then
    groups with no effect drift back towards their prior probability.

    Parameters
    ----------
    alpha_slab_sd
        The sd of an included entry of Γα.
    beta_slab_sd, beta_dof
        The scale and the degrees of freedom of an included row of Γβ, which is Student-t because
        real characteristics' loadings differ tenfold in size. Factors have unit variance.
    delta_slab_sd
        The sd of an included entry of Γδ, per standard deviation of its observed factor.
    clock_sd
        The sd of an entry of κ, the slope on a period's length.
    market_sd
        The scale of the constant's row of Γβ, which is always in, and of Γδ and κ.
    premium_sd
        The sd of each factor's mean λ, which is its Sharpe ratio per period, and of its slope C
        on each observed factor.
    variance_shape, variance_scale
        Both noise variances are inverse-gamma.
    dof_shape, dof_rate
        With Student-t tails, the degrees of freedom are 2 plus a gamma variable.
    alpha, beta, delta
        The priors on which groups of characteristics are in Γα and in Γβ, and on which observed
        factors are in Γδ.
    """

    alpha_slab_sd: float = 0.04
    beta_slab_sd: float = 0.03
    beta_dof: float = 2.0
    delta_slab_sd: float = 0.05
    clock_sd: float = 0.1
    market_sd: float = 0.5
    premium_sd: float = 1.0
    variance_shape: float = 1.0
    variance_scale: float = 0.01
    dof_shape: float = 2.0
    dof_rate: float = 0.2
    alpha: Selection = Selection()
    beta: Selection = Selection()
    delta: Selection = Selection()
