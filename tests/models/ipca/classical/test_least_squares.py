import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cryptobayes as cb
from cryptobayes.models.ipca.design import PanelDesign
from tests.support import noise_frame, panel_frame, quick_fit, small_panel


def oracle(model):
    """The `ipca` package's Γ, factors and R² for the same rows."""
    with warnings.catch_warnings(action="ignore"):
        import ipca

        panel, Z = model.sample, model.design.instruments.copy()
        rows = {
            "X": Z,
            "y": panel.returns.copy(),
            "indices": np.c_[panel.assets.codes, panel.periods],
        }
        theirs = ipca.InstrumentedPCA(model.factors, model.alpha, iter_tol=1e-8)
        theirs.fit(**rows, data_type="portfolio", quiet=True)
        scores = [theirs.predict(Z, rows["indices"], mean_factor=flag) for flag in (False, True)]
    shares = [1 - ((panel.returns - each) ** 2).sum() / (panel.returns**2).sum() for each in scores]
    return theirs.Gamma, theirs.Factors[: model.factors].T, shares


def assert_matches_the_package(model):
    ours, (gamma, factors, shares) = model.least_squares(), oracle(model)
    np.testing.assert_allclose(ours.gamma_beta, gamma[:, : model.factors], atol=1e-5)
    np.testing.assert_allclose(ours.gamma_alpha, gamma[:, -1] * model.alpha, atol=1e-6)
    np.testing.assert_allclose(ours.factors, factors, atol=1e-5)
    score = cb.r_squared(ours)
    np.testing.assert_allclose([score.total, score.predictive], shares, atol=1e-6)


@pytest.mark.parametrize("alpha", [True, False])
def test_matches_the_ipca_package(market, alpha):
    assert_matches_the_package(cb.IPCA(market.panel, 2, alpha=alpha, end=market.panel.dates[80]))


@pytest.mark.parametrize("alpha", [True, False])
def test_matches_the_ipca_package_on_real_coins(real_data, alpha):
    market = cb.read_market(real_data / "panels" / "cryptocompare.parquet")
    panel = cb.build_panel(market, "weekly", "2019-01-01", "2020-06-30")
    assert_matches_the_package(cb.IPCA(panel, 2, alpha=alpha))


@pytest.mark.parametrize("factors", [0, 2])
def test_with_observed_factors_it_solves_the_normal_equations(factors):
    panel, observed = small_panel(40, 9), noise_frame(40, ["g", "h"], seed=5)
    fit = replace(cb.IPCA(panel, factors), observed=observed).least_squares()
    assert fit.model.constants.observed_scale == pytest.approx(observed.std())
    series = np.column_stack([fit.factors, observed, np.ones(40)])[panel.periods]
    design = (panel.instruments[:, :, None] * series[:, None]).reshape(len(series), -1)
    ours = np.column_stack([fit.gamma_beta, fit.gamma_delta, fit.gamma_alpha])
    np.testing.assert_allclose(ours.ravel(), np.linalg.lstsq(design, panel.returns)[0], atol=1e-6)
    np.testing.assert_allclose(fit.gamma_beta.T @ fit.gamma_delta, 0, atol=1e-12)


@pytest.mark.parametrize("factors", [0, 2])
@pytest.mark.parametrize("names", [[], ["g", "h"]])
@pytest.mark.parametrize(("alpha", "tails"), [(True, "student"), (False, "normal")])
def test_every_mix_has_matching_labels_and_predicts_each_row(factors, names, alpha, tails):
    panel = small_panel(30, 8)
    options = {"alpha": alpha, "tails": tails, "end": panel.dates[-3]}
    options["observed"] = noise_frame(45, names, freq="B") if names else None
    if not (factors or names or alpha):
        with pytest.raises(cb.InputError, match="from 1 to 3"):
            cb.IPCA(panel, factors, **options)
        return
    model = cb.IPCA(panel, factors, **options)
    classic, bayes = model.least_squares(), quick_fit(model, 6, tune=5)
    assert (classic.gamma_beta.shape, classic.factors.shape) == ((3, factors), (28, factors))
    assert list(classic.gamma_delta) == names
    assert classic.gamma_alpha.any() == alpha
    assert list((panel.window(end=model.end).upcoming() @ classic.expected_return).index) == list(
        bayes.forecast(seed=1).summary().dropna().index.get_level_values("asset")
    )
    assert cb.coefficients(bayes).index.is_unique
    assert list(bayes.log_predictive().index) == list(panel.dates[-2:])
    assert np.isfinite([cb.r_squared(each).total for each in (classic, bayes)]).all()
    assert model.simulate(seed=1).model.dates.equals(model.dates)


def test_says_when_it_has_not_converged():
    with pytest.warns(cb.ConvergenceWarning, match="after 2 steps"):
        fit = cb.IPCA(small_panel(40, 9), 2).least_squares(max_iterations=2)
    assert "NOT converged" in repr(fit)


def test_a_period_with_fewer_assets_than_factors_is_fitted_exactly():
    panel = small_panel(60, 9, thin=True)
    fit = cb.IPCA(panel, 2).least_squares()
    slopes = fit.gamma_alpha + fit.gamma_beta @ fit.factors.iloc[0]
    assert panel.instruments[0] @ slopes == pytest.approx(panel.returns[0])


def test_a_design_on_chosen_columns_is_that_of_their_copy():
    panel, no_factors = small_panel(), np.empty((12, 0))
    chosen = PanelDesign(panel.instruments, panel.bounds, no_factors, columns=[2, 0])
    copied = PanelDesign(panel.instruments[:, [2, 0]], panel.bounds, no_factors)
    slopes = noise_frame(12).to_numpy()
    np.testing.assert_allclose(chosen.spread(slopes), copied.spread(slopes))
    ours, theirs = (each.statistics(panel.returns).packed for each in (chosen, copied))
    np.testing.assert_allclose(ours, theirs, atol=1e-12)


