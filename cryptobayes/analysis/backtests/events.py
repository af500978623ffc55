"""Score a logit's probabilities of the next period's event, beside the base rate."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cryptobayes.analysis.backtests.scoring import MODEL, Scoring, check_next_period
from cryptobayes.analysis.backtests.series import check_lag
from cryptobayes.models.fitting.fit import Fit
from cryptobayes.models.logit.model import Logit

_BINS = 10


def _forecasts(
    fit: Fit[Logit], later: Logit, origins: int, horizons: list[int], rng: np.random.Generator
) -> dict[tuple[str, int], pd.DataFrame]:
    events = later.events
    posterior = fit.posterior
    chance = sum(map(later.chances, later.each_draw(posterior))) / posterior["loglik"].size
    tables = {}
    for name, forecast in ((MODEL, chance), ("base_rate", fit.model.events.mean())):
        table = pd.DataFrame({"forecast": forecast, "observed": events})
        miss = (table["forecast"] - events).abs()
        table = table.assign(log_score=np.log1p(-miss), brier=miss**2)
        tables[name, 1] = table.iloc[len(fit.model.events) :]
    return tables


def reliability(table: pd.DataFrame) -> pd.DataFrame:
    """The mean forecast, the event rate and the count, in each tenth of the forecasts."""
    tenth = np.ceil(_BINS * table["forecast"].rank(method="max", pct=True))
    bins = table.groupby(tenth.to_numpy())
    return bins[["forecast", "observed"]].mean().assign(n=bins.size())


def _summary(table: pd.DataFrame) -> dict[str, float]:
    bins = reliability(table)
    gap = np.average((bins["forecast"] - bins["observed"]).abs(), weights=bins["n"])
    return {**table[["log_score", "brier"]].mean(), "calibration_error": gap}


def _check(model: Logit, horizons: Sequence[int]) -> None:
    check_next_period(model, horizons)
    check_lag(model, horizons)


EVENTS = Scoring(_forecasts, _summary, {"log_score": 1, "brier": -1}, _check)
