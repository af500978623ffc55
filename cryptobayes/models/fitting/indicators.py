"""The models that the chains visited, from draws of the indicators."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr

from cryptobayes.arrays import Floats
from cryptobayes.models.draws import DRAW_DIMS
from cryptobayes.models.fitting.evidence import AGAINST, CANNOT_TELL, FOR, bayes_factor, verdicts

LEVELS = ["equation", "term"]
_TERMS_SHOWN = 8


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


def describe_selection(name: str, draws: xr.DataArray, prior: Floats) -> str:
    """The terms of one equation that the data speak for, the likeliest first, and the others."""
    probability = draws.mean(DRAW_DIMS).to_series()
    verdict = verdicts(bayes_factor(probability, prior, draws[..., 0].size))
    found = probability[verdict == FOR].sort_values(ascending=False)
    undecided = probability[verdict == CANNOT_TELL].sort_values(ascending=False)
    parts = [f"evidence for {_listed(found) or 'no term'}"]
    if len(undecided):
        parts.append(f"cannot tell for {_listed(undecided)}")
    if n_against := np.count_nonzero(verdict == AGAINST):
        parts.append(f"evidence against {n_against}")
    return f"{name}: {'; '.join(parts)}"


def _listed(probability: pd.Series) -> str:
    named = [f"{term} {p:.2f}" for term, p in probability.head(_TERMS_SHOWN).items()]
    if len(probability) > len(named):
        named.append(f"and {len(probability) - len(named)} more")
    return ", ".join(named)