def test_twin_characteristics_are_named():
    frame = panel_frame()
    panel = cb.Panel(frame.assign(twin=-frame["a"]), "ret", ["a", "b", "twin"], lag=0)
    with pytest.raises(cb.InputError, match="'a', 'twin' are collinear"):
        cb.IPCA(panel, 1).least_squares()


def test_rows_may_come_in_any_order_and_returns_in_any_unit():
    frame = panel_frame(40, 9).drop([3, 50, 51, 200])
    other = frame.sample(frac=1, random_state=0).assign(ret=lambda rows: 1e4 * rows["ret"])
    first, second = (
        cb.IPCA(cb.Panel(each, "ret", ["a", "b"], lag=1), 2).least_squares()
        for each in (frame, other)
    )
    pd.testing.assert_frame_equal(first.gamma_beta, second.gamma_beta, atol=1e-6)
    pd.testing.assert_series_equal(1e4 * first.expected_return, second.expected_return, atol=1e-4)


@pytest.fixture(scope="module")
def grunfeld():
    """As the `ipca` package's example prepares it."""
    from statsmodels.datasets import grunfeld

    data = grunfeld.load_pandas().data.astype({"year": int})
    return data.assign(firm=pd.factorize(data["firm"], sort=True)[0] + 1).set_index(
        ["firm", "year"]
    )


@pytest.mark.parametrize("alpha", [False, True])
def test_the_ipca_packages_grunfeld_example(grunfeld, alpha):
    with warnings.catch_warnings(action="ignore"):
        import ipca

        theirs = ipca.InstrumentedPCA(n_factors=1, intercept=alpha, iter_tol=1e-10)
        theirs.fit(X=grunfeld[["value", "capital"]], y=grunfeld["invest"], quiet=True)
    panel = cb.Panel(grunfeld, "invest", ["value", "capital"], lag=0, rank=False)
    ours = cb.IPCA(panel, 1, alpha=alpha, constant=False).least_squares()
    assert ours.factors.index.year.tolist() == list(range(1935, 1955))
    np.testing.assert_allclose(ours.gamma_beta, theirs.Gamma[:, :1], atol=1e-6)
    np.testing.assert_allclose(ours.gamma_alpha, theirs.Gamma[:, -1] * alpha, atol=1e-6)
    np.testing.assert_allclose(ours.factors[0], theirs.Factors[0], atol=1e-6)


def unranked(frame):
    return cb.Panel(frame, "ret", ["a", "b", "c"], lag=0, rank=False)


@pytest.fixture(scope="module")
def priced_frame():
    frame = panel_frame(60, 15, names=tuple("abc"))
    second = np.random.default_rng(1).normal(0, 0.1, 60).repeat(15)
    return frame.assign(ret=frame["ret"] + second * frame["a"] + 0.02 * frame["b"])


@pytest.mark.parametrize("units", [[1e9, 1, 1e-3], [1e-4, 1e10, 1e10]])
def test_the_units_of_unranked_characteristics_change_no_fit(priced_frame, units):
    scaled = priced_frame.copy()
    scaled[["a", "b", "c"]] *= units
    plain, other = (cb.IPCA(unranked(each), 2) for each in (priced_frame, scaled))
    first, second = plain.least_squares(), other.least_squares()
    np.testing.assert_allclose(second.gamma_beta.T @ second.gamma_beta, np.eye(2), atol=1e-12)
    np.testing.assert_allclose(
        second.expected_return * [1, *units], first.expected_return, atol=1e-6
    )
    np.testing.assert_allclose(cb.r_squared(second).draws, cb.r_squared(first).draws, atol=1e-8)
    for analysis in (
        lambda model: cb.out_of_sample(model, "2020-02-15", refit_every=5),
        lambda model: cb.r_squared_by_quartile(model.least_squares()),
        lambda model: cb.observable_factors(model.panel, 3),
    ):
        pd.testing.assert_frame_equal(analysis(other), analysis(plain), atol=1e-4)


def test_the_bootstrap_finds_what_matters_among_unranked_characteristics(priced_frame):
    fit = cb.IPCA(unranked(priced_frame.assign(c=5 + priced_frame["c"])), 2).least_squares()
    quiet = {"draws": 39, "seed": 1, "cores": 1, "progressbar": False}
    assert cb.bootstrap_test(fit, "alpha", **quiet).p_value["b"] == 1 / 40
    assert cb.bootstrap_test(fit, "beta", **quiet).p_value["a"] == 1 / 40


def test_sorted_portfolios_of_an_unranked_panel_are_those_of_its_ranks(priced_frame):
    ranked = cb.Panel(priced_frame, "ret", ["a", "b", "c"], lag=0)
    pd.testing.assert_frame_equal(
        cb.factor_portfolios(unranked(priced_frame)), cb.factor_portfolios(ranked)
    )


def test_the_bayesian_model_refuses_instruments_that_its_priors_do_not_suit(priced_frame):
    panel = unranked(priced_frame)
    for model, named in (
        (cb.IPCA(panel, 1), "rank=False"),
        (cb.IPCA(panel.ranked(), 1, constant=False), "constant=False"),
    ):
        for attempt in (quick_fit, cb.IPCA.simulate, cb.IPCA.prior_predictive, cb.significance):
            with pytest.raises(cb.InputError, match=named):
                attempt(model)
