"""Decide whether chains have converged, with ArviZ's R-hat and effective sample size."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.base import array_stats

MAX_R_HAT = 1.01
MIN_ESS = 400
MAX_COEFFICIENT_R_HAT = 1.05
# At an ESS of 400, a third of well-mixed quantities exceed the R-hat limit by chance.
AIMED_ESS = 2_000
_STUCK_R_HAT = 1.3
_MOST_RERUN_FACTOR = 8
_NAMED_IN_WARNING = 5


def mixing(draws: xr.DataArray, *, binary: bool) -> pd.DataFrame:
    """``r_hat`` and ``ess`` of each element of draws by (chain, draw, ...).

    An element that never moves in any chain has no R-hat, and its ESS is the number of draws.
    Chains stuck at different values, or a NaN, give an infinite R-hat. Ranks add nothing to a
    binary variable, so it gets the plain split R-hat and the ESS of its mean.
    """
    values = draws.to_numpy().reshape(*draws.shape[:2], -1).astype(float).transpose(2, 0, 1)
    spread = np.ptp(values, axis=(1, 2))
    moves = spread > 0
    has_nan = np.isnan(spread)
    r_hat = np.where(has_nan, np.inf, np.nan)
    ess = np.where(has_nan, 0.0, values[0].size)
    if moves.any():
        with np.errstate(divide="ignore", invalid="ignore"):
            ess[moves] = array_stats.ess(values[moves], method="mean" if binary else "bulk")
            if values.shape[1] > 1:
                r_hat[moves] = array_stats.rhat(values[moves], method="split" if binary else "rank")
    return pd.DataFrame({"r_hat": r_hat, "ess": ess}, index=_labels(draws))


def _labels(draws: xr.DataArray) -> list[str]:
    cells = itertools.product(*(draws[dim].to_numpy() for dim in draws.dims[2:]))
    return [
        f"{draws.name}[{', '.join(map(str, cell))}]" if cell else f"{draws.name}" for cell in cells
    ]


def diagnose(
    posterior: xr.Dataset, indicators: Sequence[str], strict: Sequence[str], loose: Sequence[str]
) -> pd.DataFrame:
    """Judge every element of the named variables; ``loose`` ones only on a wider R-hat limit."""
    tables = []
    present = [name for name in strict if name in posterior]
    for name in (*indicators, *present, *loose):
        table = mixing(posterior[name], binary=name in indicators)
        if name in loose:
            failed = table["r_hat"] > MAX_COEFFICIENT_R_HAT
            table["ess"] = np.nan
        else:
            failed = (table["r_hat"] > MAX_R_HAT) | ~(table["ess"] >= MIN_ESS)
        tables.append(table.assign(converged=~failed & (posterior.sizes["chain"] > 1)))
    return pd.concat(tables).rename_axis("quantity")


def shortfall(diagnostics: pd.DataFrame, chains: int, draws: int) -> int:
    """How many times the sweeps would reach the aimed ESS; 1 if that is needless or hopeless."""
    hopeless = chains < 2 or chains * draws < AIMED_ESS or diagnostics["r_hat"].max() > _STUCK_R_HAT
    if hopeless or diagnostics["converged"].all():
        return 1
    needed = np.ceil(AIMED_ESS / diagnostics["ess"].min())
    return int(np.clip(needed, 2, _MOST_RERUN_FACTOR))


def explain_failure(diagnostics: pd.DataFrame, chains: int, sweeps: int) -> str:
    """The text of the warning: the worst quantities, and what to do."""
    if chains < 2:
        return "Convergence cannot be checked on one chain. Refit with chains=4."
    failed = diagnostics[~diagnostics["converged"]].sort_values("r_hat", ascending=False)
    named = [
        _with_figures(row.Index, row.r_hat, row.ess)
        for row in failed.head(_NAMED_IN_WARNING).itertuples()
    ]
    if len(failed) > len(named):
        named.append(f"{len(failed) - len(named)} more in fit.diagnostics")
    advice = f"Refit with more draws, or with sweeps={4 * sweeps}."
    if failed["r_hat"].max() > _STUCK_R_HAT:
        advice += (
            " If chains still disagree this much, they sit in different modes and these results "
            "should not be used: try fewer states or factors."
        )
    return f"The fit has not converged: {'; '.join(named)}. {advice}"


def _with_figures(quantity: str, r_hat: float, ess: float) -> str:
    if np.isnan(ess):
        return f"{quantity} (R-hat {r_hat:.3g})"
    return f"{quantity} (R-hat {r_hat:.3g}, ESS {ess:,.0f})"
