"""The models that the chains visited, from draws of the indicators."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
import xarray as xr

LEVELS = ["equation", "term"]
_TERMS_SHOWN = 12


def visits(indicators: Mapping[str, xr.DataArray]) -> pd.DataFrame:
    """Whether each (equation, term) is in, a row per draw, from arrays by (chain, draw, term)."""
    tables = {
        name: pd.DataFrame(np.concatenate(draws.to_numpy()) == 1, columns=draws["term"].to_numpy())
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
    return pd.DataFrame(models[order], columns=visited.columns), counts[order] / len(visited)


def describe_selection(indicators: Mapping[str, xr.DataArray]) -> Iterator[str]:
    """For each equation, the terms of the median-probability model, the likeliest first."""
    for name, draws in indicators.items():
        visited = visits({name: draws})[name]
        chances = visited.mean()[median_terms(visited)].sort_values(ascending=False)
        named = [f"{term} {p:.2f}" for term, p in chances.head(_TERMS_SHOWN).items()]
        if len(chances) > len(named):
            named.append(f"and {len(chances) - len(named)} more")
        yield f"{name}, more likely in than out: {', '.join(named) or 'none'}"
