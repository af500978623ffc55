"""The models that the chains visited, from draws of the indicators."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr

LEVELS = ["equation", "term"]


def visits(indicators: Mapping[str, xr.DataArray]) -> pd.DataFrame:
    """Whether each (equation, term) is in, a row per draw, from arrays by (chain, draw, term)."""
    tables = {
        name: pd.DataFrame(np.concatenate(draws.to_numpy()) == 1, None, draws["term"].to_numpy())
        for name, draws in indicators.items()
    }
    return pd.concat(tables, axis=1, names=LEVELS)


def median_terms(visited: pd.DataFrame) -> pd.Series:
    """Whether each (equation, term) is in more often than not."""
    return visited.mean() > 0.5


def ranked_models(visited: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """The distinct rows, the most visited first, and each one's share of the draws."""
    models, counts = np.unique(visited.to_numpy(), axis=0, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return pd.DataFrame(models[order], None, visited.columns), counts[order] / len(visited)
