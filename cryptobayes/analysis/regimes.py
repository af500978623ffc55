"""Which regime each date is in."""

from typing import Literal

import numpy as np
import pandas as pd

from cryptobayes.data.checks import check_choice
from cryptobayes.models.fitting import Fit, check_fit
from cryptobayes.models.nhpg.model import NHPG

type Kind = Literal["predicted", "filtered", "smoothed"]


def regimes(fit: Fit[NHPG], kind: Kind) -> pd.DataFrame:
    """The probability of each state (columns, calmest first) at each modelled date.

    Parameters
    ----------
    kind
        Which values of the series a date's probabilities use: those before it ("predicted"),
        those up to it ("filtered"), or all of them ("smoothed"), which sees the future. All
        three average over parameters that were learned from the whole modelled span.
    """
    check_fit(fit, NHPG)
    check_choice(kind, "kind", ("predicted", "filtered", "smoothed"))
    model, posterior = fit.model, fit.posterior
    total = np.zeros((len(model.dates), model.states))
    for draw in model._each_draw(posterior):
        total += model._state_probabilities(draw, kind)
    states = pd.RangeIndex(model.states, name="state")
    return pd.DataFrame(total / posterior["loglik"].size, model.dates, states)
