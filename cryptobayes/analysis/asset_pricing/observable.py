"""Observable factors made from a panel's own assets, and the paper's choice among them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cryptobayes.arrays import Floats
from cryptobayes.checks import check_count
from cryptobayes.data.calendar import DateLike
from cryptobayes.data.panel.panel import Panel
from cryptobayes.errors import InputError
from cryptobayes.models.ipca.classical.least_squares import check_identified
from cryptobayes.models.ipca.model import IPCA
from cryptobayes.models.ipca.problem import Problem

MARKET = "market"
# The market, size, momentum and value.
USUAL = (MARKET, "size", "r21_1", "bm")
# Ranks run from -0.5 to 0.5. The slack keeps a rank of exactly 0.3 in, however it was rounded.
_QUINTILE = 0.3 - 1e-12
_SPANNED = 1e-8


def market_return(panel: Panel) -> pd.Series:
    """Weighted by the caps known before each period, or equally in a period with none."""
    weighted = _mean_return(panel, np.nan_to_num(panel.market_caps).clip(0))
    equal = _mean_return(panel, np.ones(len(panel.returns)))
    return pd.Series(np.where(np.isnan(weighted), equal, weighted), panel.dates, name=MARKET)


def factor_portfolios(panel: Panel) -> pd.DataFrame:
    """The market's return, and each characteristic's top quintile less its bottom one, by date.

    Quintiles are equally weighted and formed before the period. If ties or missing values leave
    one empty, the portfolio is not held and earns 0.
    """
    if not isinstance(panel, Panel):
        raise InputError(f"Pass a Panel, not {type(panel).__name__}.")
    if MARKET in panel.characteristics:
        raise InputError(f"The characteristic {MARKET!r} is named like the market. Rename it.")
    panel = panel.ranked()
    spreads = {
        name: _mean_return(panel, ranks >= _QUINTILE) - _mean_return(panel, ranks <= -_QUINTILE)
        for name, ranks in zip(panel.characteristics, panel.instruments.T[1:], strict=True)
    }
    return pd.DataFrame({MARKET: market_return(panel)} | spreads).fillna(0.0)


def _mean_return(panel: Panel, weights: np.ndarray) -> Floats:
    top, bottom = (np.add.reduceat(weights * x, panel.bounds[:-1]) for x in (panel.returns, 1.0))
    return top / np.where(bottom > 0, bottom, np.nan)


def observable_factors(
    panel: Panel,
    n: int = 11,
    *,
    start: DateLike | None = None,
    end: DateLike | None = None,
    always: Sequence[str] = USUAL,
) -> pd.DataFrame:
    """Choose up to ``n`` of the :func:`factor_portfolios`, for ``IPCA(panel, 0, observed=...)``.

    Those of ``always`` that the panel has come first. Each further one is the portfolio that adds
    most to the instrumented model's total R² from ``start`` to ``end``. Returns are given for all
    the panel's dates, so set ``end`` before any period that is meant to be out of sample.
    """
    check_count(n, "n", 1, 50)
    portfolios = factor_portfolios(panel)
    model = IPCA(panel.ranked(), 0, start=start, end=end)
    names = [MARKET, *model.instruments[1:]]
    for name in always:
        if name not in names and name not in USUAL:
            raise InputError(f"always names {name!r}, which is no portfolio of this panel.")
    problem = model.problem
    check_identified(problem, model)
    series = np.vstack([portfolios.loc[model.dates, names].to_numpy().T, problem.drivers])
    # The constant is the last series, and is chosen first.
    forced = [len(names), *(names.index(name) for name in always if name in names)]
    _, *chosen = _select_forward(problem, series, forced, n + 1)
    return portfolios[[names[i] for i in chosen]]


def _select_forward(problem: Problem, series: Floats, forced: list[int], n: int) -> list[int]:
    """Greedy selection among S ``series``, each of which times Z_t is a block of L regressors.

    This is a pivoted block Cholesky factorisation of X'X. Of its S² blocks, only the diagonal and
    the chosen columns are formed.
    """

    def blocks(others: Floats) -> Floats:
        return np.tensordot(series * others, problem.gram, (1, 2))

    own = blocks(series)
    score = series @ problem.managed.T
    floors = _SPANNED * np.einsum("sii->si", own).min(axis=1)
    columns: dict[int, Floats] = {}
    while len(columns) < n:
        gains = {
            i: score[i] @ np.linalg.solve(own[i], score[i])
            for i in range(len(score))
            if i not in columns and np.linalg.eigvalsh(own[i])[0] > floors[i] > 0
        }
        if not gains:
            break
        best = next((i for i in forced if i in gains), max(gains, key=gains.__getitem__))
        whiten = np.linalg.inv(np.linalg.cholesky(own[best]))
        cross = blocks(series[best]) - sum(each @ each[best].T for each in columns.values())
        column = cross @ whiten.T
        columns[best] = column
        own = own - column @ column.mT
        score = score - column @ (whiten @ score[best])
    return list(columns)
