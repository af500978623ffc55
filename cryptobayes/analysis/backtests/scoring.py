"""What a backtest needs to know about one kind of model."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scoringrules
from scipy import fft, stats

from cryptobayes.arrays import Floats
from cryptobayes.errors import InputError

MODEL = "model"


class Scoring(NamedTuple):
    """How to forecast from a fit, and how to sum the forecasts up.

    ``forecasts(fit, later, origins, horizons, rng)`` gives a table for each (forecaster, horizon),
    indexed by the target's date, with ``forecast``, ``observed`` and the scores. ``later`` is the
    fit's model running on past the training window. The forecasts start from its first
    ``origins`` dates from that window's last on. The model's own forecaster is called "model".

    ``summary(table)`` gives the figures of one such table, and ``check(model, horizons)`` raises
    ``InputError`` for a request that cannot be met.
    """

    forecasts: Callable[..., dict[tuple[str, int], pd.DataFrame]]
    summary: Callable[[pd.DataFrame], Mapping[str, float]]
    signs: Mapping[str, int]  # for each score, 1 if more is better and -1 if less is
    check: Callable[[Any, Sequence[int]], None]


def score_draws(draws: Floats, observed: Floats, log_score: Floats | None) -> pd.DataFrame:
    """Score draws (target, draw). Without an exact density, the draws are smoothed into one."""
    lower, median, upper = np.quantile(draws, [0.25, 0.5, 0.75], axis=1)
    n = draws.shape[1]
    if log_score is None:
        # A heavy-tailed kernel, or one outcome beyond the draws would decide the whole score.
        width = (0.5 * (upper - lower) * n**-0.2)[:, None]
        log_score = np.log(stats.t.pdf(observed[:, None], 3, draws, width).mean(axis=1))
    return pd.DataFrame(
        {
            "forecast": median,
            "observed": observed,
            "log_score": log_score,
            "crps": scoringrules.crps_ensemble(observed, draws, estimator="pwm"),
            "pit": ((draws < observed[:, None]).sum(axis=1) + 0.5) / (n + 1),
        }
    )


def diebold_mariano(gains: pd.Series, horizon: int = 1) -> dict[str, float]:
    """Test that the mean of a series of score differences is 0.

    Overlapping forecasts and clustered volatility leave few independent observations, so the
    standard error is itself uncertain. It is estimated from the series' B slowest cosine waves,
    which makes the statistic Student's t with B degrees of freedom. B is small, about √n / 4,
    because one forecaster's lead over another drifts for months; and no wave may be shorter than
    twelve horizons, if one that long fits. Fewer than three horizons of dates give no test.
    """
    values = gains.dropna().to_numpy()
    n = len(values)
    gain = gains.mean()
    if n < 3 * horizon or not np.isfinite(gain) or np.ptp(values) == 0:
        return {"gain": gain, "se": np.nan, "p_value": np.nan}
    n_waves = int(min(max(3, np.sqrt(n) / 4), max(1, n / (6 * horizon))))
    amplitudes = fft.dct(values, norm="ortho")[1 : n_waves + 1]
    se = np.sqrt(np.mean(amplitudes**2) / n)
    return {"gain": gain, "se": se, "p_value": 2 * stats.t.sf(abs(gain), n_waves, scale=se)}


def check_next_period(model: object, horizons: Sequence[int]) -> None:
    """Refuse longer horizons for a model that forecasts only the next period."""
    if list(horizons) != [1]:
        raise InputError(f"{type(model).__name__} is backtested one period ahead: horizons=[1].")
