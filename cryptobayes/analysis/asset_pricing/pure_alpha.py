"""The portfolio that holds estimated mispricing and no estimated factor exposure."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from cryptobayes.analysis.asset_pricing.observable import (
    MARKET,
    USUAL,
    market_return,
    observable_factors,
)
from cryptobayes.analysis.asset_pricing.tables import INTERVAL, regress
from cryptobayes.analysis.asset_pricing.walk import Walk, walk_forward
from cryptobayes.arrays import Floats
from cryptobayes.checks import check_amount
from cryptobayes.data.calendar import Calendar, DateLike
from cryptobayes.data.panel.cross_sections import FIRST_DAY_RETURN, USUAL_VOLUME
from cryptobayes.data.panel.observed import checked_factors, per_period
from cryptobayes.display import Summarised
from cryptobayes.errors import InputError
from cryptobayes.models.ipca.estimates import FactorFit, check_factor_fit
from cryptobayes.models.ipca.model import IPCA

VARIANTS = ["paper", "after costs", "skip a day", "liquid only", "liquid, after costs"]
_RANK_TOLERANCE = 1e-10
# Two sets of positions are kept: in all the assets, and in the liquid ones.
_ALL, _LIQUID = range(2)
_POSITIONS_OF_VARIANTS = [_ALL, _ALL, _ALL, _LIQUID, _LIQUID]


class _Trades(NamedTuple):
    """Each by (variant, estimate), after any axis of periods. The mean estimate comes first."""

    returns: Floats
    gross: Floats
    traded: Floats


@dataclass(frozen=True, eq=False, repr=False)
class PureAlpha(Summarised):
    """A pure-alpha portfolio's record out of sample. Nothing is annualised.

    Attributes
    ----------
    returns
        By date and variant.
    table
        By variant: the ``mean``, ``sd`` and ``sharpe`` ratio per period; the Newey-West ``t`` of
        the mean; the mean ``gross`` position; ``turnover``, the amount traded per period over it;
        and each risk model's alpha and its t. For a Bayesian fit, ``sharpe_lower`` and
        ``sharpe_upper`` span 90% of the portfolios of single draws of Γα, on the same returns.
    """

    returns: pd.DataFrame
    table: pd.DataFrame

    def describe(self) -> list[str]:
        return [f"Pure-alpha portfolio, {len(self.returns):,} periods out of sample"]

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {"Per period, not annualised": self.table.T}


def pure_alpha(
    source: IPCA | FactorFit,
    start: DateLike | None = None,
    *,
    cost: float = 0.005,
    liquid: float = 1e6,
    risk_factors: pd.DataFrame | None = None,
    refit_every: int = 1,
) -> PureAlpha:
    """Hold the weights Z (Z'Z)⁻¹ Γα, with Γα estimated before each period.

    Weights go to every asset eligible at the time, and one whose return never comes earns 0.

    Parameters
    ----------
    source, start, refit_every
        As in :func:`out_of_sample`. A Bayesian fit trades its posterior mean.
    cost
        Paid on each unit bought or sold, in the variants "after costs".
    liquid
        The liquid variants keep the positions in assets whose median daily volume over the last
        30 days reached this, and hedge their betas among them. Without such assets they are NaN.
    risk_factors
        Dated factor returns to adjust for, besides the market. By default they are the market,
        size, momentum and value portfolios, and the 11 :func:`observable_factors` chosen before
        ``start``.
    """
    check_amount(cost, "cost")
    check_amount(liquid, "liquid")
    if not isinstance(source, IPCA):
        check_factor_fit(source)
    model = source if isinstance(source, IPCA) else source.model
    if not model.alpha:
        raise InputError("A pure-alpha portfolio needs a model with alpha=True.")
    if model.panel.contents.scaled:
        raise InputError(
            'A portfolio needs raw simple returns, and this panel has returns="scaled".'
        )
    if model.panel.returns.min() < -1:
        raise InputError(
            "A portfolio needs raw simple returns, and this panel has one below -100%."
        )
    given = None if risk_factors is None else checked_factors(risk_factors, "risk_factors")
    walk = walk_forward(source, start, refit_every)
    risks = _risk_models(model, walk.model, given)
    trades = _Trades(*np.stack(list(_trade(walk, cost, liquid)), axis=1))
    returns = pd.DataFrame(
        trades.returns[..., 0], walk.model.dates, pd.Index(VARIANTS, name="variant")
    )
    no_liquid_assets = np.equal(_POSITIONS_OF_VARIANTS, _LIQUID) & ~trades.gross[..., 0].any(axis=0)
    returns.loc[:, no_liquid_assets] = np.nan
    table = _performance(returns, trades, risks, model.panel.calendar)
    table.loc[no_liquid_assets] = np.nan
    return PureAlpha(returns, table)


def _performance(
    returns: pd.DataFrame, trades: _Trades, risks: dict[str, pd.DataFrame], calendar: Calendar
) -> pd.DataFrame:
    table = pd.DataFrame({"mean": returns.mean(), "sd": returns.std()})
    table["sharpe"] = table["mean"] / table["sd"]
    by_draw = trades.returns[..., 1:]
    if by_draw.size:
        # A draw with no mispricing holds nothing, and its ratio counts as 0.
        spread = by_draw.std(axis=0, ddof=1)
        ratios = by_draw.mean(axis=0) / np.where(spread > 0, spread, np.inf)
        table["sharpe_lower"], table["sharpe_upper"] = np.quantile(ratios, INTERVAL, axis=1)
    table["gross"] = trades.gross[..., 0].mean(axis=0)
    table["turnover"] = trades.traded[..., 0].mean(axis=0) / table["gross"]
    for variant in table.index[table["sd"] > 0]:
        table.loc[variant, "t"] = regress(returns[variant], None, calendar).t[0]
        for name, factors in risks.items():
            result = regress(returns[variant], factors, calendar)
            table.loc[variant, f"alpha, {name}"] = result.estimate[0]
            table.loc[variant, f"t, {name}"] = result.t[0]
    return table


def _risk_models(model: IPCA, later: IPCA, given: pd.DataFrame | None) -> dict[str, pd.DataFrame]:
    """Those with few enough factors for the periods out of sample."""
    schedule = model.panel.schedule
    models = {MARKET: market_return(later.sample).to_frame()}
    if given is not None:
        returns = per_period(given, schedule, later.dates, "risk_factors")
        return models | {"given factors": returns.fillna(0.0)}
    panel = model.panel.window(model.dates[0], later.dates[-1])
    chosen = observable_factors(panel, end=schedule.previous(later.dates)[0])
    for factors in (chosen.loc[:, chosen.columns.isin(USUAL)], chosen):
        if 1 < factors.shape[1] < len(later.dates) - 2:
            models[f"{factors.shape[1]} factors"] = factors
    return models


def _trade(walk: Walk, cost: float, liquid: float) -> Iterator[_Trades]:
    """Each period's results."""
    panel = walk.model.sample
    alphas = walk.gamma_alpha
    if len(alphas) > 1:
        alphas = np.concatenate([alphas.mean(axis=0, keepdims=True), alphas])
    # In units of their sizes, no unranked instrument is lost to rounding.
    sizes = 1.0 if walk.model.problem.sizes is None else walk.model.problem.sizes
    # Positions are by (set, asset, estimate).
    target = np.zeros((2, len(panel.contents.assets), len(alphas)))
    drifted = target
    for t, (rows, returns) in enumerate(panel.eligible()):
        refit = min(t, len(walk.gamma_beta) - 1)
        instruments = rows.instruments[:, walk.model.design.columns]
        weights = _weights(instruments / sizes, (alphas[:, refit] / sizes).T)
        is_liquid = rows.facts[:, USUAL_VOLUME] >= liquid
        betas = instruments[is_liquid] @ walk.gamma_beta[refit]
        previous = target
        target = np.zeros(previous.shape)
        target[_ALL, rows.asset] = weights
        target[_LIQUID, rows.asset[is_liquid]] = _hedged(weights[is_liquid], betas)

        whole = np.nan_to_num(returns)
        first_day = rows.facts[:, FIRST_DAY_RETURN]
        first_day = np.where(np.isnan(first_day + returns), whole, first_day)
        earned = whole @ target[:, rows.asset]
        late = earned[_ALL] + first_day @ (previous[_ALL] - target[_ALL])[rows.asset]
        traded = np.abs(target - drifted).sum(axis=1)
        net = earned - cost * traded
        yield _Trades(
            returns=np.array([earned[_ALL], net[_ALL], late, earned[_LIQUID], net[_LIQUID]]),
            gross=np.abs(target).sum(axis=1)[_POSITIONS_OF_VARIANTS],
            traded=traded[_POSITIONS_OF_VARIANTS],
        )
        drifted = target.copy()
        drifted[:, rows.asset] *= 1 + whole[:, None]


def _weights(instruments: Floats, gamma_alpha: Floats) -> Floats:
    """Z (Z'Z)⁺ Γα."""
    gram = instruments.T @ instruments
    return instruments @ (np.linalg.pinv(gram, _RANK_TOLERANCE, hermitian=True) @ gamma_alpha)


def _hedged(weights: Floats, betas: Floats) -> Floats:
    """The nearest weights with no exposure; none, unless there are more assets than factors."""
    if len(betas) <= betas.shape[1]:
        return np.zeros(weights.shape)
    return weights - betas @ (np.linalg.pinv(betas, _RANK_TOLERANCE) @ weights)
