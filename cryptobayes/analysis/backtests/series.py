"""Score a regime model's forecasts of the change in its series: for a price, the log return."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import scoringrules
from scipy import special, stats

from cryptobayes.analysis.backtests.baselines import Predictive, garch_t, random_walk
from cryptobayes.analysis.backtests.scoring import MODEL, Scoring
from cryptobayes.arrays import Floats
from cryptobayes.checks import check_storage
from cryptobayes.data.covariate_process import CovariateProcess
from cryptobayes.errors import InputError
from cryptobayes.models.fitting.fit import Fit
from cryptobayes.models.nhpg.model import NHPG
from cryptobayes.models.series_model import SeriesModel

LEVELS = (50, 90, 99)
_PATHS = 1_000


def _forecasts(
    fit: Fit[NHPG], later: NHPG, origins: int, horizons: list[int], rng: np.random.Generator
) -> dict[tuple[str, int], pd.DataFrame]:
    first = len(fit.model.dates) - 1
    levels = (later.moves.log_price if later.is_price else later.y).reindex(later.dates).to_numpy()
    if later.is_price:
        changes = later.moves.returns[later.dates].to_numpy()
    else:
        changes = np.diff(levels, prepend=np.nan)
    past = changes[: first + 1]
    following = changes[first + 1 : first + 1 + origins]
    check_storage(origins * _PATHS * (len(horizons) + 3), "The paths between two refits")
    views = {
        MODEL: _predictive(fit, later, first + np.arange(origins), horizons, rng),
        "random_walk": random_walk(past, following, horizons, _PATHS, rng),
        "garch_t": _garch(later, levels, changes, first, origins, horizons, rng),
    }
    tables = {}
    for column, h in enumerate(horizons):
        ends = np.append(levels[first + h :], [np.nan] * h)[:origins]
        observed = ends - levels[first : first + origins]
        rows = np.flatnonzero(np.isfinite(observed + (views[MODEL].log_score if h == 1 else 0)))
        if not len(rows):
            continue
        for name, view in views.items():
            exact = view.log_score[rows] if h == 1 else None
            table = _score(view.totals[rows, column], observed[rows], exact)
            tables[name, h] = table.set_axis(later.dates[first + rows + h])
    return tables


def _garch(
    model: NHPG,
    levels: Floats,
    changes: Floats,
    first: int,
    origins: int,
    horizons: list[int],
    rng: np.random.Generator,
) -> Predictive:
    """GARCH on the changes of a price. Any other series may revert, so it gets an AR(1) mean."""
    last = np.append(np.nan, levels[:-1])
    pull = 0.0
    if not model.is_price:
        known = np.flatnonzero(np.isfinite(changes[: first + 1]))
        pull = np.clip(np.polyfit(last[known], changes[known], 1)[0], -2, 0)
        changes = changes - pull * last
    past = changes[: first + 1]
    following = changes[first + 1 : first + 1 + origins]
    view = garch_t(past, following, horizons, _PATHS, rng, persistence=1 + pull)
    reversion = np.outer(levels[first : first + origins], (1 + pull) ** np.array(horizons) - 1)
    return view._replace(totals=view.totals + reversion[..., None])


def _predictive(
    fit: Fit[NHPG], later: NHPG, origins: np.ndarray, horizons: list[int], rng: np.random.Generator
) -> Predictive:
    posterior = fit.thinned(_PATHS).posterior
    process = CovariateProcess.measure(fit.model.sample.known)
    recent = later.sample.recent(origins)
    totals, densities = [], []
    for draw in later.each_draw(posterior):
        covariates = process.paths(recent, later.lag, horizons[-1], rng)
        paths, _ = later.continue_from(draw, origins, covariates, rng)
        if later.response == "log_return":
            paths = paths.cumsum(axis=1)
        else:
            paths = paths - later.design.y[origins, None]
        totals.append(paths[:, np.array(horizons) - 1])
        densities.append(later.log_densities(draw)[origins + 1])
    return Predictive(
        np.stack(totals, axis=-1), special.logsumexp(densities, 0) - np.log(len(totals))
    )


def _score(draws: Floats, observed: Floats, log_score: Floats | None) -> pd.DataFrame:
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
