"""What an inclusion probability says, once it is set against its prior."""

import numpy as np
from numpy.typing import ArrayLike

from cryptobayes.arrays import Floats

FOR, AGAINST, CANNOT_TELL = "for", "against", "cannot tell"
# A Bayes factor from a third to 3 is "not worth more than a bare mention" (Kass and Raftery, 1995).
THRESHOLD = 3.0
# What n draws never show may still have a chance of 3 / n, at 95% confidence.
_UNSEEN = 3


def bayes_factor(probability: ArrayLike, prior: ArrayLike, draws: int) -> Floats:
    """The posterior odds over the prior odds, as far as so many ``draws`` can show them.

    Beyond their reach it is a bound. It is NaN where the prior is unknown, or left no doubt.
    """
    reach = min(_UNSEEN / draws, 0.5)
    p = np.clip(np.asarray(probability, float), reach, 1 - reach)
    chance = np.asarray(prior, float)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where((chance > 0) & (chance < 1), p / (1 - p) * (1 - chance) / chance, np.nan)


def verdicts(factors: ArrayLike) -> np.ndarray:
    """FOR, AGAINST or CANNOT_TELL for each Bayes factor; an empty text for NaN."""
    values = np.asarray(factors, float)
    conditions = [values >= THRESHOLD, values <= 1 / THRESHOLD, np.isfinite(values)]
    return np.select(conditions, [FOR, AGAINST, CANNOT_TELL], "")
