import dataclasses

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy import special, stats
from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression

import cryptobayes as cb
from cryptobayes.models.nhpg.states import order_states
from tests.support import (
    TAME,
    assert_mean,
    fit_at,
    graph_log_likelihood,
    one_draw,
    quick_fit,
    switching_series,
)

Y, X = switching_series()
PLAIN = {"own_history": False, "tails": "normal"}


@pytest.mark.parametrize("own_history", [False, True])
def test_likelihood_and_regimes_match_statsmodels(own_history):
    model = cb.NHPG(Y, X, own_history=own_history, tails="normal", scale="constant", priors=TAME)
    fit = fit_at(model, mean_included=1, transition_included=1)
    truth, draw = fit.posterior.isel(chain=0, draw=0), next(model.each_draw(fit.posterior))
    in_mean = in_stay = X.shift().iloc[1:].assign(intercept=1.0)
    if own_history:
        size = (Y - np.polyval(np.polyfit(Y[:-1], Y[1:], 1), Y.shift())).abs()
        size.iloc[0] = size.mean()
        logs = {
            f"own_volatility_{h}": np.log(size.ewm(halflife=h, adjust=False).mean()).shift()
            for h in (2, 7, 30)
        }
        in_mean, in_stay = in_mean.assign(own_lag=Y.shift()), in_stay.assign(**logs)
    mean, stay = truth["mean_coefficient"].to_pandas(), truth["transition_coefficient"].to_pandas()
    # statsmodels moves the chain into its first date. Zeros there make that state uniform.
    drivers = in_stay[stay.columns].to_numpy() * (np.arange(len(in_stay)) > 0)[:, None]
    theirs = MarkovRegression(
        Y[1:], 2, "n", in_mean[mean.columns], exog_tvtp=drivers, switching_variance=True
    )
    to_zero = stay.to_numpy() * [[1], [-1]]
    parameters = np.empty(theirs.k_params)
    for k in range(2):
        parameters[theirs.parameters[k, "regime_transition"]] = to_zero[k]
        parameters[theirs.parameters[k, "exog"]] = mean.loc[k]
        parameters[theirs.parameters[k, "variance"]] = float(truth["sigma"][k]) ** 2
    result = theirs.smooth(parameters)

    assert model.log_densities(draw).sum() == pytest.approx(result.llf)
    assert graph_log_likelihood(model, draw) == pytest.approx(result.llf)
    for kind in ("predicted", "filtered", "smoothed"):
        expected = getattr(result, f"{kind}_marginal_probabilities")
        np.testing.assert_allclose(cb.regimes(fit, kind), expected, atol=1e-8)


@pytest.mark.parametrize(
    "options",
    [
        {"states": 3, **PLAIN},
        {"tails": "student", "scale": "volatility"},
        {"states": 4, "lag": 2},
        {"tails": "student", "scale": "selected"},
        {"states": 1, "scale": "selected"},
    ],
)
def test_graph_and_kernels_agree_also_on_other_values(options):
    model = cb.NHPG(Y.drop(Y.index[40:43]), X, priors=TAME, **options)
    draw = one_draw(model)
    assert graph_log_likelihood(model, draw) == pytest.approx(np.nansum(model.log_densities(draw)))
    other = model.simulate(draw, seed=1).model
    value = other.design.y[other.design.present]
    assert graph_log_likelihood(model, draw, value) == pytest.approx(
        np.nansum(other.log_densities(draw))
    )


def test_pymc_replicates_from_the_graph_as_simulate_does():
    model = cb.NHPG(Y[:30], X, priors=TAME)
    fit = fit_at(model, 1500)
    drawn = pm.sample_posterior_predictive(fit.idata, model.pymc, random_seed=1, progressbar=False)
    rng, draw = np.random.default_rng(2), next(model.each_draw(fit.posterior))
    ours = np.array([model.replicate(draw, rng) for _ in range(1500)])
    for date in (0, 10, -1):
        assert (
            stats.ks_2samp(drawn.posterior_predictive["y"][0, :, date], ours[:, date]).pvalue > 1e-4
        )


