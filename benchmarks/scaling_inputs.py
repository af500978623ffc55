"""Simulated inputs for scaling.py. Each function's parameters name the sizes or inputs it needs."""

import functools

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

import cryptobayes as cb

# Chains for when the sampler is not what is measured.
SHORT = {"tune": 20, "chains": 2, "sweeps": 1, "cores": 1, "seed": 1, "progressbar": False}
STUDY = SHORT | {"draws": 20}


def calendar(dates):
    return pd.date_range(end="2024-12-31", periods=dates, name="date")


def split(calendar):
    """The first date out of sample."""
    return calendar[len(calendar) * 4 // 5]


def price(calendar):
    rng = np.random.default_rng(0)
    wild = np.cumsum(rng.random(len(calendar)) < 0.05) % 2
    returns = rng.normal(0, np.where(wild, 0.05, 0.012))
    return pd.Series(100 * np.exp(returns.cumsum()), calendar, name="price")


def X(calendar, covariates):
    values = np.random.default_rng(1).normal(size=(len(calendar), covariates))
    return pd.DataFrame(values, calendar).add_prefix("x")


def equity(calendar):
    values = np.random.default_rng(2).normal(0, 0.01, (len(calendar), 3))
    return pd.DataFrame(values, calendar, ["MKT", "SMB", "HML"])


def _long(calendar, coins, columns):
    names = pd.Index([f"C{i:04}" for i in range(coins)])
    keys = {
        "date": calendar.repeat(coins),
        "asset": names[np.tile(np.arange(coins), len(calendar))],
    }
    return pd.DataFrame(keys | {name: each.ravel() for name, each in columns.items()}, copy=False)


def market(calendar, coins):
    """Daily data with every column that a characteristic needs, and every coin on every day."""
    rng = np.random.default_rng(3)
    shape = (len(calendar), coins)
    moves = rng.normal(0, 0.03, shape) + rng.normal(0, 0.02, (len(calendar), 1))
    close = np.exp(rng.uniform(0, 9, coins) + moves.cumsum(axis=0))
    cap = close * rng.uniform(1e5, 1e6, coins)
    columns = {
        "close": close,
        "high": close * rng.uniform(1, 1.08, shape),
        "low": close * rng.uniform(0.92, 1, shape),
        "volume": cap * rng.uniform(0.01, 0.2, shape),
        "market_cap": cap,
    }
    counts = "new_addresses active_addresses total_addresses facebook_likes reddit_active"
    for name in (*counts.split(), "reddit_posts", "twitter_followers"):
        columns[name] = rng.uniform(1, 1e4, shape).round()
    return _long(calendar, coins, columns)


def frame(calendar, coins, covariates):
    """Returns with six latent factors and an alpha, beside lagged characteristics."""
    rng = np.random.default_rng(4)
    scores = rng.uniform(-0.5, 0.5, (covariates, len(calendar), coins))
    factors = rng.normal(0, 0.05, (6, len(calendar), 1)) * 0.8 ** np.arange(6)[:, None, None]
    returns = factors[0] + (scores[:5] * factors[1:]).sum(axis=0) + 0.005 * scores[5]
    returns += rng.normal(0, 0.02, returns.shape)
    columns = {f"x{i}": each for i, each in enumerate(scores)}
    return _long(calendar, coins, columns | {"ret": returns, "usd": 4e6 * (scores[0] + 0.5)})


def panel(frame):
    names = [name for name in frame if name.startswith("x")]
    groups = {f"group {i}": names[i::5] for i in range(5)}
    return cb.Panel(frame, "ret", names, groups, lag=0, market_cap="usd", volume="usd")


def unranked_panel(frame):
    names = [name for name in frame if name.startswith("x")]
    return cb.Panel(frame, "ret", names, lag=0, rank=False)


# Models that end at `split`, so that later data are left to forecast, score and trade.


def logit(price, X, split):
    return cb.Logit.from_prices(price, X, end=split)


def nhpg(price, X, states, split):
    return cb.NHPG.from_prices(price, X, states=states, end=split)


def ipca(panel, states, split):
    return cb.IPCA(panel, states, end=split)


def logit_fit(logit, draws):
    return logit.fit(draws // SHORT["chains"], **SHORT)


def nhpg_fit(nhpg, draws):
    return logit_fit(nhpg, draws)


def ipca_fit(ipca, draws):
    return logit_fit(ipca, draws)


def classic(ipca):
    return ipca.least_squares()


def forecast(nhpg_fit):
    return nhpg_fit.forecast(30, seed=1)


def panel_forecast(ipca_fit):
    return ipca_fit.forecast(seed=1)


def backtest(price, split):
    return cb.backtest(cb.NHPG.from_prices(price), split, refit_every=None, **STUDY)


def rolling_tests(ipca):
    """Of five windows, each half as long as the sample."""
    half = len(ipca.dates) // 2
    options = {"draws": 20, "posterior": False, "seed": 1, "cores": 1, "progressbar": False}
    return cb.rolling_significance(ipca, "alpha", days=half, step=half // 4, **options)


def rolling_regressions(classic, equity):
    return cb.rolling_spanning(classic, equity, days=90, step=30)


def paths(classic):
    return cb.factor_paths(classic)


def managed(classic):
    return cb.managed_portfolios(classic)


def own_logit(X):
    """A user's own PyMC model."""
    with pm.Model() as model:
        included = cb.samplers.BetaBernoulli("included", 1, 1, X.shape[1])
        beta = pm.Normal("beta", shape=X.shape[1])
        events = np.random.default_rng(5).logistic(size=len(X)) < X["x0"]
        pm.Bernoulli("y", logit_p=X.to_numpy() @ (included * beta), observed=events)
    return model


@functools.cache
def gradient():
    """Of a hidden Markov chain's log density, compiled once for all sizes."""
    y, sigma = pt.vector("y"), pt.vector("sigma")
    moves = pt.full((sigma.size, sigma.size), 1 / sigma.size)
    chain = cb.HiddenMarkov.dist(pm.Normal.dist(0, sigma), moves, shape=y.shape)
    return pm.compile([y, sigma], pt.grad(pm.logp(chain, y), sigma))


# Files


def _written(table, path, **options):
    path.parent.mkdir(exist_ok=True)
    table.to_csv(path, **options)
    return str(path)


def price_file(price, folder):
    return _written(price.rename("value"), folder / "price.csv")


def hourly_file(price, folder):
    close = price.resample("h").interpolate()
    bars = {"open": close.shift(), "high": 1.01 * close, "low": 0.99 * close, "close": close}
    return _written(pd.DataFrame(bars), folder / "hourly.csv")


def covariate_files(X, folder):
    return [_written(X[name].rename("value"), folder / f"{name}.csv") for name in X]


def paper_folder(price, folder):
    names = (
        "usd_eur usd_gbp usd_jpy usd_cny russell2000 sp500 nasdaq dow oil gold vix eui "
        "btc_hashrate btc_blocksize"
    )
    for name in names.split():
        _written(price.rename("value"), folder / "paper" / f"{name}.csv")
    return folder / "paper"


def french_file(equity, folder):
    return _written(equity.rename_axis(None), folder / "french.csv", date_format="%Y%m%d")


def quotes(market):
    return market[["date", "asset", "close", "volume", "market_cap"]]


def parquet_file(quotes, folder):
    quotes.to_parquet(folder / "market.parquet")
    return str(folder / "market.parquet")


def csv_file(quotes, folder):
    return _written(quotes, folder / "market.csv", index=False)


def coin_folder(quotes, folder):
    for name, rows in quotes.groupby("asset"):
        _written(rows.drop(columns="asset"), folder / "coins" / f"{name}.csv", index=False)
    return folder / "coins"


def vendor_answer(price):
    """What Coin Metrics would send for any coin."""
    metrics = ["PriceUSD", "HashRate", "BlkSizeMeanByte", "CapMrktCurUSD", "CapMrktEstUSD"]
    columns = dict.fromkeys(metrics, price)
    return pd.DataFrame(columns).rename_axis("time").to_csv()


def nhpg_file(nhpg_fit, folder):
    nhpg_fit.save(folder / "nhpg.nc")
    return folder / "nhpg.nc"


def ipca_file(ipca_fit, folder):
    ipca_fit.save(folder / "ipca.nc")
    return folder / "ipca.nc"
