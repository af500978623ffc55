"""Score any model of a series on its change over each horizon, as an NHPG of levels is scored."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from cryptobayes.analysis.backtests.baselines import Predictive, random_walk, reverting_garch_t
from cryptobayes.analysis.backtests.scoring import MODEL, score_draws
from cryptobayes.analysis.backtests.series import SERIES, check_lag
from cryptobayes.arrays import Floats
from cryptobayes.checks import check_storage
from cryptobayes.errors import InputError
from cryptobayes.models.fitting.fit import Fit
from cryptobayes.models.series_model import SeriesModel

_PATHS = 1_000


def _forecasts(
    fit: Fit, later: SeriesModel, n_origins: int, horizons: list[int], rng: np.random.Generator
) -> dict[tuple[str, int], pd.DataFrame]:
    check_storage(n_origins * _PATHS * (len(horizons) + 3), "The paths between two refits")
    first = len(fit.model.dates) - 1
    origins = np.arange(first, first + n_origins)
    levels = later.sample.response.to_numpy(float)
    changes = np.diff(levels)
    forecasters = {
        MODEL: _predictive(fit, later, origins, horizons, rng),
        "random_walk": random_walk(changes[:first], changes[origins], horizons, _PATHS, rng),
        "garch_t": reverting_garch_t(levels, origins, horizons, _PATHS, rng),
    }
    tables = {}
    for column, h in enumerate(horizons):
        observed = np.append(levels, np.full(h, np.nan))[origins + h] - levels[origins]
        is_scored = np.isfinite(observed)
        if h == 1:
            is_scored &= ~np.isnan(forecasters[MODEL].log_score)
        if not is_scored.any():
            continue
        for name, each in forecasters.items():
            exact = each.log_score[is_scored] if h == 1 else None
            table = score_draws(each.totals[is_scored, column], observed[is_scored], exact)
            tables[name, h] = table.set_axis(later.dates[origins[is_scored] + h])
    return tables


def _predictive(
    fit: Fit, later: SeriesModel, origins: np.ndarray, horizons: list[int], rng: np.random.Generator
) -> Predictive:
    """From each origin, the forecast of the model that ends there."""
    posterior = fit.thinned(_PATHS).posterior
    n_draws = posterior["loglik"].size
    levels: Floats = later.sample.response.to_numpy(float)
    totals = np.full((len(origins), len(horizons), n_draws), np.nan)
    for row, origin in enumerate(origins):
        if np.isfinite(levels[origin]):
            model = later.extended(later.dates[origin])
            forecast = model.simulate_ahead(posterior, horizons[-1], None, rng)
            paths = forecast.draws.to_numpy().reshape(n_draws, -1)
            totals[row] = paths[:, np.array(horizons) - 1].T - levels[origin]
    densities = [
        np.asarray(later.log_densities(draw))[origins + 1] for draw in later.each_draw(posterior)
    ]
    return Predictive(totals, logsumexp(densities, axis=0) - np.log(n_draws))


def _check(model: SeriesModel, horizons: Sequence[int]) -> None:
    check_lag(model, horizons)
    if not model.pymc.observed_RVs[0].dtype.startswith("float"):
        raise InputError(
            f"{type(model).__name__} models whole numbers, whose probabilities cannot be compared "
            "with the baselines' densities. Give the class an attribute scoring = Scoring(...)."
        )


OWN_SERIES = SERIES._replace(forecasts=_forecasts, check=_check)