@pytest.mark.parametrize("scale", ["volatility", "selected"])
def test_forecast_starts_from_the_last_filtered_state(scale):
    priors = dataclasses.replace(TAME, stay_days=6, scale_slab_sd=0.3)
    model = cb.NHPG(Y, X, end=Y.index[-2], states=3, priors=priors, tails="student", scale=scale)
    fit = fit_at(model, 6000)
    forecast, later = fit.forecast(1, seed=1), cb.Fit(model.extended(None), fit.idata)
    assert list(forecast.summary().index) == [Y.index[-1]]
    assert_mean(
        np.eye(3)[forecast.states[..., 0]], cb.regimes(later, "predicted").iloc[-1].to_numpy()
    )

    # The draws follow the density that scores the next date.
    draw, grid = next(model.each_draw(fit.posterior)), np.linspace(-1.5, 1.5, 31)
    observed = [cb.NHPG(**vars_of(model, Y.mask(Y.index == Y.index[-1], value))) for value in grid]
    density = [np.exp(each.log_densities(draw)[-1]) for each in observed]
    for half in (slice(16), slice(15, None)):
        inside = (forecast.draws > grid[half][0]) & (forecast.draws < grid[half][-1])
        assert_mean(inside, np.trapezoid(density[half], grid[half]))


def vars_of(model, y):
    names = ("X", "states", "priors", "tails", "scale", "constants")
    return {"y": y} | {name: getattr(model, name) for name in names}


def test_forecast_of_prices():
    price = 50 * np.exp(0.02 * Y.cumsum())
    forecast = quick_fit(cb.NHPG.from_prices(price, X)).forecast(4, seed=1)
    assert forecast.draws.dims == ("chain", "draw", "date")
    np.testing.assert_allclose(
        forecast.prices, price.iloc[-1] * np.exp(forecast.draws.cumsum("date"))
    )
    np.testing.assert_allclose(forecast.cumulative_returns, forecast.prices / price.iloc[-1] - 1)
    levels = quick_fit(cb.NHPG.from_prices(price, X, response="log_price")).forecast(1, seed=1)
    assert float(levels.prices.median()) == pytest.approx(price.iloc[-1], rel=0.02)
    with pytest.raises(cb.InputError, match="built from prices"):
        _ = quick_fit(cb.NHPG(Y)).forecast().prices


def test_given_covariates_act_one_period_later():
    model = cb.NHPG(Y, X, priors=TAME, **PLAIN)
    fit = fit_at(model, 20, mean_included=1, transition_included=0)
    future = pd.DataFrame(0.0, pd.date_range(X.index[-1], periods=4)[1:], X.columns)
    bumped = future.copy()
    bumped.iloc[1, 0] = 1.0
    moved = fit.forecast(4, bumped, seed=1).draws != fit.forecast(4, future, seed=1).draws
    assert moved.any(["chain", "draw"]).to_numpy().tolist() == [False, False, True, False]
    with pytest.raises(cb.InputError, match="'a' from 2020-04-30 to 2020-05-03"):
        fit.forecast(5, future)


def test_later_data_change_no_earlier_filtered_value():
    fit = quick_fit(cb.NHPG(Y, X, end=Y.index[80]), 10)
    longer = cb.Fit(fit.model.extended(None), fit.idata)
    pd.testing.assert_frame_equal(cb.regimes(longer, "filtered")[:80], cb.regimes(fit, "filtered"))


def test_relabelling_permutes_every_array_together():
    model = cb.NHPG(Y, X, states=4, priors=TAME, scale="volatility")
    raw = model.sample_prior(8, seed=1)
    ordered = order_states(raw)
    assert (ordered["variance"].diff("state") > 0).all()
    assert (raw["variance"].diff("state") < 0).any()
    for before, after in zip(model.each_draw(raw), model.each_draw(ordered), strict=True):
        np.testing.assert_allclose(model.log_densities(after), model.log_densities(before))


