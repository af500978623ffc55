"""The portfolio that holds estimated mispricing and no estimated factor exposure."""

from collections.abc import Iterator
from dataclasses import dataclass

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
from cryptobayes.data.calendar import DateLike
from cryptobayes.data.panel.cross_sections import FIRST_DAY_RETURN, USUAL_VOLUME
from cryptobayes.data.read.factors import checked_factors, per_period
from cryptobayes.display import Summarised
from cryptobayes.errors import InputError
from cryptobayes.models.ipca.estimates import FactorFit, check_factor_fit
from cryptobayes.models.ipca.model import IPCA

VARIANTS = ["paper", "after costs", "skip a day", "liquid only", "liquid, after costs"]
_RANK_TOLERANCE = 1e-10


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
    if model.panel.returns.min() < -1:
        raise InputError(
            "A portfolio needs raw simple returns, and this panel has one below -100%."
        )
    given = None if risk_factors is None else checked_factors(risk_factors, "risk_factors")
    walk = walk_forward(source, start, refit_every)
    dates, risks = walk.model.dates, _risk_models(model, walk.model, given)
    returns, gross, traded = np.stack(list(_trade(walk, cost, liquid)), axis=1)
    mean = pd.DataFrame(returns[..., 0], dates, pd.Index(VARIANTS, name="variant"))
    held = gross[..., 0].any(axis=0)
    held[:3] = True
    mean.loc[:, ~held] = np.nan
    table = pd.DataFrame({"mean": mean.mean(), "sd": mean.std()})
    table["sharpe"] = table["mean"] / table["sd"]
    if returns.shape[-1] > 1:
        # A draw with no mispricing holds nothing, and its ratio counts as 0.
        spread = returns[..., 1:].std(axis=0, ddof=1)
        ratios = returns[..., 1:].mean(axis=0) / np.where(spread > 0, spread, np.inf)
        table["sharpe_lower"], table["sharpe_upper"] = np.quantile(ratios, INTERVAL, axis=1)
    table["gross"] = gross[..., 0].mean(axis=0)
    table["turnover"] = traded[..., 0].mean(axis=0) / table["gross"]
    for variant in table.index[table["sd"] > 0]:
        table.loc[variant, "t"] = regress(mean[variant], None, model.panel.period).t[0]
        for name, factors in risks.items():
            result = regress(mean[variant], factors, model.panel.period)
            table.loc[variant, [f"alpha, {name}", f"t, {name}"]] = (
                result.estimate[0],
                result.t[0],
            )
    table.loc[~held] = np.nan
    return PureAlpha(mean, table)


def _risk_models(model: IPCA, later: IPCA, given: pd.DataFrame | None) -> dict[str, pd.DataFrame]:
    """Those with few enough factors for the periods out of sample."""
    models = {MARKET: market_return(later.sample).to_frame()}
    if given is not None:
        returns = per_period(given, later.dates, model.panel.period, "risk_factors")
        return models | {"given factors": returns.fillna(0.0)}
    panel = model.panel.window(model.dates[0], later.dates[-1])
    chosen = observable_factors(panel, end=later.dates[0] - pd.Timedelta(days=1))
    for factors in (chosen.loc[:, chosen.columns.isin(USUAL)], chosen):
        if 1 < factors.shape[1] < len(later.dates) - 2:
            models[f"{factors.shape[1]} factors"] = factors
    return models


def _trade(walk: Walk, cost: float, liquid: float) -> Iterator[Floats]:
    """Each period's return, gross position and trades, by variant and estimate (the mean first)."""
    panel, alphas = walk.model.sample, walk.gamma_alpha
    if len(alphas) > 1:
        alphas = np.concatenate([alphas.mean(axis=0, keepdims=True), alphas])
    columns = walk.model.design.columns
    # Two books, of all assets and of the liquid ones, by (book, asset, estimate).
    target = drifted = np.zeros((2, len(panel.contents.assets), len(alphas)))
    for t, (rows, returns) in enumerate(panel.eligible()):
        gamma, Z = alphas[:, min(t, alphas.shape[1] - 1)].T, rows.instruments[:, columns]
        previous, target = target, np.zeros(target.shape)
        weights = Z @ (np.linalg.pinv(Z.T @ Z, _RANK_TOLERANCE, hermitian=True) @ gamma)
        among = rows.facts[:, USUAL_VOLUME] >= liquid
        betas = Z[among] @ walk.gamma_beta[min(t, len(walk.gamma_beta) - 1)]
        target[0, rows.asset], target[1, rows.asset[among]] = (
            weights,
            _hedged(weights[among], betas),
        )
        whole, first_day = np.nan_to_num(returns), rows.facts[:, FIRST_DAY_RETURN]
        first_day = np.where(np.isnan(first_day + returns), whole, first_day)
        earned = whole @ target[:, rows.asset]
        late = earned[0] + first_day @ (previous[0] - target[0])[rows.asset]
        traded, gross = np.abs(target - drifted).sum(axis=1), np.abs(target).sum(axis=1)
        net, books = earned - cost * traded, [0, 0, 0, 1, 1]
        yield np.array([[earned[0], net[0], late, earned[1], net[1]], gross[books], traded[books]])
        drifted = target.copy()
        drifted[:, rows.asset] *= 1 + whole[:, None]


def _hedged(weights: Floats, betas: Floats) -> Floats:
    """The nearest weights with no exposure; none, unless there are more assets than factors."""
    if len(betas) <= betas.shape[1]:
        return np.zeros(weights.shape)
    return weights - betas @ (np.linalg.pinv(betas, _RANK_TOLERANCE) @ weights)
