"""What a backtest needs to know about one kind of model."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cryptobayes.analysis.newey_west import newey_west
from cryptobayes.errors import InputError

MODEL = "model"


class Scoring(NamedTuple):
    """How to forecast from a fit, and how to sum the forecasts up.

    ``forecasts(fit, later, origins, horizons, rng)`` gives a table for each (forecaster, horizon),
    indexed by the target's date, with ``forecast``, ``observed`` and the scores. ``later`` is the
    fit's model running on past the training window. The forecasts start from its first
    ``origins`` dates from that window's last on.
    """

    forecasts: Callable[..., dict[tuple[str, int], pd.DataFrame]]
    summary: Callable[[pd.DataFrame], Mapping[str, float]]
    signs: Mapping[str, int]  # for each score, 1 if more is better and -1 if less is
    check: Callable[[Any, Sequence[int]], None]


def diebold_mariano(gains: pd.Series, horizon: int = 1) -> dict[str, float]:
    """Test that the mean of a series of score differences is 0.

    The standard error is Newey and West's, with lags that cover the overlap of the forecasts.
    """
    gains = gains.dropna()
    if len(gains) < 3 or not gains.std() > 0:
        return {"gain": gains.mean(), "se": np.nan, "p_value": np.nan}
    lags = min(horizon - 1 + int(4 * (len(gains) / 100) ** (2 / 9)), len(gains) - 1)
    test = newey_west(gains, None, lags)
    return {"gain": gains.mean(), "se": test.se[0], "p_value": test.p_value[0]}


def check_next_period(model: object, horizons: Sequence[int]) -> None:
    """Refuse longer horizons for a model that forecasts only the next period."""
    if list(horizons) != [1]:
        raise InputError(f"{type(model).__name__} is backtested one period ahead: horizons=[1].")
