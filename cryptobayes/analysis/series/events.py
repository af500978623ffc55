"""The logit's tables: how well it replicates the events, threshold by threshold."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import expit

from cryptobayes.analysis.refits import fit_each
from cryptobayes.analysis.selection.comparison import InclusionTable, side_by_side
from cryptobayes.analysis.selection.inclusion import inclusion
from cryptobayes.data.categories import dummies
from cryptobayes.data.frames import checked_frame
from cryptobayes.display import as_html, as_text
from cryptobayes.errors import InputError
from cryptobayes.models.base import check_model
from cryptobayes.models.draws import DRAW_DIMS, summarise
from cryptobayes.models.fitting.fit import Fit, check_fit
from cryptobayes.models.logit.model import Logit
from cryptobayes.parallel.failures import attempt

_ROWS_PER_BATCH = 500


def event_probabilities(
    fit: Fit[Logit], X: pd.DataFrame | None = None, quantiles: Sequence[float] = (0.05, 0.95)
) -> pd.DataFrame:
    """The event's probability, as a mean and quantiles, on each modelled date or for new rows.

    Parameters
    ----------
    X
        Rows of the covariates that explain an event, with any index. No lag is applied, and own
        history and the trailing means are held at their latest values.
    """
    check_fit(fit, Logit)
    model = fit.model
    if X is None:
        design = model.design
        index = model.events.index
    else:
        rows = checked_frame(dummies(X, model.categories), "X", dated=False).reindex(
            columns=model.sample.known.columns
        )
        if not len(rows) or rows.isna().any(axis=None):
            raise InputError(
                f"X must have rows with a value for each of {', '.join(rows.columns)}."
            )
        design = model.design_for(rows.to_numpy())
        index = rows.index
    coefficients = model.equations[0].standardised(fit.posterior).to_numpy()
    tables = [
        summarise(xr.DataArray(expit(coefficients @ batch.T), dims=(*DRAW_DIMS, "row")), quantiles)
        for batch in np.array_split(design, 1 + len(design) // _ROWS_PER_BATCH)
    ]
    return pd.concat(tables).set_axis(index)


def replication_error(fit: Fit[Logit]) -> pd.Series:
    """The share of dates on which a replicated series differs from the real one, on average.

    It falls as events get rarer, whatever the covariates do, so it comes beside the error of a
    model with none: 2p(1 - p) at the event rate p.
    """
    error = np.abs(event_probabilities(fit, quantiles=())["mean"] - fit.model.events).mean()
    rate = fit.model.events.mean()
    return pd.Series({"event_rate": rate, "error": error, "no_covariates": 2 * rate * (1 - rate)})


class Thresholds(NamedTuple):
    """The logit at several thresholds."""

    errors: pd.DataFrame  # a row per threshold; see replication_error
    inclusion: InclusionTable  # a column per threshold

    @property
    def failed(self) -> dict[float, str]:
        """The reason for each threshold that could not be fitted."""
        return self.errors.attrs["failed"]

    def _parts(self) -> tuple[list[str], dict[str, pd.DataFrame]]:
        tables = {"Replication error": self.errors, "Inclusion": pd.DataFrame(self.inclusion)}
        return [f"The logit at {len(self.errors)} thresholds"], tables

    def __repr__(self) -> str:
        return as_text(*self._parts())

    def _repr_html_(self) -> str:
        return as_html(*self._parts())


def logit_thresholds(
    model: Logit, thresholds: Sequence[float] = (0.0, 0.01, 0.02, 0.03, 0.04, 0.05), **options: Any
) -> Thresholds:
    """Refit a logit made from prices at each threshold.

    Parameters
    ----------
    model
        From ``Logit.from_prices``.
    thresholds
        The returns that count as an event; 0.04 is 4%.
    options
        ``seed``, ``cores`` and ``progressbar``, and the settings of :meth:`Model.fit`.

    Returns
    -------
    Thresholds
        The replication ``errors`` and the ``inclusion`` probabilities. A threshold that cannot be
        fitted, such as one that no return reaches, is left out, and ``failed`` has the reason.

    Examples
    --------
    >>> import cryptobayes as cb
    >>> market = cb.simulate_market(seed=1)
    >>> model = cb.Logit.from_prices(market.price, market.covariates)
    >>> result = cb.logit_thresholds(model, [0.02], seed=1, draws=400, progressbar=False)
    >>> list(result.errors)
    ['event_rate', 'error', 'no_covariates']
    """
    check_model(model, Logit)
    thresholds = np.atleast_1d(thresholds).tolist()
    if model.threshold is None or not 0 < len(thresholds) <= 1_000:
        raise InputError("This needs a model from Logit.from_prices, and 1 to 1,000 thresholds.")
    models = {threshold: attempt(model.varied, threshold=threshold) for threshold in thresholds}
    options.setdefault("draws", 2_000)
    results = fit_each(models, _tables, description="Thresholds", **options)
    errors = pd.DataFrame({threshold: error for threshold, (error, _) in results.items()})
    errors = errors.T.rename_axis("threshold")
    errors.attrs["failed"] = results.failed
    chances = side_by_side({threshold: each for threshold, (_, each) in results.items()})
    return Thresholds(errors, chances.rename_axis(columns="threshold"))


def _tables(fit: Fit[Logit]) -> tuple[pd.Series, pd.DataFrame]:
    return replication_error(fit), inclusion(fit)
