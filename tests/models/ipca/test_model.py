import itertools

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import cryptobayes as cb
from cryptobayes.analysis.asset_pricing import walk
from cryptobayes.models.ipca.normalise import normalise
from tests.support import (
    assert_mean,
    graph_log_likelihood,
    noise_frame,
    one_draw,
    panel_frame,
    quick_fit,
    small_panel,
)

WIDE = cb.IPCAPriors(
    clock_sd=2, alpha_slab_sd=0.5, beta_slab_sd=0.5, variance_shape=4, variance_scale=3
)


def dense_lengths(model, returns):
    """The clock, from a regression in each period."""
    squares, dimensions = [], []
    for start, stop in itertools.pairwise(model.sample.bounds):
        Z, r = model.sample.instruments[start:stop], returns[start:stop]
        squares.append(((r - Z @ np.linalg.pinv(Z) @ r) ** 2).sum())
        dimensions.append(len(Z) - np.linalg.matrix_rank(Z))
    if model.tails != "clock":
        return np.ones(len(squares))

    def lengths(unit):
        return (10 + np.array(squares) / unit) / (10 + np.array(dimensions))

    return lengths(optimize.brentq(lambda unit: lengths(unit).mean() - 1, 1e-9, 1e3, xtol=1e-16))


def dense_periods(model, draw, returns=None):
    """Each period's rows, and the mean and covariance of its returns, written out in full."""
    theta, scale = model.factor_draw(draw), model.constants.scale
    lengths = dense_lengths(model, model.sample.returns if returns is None else returns)
    observed = pd.DataFrame(index=model.dates) if model.observed is None else model.observed
    periods = itertools.pairwise(model.sample.bounds)
    for (start, stop), g, length in zip(
        periods, (observed / observed.std()).to_numpy(), lengths, strict=True
    ):
        Z = model.sample.instruments[start:stop]
        betas, P = Z @ theta.gamma_beta, Z @ np.linalg.pinv(Z)
        mean = Z @ (theta.gamma_alpha + theta.gamma_delta @ g)
        mean += Z @ theta.clock_slope.sum(axis=1) * (length - 1)
        mean += betas @ (theta.premium + theta.transfer @ g)
        covariance = length * (betas @ betas.T + theta.variance[0] * P)
        covariance += theta.variance[1] * (np.eye(len(Z)) - P)
        yield slice(start, stop), scale * mean, scale**2 * covariance


def twin_panel():
    frame = panel_frame()
    return cb.Panel(frame.assign(twin=frame["a"]), "ret", ["a", "b", "twin"], lag=0)


@pytest.mark.parametrize("panel", [small_panel(thin=True), twin_panel()], ids=["thin", "twins"])
@pytest.mark.parametrize(
    ("factors", "options"),
    [
        (1, {}),
        (2, {"alpha": False}),
        (3, {"tails": "normal"}),
        (2, {"observed": noise_frame(12)}),
        (2, {"observed": noise_frame(12), "tails": "student"}),
        (0, {"observed": noise_frame(12), "alpha": False}),
    ],
)
def test_logp_matches_a_dense_multivariate_density(panel, factors, options):
    model = cb.IPCA(panel, factors, priors=WIDE, **options)
    draw, other = one_draw(model, seed=factors), panel.returns[::-1].copy()

    def dense(returns):
        dof = 2 + draw["dof_excess"][0] if "dof_excess" in draw else np.inf
        return [
            stats.multivariate_t(*moments, df=dof).logpdf(returns[rows])
            for rows, *moments in dense_periods(model, draw, returns)
        ]

    np.testing.assert_allclose(model.log_densities(draw), dense(panel.returns))
    assert graph_log_likelihood(model, draw) == pytest.approx(sum(dense(panel.returns)))
    assert graph_log_likelihood(model, draw, other) == pytest.approx(sum(dense(other)))


@pytest.mark.parametrize("tails", ["clock", "normal"])
def test_the_graph_simulates_that_density(tails):
    panel, observed = small_panel(4, 9, thin=True), noise_frame(4)
    model = cb.IPCA(panel, 2, priors=WIDE, tails=tails, observed=observed)
    draw = one_draw(model, alpha_included=1, beta_included=1, variance=[2.0, 0.3])
    drawn = pm.draw(pm.do(model.pymc, dict(draw))["returns"], 1500, random_seed=1)

    def whitened(returns):
        return np.concatenate(
            [
                np.linalg.solve(np.linalg.cholesky(covariance), returns[rows] - mean)
                for rows, mean, covariance in dense_periods(model, draw, returns)
            ]
        )

    noise = np.array([[whitened(each) for each in drawn]])
    assert_mean(noise, 0)
    assert_mean(noise[..., None] * noise[..., None, :], np.eye(len(panel.returns)))


def wild_panel():
    """Only the market moves returns, and one period in 25 has five times the noise."""
    frame = panel_frame(100, 60, names=tuple("abcd"))
    wild = np.arange(100).repeat(60) % 25 == 0
    frame["ret"] += wild * np.random.default_rng(1).normal(0, 0.25, len(frame))
    return cb.Panel(frame, "ret", list("abcd"), lag=0)


