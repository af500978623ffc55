"""Which terms are in: posterior inclusion probabilities, and the models that they make up."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from cryptobayes.errors import InputError
from cryptobayes.models.draws import DRAW_DIMS
from cryptobayes.models.fitting.convergence import mixing
from cryptobayes.models.fitting.evidence import bayes_factor, verdicts
from cryptobayes.models.fitting.fit import Fit, check_fit
from cryptobayes.models.fitting.indicators import LEVELS, median_terms, ranked_models, visits

type Source = Fit | xr.DataTree

_COLUMNS = ["probability", "mcse", "prior", "bayes_factor", "evidence", "ess", "r_hat"]


class _Indicators(NamedTuple):
    draws: xr.DataArray  # (chain, draw, term)
    prior: ArrayLike  # each term's inclusion probability; NaN if it is not known
    share: xr.DataArray | None = None  # (chain, draw, term): IPCA's measure of importance


def _indicators(source: Source, var_name: str | None) -> dict[str, _Indicators]:
    """The indicator draws of each equation of a fit, or of one variable of any posterior."""
    if isinstance(source, xr.DataTree) or var_name is not None:
        tree = source.idata if isinstance(source, Fit) else source
        return {str(var_name): _Indicators(_named_draws(tree, var_name), np.nan)}
    check_fit(source)
    chances = {each.name: each.chances for each in source.model.equations}
    return {
        name: _Indicators(draws, chances[name], source.posterior.get(f"{name}_share"))
        for name, draws in source.indicators.items()
    }


def _named_draws(tree: xr.DataTree, var_name: str | None) -> xr.DataArray:
    names = list(tree["posterior"].data_vars) if "posterior" in tree.children else []
    if var_name not in names:
        raise InputError(f"Name the indicator variable with var_name; the posterior has {names}.")
    draws = tree["posterior"].to_dataset()[var_name].transpose(*DRAW_DIMS, ...)
    if not draws.isin([0, 1]).all():
        raise InputError(f"{var_name!r} is not an indicator: it takes values other than 0 and 1.")
    if draws.ndim == 2:
        draws = draws.expand_dims(term=[var_name], axis=-1)
    cells = draws.isel(chain=0, draw=0).to_series().index
    terms = [", ".join(map(str, cell)) for cell in cells] if draws.ndim > 3 else list(cells)
    values = draws.to_numpy().reshape(*draws.shape[:2], -1).astype(int)
    return xr.DataArray(values, {"term": terms}, (*DRAW_DIMS, "term"))


def inclusion(
    source: Source, var_name: str | None = None, *, prior: ArrayLike | None = None
) -> pd.DataFrame:
    """The posterior probability that each term is in its equation.

    Parameters
    ----------
    source
        A fit, or the result of ``pm.sample`` on any model.
    var_name, prior
        For the latter: the indicator variable, and its prior probabilities if Bayes factors are
        wanted.

    Returns
    -------
    pandas.DataFrame
        Indexed by (equation, term); a term that is always in has no row. ``mcse`` is the Monte
        Carlo error of ``probability``. ``bayes_factor`` is the posterior odds over the ``prior``
        odds, and ``evidence`` reads it: "for" from 3, "against" up to a third, and "cannot tell"
        between. Where a term is out, or in, for three draws or fewer, the factor is a bound that
        the true one lies beyond. ``r_hat`` is NaN if the indicator never moved. IPCA adds
        ``share``: the group's mean share of squared Γα, or of the systematic variance.
    """
    if prior is not None and var_name is None:
        raise InputError("A fit knows its own priors; prior goes with var_name.")
    tables = {}
    for name, (draws, chances, share) in _indicators(source, var_name).items():
        table = mixing(draws, binary=True).set_axis(draws["term"].to_numpy())
        p = draws.mean(DRAW_DIMS).to_series()
        table["probability"] = p
        table["prior"] = chances if prior is None else _checked_prior(prior, len(table))
        table["mcse"] = np.sqrt(p * (1 - p) / table["ess"])
        table["bayes_factor"] = bayes_factor(p, table["prior"], draws[..., 0].size)
        table["evidence"] = verdicts(table["bayes_factor"])
        tables[name] = table[_COLUMNS]
        if share is not None:
            tables[name]["share"] = share.mean(DRAW_DIMS).to_numpy()
    if not tables:
        return pd.DataFrame(
            index=pd.MultiIndex.from_tuples([], names=LEVELS), columns=_COLUMNS, dtype=float
        )
    joined = pd.concat(tables, names=LEVELS)
    joined.attrs["draws"] = draws[..., 0].size
    return joined


def _checked_prior(prior: ArrayLike, n: int) -> np.ndarray:
    values = np.ravel(prior)
    if len(values) not in (1, n) or not ((values >= 0) & (values <= 1)).all():
        raise InputError(f"prior must be one probability, or one for each of the {n} terms.")
    return np.broadcast_to(values, n)


def _visits(source: Source, var_name: str | None) -> pd.DataFrame:
    indicators = _indicators(source, var_name)
    if not indicators:
        raise InputError("This fit selects nothing: all its terms are always in.")
    return visits({name: each.draws for name, each in indicators.items()})


def _by_equation(chosen: pd.Series) -> dict[str, list[str]]:
    """The terms that are flagged, from flags by (equation, term)."""
    return {
        name: chosen[name].index[chosen[name]].tolist() for name in chosen.index.unique("equation")
    }


def median_model(source: Source, var_name: str | None = None) -> dict[str, list[str]]:
    """The median-probability model: each equation's candidates that are in more often than not."""
    if not _indicators(source, var_name):
        return {}
    return _by_equation(median_terms(_visits(source, var_name)))


