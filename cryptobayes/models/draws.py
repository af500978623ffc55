"""Label posterior draws, and summarise them."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from cryptobayes.errors import InputError

type Draw = Mapping[str, np.ndarray]  # each free variable's value

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
DRAW_DIMS = ("chain", "draw")


def by_draw(values: object, posterior: xr.Dataset, **coords: object) -> xr.DataArray:
    """Label values listed chain by chain; ``coords`` names their further dimensions, in order."""
    flat = np.asarray(values)
    leading = {dim: posterior[dim].to_numpy() for dim in DRAW_DIMS}
    shape = (*map(len, leading.values()), *flat.shape[1:])
    return xr.DataArray(flat.reshape(shape), leading | coords, (*leading, *coords))


def summarise(draws: xr.DataArray, quantiles: Sequence[float] = QUANTILES) -> pd.DataFrame:
    """The mean and the quantiles of each element of ``draws``, one row each."""
    quantiles = np.atleast_1d(quantiles).tolist()
    if not all(0 <= q <= 1 for q in quantiles):
        raise InputError(f"Quantiles must lie between 0 and 1, not {quantiles!r}.")
    table = draws.mean(DRAW_DIMS).to_series().to_frame("mean")
    values = np.quantile(draws.to_numpy().reshape(-1, len(table)), quantiles, axis=0)
    return table.assign(**{f"{100 * q:g}%": row for q, row in zip(quantiles, values, strict=True)})
