"""Does the model reproduce what matters about its data?"""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from cryptobayes.arrays import Floats
from cryptobayes.models.draws import by_draw, summarise
from cryptobayes.models.fitting.fit import Fit, check_fit
from cryptobayes.models.logit.model import Logit
from cryptobayes.models.series_model import SeriesModel
from cryptobayes.seeds import Seed

type Statistic = Callable[[Floats], Floats]


def _standardised(x: Floats) -> Floats:
    centred = x - np.nanmean(x, axis=-1, keepdims=True)
    return centred / np.nanstd(x, axis=-1, keepdims=True)


def _autocorrelation(x: Floats, lags: range) -> Floats:
    z = _standardised(x)
    return np.mean([np.nanmean(z[..., lag:] * z[..., :-lag], axis=-1) for lag in lags], axis=0)


RETURN_STATISTICS: Mapping[str, Statistic] = {
    "sd": lambda x: np.nanstd(x, axis=-1),
    "1% quantile": lambda x: np.nanquantile(x, 0.01, axis=-1),
    "99% quantile": lambda x: np.nanquantile(x, 0.99, axis=-1),
    "skewness": lambda x: np.nanmean(_standardised(x) ** 3, axis=-1),
    "excess kurtosis": lambda x: np.nanmean(_standardised(x) ** 4, axis=-1) - 3,
    "autocorrelation": lambda x: _autocorrelation(x, range(1, 2)),
    "volatility clustering": lambda x: _autocorrelation(np.abs(_standardised(x)), range(1, 6)),
}
EVENT_STATISTICS: Mapping[str, Statistic] = {
    "event rate": lambda x: np.nanmean(x, axis=-1),
    "event clustering": lambda x: _autocorrelation(x, range(1, 6)),
}


def predictive_check(
    fit: Fit[SeriesModel],
    statistics: Mapping[str, Statistic] | None = None,
    *,
    draws: int = 1_000,
    seed: Seed = None,
) -> pd.DataFrame:
    """Set statistics of the data beside those of posterior replications.

    By default these are the tails, skew and volatility clustering of the returns (the mean
    autocorrelation of their size over five lags), or the rate and clustering of a logit's events.
    A model of log prices is checked on their changes.

    Parameters
    ----------
    statistics
        Functions of one series: an array that is NaN on the dates with no value.

    Returns
    -------
    pandas.DataFrame
        The ``observed`` value, the replications' quantiles, and ``p``: the share of them above it.
        A ``p`` near 0 or 1 marks something that the model cannot produce.
    """
    check_fit(fit, SeriesModel)
    model = fit.model
    tree = fit.posterior_predictive(draws, seed=seed)
    statistics = statistics or (EVENT_STATISTICS if isinstance(model, Logit) else RETURN_STATISTICS)

    def evaluated(group: str) -> Floats:
        """The statistics of each series in a group, by (series, statistic)."""
        (values,) = tree[group].to_dataset().values()
        series = values.reindex(date=model.dates).to_numpy().reshape(-1, len(model.dates))
        if getattr(model, "response", "") == "log_price":
            series = np.diff(series)
        with np.errstate(all="ignore"):
            return np.array(
                [np.apply_along_axis(each, -1, series) for each in statistics.values()]
            ).T

    (observed,) = evaluated("observed_data")
    replicated = evaluated("posterior_predictive")
    labelled = by_draw(replicated, tree["posterior"].to_dataset(), statistic=list(statistics))
    table = summarise(labelled, (0.05, 0.5, 0.95)).drop(columns="mean")
    table.insert(0, "observed", observed)
    return table.assign(p=((replicated > observed) + 0.5 * (replicated == observed)).mean(axis=0))
