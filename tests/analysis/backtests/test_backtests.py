import numpy as np
import pandas as pd
import pytest
from arch import arch_model
from scipy import stats

import cryptobayes as cb
from cryptobayes.analysis.backtests import series
from cryptobayes.analysis.backtests.baselines import garch_t
from cryptobayes.analysis.backtests.scoring import score_draws
from tests.support import (
    BRIEF,
    TAME,
    assert_mean,
    fit_at,
    noise_frame,
    panel_frame,
    switching_series,
)

pytestmark = pytest.mark.filterwarnings("ignore::cryptobayes.errors.ConvergenceWarning")

Y, X = switching_series(150)
PRICE, FRAME = 20 * np.exp(0.02 * Y.cumsum()), panel_frame(150, 8)
START, ORIGIN = "2020-04-01", pd.Timestamp("2020-04-27")


def build(kind, price=PRICE, X=X, frame=FRAME):
    if kind is cb.IPCA:
        return cb.IPCA(cb.Panel(frame, "ret", ["a", "b"], lag=1), 1)
    return kind.from_prices(price, X)


@pytest.mark.parametrize(("kind", "horizons"), [(cb.Logit, [1]), (cb.NHPG, [1, 5]), (cb.IPCA, [1])])
@pytest.mark.parametrize("window", [None, 60])
def test_changing_all_data_after_an_origin_changes_no_forecast_from_it(kind, horizons, window):
    frame, later = FRAME.copy(), PRICE.index > ORIGIN
    frame.loc[frame["date"] > ORIGIN, ["ret", "a", "b"]] *= -3
    changed = PRICE.mask(later, 3 / PRICE), X * np.where(later, -5, 1)[:, None], frame
    options = {"refit_every": 20, "horizons": horizons, "window": window, **BRIEF}
    before, after = (
        cb.backtest(build(kind, *data), START, **options).forecasts for data in ((), changed)
    )
    index = before.index.to_frame()
    known = (index["date"] - pd.to_timedelta(index["horizon"], "D") <= ORIGIN).to_numpy()
    np.testing.assert_array_equal(before["forecast"][known], after["forecast"][known])
    assert (before["forecast"] != after["forecast"])[~known]["model"].mean() > 0.9
    for horizon in horizons:
        dates = before.loc["model"].loc[horizon].index.unique()
        assert list(dates) == list(PRICE[START:].index[horizon - 1 :])


def test_scores_match_direct_calculations():
    result, returns = cb.backtest(build(cb.NHPG), START, refit_every=None, **BRIEF), 0.02 * Y
    past, later = returns[1:][:"2020-03-31"], returns[START:]
    assert list(result.scores.index) == ["model", "random_walk", "garch_t"]
    walk, z = result.scores.loc["random_walk"], (later - past.mean()) / past.std()
    assert walk["log_score"] == pytest.approx(
        stats.norm.logpdf(later, past.mean(), past.std()).mean()
    )
    crps = past.std() * (z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - np.pi**-0.5)
    assert walk["crps"] == pytest.approx(crps.mean(), rel=0.02)
    assert walk["coverage_90"] == pytest.approx((z.abs() < 1.645).mean(), abs=0.04)
    gain = result.scores.loc["model", "log_score"] - walk["log_score"]
    assert result.tests.loc[(1, "log_score", "random_walk"), "gain"] == pytest.approx(gain)
    assert gain > 0


def test_garch_matches_arch():
    returns = 3 * Y.to_numpy()
    view = garch_t(returns[:100], returns[100:], [1, 10], 4000, np.random.default_rng(0))
    unit = returns[:100].std()
    result = arch_model(returns / unit, dist="t", rescale=False).fit(last_obs=100, disp="off")
    variance = unit**2 * result.forecast(horizon=1, start=99).variance.to_numpy()[:-1, 0]
    dof, mean = result.params["nu"], unit * result.params["mu"]
    law = stats.t(dof, mean, np.sqrt(variance * (dof - 2) / dof))
    np.testing.assert_allclose(view.log_score, law.logpdf(returns[100:]), rtol=1e-3)
    assert_mean((law.ppf(0.1) > view.totals[:, 0].T)[None], 0.1)
    assert_mean((10 * mean > view.totals[:, 1].T)[None], 0.5)


def test_logit_and_panel_scores_match_direct_calculations():
    events, result = (Y > 0)[1:], cb.backtest(build(cb.Logit), START, refit_every=None, **BRIEF)
    brier = ((events[START:] - events[:"2020-03-31"].mean()) ** 2).mean()
    assert result.scores.loc["base_rate", "brier"] == pytest.approx(brier)

    result = cb.backtest(build(cb.IPCA), START, refit_every=None, **BRIEF)
    rows, scores = result.at().loc["least_squares"], result.scores.loc["least_squares"]
    np.testing.assert_array_equal(rows["observed"], FRAME.loc[FRAME["date"] >= START, "ret"])
    by_date = [
        stats.spearmanr(each["forecast"], each["observed"])[0] for _, each in rows.groupby("date")
    ]
    assert scores["rank_correlation"] == pytest.approx(np.mean(by_date))
    misses = rows["observed"] - rows["forecast"]
    assert scores["predictive_r2"] == pytest.approx(
        1 - (misses**2).sum() / (rows["observed"] ** 2).sum()
    )


