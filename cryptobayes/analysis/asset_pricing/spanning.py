"""What the latent factors are: regressions between them and other portfolios."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from cryptobayes.analysis.asset_pricing.observable import MARKET, market_return
from cryptobayes.analysis.asset_pricing.structure import check_latent
from cryptobayes.analysis.asset_pricing.tables import regress, windows, with_intervals
from cryptobayes.arrays import Floats
from cryptobayes.checks import label
from cryptobayes.data.calendar import Calendar
from cryptobayes.data.panel.observed import checked_factors, covered, per_period
from cryptobayes.errors import InputError
from cryptobayes.models.ipca.classical.least_squares import check_independent
from cryptobayes.models.ipca.estimates import FactorFit, each_estimate
from cryptobayes.seeds import Seed, generator

INTERCEPT, ADJUSTED = "intercept", "adjusted R²"


def managed_portfolios(fit: FactorFit, *, seed: Seed = 0) -> pd.DataFrame:
    """How each latent factor relates to the market and to each portfolio Z_t'r_t / N_t.

    Returns
    -------
    pandas.DataFrame
        Indexed by (measure, portfolio, factor), with 90% intervals for a Bayesian fit.
        "marginal R²" is the portfolio's R² on that factor alone, and "coefficient" its slope
        on all the factors together, with every series standardised.
    """
    check_latent(fit)
    model = fit.model
    managed = model.problem.managed / np.diff(model.sample.bounds)
    portfolios = _standardised(np.vstack([market_return(model.sample), managed]))

    def measures(factors: Floats) -> Floats:
        scores = _standardised(factors)
        return np.array([(portfolios @ scores.T) ** 2, portfolios @ np.linalg.pinv(scores)])

    levels = [["marginal R²", "coefficient"], [MARKET, *model.instruments], range(model.factors)]
    index = pd.MultiIndex.from_product(levels, names=["measure", "portfolio", "factor"])
    estimates = each_estimate(fit, generator(seed))
    return with_intervals((measures(each.factors) for each in estimates), index)


def _standardised(series: Floats) -> Floats:
    """Rows with zero mean and unit length."""
    centred = series - series.mean(axis=1, keepdims=True)
    size = np.linalg.norm(centred, axis=1, keepdims=True)
    return centred / np.where(size > 0, size, np.inf)


def spanning(fit: FactorFit, factors: pd.DataFrame, *, seed: Seed = 0) -> pd.DataFrame:
    """Regress each latent factor on other ``factors``, such as :func:`read_equity_factors` gives.

    Days on which their market is closed are not rows of the regression. The latent factor's
    returns on them are added to the next trading day's, so both sides span the same time.
    Over longer periods, daily factors are compounded.

    Returns
    -------
    pandas.DataFrame
        Indexed by (factor, term), where the last term is "adjusted R²". ``t`` and ``p_value`` are
        Newey-West's. A Bayesian fit takes those from its mean path, and adds 90% intervals that
        show what the uncertainty about the path alone does to each estimate.
    """
    paths, X = _aligned(fit, factors, seed)
    design = np.column_stack([np.ones(len(X)), X])
    tests = _tests(paths.mean(axis=0), X, fit.model.panel.calendar)
    slopes = paths @ np.linalg.pinv(design).T
    noise = ((paths - slopes @ design.T) ** 2).sum(axis=-1) / (len(X) - design.shape[1])
    variance = paths.var(axis=-1, ddof=1)
    adjusted = 1 - noise / np.where(variance > 0, variance, np.nan)
    levels = [range(fit.model.factors), [INTERCEPT, *X, ADJUSTED]]
    index = pd.MultiIndex.from_product(levels, names=["factor", "term"])
    table = with_intervals(
        np.concatenate([slopes, np.nan_to_num(adjusted)[..., None]], axis=-1), index
    )
    return table.join(tests[["t", "p_value"]])


def rolling_spanning(
    fit: FactorFit, factors: pd.DataFrame, *, days: int = 730, step: int = 7
) -> pd.DataFrame:
    """The regressions of :func:`spanning` in windows of ``days``, which end ``step`` days apart.

    The latent factors are the whole sample's, so that each keeps its meaning. The table describes
    the past, and could not have been known on its dates.

    Returns
    -------
    pandas.DataFrame
        ``estimate``, ``t`` and ``p_value`` by (date, factor, term); the date is the window's last.
    """
    paths, X = _aligned(fit, factors, 0)
    mean = paths.mean(axis=0)
    panel = fit.model.panel
    tables = {
        dates[-1]: _tests(mean[:, X.index.isin(dates)], X.loc[dates], panel.calendar)
        for dates in windows(X.index, panel.schedule, days, step)
    }
    return pd.concat(tables, names=["date"])


def _aligned(fit: FactorFit, factors: pd.DataFrame, seed: Seed) -> tuple[Floats, pd.DataFrame]:
    """The latent factors by (estimate, factor, trading period), and the others by that period."""
    check_latent(fit)
    model = fit.model
    table = checked_factors(factors, "factors")
    for name in (INTERCEPT, ADJUSTED):
        if name in table:
            raise InputError(f"The factor {name!r} is named like a row of the table. Rename it.")
    dates = covered(table, model.panel.schedule, model.dates)
    if dates.empty:
        raise InputError(
            f"factors runs from {label(table.index[0])} to {label(table.index[-1])}, and must "
            f"cover some periods from {label(model.dates[0])} to {label(model.dates[-1])}."
        )
    X = per_period(table, model.panel.schedule, dates, "factors").dropna()
    design = np.column_stack([np.ones(len(X)), X])
    check_independent(design.T @ design, [INTERCEPT, *X], "factors")
    edges = np.append(model.dates.get_loc(dates[0]), model.dates.get_indexer(X.index) + 1)
    paths = np.array([each.factors[:, : edges[-1]] for each in each_estimate(fit, generator(seed))])
    return np.add.reduceat(paths, edges[:-1], axis=-1), X


def _tests(paths: Iterable[Floats], X: pd.DataFrame, calendar: Calendar) -> pd.DataFrame:
    tables = {}
    for k, path in enumerate(paths):
        result = regress(pd.Series(path, X.index), X, calendar)
        columns = {"estimate": result.estimate, "t": result.t, "p_value": result.p_value}
        tables[k] = pd.DataFrame(columns, [INTERCEPT, *X])
    return pd.concat(tables, names=["factor", "term"])
