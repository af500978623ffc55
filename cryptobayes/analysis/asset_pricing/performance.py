"""R² out of sample, against the benchmarks, and among different kinds of asset."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, starmap

import numpy as np
import pandas as pd

from cryptobayes.analysis.asset_pricing.observable import observable_factors
from cryptobayes.analysis.asset_pricing.r_squared import (
    MEASURES,
    by_measure,
    explained_by_period,
    explained_by_row,
    sample_of,
)
from cryptobayes.analysis.asset_pricing.tables import regress, with_intervals
from cryptobayes.analysis.asset_pricing.walk import first_period, walk_forward, walk_static
from cryptobayes.arrays import Floats, Ints
from cryptobayes.data.calendar import DateLike
from cryptobayes.data.panel.panel import Panel
from cryptobayes.errors import InputError
from cryptobayes.models.base import check_model
from cryptobayes.models.ipca.classical.static import StaticPCA, static_pca
from cryptobayes.models.ipca.estimates import FactorFit, each_estimate
from cryptobayes.models.ipca.model import IPCA
from cryptobayes.parallel import run_each

QUARTILES = ["lowest", "second", "third", "highest"]
# Each draw costs a pass over every row.
_QUARTILE_DRAWS = 100


def out_of_sample(
    source: IPCA | FactorFit, start: DateLike | None = None, *, refit_every: int = 1
) -> pd.DataFrame:
    """Total and predictive R², as fractions, with parameters estimated before each period.

    Parameters
    ----------
    source
        A model is refitted by least squares on an expanding window. A fit of either kind is held
        as it is over its panel's later dates, and a Bayesian one gives 90% intervals.
    start
        The first date out of sample. For a fit, by default the one after its last.
    refit_every
        The periods between refits.
    """
    walk = walk_forward(source, start, refit_every)
    shares = walk.explained.sum(axis=-1) / (walk.model.sample.returns**2).sum()
    return with_intervals(shares, pd.Index(MEASURES, name="measure"))


def compare_factor_models(
    model: IPCA,
    start: DateLike,
    *,
    observable: int = 11,
    refit_every: int = 1,
    cores: int | None = None,
    progressbar: bool = True,
) -> pd.DataFrame:
    """The R² of least-squares IPCA and of the paper's benchmarks, in and out of sample.

    The benchmarks are IPCA without alpha, so many instrumented ``observable`` factors with and
    without alpha, and static PCA. The observable factors that are scored out of sample are chosen
    before ``start``. See :func:`out_of_sample`.

    Returns
    -------
    pandas.DataFrame
        Indexed by (model, sample, measure). ``t`` and ``p_value`` test that the model's squared
        errors, summed by period, equal those of IPCA with alpha; a positive ``t`` means larger.
    """
    check_model(model, IPCA)
    if not model.factors:
        raise InputError("The comparison needs a model with latent factors.")
    first = first_period(model.dates, start)
    panel = model.sample
    ipca = replace(model.ready_to_fit(), panel=panel, alpha=True)
    tasks = {}
    for sample, first_scored in {"in": None, "out": first}.items():
        end = None if first_scored is None else model.dates[first_scored - 1]
        observed = observable_factors(panel, observable, end=end)
        rival = IPCA(panel, 0, observed=observed, constant=model.constant)
        for name, each in {"IPCA": ipca, "observable": rival}.items():
            tasks[name, sample] = _explained, each, first_scored, refit_every
            no_alpha = replace(each, alpha=False)
            tasks[f"{name}, no alpha", sample] = _explained, no_alpha, first_scored, refit_every
        tasks["static PCA", sample] = _explained_by_pca, ipca, first_scored, refit_every
    gains = run_each(
        operator.call,
        tasks,
        cores=cores,
        progressbar=progressbar,
        description="Fitting the benchmarks",
    )
    # A model that is compared with itself gets no test, as befits it if IPCA's own fit failed.
    rows = {
        (name, sample): _compare(
            gains[name, sample], gains.get(("IPCA", sample), gains[name, sample]), panel
        )
        for name in dict.fromkeys(name for name, _ in tasks)
        for sample in ("in", "out")
        if (name, sample) in gains
    }
    table = pd.concat(rows, names=["model", "sample", "measure"])
    table.attrs["failed"] = gains.failed
    return table


def _explained(model: IPCA, first: int | None, refit_every: int) -> Floats:
    """By (measure, period): out of sample from period ``first``, or else in sample."""
    if first is None:
        return next(explained_by_period(model.least_squares()))
    return walk_forward(model, model.dates[first], refit_every).explained[0]


def _explained_by_pca(model: IPCA, first: int | None, refit_every: int) -> Floats:
    """The same for static PCA with as many factors."""
    if first is None:
        return next(explained_by_period(static_pca(model.sample, model.factors)))
    return walk_static(model.sample, model.factors, first, refit_every)


def _compare(gains: Floats, benchmark: Floats, panel: Panel) -> pd.DataFrame:
    returns = panel.returns[panel.bounds[-1 - gains.shape[1]] :]
    table = pd.DataFrame({"r_squared": gains.sum(axis=1) / (returns @ returns)}, MEASURES)
    table[["t", "p_value"]] = np.nan
    for measure, loss in zip(MEASURES, benchmark - gains, strict=True):
        if loss.any():
            test = regress(pd.Series(loss), None, panel.calendar)
            table.loc[measure, ["t", "p_value"]] = test.t[0], test.p_value[0]
    return table


def r_squared_by_quartile(
    fit: FactorFit | StaticPCA, characteristics: Sequence[str] | None = None
) -> pd.DataFrame:
    """In-sample R² within each period's quartiles of a characteristic, without a refit.

    Rows that lack the characteristic are in no quartile.

    Returns
    -------
    pandas.DataFrame
        Indexed by (characteristic, quartile, measure), with 90% intervals for a Bayesian fit.
    """
    panel = sample_of(fit).ranked()
    names = [characteristics] if isinstance(characteristics, str) else characteristics
    names = list(names or panel.characteristics)
    columns = _columns(panel, names)
    totals = sum(
        _quartile_members(panel, rows, columns).T @ _squares(panel.returns[rows], fitted)
        for rows, fitted in _fitted_by_period(fit)
    )
    squares, gains = np.hsplit(totals, [1])
    shares = gains / np.where(squares > 0, squares, np.nan)
    levels = ["characteristic", "quartile", "measure"]
    return with_intervals(
        np.hsplit(shares, shares.shape[1] // len(MEASURES)),
        pd.MultiIndex.from_product([names, QUARTILES, MEASURES], names=levels),
    )


def _columns(panel: Panel, names: list[str]) -> Ints:
    for name in names:
        if name not in panel.characteristics:
            raise InputError(
                f"The panel has no {name!r}; it has {', '.join(panel.characteristics)}."
            )
    if not names:
        raise InputError("The panel has no characteristic to sort on.")
    return np.array([panel.characteristics.index(name) for name in names])


def _quartile_members(panel: Panel, rows: slice, columns: Ints) -> Floats:
    """For each of the rows, a flag per characteristic and quartile."""
    quartile = np.digitize(panel.instruments[rows, 1 + columns], [-0.25, 0, 0.25])
    flags = np.eye(len(QUARTILES))[quartile] * panel.known[rows, columns, None]
    return flags.reshape(len(flags), -1)


def _squares(returns: Floats, fitted: Floats) -> Floats:
    """The squared returns, and beside them their fall under each column of ``fitted``."""
    return np.column_stack([returns**2, explained_by_row(returns[:, None], fitted)])


def _fitted_by_period(fit: FactorFit | StaticPCA) -> Iterator[tuple[slice, Floats]]:
    """Each period's rows, and their fitted returns with a column per (estimate, measure)."""
    periods = starmap(slice, pairwise(sample_of(fit).bounds))
    if isinstance(fit, StaticPCA):
        fitted = fit.fitted.T
        yield from ((rows, fitted[rows]) for rows in periods)
        return
    design = fit.model.design
    estimates = each_estimate(fit, draws=_QUARTILE_DRAWS)
    slopes = np.concatenate([by_measure(each.expected, each.slopes) for each in estimates])
    for t, rows in enumerate(periods):
        yield rows, design.table[rows, design.columns] @ slopes[..., t].T
