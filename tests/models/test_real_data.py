"""Default fits on the vendor data. A convergence warning fails any test here."""

import numpy as np
import pytest

import cryptobayes as cb
from tests.support import quick_fit

pytestmark = pytest.mark.slow

SPAN = {"start": "2017-01-01", "end": "2019-10-17"}
# Stock PyMC, BoomSpikeSlab and NIMBLE agree on these to 0.03.
REFERENCE = [0.99, 0.20, 0.14, 0.20, 0.92, 0.44, 0.33, 0.37, 0.29, 0.21, 0.43, 0.27, 0.27, 0.51]


def coin_data(folder, coin):
    return cb.read_series(folder / "series" / f"{coin}_usd.csv"), cb.regime_covariates(
        folder / "series", coin
    )


def test_logit_reproduces_the_reference_posterior(real_data):
    model = cb.Logit.from_prices(
        *coin_data(real_data, "btc"), threshold=0.04, lag=0, own_history=False, **SPAN
    )
    table = cb.inclusion(model.fit(2000, seed=1, progressbar=False))
    assert len(model.dates) == 1020
    assert table["ess"].min() > 4000
    np.testing.assert_allclose(table["probability"], REFERENCE, atol=0.04)


@pytest.mark.parametrize("coin", ["btc", "eth"])
def test_default_nhpg_converges_and_forecasts(real_data, coin):
    price, X = coin_data(real_data, coin)
    fit = cb.NHPG.from_prices(price, X, **SPAN).fit(seed=1, progressbar=False)
    assert len(cb.inclusion(fit)) == 3 * 14 + 2
    low, high = fit.forecast(30, seed=1).prices.isel(date=-1).quantile([0.05, 0.95])
    assert 0.4 < low / price["2019-10-17"] < 0.9
    assert 1.1 < high / price["2019-10-17"] < 2.5


def test_default_ipca_converges_with_eight_factors(real_data):
    panel = cb.build_panel(
        cb.read_market(real_data / "panels" / "cryptocompare.parquet"), start="2018-04-01"
    )
    fit = cb.IPCA(panel, factors=8).fit(seed=1, progressbar=False)
    shares = cb.r_squared(fit)
    assert 0 < shares.predictive < 0.05 < shares.total < 0.4
    assert np.isfinite(fit.forecast(seed=1).summary()).all(axis=None)


def test_a_random_characteristic_stays_out_of_weekly_betas(real_data):
    market = cb.read_market(real_data / "panels" / "cryptocompare.parquet")
    rng = np.random.default_rng(1)
    noise = market[["date", "asset"]].assign(**{name: rng.random(len(market)) for name in "abcd"})
    panel = cb.build_panel(market, "weekly", "2018-04-01", extra=noise)
    chances = cb.inclusion(quick_fit(cb.IPCA(panel, 8), 200, tune=150)).loc["beta", "probability"]
    assert chances[list("abcd")].max() < 0.5
    assert chances["core"] > 0.9