def top_models(source: Source, var_name: str | None = None, *, n: int = 10) -> pd.DataFrame:
    """The ``n`` most visited models: their ``probability``, ``size`` and terms by equation."""
    models, shares = ranked_models(_visits(source, var_name))
    rows = [
        {name: tuple(terms) for name, terms in _by_equation(chosen).items()}
        | {"size": chosen.sum(), "probability": shares[i]}
        for i, chosen in models.head(n).iterrows()
    ]
    return pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1, name="rank"))


def model_size(source: Source, var_name: str | None = None) -> pd.DataFrame:
    """The posterior of the number of selected terms: a row per size, a column per equation."""
    draws = _visits(source, var_name)
    chances = {
        name: pd.Series(np.bincount(draws[name].sum(axis=1), minlength=draws[name].shape[1] + 1))
        for name in draws.columns.unique("equation")
    }
    return (pd.DataFrame(chances).fillna(0) / len(draws)).rename_axis("size", columns="equation")


def joint_inclusion(source: Source, var_name: str | None = None) -> pd.DataFrame:
    """How each pair of an equation's terms is selected together, the clearest stand-ins first.

    Returns
    -------
    pandas.DataFrame
        Indexed by (equation, term, other). ``both`` and ``either`` are probabilities, and
        ``correlation`` is that of the two indicators. Terms that stand in for one another have a
        high ``either``, a low ``both`` and a negative correlation.
    """
    visited = _visits(source, var_name)
    tables = {name: _pairs(visited[name]) for name in visited.columns.unique("equation")}
    return pd.concat(tables, names=[*LEVELS, "other"])


def _pairs(visited: pd.DataFrame) -> pd.DataFrame:
    """The joint inclusion of one equation's terms, from flags by (draw, term)."""
    flags = visited.to_numpy(float)
    terms = visited.columns
    i, j = np.triu_indices(len(terms), 1)
    p = flags.mean(axis=0)
    both = (flags.T @ flags / len(flags))[i, j]
    sd = np.sqrt(np.where((p > 0) & (p < 1), p * (1 - p), np.nan))
    columns = {
        "both": both,
        "either": p[i] + p[j] - both,
        "correlation": (both - p[i] * p[j]) / (sd[i] * sd[j]),
    }
    index = pd.MultiIndex.from_arrays([terms[i], terms[j]])
    return pd.DataFrame(columns, index).sort_values("correlation")
