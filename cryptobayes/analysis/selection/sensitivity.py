"""How much the inclusion probabilities owe to the prior."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from cryptobayes.analysis.refits import fit_each
from cryptobayes.analysis.selection.comparison import InclusionTable, side_by_side
from cryptobayes.analysis.selection.inclusion import inclusion
from cryptobayes.errors import InputError
from cryptobayes.models.base import Model, check_model


def prior_sensitivity(
    model: Model,
    scales: Sequence[float] = (0.3, 1.0, 3.0),
    rates: Sequence[float] = (0.2, 0.5),
    **options: Any,
) -> InclusionTable:
    """Refit over a grid of priors: a column per (rate, scale), a row per (equation, term).

    A wider slab asks more of a term, so a weak effect's probability falls as the scale grows. A
    conclusion that holds across the table does not come from the prior.

    Parameters
    ----------
    model
        A model that selects terms, and has ``priors``.
    scales
        Multiples of the model's own slab scales, in every equation.
    rates
        Prior inclusion probabilities. Terms that are always in stay so.
    options
        ``seed``, ``cores`` and ``progressbar``, and the settings of :meth:`Model.fit`.

    Returns
    -------
    pandas.DataFrame
        Inclusion probabilities. A column whose fit failed is left out, and ``attrs["failed"]``
        has the reason.

    Examples
    --------
    >>> import cryptobayes as cb
    >>> market = cb.simulate_market(seed=1)
    >>> model = cb.Logit(market.events, market.covariates)
    >>> cb.prior_sensitivity(model, [1, 3], [0.5], seed=1, cores=1, progressbar=False).shape
    (5, 2)
    """
    check_model(model)
    rates = np.atleast_1d(rates).tolist()
    scales = np.atleast_1d(scales).tolist()
    grid = list(dict.fromkeys(itertools.product(rates, scales)))
    if not 0 < len(grid) <= 1_000 or not all(0 < rate < 1 for rate in rates):
        raise InputError(
            "Give from 1 to 1,000 pairs of scales and rates, with rates between 0 and 1."
        )
    if not any(equation.candidates for equation in model.equations):
        raise InputError("This model selects nothing, so its priors move no probability.")
    models = {(rate, scale): _with_priors(model, rate, scale) for rate, scale in grid}
    tables = fit_each(models, inclusion, description="Priors", **options)
    table = side_by_side(tables)
    table = table.rename_axis(columns=["rate", "scale"])
    table.attrs["failed"] = tables.failed
    return table


def _with_priors(model: Model, rate: float, scale: float) -> Model:
    return model.with_chances(lambda equation: rate, scale)