def test_chains_with_opposite_labels_agree(monkeypatch):
    model, posteriors = cb.NHPG(Y, X, **PLAIN), []
    for variance in ([0.05, 2.0], [2.0, 0.05]):
        monkeypatch.setattr(
            cb.NHPG, "initial_values", lambda self, v=variance: {"variance": np.array(v)}
        )
        posteriors.append(quick_fit(model, 1000).posterior)
    for name in ("sigma", "mean_coefficient", "transition_coefficient"):
        assert_mean(posteriors[0][name] - posteriors[1][name][::-1].to_numpy(), 0)


def test_a_covariate_on_one_date_moves_exactly_the_next_transition():
    pulse = pd.DataFrame({"pulse": (X.index == X.index[50]).astype(float)}, X.index)
    model = cb.NHPG(Y, pulse, priors=TAME, **PLAIN)
    staying = model.run_filter(one_draw(model, transition_included=1)).transition[0, 0]
    assert list(model.dates[staying != staying[0]]) == [X.index[51]]


@pytest.mark.parametrize(("in_mean", "in_stay"), [([], None), (None, []), ([], []), (["a"], "b")])
def test_either_equation_may_lack_covariates(in_mean, in_stay):
    fit = quick_fit(cb.NHPG(Y, X, mean_terms=in_mean, transition_terms=in_stay))
    expected = [("mean", t) for t in (X if in_mean is None else in_mean)]
    expected += [("transition", t) for t in (X if in_stay is None else in_stay)]
    assert list(cb.inclusion(fit).index) == expected
    assert np.isfinite(fit.forecast(2).draws).all()


def test_huge_logits_and_an_outlier_stay_finite():
    wild = Y.mask(Y.index == Y.index[60], 50 * Y.std())
    model = cb.NHPG(wild, X, priors=TAME, **PLAIN)
    fit = fit_at(model, transition_slab=[[800, 0, 0], [-800, 0, 0]], variance=[1e-4, 1.0])
    assert np.isfinite(model.log_densities(next(model.each_draw(fit.posterior)))).all()
    np.testing.assert_allclose(cb.regimes(fit, "smoothed").sum(axis=1), 1)
    assert np.isfinite(quick_fit(cb.NHPG(wild, X)).posterior["loglik"]).all()


def test_spare_states_and_a_long_flat_spell():
    flat = Y.mask((Y.index > "2020-02-01") & (Y.index < "2020-03-15"), 0.0)
    fit = quick_fit(cb.NHPG(flat, X, states=5))
    assert fit.posterior["sigma"].min() > 1e-3 * flat.std()
    assert np.isfinite(fit.posterior["loglik"]).all()


def test_missing_values_and_missing_dates_are_skipped_alike():
    with_nan, with_hole = Y.mask(Y.index == Y.index[30]), Y.drop(Y.index[30])
    first, second = (quick_fit(cb.NHPG(y, X), 20) for y in (with_nan, with_hole))
    xr.testing.assert_equal(first.posterior, second.posterior)
    # The next date has no lag, so it has no emission either; the chain still moves.
    assert first.idata["observed_data"].sizes["date"] == len(Y) - 3
    skipped = Y.index[30:32]
    pd.testing.assert_frame_equal(
        *(cb.regimes(first, kind).loc[skipped] for kind in ("predicted", "filtered"))
    )


@pytest.mark.parametrize("freq", ["B", "W-FRI", "ME", "MS"])
def test_lags_and_horizons_count_periods(freq):
    y, covariates = switching_series(60, freq=freq)
    model = cb.NHPG(y, covariates.asfreq("D").ffill(), lag=2)
    np.testing.assert_array_equal(model.sample.covariates, covariates[:-2])
    expected = pd.date_range(y.index[0], periods=63, freq=freq)[-3:]
    assert list(quick_fit(model, 10).forecast(3).summary().index) == list(expected)


def test_stay_probability_of_simulated_paths():
    model = cb.NHPG(Y, None, **PLAIN)
    given = {"mean_slab": [[-50], [50]], "variance": [1, 1], "transition_slab": [[2.0], [0.5]]}
    high = np.array([model.simulate(given, seed=seed).model.y > 0 for seed in range(40)])
    for state, logit in enumerate([2.0, 0.5]):
        assert_mean([(high[:, 1:] == state)[high[:, :-1] == state]], special.expit(logit))
