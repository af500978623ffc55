"""Bootstrap p-values beside inclusion probabilities, by number of factors and over time."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cryptobayes.analysis.asset_pricing.bootstrap import (
    MAX_DRAWS,
    OVERALL,
    bootstrap_test,
    tested_entries,
)
from cryptobayes.analysis.asset_pricing.structure import importance, mispricing
from cryptobayes.analysis.asset_pricing.tables import windows
from cryptobayes.analysis.refits import quiet_fit, warn_of_unconverged
from cryptobayes.analysis.selection.inclusion import inclusion
from cryptobayes.checks import check_choice, check_count
from cryptobayes.errors import InputError
from cryptobayes.models.base import check_model
from cryptobayes.models.ipca.model import IPCA
from cryptobayes.parallel import run_each
from cryptobayes.parallel.failures import Failure, attempt
from cryptobayes.seeds import Seed, generator

type Posterior = bool | Mapping[str, Any]

MAX_MODELS = 2_000


class _Request(NamedTuple):
    equations: str | Sequence[str] | None
    by: Any
    draws: int
    posterior: Posterior


def significance(
    model: IPCA,
    equations: str | Sequence[str] | None = None,
    by: str = "group",
    *,
    factors: Iterable[int] | None = None,
    draws: int = 1000,
    posterior: Posterior = True,
    seed: Seed = None,
    cores: int | None = None,
    progressbar: bool = True,
) -> pd.DataFrame:
    """Test every group both ways, for each number of latent factors.

    Parameters
    ----------
    equations
        Any of "alpha", "beta" and "delta"; by default all that the model has.
    by, draws
        As in :func:`bootstrap_test`, by "group" or by "characteristic".
    factors
        The numbers of factors; by default 1 up to the model's.
    posterior
        Whether to fit the Bayesian model too, or the arguments for its ``fit``.

    Returns
    -------
    pandas.DataFrame
        Indexed by (factors, equation, term): the ``p_value``, the inclusion ``probability``, the
        term's :func:`importance` as ``share``, the ``statistic`` and quantiles of its draws.
        The probability of ("alpha", "(all)") is that of any :func:`mispricing`.
    """
    check_model(model, IPCA)
    factors = range(min(1, model.factors), model.factors + 1) if factors is None else factors
    counts = list(islice(factors, MAX_MODELS)) if isinstance(factors, Iterable) else []
    if not counts:
        raise InputError(f"factors must list numbers of factors, not {factors!r}.")
    model = model.ready_to_fit()
    models = {k: replace(model, factors=k) for k in counts}
    request = _Request(equations, by, draws, posterior)
    return _test_all(models, "factors", request, seed, cores, progressbar)


def rolling_significance(
    model: IPCA,
    equations: str | Sequence[str] | None = None,
    by: str = "group",
    *,
    days: int = 730,
    step: int = 30,
    draws: int = 200,
    posterior: Posterior = True,
    seed: Seed = None,
    cores: int | None = None,
    progressbar: bool = True,
) -> pd.DataFrame:
    """:func:`significance` in rolling windows of ``days``, which end ``step`` days apart.

    Returns
    -------
    pandas.DataFrame
        Indexed by (date, equation, term), where the date is the window's last.
    """
    check_model(model, IPCA)
    spans = windows(model.dates, model.panel.schedule, days, step)
    check_count(len(spans), "The number of windows", 1, MAX_MODELS)
    models = {dates[-1]: attempt(model.window, dates[0], dates[-1]) for dates in spans}
    request = _Request(equations, by, draws, posterior)
    return _test_all(models, "date", request, seed, cores, progressbar)


def _test_all(
    models: Mapping[Any, IPCA | Failure],
    level: str,
    request: _Request,
    seed: Seed,
    cores: int | None,
    progressbar: bool,
) -> pd.DataFrame:
    check_choice(request.by, "by", ("group", "characteristic"))
    check_count(request.draws, "draws", 1, MAX_DRAWS)
    if not isinstance(request.posterior, bool | Mapping):
        raise InputError("posterior must be True, False or a dict of arguments for fit().")
    tasks: dict[Any, Any] = dict(models)
    for (name, model), rng in zip(models.items(), generator(seed).spawn(len(models)), strict=True):
        if isinstance(model, Failure):
            continue
        if request.posterior is not False:
            model.check_bayesian()
        for equation in _equations(model, request):
            tested_entries(model, equation, request.by)
        tasks[name] = (model, request, rng)
    results = run_each(_test, tasks, cores=cores, progressbar=progressbar, description="Testing")
    warn_of_unconverged({name: converged for name, (_, converged) in results.items()})
    table = pd.concat({name: each for name, (each, _) in results.items()}, names=[level])
    table.attrs["failed"] = results.failed
    return table


def _equations(model: IPCA, request: _Request) -> Sequence[str]:
    if isinstance(request.equations, str):
        return [request.equations]
    return request.equations or [each.name for each in model.equations]


def _test(model: IPCA, request: _Request, rng: np.random.Generator) -> tuple[pd.DataFrame, bool]:
    """One model's table, and whether its Bayesian fit, if any, converged."""
    # A copy, so that each model's statistics are freed once it is done.
    model = replace(model, select=request.by)
    quiet: dict[str, Any] = {"seed": rng, "cores": 1, "progressbar": False}
    classic = model.least_squares()
    tests = {
        name: bootstrap_test(classic, name, request.by, draws=request.draws, **quiet).table
        for name in _equations(model, request)
    }
    table = pd.concat(tests, names=["equation"])
    table["share"] = importance(classic, request.by)["estimate"]
    first = ["p_value", "share"]
    converged = True
    if request.posterior is not False:
        settings = {} if request.posterior is True else dict(request.posterior)
        fit = quiet_fit(model, **quiet | settings)
        table["probability"] = inclusion(fit)["probability"]
        converged = fit.converged
        if "alpha" in tests:
            table.loc[("alpha", OVERALL), "probability"] = mispricing(fit)["probability"]
        first.insert(1, "probability")
    return table[first + [name for name in table if name not in first]], converged
