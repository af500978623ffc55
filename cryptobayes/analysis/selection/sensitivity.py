"""How much the inclusion probabilities owe to the prior."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from cryptobayes.analysis.refits import fit_each
from cryptobayes.analysis.selection.comparison import InclusionTable, side_by_side
from cryptobayes.analysis.selection.inclusion import inclusion
from cryptobayes.errors import InputError
from cryptobayes.models.base import check_model


def prior_sensitivity(
    model: Any,
    scales: Sequence[float] = (0.3, 1.0, 3.0),
    rates: Sequence[float] = (0.2, 0.5),
    **options: Any,
) -> InclusionTable:
    """Refit over a grid of priors: a column per (rate, scale), a row per (equation, term).

    A wider slab asks more of a term, so a weak effect's probability falls as the scale grows. A
    conclusion that holds across the table does not come from the prior.

    Parameters
    ----------
    scales
        Multiples of the model's own slab scales, in every equation.
    rates
        Prior inclusion probabilities. Terms that are always in stay so.
    options
        ``seed``, ``cores`` and ``progressbar``, and the settings of :meth:`Model.fit`.
    """
    check_model(model)
    scales, rates = np.atleast_1d(scales).tolist(), np.atleast_1d(rates).tolist()
    grid = list(dict.fromkeys(itertools.product(rates, scales)))
    if not 0 < len(grid) <= 1_000 or not all(0 < rate < 1 for rate in rates):
        raise InputError(
            "Give from 1 to 1,000 pairs of scales and rates, with rates between 0 and 1."
        )
    if not any(equation.candidates for equation in model.equations):
        raise InputError("This model selects nothing, so its priors move no probability.")
    models = [model.with_chances(lambda _, p=rate: p, scale) for rate, scale in grid]
    tables = fit_each(models, inclusion, description="Priors", **options)
    table = side_by_side({key: each["probability"] for key, each in zip(grid, tables, strict=True)})
    return table.rename_axis(columns=["rate", "scale"])
