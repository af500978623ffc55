"""What a fitted factor model says: its factors, each asset's exposures, and what drives them."""

import numpy as np
import pandas as pd

from cryptobayes.analysis.asset_pricing.tables import with_intervals
from cryptobayes.arrays import Floats
from cryptobayes.checks import check_choice
from cryptobayes.errors import InputError
from cryptobayes.models.fitting.convergence import mixing
from cryptobayes.models.fitting.fit import Fit, check_fit
from cryptobayes.models.ipca.estimates import (
    Estimate,
    FactorFit,
    check_factor_fit,
    each_estimate,
    loadings,
)
from cryptobayes.models.ipca.model import IPCA
from cryptobayes.samplers.regression.size_prior import log_size_prior
from cryptobayes.seeds import Seed, generator


def check_latent(fit: FactorFit) -> None:
    check_factor_fit(fit)
    if not fit.model.factors:
        raise InputError("This model has no latent factors.")


def factor_paths(fit: FactorFit, *, seed: Seed = 0) -> pd.DataFrame:
    """The normalised latent factors by (factor, date), with 90% intervals for a Bayesian fit.

    They are in sample: the loadings behind them have seen every modelled date.
    """
    check_latent(fit)
    levels = [range(fit.model.factors), fit.model.dates]
    index = pd.MultiIndex.from_product(levels, names=["factor", "date"])
    return with_intervals((each.factors for each in each_estimate(fit, generator(seed))), index)


def exposures(fit: FactorFit, asset: object = None) -> pd.DataFrame:
    """Alphas and betas, with 90% intervals for a Bayesian fit.

    Returns
    -------
    pandas.DataFrame
        For one ``asset``, by (exposure, date) over the modelled returns. Without one, by
        (exposure, asset) for the period after them. The exposures are "alpha", "beta 0" and so on.
    """
    check_factor_fit(fit)
    model = fit.model
    panel = model.sample
    if asset is None:
        upcoming = panel.upcoming()[list(model.instruments)]
        instruments = upcoming.to_numpy()
        labels = upcoming.index
    elif pd.api.types.is_hashable(asset) and asset in panel.assets.categories:
        rows = panel.assets == asset
        instruments = model.design.table[rows][:, model.design.columns]
        labels = panel.dates[panel.periods[rows]]
    else:
        raise InputError(
            f"No asset {asset!r} is modelled; they are named like {panel.assets[0]!r}."
        )
    names = ["alpha", *(f"beta {k}" for k in range(model.factors))]
    index = pd.MultiIndex.from_product([names, labels], names=["exposure", labels.name])
    alpha, beta, _ = loadings(fit)
    return with_intervals(np.hstack([alpha[:, None], beta.mT]) @ instruments.T, index)


def importance(fit: FactorFit, by: str = "group") -> pd.DataFrame:
    """Each group's share of squared Γα, and of tr(Γβ S Γβ') for the factors' second moments S.

    Both are normalised, and the constant counts as a group. ``by`` may be "characteristic".

    Returns
    -------
    pandas.DataFrame
        Indexed by (equation, term), with 90% intervals for a Bayesian fit. A draw with no
        mispricing gives every group a share of 0.
    """
    check_factor_fit(fit)
    check_choice(by, "by", ("group", "characteristic"))
    model = fit.model
    codes, terms = pd.factorize(pd.Index(model.groups.values() if by == "group" else model.groups))
    present = np.array([model.alpha, model.factors > 0])

    def shares(each: Estimate) -> Floats:
        squares = each.gamma_alpha**2, ((each.gamma_beta @ each.factors) ** 2).mean(axis=1)
        sizes = np.array([np.bincount(codes, row) for row in squares])[present]
        return sizes / np.maximum(sizes.sum(axis=1, keepdims=True), np.finfo(float).tiny)

    levels = [np.array(["alpha", "beta"])[present], terms]
    index = pd.MultiIndex.from_product(levels, names=["equation", "term"])
    return with_intervals(map(shares, each_estimate(fit)), index)


def mispricing(fit: Fit[IPCA]) -> pd.Series:
    """The posterior ``probability`` that any group is in Γα, and its ``prior`` and Bayes factor.

    Ten groups at even odds make the prior 0.999, so read the Bayes factor, or give ``alpha`` a
    sparser prior. The factor is infinite if no draw was free of mispricing, and NaN if the prior
    keeps a group always in.
    """
    check_fit(fit, IPCA)
    if not fit.model.alpha:
        raise InputError("The probability of mispricing needs a model with alpha=True.")
    alpha = fit.model.equations[0]
    if (alpha.group < 0).any():
        certain = {"probability": 1.0, "mcse": 0.0, "prior": 1.0, "bayes_factor": np.nan}
        return pd.Series(certain, name="mispricing")
    draws = fit.posterior[alpha.indicator].max("alpha_candidate")
    p = np.float64(draws.mean())
    if alpha.selection.beta_binomial:
        log_none = log_size_prior(len(alpha.candidates), *alpha.selection.beta_binomial)[0]
    else:
        log_none = np.log1p(-alpha.chances).sum()
    with np.errstate(divide="ignore"):
        bayes_factor = p / (1 - p) / np.expm1(-log_none)
    mcse = np.sqrt(p * (1 - p) / mixing(draws, binary=True)["ess"].iloc[0])
    values = {"probability": p, "mcse": mcse, "prior": -np.expm1(log_none)}
    return pd.Series(values | {"bayes_factor": bayes_factor}, name="mispricing")
