"""The priors of the regime-switching regression."""

from dataclasses import dataclass, replace
from typing import Any, Self

from cryptobayes.models.encoding import record
from cryptobayes.models.priors import Priors, Selection

_GENERAL = {
    "intercept_sd": 10.0,
    "mean_slab_sd": 10.0,
    "variance_shape": 1.0,
    "variance_scale": 0.01,
    "transition_intercept_sd": 3.0,
    "volatility_sd": 1.0,
    "scale_sd": 0.15,
    "allow_for_persistence": False,
}
_OF_A_PRICE = {
    "intercept_sd": 0.5,
    "variance_shape": 2.0,
    "variance_scale": 0.2,
    "transition_intercept_sd": 1.5,
    "volatility_sd": 0.5,
}
_OF_RETURNS = {"intercept_sd": 0.15, "drift_sd": 1.0}
_OF_REGIMES = {
    "transition_intercept_sd": 0.3,
    "stay_days": 30.0,
    "volatility_sd": 0.15,
    "scale_sd": 0.08,
}


@record("NHPGPriors", added={"drift_sd": None, "stay_days": None})
@dataclass(frozen=True, kw_only=True)
class NHPGPriors(Priors):
    """Priors of :class:`NHPG`, for the standardised response and standardised terms.

    A field left at None takes the model's default, and ``model.priors`` shows the result. A price
    with own history has defaults of its own, chosen for their forecasts. In each pair below the
    first is that case's, and the second is for any other model.

    Parameters
    ----------
    intercept_sd : 0.15 for log returns or 0.5 for log prices, 10
        The sd of each state's intercept and own lag, in units of that state's σ.
    drift_sd : 1 for log returns, unless ``intercept_sd`` is given
        Replaces that for the intercept: the sd of a state's drift, as a Sharpe ratio per year. It
        keeps a young coin's first rally or slump from being carried into every forecast.
    mean_slab_sd : 1 with own history, else 10
        The same for an included covariate.
    variance_shape, variance_scale : (2, 0.2), (1, 0.01)
        Each state's σ² is inverse-gamma.
    stay_days : 30, unless ``transition_intercept_sd`` is given; none
        Centres the log odds of staying on states that last so many days, and at least 6 periods.
        Without it they are centred on 0, and states of a day or two then act as a second tail.
    transition_intercept_sd, volatility_sd : (0.3, 0.15), (3, 1)
        In the log odds of staying: the sd of the intercept, and of each own-volatility term.
    transition_slab_sd
        The same for an included covariate.
    scale_sd : 0.08, 0.15
        Of the log scale's slope in each own-volatility term. A wide one merges the states.
    scale_slab_sd
        The same for each term of an included candidate.
    allow_for_persistence : False
        For covariates in levels, with ``detrend=False``. It multiplies the transition slab of one
        with autocorrelation ρ by w = sqrt((1 - ρ) / (1 + ρ)), which keeps its effect small, and
        divides its mean slab by w, so that it needs more evidence to enter.
    concentration
        Of the symmetric Dirichlet prior on where a leaver goes, with three states or more.
    dof_shape, dof_rate
        With Student-t tails, the degrees of freedom are 2 plus a gamma variable.
    mean, transition, scale
        The priors on which covariates are in each equation.
    """

    intercept_sd: float | None = None
    drift_sd: float | None = None
    mean_slab_sd: float | None = None
    variance_shape: float | None = None
    variance_scale: float | None = None
    transition_intercept_sd: float | None = None
    stay_days: float | None = None
    volatility_sd: float | None = None
    transition_slab_sd: float = 1.0
    allow_for_persistence: bool | None = None
    scale_sd: float | None = None
    scale_slab_sd: float = 0.15
    concentration: float = 1.0
    dof_shape: float = 2.0
    dof_rate: float = 0.2
    mean: Selection = Selection()
    transition: Selection = Selection()
    scale: Selection = Selection()

    def completed(self, *, response: str, own_history: bool) -> Self:
        """These priors with every None replaced by its default for such a model."""
        defaults: dict[str, Any] = dict(_GENERAL)
        if own_history:
            defaults["mean_slab_sd"] = 1.0
        if own_history and response != "level":
            defaults |= _OF_A_PRICE
        if own_history and response == "log_return" and self.intercept_sd is None:
            defaults |= _OF_RETURNS
        if own_history and response != "level" and self.transition_intercept_sd is None:
            defaults |= _OF_REGIMES
        return replace(self, **{k: v for k, v in defaults.items() if getattr(self, k) is None})
