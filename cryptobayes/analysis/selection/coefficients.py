"""How large each effect is."""

import numpy as np
import pandas as pd
import xarray as xr

from cryptobayes.errors import InputError
from cryptobayes.models.equation import Equation
from cryptobayes.models.fitting.fit import Fit, check_fit


def coefficients(fit: Fit, prob: float = 0.9) -> pd.DataFrame:
    """Posterior means and central intervals of the coefficients, in the user's units.

    A logit's or a transition's coefficient is in log odds per unit of its term, and the NHPG
    mean's in the response's units. IPCA's are the normalised Γα and Γβ, per unit of rank.

    Returns
    -------
    pandas.DataFrame
        Indexed by (equation, term), and by any ``state``, ``factor`` or ``instrument``.
        ``mean``, ``lower`` and ``upper`` average over models, so they count the draws in which the
        term is out. The ``*_if_included`` columns do not, and are NaN if it is never in.
    """
    check_fit(fit)
    if not 0 < prob < 1:
        raise InputError(f"prob must lie between 0 and 1, not {prob!r}.")
    rows = [row for each in fit.model.equations for row in _rows(each, fit.posterior, prob)]
    table = pd.DataFrame(rows, dtype=object)
    levels = [
        name for name in ("equation", "term", "state", "factor", "instrument") if name in table
    ]
    return table.fillna(dict.fromkeys(levels, "")).set_index(levels).astype(float)


def _rows(equation: Equation, posterior: xr.Dataset, prob: float) -> list[dict[str, object]]:
    draws = posterior[f"{equation.name}_coefficient"].transpose(
        equation.term_dim, ..., "chain", "draw"
    )
    is_in = equation.is_in(posterior).to_numpy()
    values = draws.to_numpy()
    further_dims = draws.dims[1:-2]  # such as the state or the factor
    rows = []
    for term, *positions in np.ndindex(values.shape[:-2]):
        cell = values[term, *positions]
        included = is_in[..., term]
        labels = zip(further_dims, positions, strict=True)
        rows.append(
            {"equation": equation.name, "term": equation.terms[term]}
            | {str(dim): draws[dim].item(position) for dim, position in labels}
            | {"probability": included.mean()}
            | _interval(cell, prob, "")
            | _interval(cell[included], prob, "_if_included")
        )
    return rows


def _interval(values: np.ndarray, prob: float, suffix: str) -> dict[str, object]:
    names = [f"mean{suffix}", f"lower{suffix}", f"upper{suffix}"]
    if not values.size:
        return dict.fromkeys(names, np.nan)
    lower, upper = np.quantile(values, [0.5 - prob / 2, 0.5 + prob / 2])
    return dict(zip(names, [values.mean(), lower, upper], strict=True))
