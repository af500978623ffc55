"""Score a factor model's expected returns for the next period, beside least squares."""

import numpy as np
import pandas as pd

from cryptobayes.analysis.backtests.scoring import MODEL, Scoring, check_next_period
from cryptobayes.models.draws import DRAW_DIMS
from cryptobayes.models.fitting.fit import Fit
from cryptobayes.models.ipca.model import IPCA
from cryptobayes.models.ipca.specification import CONSTANT


def _forecasts(
    fit: Fit[IPCA], later: IPCA, origins: int, horizons: list[int], rng: np.random.Generator
) -> dict[tuple[str, int], pd.DataFrame]:
    panel = later.sample.window(later.dates[later.dates > fit.model.dates[-1]][0])
    slopes = {
        MODEL: fit.posterior["expected_return"].mean(DRAW_DIMS).to_series(),
        "least_squares": fit.model.least_squares().expected_return,
    }
    rows = pd.DataFrame({"asset": np.asarray(panel.assets)}, panel.dates[panel.periods])
    columns = [CONSTANT, *panel.characteristics]
    tables = {}
    for name, slope in slopes.items():
        forecast = panel.instruments @ slope.reindex(columns, fill_value=0)
        error = (panel.returns - forecast) ** 2
        tables[name, 1] = rows.assign(
            forecast=forecast, observed=panel.returns, squared_error=error
        )
    return tables


def _summary(table: pd.DataFrame) -> dict[str, float]:
    ranks = table.groupby("date")[["forecast", "observed"]].rank()
    centred = ranks - ranks.groupby("date").transform("mean")
    product = centred.prod(axis=1).groupby("date").sum()
    squares = (centred**2).groupby("date").sum()
    return {
        "predictive_r2": 1 - table["squared_error"].sum() / (table["observed"] ** 2).sum(),
        "rank_correlation": (product / squares.prod(axis=1) ** 0.5).mean(),
    }


PANEL = Scoring(_forecasts, _summary, {"squared_error": -1}, check_next_period)
