from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import cryptobayes as cb
from tests.support import Z_LIMIT, noise_frame, quick_fit

EQUITY = noise_frame(80, ["MKT", "HML"], freq="B") / 100


def test_intervals_cover_the_true_factors(model):
    rng, panel = np.random.default_rng(0), model.panel
    truth = rng.normal(0.02, 0.05, len(panel.dates))
    returns = truth[panel.periods] + rng.normal(0, 0.05, len(panel.returns))
    fit = quick_fit(cb.IPCA(panel.with_returns(returns), 1))
    path = cb.factor_paths(fit).loc[0]
    covered = ((path["lower"] < truth) & (truth < path["upper"])).mean()
    assert abs(covered - 0.9) < Z_LIMIT * np.sqrt(0.09 / len(truth))
    assert (path["upper"] - path["lower"]).mean() == pytest.approx(3.29 * 0.05 / 21**0.5, 0.15)


def test_exposures_are_the_instruments_times_the_coefficients(classic, bayes, rows):
    Z = rows[0].xs("c3", level="asset")
    ours = cb.exposures(classic, "c3")["estimate"]
    np.testing.assert_allclose(ours["beta 1"], Z @ classic.gamma_beta[1])
    alphas = bayes.posterior["alpha_coefficient"].to_numpy().reshape(-1, 4) @ Z.to_numpy().T
    expected = [alphas.mean(axis=0), *np.quantile(alphas, [0.05, 0.95], axis=0)]
    np.testing.assert_allclose(cb.exposures(bayes, "c3").loc["alpha"].T, expected)
    earlier = classic.model.window(end=Z.index[-2]).least_squares()
    assert cb.exposures(earlier)["estimate"]["alpha", "c3"] == pytest.approx(
        Z.iloc[-1] @ earlier.gamma_alpha
    )
    with pytest.raises(cb.InputError, match="No asset 'BTC'"):
        cb.exposures(classic, "BTC")


def test_importance_is_each_rows_share(classic, bayes):
    moments = np.diag(
        classic.gamma_beta @ (classic.factors.T @ classic.factors) @ classic.gamma_beta.T
    )
    np.testing.assert_allclose(
        cb.importance(classic).loc["beta", "estimate"], moments / moments.sum()
    )
    assert cb.importance(bayes).loc[("alpha", "b"), "lower"] > 0.5


@pytest.mark.parametrize(
    ("selection", "prior"),
    [(cb.Selection(0.2), 1 - 0.8**4), (cb.Selection(beta_binomial=(1, 1)), 0.8)],
)
def test_the_probability_of_any_mispricing(make_frame, as_panel, selection, prior):
    priors = cb.IPCAPriors(alpha=selection, alpha_slab_sd=0.5)
    fit = quick_fit(cb.IPCA(as_panel(make_frame(alpha=0)), 2, priors=priors))
    ours, p = cb.mispricing(fit), 1 - cb.model_size(fit)["alpha"][0]
    odds = p / (1 - p) * (1 - prior) / prior
    np.testing.assert_allclose(ours[["probability", "prior", "bayes_factor"]], [p, prior, odds])
    assert odds < 1


def test_managed_portfolios_match_direct_regressions(classic, rows):
    portfolio = (rows[0]["a"] * rows[1]).groupby("date").mean()
    table, factors = cb.managed_portfolios(classic)["estimate"], classic.factors
    np.testing.assert_allclose(table["marginal R²"]["a"], factors.corrwith(portfolio) ** 2)
    slopes = sm.OLS(portfolio, sm.add_constant(factors)).fit().params[[0, 1]]
    np.testing.assert_allclose(table["coefficient"]["a"], slopes * factors.std() / portfolio.std())


def test_spanning_adds_the_weekend_to_monday(classic):
    path = classic.factors[1][:"2020-03-30"]
    y = path.groupby(path.index + pd.offsets.BDay(0)).sum()
    direct = sm.OLS(y, sm.add_constant(EQUITY.loc[y.index])).fit(
        cov_type="HAC", cov_kwds={"maxlags": 16}
    )
    table = cb.spanning(classic, EQUITY).loc[1]
    np.testing.assert_allclose(table["estimate"], [*direct.params, direct.rsquared_adj])
    np.testing.assert_allclose(table["p_value"][:3], direct.pvalues)
    rolling = cb.rolling_spanning(classic, EQUITY, days=42, step=14).loc["2020-03-30"].loc[1]
    last = sm.OLS(y[-30:], sm.add_constant(EQUITY.loc[y.index[-30:]])).fit()
    np.testing.assert_allclose(rolling["estimate"], last.params)
    with pytest.raises(cb.InputError, match="'MKT', 'twin' are collinear"):
        cb.spanning(classic, EQUITY.assign(twin=EQUITY["MKT"]))


def test_bayesian_tables_have_intervals_and_figures_draw(bayes):
    managed, paths = cb.managed_portfolios(bayes), cb.factor_paths(bayes)
    for table in (managed, paths, cb.spanning(bayes, EQUITY), cb.r_squared_by_quartile(bayes)):
        assert (table["lower"] < table["upper"]).all()
    rolling = cb.rolling_spanning(bayes, EQUITY.rename(columns={"HML": r"$\x$"}), days=42)
    figures = (
        cb.plot_managed_portfolios(managed.rename({"a": r"$\x$"})),
        cb.plot_paths(paths),
        cb.plot_rolling_spanning(rolling),
    )
    np.testing.assert_allclose(figures[1].axes[1].lines[0].get_ydata(), paths.loc[1, "estimate"])
    for figure in figures:
        figure.canvas.draw()
        plt.close(figure)


@pytest.mark.parametrize("factors", [0, 2])
def test_both_fits_agree_on_gamma_delta_in_the_users_units(make_frame, as_panel, model, factors):
    observed = 0.01 * noise_frame(150, ["g", "h"], seed=99)[["g"]] + 0.02
    wide = {"alpha_slab_sd": 5.0, "delta_slab_sd": 5.0}
    priors = replace(model.priors, **wide, alpha=cb.Selection(1), beta=cb.Selection(1))
    planted = cb.IPCA(
        as_panel(make_frame(150, delta=0.05)), factors, observed=observed, priors=priors
    )
    fit, classic = quick_fit(planted), planted.least_squares()
    table = cb.coefficients(fit).loc["delta"].xs("c", level="instrument").iloc[0]
    assert table["lower"] < classic.gamma_delta.loc["c", "g"] < table["upper"]
    assert table["mean"] == pytest.approx(5, abs=1.5)
    for name, ours in (
        ("expected_return", classic.expected_return),
        ("alpha_coefficient", classic.gamma_alpha),
    ):
        draws = fit.posterior[name].to_numpy().reshape(-1, 4)
        assert (np.abs(draws.mean(axis=0) - ours) < draws.std(axis=0)).all()