def test_intervals_cover_on_data_from_the_model():
    n = 200 + 30 * 400
    model = cb.NHPG(
        noise_frame(n, seed=1)["a"],
        noise_frame(n),
        priors=TAME,
        tails="student",
        scale="volatility",
    )
    truth = {
        "variance": [0.3, 1.5],
        "excess_dof": [3.0],
        "scale_slope": 0.05,
        "mean_included": 1,
        "mean_slab": [[0.05, 0.1, 0.2, 0], [-0.1, 0, 0, 0.3]],
        "transition_included": 1,
        "transition_slab": [[3, -0.3, 0, 0, 1, 0], [2, 0.3, 0, 0, 0, 1]],
    }
    simulated = model.simulate(truth, seed=2).model
    fit = fit_at(simulated.extended(simulated.dates[-1]), 400, **truth)
    origins = np.arange(150, n - 40, 30)
    view = series._predictive(fit, simulated, origins, [1, 7, 30], np.random.default_rng(3))
    y = simulated.sample.response.to_numpy()
    for column, h in enumerate([1, 7, 30]):
        summary = series._summary(
            score_draws(view.totals[:, column], y[origins + h] - y[origins], None)
        )
        for level in np.array(series.LEVELS):
            error = np.sqrt(level * (100 - level) / len(origins))
            assert abs(100 * summary[f"coverage_{level}"] - level) < 3 * error


def test_the_true_number_of_factors_scores_best(market):
    table = cb.choose(cb.IPCA(market.panel, start="2023-06"), "2024-06", factors=[1, 2], **BRIEF)
    assert list(table.index) == [2, 1]
    assert table.loc[1, "p_value"] < 1e-3


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (cb.NHPG.from_prices(PRICE, X, lag=0), {}, "lag=0"),
        (cb.Logit(Y > 0, X), {}, "lag=0"),
        (build(cb.Logit), {"horizons": [1, 2]}, "one period ahead"),
        (build(cb.NHPG), {"horizons": 0}, "horizon must be"),
        (build(cb.NHPG), {"horizons": 90}, "fewer than the horizon"),
        (build(cb.NHPG), {"start": "2020-01-05"}, "periods to train on"),
        (build(cb.NHPG), {"start": "2022"}, "one to forecast"),
        (build(cb.NHPG), {"refit_every": 0}, "refit_every"),
    ],
)
def test_bad_requests(model, options, message):
    with pytest.raises(cb.InputError, match=message):
        cb.backtest(model, **{"start": START} | options)


@pytest.mark.parametrize("refit_every", [None, 1, 4])
@pytest.mark.parametrize("freq", ["B", "D"])
def test_a_holiday_loses_no_target_and_a_gap_only_those_that_touch_it(refit_every, freq):
    y, covariates = switching_series(60, freq=freq)
    price = np.exp(0.02 * y.cumsum()).drop(y.index[[47, 53]])
    model = cb.NHPG.from_prices(price, covariates)
    options = BRIEF | {"draws": 5, "tune": 0, "refit_every": refit_every, "horizons": [1, 9]}
    result = cb.backtest(model, y.index[45], **options)
    logs = np.log(price if freq == "B" else price.reindex(y.index))
    for h in (1, 9):
        pd.testing.assert_series_equal(
            result.at(h).loc["model", "observed"],
            logs.diff(h).iloc[44 + h :].dropna(),
            check_names=False,
            check_freq=False,
        )


def test_garch_is_a_fair_rival_for_a_series_that_reverts():
    noise = noise_frame(700)["a"]
    result = cb.backtest(
        cb.NHPG(noise), noise.index[400], refit_every=None, horizons=[1, 5], **BRIEF
    )
    scores = result.scores_by_horizon["log_score"].unstack()
    np.testing.assert_allclose(scores["garch_t"], stats.norm.logpdf(noise[400:]).mean(), atol=0.05)


@pytest.mark.parametrize(
    ("varied", "message"),
    [
        ({"lag": [0, 1]}, "lag=0"),
        ({"threshold": [0, 0.01]}, "what is predicted"),
        ({"lag": [1], "horizon": 1}, "not an argument"),
    ],
)
def test_choose_compares_only_like_with_like(varied, message):
    with pytest.raises(cb.InputError, match=message):
        cb.choose(build(cb.Logit), START, **varied, **BRIEF)


def test_choose_labels_arguments_that_hold_lists():
    options = BRIEF | {"draws": 5, "tune": 0}
    terms = [["a"], ["a", "b"], []]
    table = cb.choose(build(cb.NHPG), START, states=[2, 3], mean_terms=terms, **options)
    assert set(table.index) == {(k, tuple(each)) for k in (2, 3) for each in terms}
    assert table.index.names == ["states", "mean_terms"]


def test_choose_keeps_apart_values_that_look_alike():
    table = cb.choose(build(cb.Logit), START, X=[X, X[["a"]], X**2], **BRIEF)
    assert set(table.index) == {("a", "b"), ("a",), "('a', 'b') #2"}


@pytest.mark.parametrize("freq", ["15min", "h", "W-FRI", "ME", "QE"])
@pytest.mark.parametrize("kind", [cb.Logit, cb.NHPG])
def test_any_calendar_is_scored_period_by_period(kind, freq):
    dates = pd.date_range("1985-01-01", periods=len(PRICE), freq=freq, name="date")
    model = build(kind, PRICE.set_axis(dates), X.set_axis(dates)).window(dates[5])
    span = str(dates[101]), str(dates[130])
    options = BRIEF | {"draws": 5, "tune": 0}
    table = cb.backtest(model, *span, refit_every=20, **options).at().loc["model"]
    returns = np.log(PRICE).diff().iloc[101:131]
    assert list(table.index) == list(dates[101:131])
    np.testing.assert_allclose(table["observed"], returns > 0 if kind is cb.Logit else returns)
    assert np.isfinite(table["log_score"]).all()
    assert np.isfinite(cb.choose(model, *span, lag=[1], **options)["log_score"]).all()