def test_wild_periods_bring_noise_into_the_betas_unless_on_the_clock():
    def worst(**options):
        fit = quick_fit(cb.IPCA(wild_panel(), 3, **options), 300)
        return cb.inclusion(fit).loc["beta", "probability"].max()

    assert worst(tails="normal") > 0.9
    assert worst() < 0.6


def test_on_the_clock_an_alpha_is_still_the_plain_average():
    panel = wild_panel()
    wild, a = panel.periods % 25 == 0, panel.instruments[:, 1]
    panel = panel.with_returns(panel.returns + 2.0 * wild * a)
    priors = cb.IPCAPriors(alpha_slab_sd=100, clock_sd=100, alpha=cb.Selection(1))
    fit = quick_fit(cb.IPCA(panel, 0, priors=priors), 500)
    pooled = np.linalg.lstsq(panel.instruments, panel.returns)[0]
    assert pooled[1] > 0.05
    # The ranks' correlations differ a little between periods, so the two are not identical.
    found = fit.posterior["expected_return"].sel(beta_term="a").mean()
    assert found == pytest.approx(pooled[1], rel=0.05)


def test_later_periods_do_not_move_the_clock():
    panel = small_panel(20, 12)
    later = np.where(panel.periods >= 17, 10, 1)
    scores = [
        quick_fit(cb.IPCA(each, 1, end=panel.dates[14]), 10).log_predictive()
        for each in (panel, panel.with_returns(panel.returns * later))
    ]
    np.testing.assert_allclose(scores[0][:2], scores[1][:2])
    assert (scores[0][2:] > scores[1][2:]).all()


def calm_then_wild():
    """The last quarter of the periods has four times the noise, and a higher mean."""
    panel = cb.Panel(panel_frame(81, 40), "ret", ["a", "b"], lag=1)
    wild = panel.periods >= 60
    return panel.with_returns(np.where(wild, 4 * panel.returns + 0.1, panel.returns))


def test_an_updated_fit_forecasts_its_own_mean_and_refits_as_a_fresh_model():
    panel = calm_then_wild()
    # An update holds the returns' scale, and the priors with it, so only flat ones are comparable.
    flat = cb.IPCAPriors(alpha_slab_sd=100, clock_sd=100, market_sd=100, alpha=cb.Selection(1))
    updated = quick_fit(cb.IPCA(panel, 1, end=panel.dates[59], priors=flat), 1000).update(panel)
    forecast = updated.forecast(seed=1)
    assert_mean(forecast.draws - forecast.expected_returns, 0)
    fresh = cb.IPCA(panel, 1, priors=flat)
    again = quick_fit(updated.model, 500).posterior["expected_return"]
    assert_mean(again - quick_fit(fresh, 500, seed=2).posterior["expected_return"], 0)


def test_a_held_fit_scores_each_period_without_the_later_ones():
    panel = calm_then_wild()
    gains = []
    for last in (1, 10):
        changed = panel.with_returns(panel.returns * np.where(panel.periods == 79, last, 1))
        fit = quick_fit(cb.IPCA(changed, 1, end=panel.dates[59]), 10)
        gains.append(walk._held(fit, None).explained[..., :-1])
    np.testing.assert_allclose(*gains, rtol=1e-12)


def test_training_periods_with_too_little_outside_the_span_stop_the_clock():
    frame = panel_frame(20, 12)
    thin = (frame["date"] < "2020-01-11") & ~frame["asset"].isin(["c0", "c1", "c2"])
    model = cb.IPCA(cb.Panel(frame[~thin], "ret", ["a", "b"], lag=0), 1, end="2020-01-10")
    assert (model.extended(None).statistics.lengths == 1).all()


@given(st.integers(0, 10_000), st.integers(1, 4))
def test_normalisation_changes_nothing_observable_and_ignores_rotation(seed, k):
    rng = np.random.default_rng(seed)
    alpha, beta, premium = (
        rng.normal(size=(3, 6)),
        rng.normal(size=(3, 6, k)),
        rng.normal(size=(3, k)),
    )
    ours = normalise(alpha, beta, premium)
    mean = ours.gamma_alpha + np.matvec(ours.gamma_beta, ours.factor_mean)
    np.testing.assert_allclose(mean, alpha + np.matvec(beta, premium))
    np.testing.assert_allclose(ours.gamma_beta.mT @ ours.gamma_beta, [np.eye(k)] * 3, atol=1e-10)
    np.testing.assert_allclose(np.vecmat(ours.gamma_alpha, ours.gamma_beta), 0, atol=1e-10)
    root = ours.gamma_beta.mT @ beta
    np.testing.assert_allclose(ours.gamma_beta @ root, beta, atol=1e-10)
    moment = root @ root.mT + ours.factor_mean[..., None] * ours.factor_mean[:, None]
    np.testing.assert_allclose(
        moment, np.eye(k) * (ours.factor_sd**2 + ours.factor_mean**2)[:, None], atol=1e-9
    )

    rotation = np.linalg.qr(rng.normal(size=(k, k))).Q
    for a, b in zip(ours, normalise(alpha, beta @ rotation, premium @ rotation), strict=True):
        np.testing.assert_allclose(a, b, atol=1e-8)


