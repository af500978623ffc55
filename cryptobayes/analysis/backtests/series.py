"""Score a regime model's forecasts of the change in its series: for a price, the log return."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special, stats

from cryptobayes.analysis.backtests.baselines import (
    Predictive,
    garch_t,
    random_walk,
    reverting_garch_t,
)
from cryptobayes.analysis.backtests.scoring import MODEL, Scoring, score_draws
from cryptobayes.checks import check_storage
from cryptobayes.errors import InputError
from cryptobayes.models.fitting.fit import Fit
from cryptobayes.models.nhpg.model import NHPG
from cryptobayes.models.series_model import SeriesModel

LEVELS = (50, 90, 99)
_PATHS = 1_000


def _forecasts(
    fit: Fit[NHPG], later: NHPG, origins: int, horizons: list[int], rng: np.random.Generator
) -> dict[tuple[str, int], pd.DataFrame]:
    check_storage(origins * _PATHS * (len(horizons) + 3), "The paths between two refits")
    first = len(fit.model.dates) - 1
    positions = first + np.arange(origins)
    if later.is_price:
        levels = later.moves.log_price[later.dates].to_numpy()
        changes = later.moves.returns[later.dates].to_numpy()
    else:
        levels = later.y.reindex(later.dates).to_numpy()
        changes = np.diff(levels, prepend=np.nan)
    past = changes[: first + 1]
    following = changes[positions + 1]
    views = {
        MODEL: _predictive(fit, later, positions, horizons, rng),
        "random_walk": random_walk(past, following, horizons, _PATHS, rng),
    }
    if later.is_price:
        views["garch_t"] = garch_t(past, following, horizons, _PATHS, rng)
    else:
        views["garch_t"] = reverting_garch_t(levels, positions, horizons, _PATHS, rng)
    tables = {}
    for column, h in enumerate(horizons):
        ends = np.append(levels[first + h :], [np.nan] * h)[:origins]
        observed = ends - levels[first : first + origins]
        rows = np.flatnonzero(np.isfinite(observed + (views[MODEL].log_score if h == 1 else 0)))
        if not len(rows):
            continue
        for name, view in views.items():
            exact = view.log_score[rows] if h == 1 else None
            table = score_draws(view.totals[rows, column], observed[rows], exact)
            tables[name, h] = table.set_axis(later.dates[first + rows + h])
    return tables


def _predictive(
    fit: Fit[NHPG], later: NHPG, origins: np.ndarray, horizons: list[int], rng: np.random.Generator
) -> Predictive:
    posterior = fit.thinned(_PATHS).posterior
    exogenous = later.term_table.paths_from(origins, horizons[-1], rng)
    continuations = later.continuations(posterior, origins, horizons[-1], exogenous, rng)
    totals, densities = [], []
    for draw, (paths, _) in zip(later.each_draw(posterior), continuations, strict=True):
        if later.response == "log_return":
            paths = paths.cumsum(axis=1)
        else:
            paths = paths - later.design.y[origins, None]
        totals.append(paths[:, np.array(horizons) - 1])
        densities.append(later.log_densities(draw)[origins + 1])
    return Predictive(
        np.stack(totals, axis=-1), special.logsumexp(densities, 0) - np.log(len(totals))
    )


def _summary(table: pd.DataFrame) -> dict[str, float]:
    moved = table[table["observed"] != 0]
    return {
        "log_score": table["log_score"].mean(),
        "crps": table["crps"].mean(),
        **{f"coverage_{x}": ((table["pit"] - 0.5).abs() <= x / 200).mean() for x in LEVELS},
        "pit_distance": stats.kstest(table["pit"], "uniform").statistic,
        "direction": (moved["forecast"] * moved["observed"] > 0).mean(),
    }


def check_lag(model: SeriesModel, horizons: Sequence[int]) -> None:
    """Refuse a model that would be scored with covariates from after its origin."""
    if model.lag == 0 and model.sample.known.shape[1]:
        raise InputError(
            "With lag=0 a date is explained by its own covariates, which no forecast knows. "
            "Backtest a model with lag=1."
        )
    _ = model.sample.period


SERIES = Scoring(_forecasts, _summary, {"log_score": 1, "crps": -1}, check_lag)
