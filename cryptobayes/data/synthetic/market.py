"""A made-up market with known effects, to try the models on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cryptobayes.checks import label
from cryptobayes.data.panel.panel import Panel
from cryptobayes.display import Summarised

_FIRST_DATE = "2022-01-01"
_N_DAYS = 1000
_N_COINS = 150
# Each covariate's correlation with its value of the day before.
_PERSISTENCE = {"equities": 0.0, "fear": 0.8, "dollar": 0.5, "gold": 0.9, "hash_rate": 0.0}
_CHARACTERISTICS = ["size", "momentum", "liquidity", "volume", "skewness"]


@dataclass(frozen=True, eq=False, repr=False)
class Market(Summarised):
    """Simulated data, and the true effects by equation.

    Attributes
    ----------
    price, covariates
        One coin whose returns switch between a calm and a wild state.
    events
        A binary series that follows a logit in the same day's covariates.
    panel
        Many coins with two latent factors.
    effects
        For each of logit, mean, transition, scale, alpha and beta, the terms that truly matter.
    """

    price: pd.Series
    covariates: pd.DataFrame
    events: pd.Series
    panel: Panel
    effects: dict[str, tuple[str, ...]]

    def describe(self) -> list[str]:
        dates = self.price.index
        return [
            f"Simulated market, {label(dates[0])} to {label(dates[-1])}",
            f"one coin's price and events, with the covariates {', '.join(self.covariates)}",
            f"a panel of {len(self.panel.assets.categories)} coins, with the characteristics "
            + ", ".join(self.panel.characteristics),
            *(
                f"truly in {name}: {', '.join(terms) or 'none'}"
                for name, terms in self.effects.items()
            ),
        ]


def simulate_market(seed: int | None = None) -> Market:
    """Simulate 1,000 days of one coin, and of a panel of 150.

    Parameters
    ----------
    seed
        The same seed gives the same market.

    Returns
    -------
    Market
        The data, and the terms that truly matter.

    Examples
    --------
    >>> simulate_market(seed=1).effects["mean"]
    ('equities',)
    """
    rng = np.random.default_rng(seed)
    dates = pd.date_range(_FIRST_DATE, periods=_N_DAYS, name="date")
    values = _autoregressive(rng, np.array(list(_PERSISTENCE.values())), _N_DAYS)
    X = pd.DataFrame(values, index=dates, columns=list(_PERSISTENCE))
    logit = -1.0 + 0.7 * X["equities"] - 0.6 * X["dollar"]
    events = (rng.logistic(size=len(dates)) < logit).astype(int).rename("event")
    effects = {
        "logit": ("equities", "dollar"),
        "mean": ("equities",),
        "transition": ("fear",),
        "scale": (),
        "alpha": ("liquidity",),
        "beta": ("size", "momentum"),
    }
    return Market(
        price=_price(rng, X), covariates=X, events=events, panel=_panel(rng, dates), effects=effects
    )


def _autoregressive(rng: np.random.Generator, persistence: np.ndarray, n: int) -> np.ndarray:
    """Stationary AR(1) series of unit variance, with time along the first axis."""
    values = rng.standard_normal((n, *persistence.shape))
    for t in range(1, n):
        values[t] = persistence * values[t - 1] + np.sqrt(1 - persistence**2) * values[t]
    return values


def _price(rng: np.random.Generator, X: pd.DataFrame) -> pd.Series:
    """Equities lead the return by a day. Fear ends calm spells and prolongs wild ones."""
    returns = [0.0]
    wild = False
    for yesterday in X.iloc[:-1].itertuples():
        stay_logit = 2.0 + 1.5 * yesterday.fear if wild else 3.0 - 1.5 * yesterday.fear
        if rng.logistic() > stay_logit:
            wild = not wild
        returns.append(0.005 * yesterday.equities + rng.normal(0, 0.05 if wild else 0.012))
    return pd.Series(100 * np.exp(np.cumsum(returns)), X.index, name="price")


def _panel(rng: np.random.Generator, dates: pd.DatetimeIndex) -> Panel:
    """Size and momentum set the betas. Illiquid coins earn more than their betas explain."""
    persistence = np.full((_N_COINS, len(_CHARACTERISTICS)), 0.95)
    scores = _autoregressive(rng, persistence, len(dates))  # (date, coin, characteristic)
    ranks = scores.argsort(axis=1).argsort(axis=1) / (_N_COINS - 1) - 0.5
    yesterday = {name: ranks[:-1, :, i] for i, name in enumerate(_CHARACTERISTICS)}

    factors = rng.normal([0.05, 0.1], 1, (len(dates) - 1, 2))
    alpha = -0.006 * yesterday["liquidity"]
    market_beta = 0.03 * (1 - yesterday["size"])
    trend_beta = 0.03 * (yesterday["momentum"] + yesterday["size"])
    returns = alpha + market_beta * factors[:, [0]] + trend_beta * factors[:, [1]]
    returns += rng.normal(0, 0.02, returns.shape)

    coins = [f"coin_{i:03}" for i in range(_N_COINS)]
    index = pd.MultiIndex.from_product([dates, coins], names=["date", "asset"])
    frame = pd.DataFrame(scores.reshape(len(index), -1), index, _CHARACTERISTICS)
    frame["ret"] = np.append(np.full(_N_COINS, np.nan), returns)  # the first date has none
    return Panel(frame.reset_index(), "ret", _CHARACTERISTICS, lag=1)