def test_near_equal_factors_neither_swap_nor_flip():
    rng = np.random.default_rng(0)
    beta = np.eye(4)[:, :2] * rng.uniform(0.9, 1.1, (200, 1, 2)) * rng.choice([-1, 1], (200, 1, 2))
    loadings = normalise(np.zeros((200, 4)), beta, np.zeros((200, 2))).gamma_beta
    assert np.ptp(loadings, axis=0).max() < 1e-10


def test_loadings_of_low_rank_are_padded():
    beta = np.array([[[3.0, 4.0], [0, 0], [0, 0]]])
    ours = normalise(np.ones((1, 3)), beta, np.zeros((1, 2)))
    np.testing.assert_allclose(ours.gamma_beta[0], [[1, 0], [0, 0], [0, 0]], atol=1e-12)
    np.testing.assert_allclose(ours.gamma_alpha[0], [0, 1, 1], atol=1e-12)


@pytest.mark.parametrize("tails", ["clock", "normal"])
def test_r_squared_matches_a_row_by_row_calculation(tails):
    fit = quick_fit(cb.IPCA(small_panel(20, 9, thin=True), 2, priors=WIDE, tails=tails), 10)
    model, shares = fit.model, []
    for draw in model.each_draw(fit.posterior):
        errors, theta, scale = np.zeros(2), model.factor_draw(draw), model.constants.scale
        slope = theta.clock_slope.sum(axis=1)
        unspanned = slope - theta.gamma_beta @ np.linalg.lstsq(theta.gamma_beta, slope)[0]
        lengths = dense_lengths(model, model.sample.returns)
        for (rows, mean, covariance), length in zip(
            dense_periods(model, draw), lengths, strict=True
        ):
            Z = scale * model.sample.instruments[rows]
            betas, surprise = Z @ theta.gamma_beta, model.sample.returns[rows] - mean
            by_factors = length * betas @ betas.T @ np.linalg.solve(covariance, surprise)
            unexplained = surprise - by_factors + (length - 1) * Z @ unspanned
            unexpected = surprise + (length - 1) * Z @ slope
            errors += unexplained @ unexplained, unexpected @ unexpected
        shares.append(1 - errors / (model.sample.returns**2).sum())
    ours = cb.r_squared(fit)
    np.testing.assert_allclose([ours.total, ours.predictive], np.mean(shares, axis=0))


@pytest.mark.parametrize("alpha", [True, False])
def test_forecast_has_a_value_per_asset_from_the_last_characteristics(alpha):
    panel = small_panel(30, 8)
    fit = quick_fit(cb.IPCA(panel, 2, alpha=alpha, end=panel.dates[-2], priors=WIDE), 500)
    forecast = fit.forecast(seed=1)
    assert list(forecast.summary().index) == [(panel.dates[-1], f"c{i}") for i in range(8)]
    expected = fit.posterior["expected_return"].to_numpy() @ panel.instruments[-8:].T
    np.testing.assert_allclose(forecast.expected_returns[:, :, 0], expected)
    assert bool(forecast.mispricing.any()) == alpha
    assert_mean(forecast.draws - forecast.expected_returns, 0)
    with pytest.raises(cb.InputError, match="one period"):
        fit.forecast(2)


def test_characteristics_without_data_are_left_out_and_named():
    frame = panel_frame(names=("a", "b", "patchy")).assign(flat=1.0)
    frame.loc[20:, "patchy"] = np.nan
    model = cb.IPCA(cb.Panel(frame, "ret", ["a", "patchy", "flat", "b"], lag=0), 2)
    assert "no data for patchy, flat" in repr(model)
    clean = cb.IPCA(cb.Panel(frame, "ret", ["a", "b"], lag=0), 2)
    xr.testing.assert_allclose(quick_fit(model, 10).posterior, quick_fit(clean, 10).posterior)


def test_selection_by_group_or_by_characteristic():
    panel = small_panel(names=("a", "b", "c"), groups={"pair": ["a", "c"]})
    for select, terms in (("group", ["pair", "b"]), ("characteristic", ["a", "b", "c"])):
        table = cb.inclusion(quick_fit(cb.IPCA(panel, 1, select=select), 10))
        assert list(table.loc["beta"].index) == terms
        assert list(table.loc["alpha"].index) == ["constant", *terms]


def test_thin_periods_and_twins_fit_and_rows_may_come_in_any_order():
    for panel in (small_panel(thin=True), twin_panel()):
        assert np.isfinite(quick_fit(cb.IPCA(panel, 3)).posterior["beta_coefficient"]).all()
    frame = panel_frame()
    fits = [
        quick_fit(cb.IPCA(cb.Panel(each, "ret", ["a"], lag=1), 1), 10)
        for each in (frame, frame.sample(frac=1, random_state=0))
    ]
    pd.testing.assert_frame_equal(*map(cb.inclusion, fits))


def test_more_factors_than_instruments():
    with pytest.raises(cb.InputError, match=r"factors \(with 3 instruments\)"):
        cb.IPCA(small_panel(), 4)
