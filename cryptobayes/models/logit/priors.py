"""The priors of the logit."""

from dataclasses import dataclass

from cryptobayes.models.encoding import record
from cryptobayes.models.priors import Priors, Selection


@record("LogitPriors")
@dataclass(frozen=True, kw_only=True)
class LogitPriors(Priors):
    """Priors of :class:`Logit`, in log odds per standard deviation of a term.

    Parameters
    ----------
    intercept_sd, slab_sd, volatility_sd
        The sd of the zero-mean Normal priors on the intercept, on an included covariate, and
        on each own-volatility term.
    selection
        The prior on which covariates are in.
    """

    intercept_sd: float = 5.0
    slab_sd: float = 1.0
    volatility_sd: float = 1.0
    selection: Selection = Selection()
