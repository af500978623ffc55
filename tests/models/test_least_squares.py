import warnings

import numpy as np
import pandas as pd
import pytest

import cryptobayes as cb
from tests.support import panel_frame, small_panel


def oracle(model):
    """The `ipca` package's Γ, factors and R² for the same rows."""
    with warnings.catch_warnings(action="ignore"):
        import ipca

        panel, Z = model.sample, model._design.instruments.copy()
        period = np.repeat(np.arange(len(panel.dates)), np.diff(panel.bounds))
        rows = {"X": Z, "y": panel.returns.copy(), "indices": np.c_[panel.assets.codes, period]}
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
    errors = model.sample.returns - model._design.instruments @ ours.expected_return
    assert 1 - errors @ errors / (model.sample.returns**2).sum() == pytest.approx(shares[1], 1e-5)


@pytest.mark.parametrize("alpha", [True, False])
def test_matches_the_ipca_package(market, alpha):
    assert_matches_the_package(cb.IPCA(market.panel, 2, alpha=alpha, end=market.panel.dates[80]))


def test_says_when_it_has_not_converged():
    with pytest.warns(cb.ConvergenceWarning, match="after 2 steps"):
        fit = cb.IPCA(small_panel(40, 9), 2).least_squares(max_iterations=2)
    assert "NOT converged" in repr(fit)


def test_a_period_with_fewer_assets_than_factors_is_fitted_exactly():
    panel = small_panel(60, 9, thin=True)
    fit = cb.IPCA(panel, 2).least_squares()
    slopes = fit.gamma_alpha + fit.gamma_beta @ fit.factors.iloc[0]
    assert panel.instruments[0] @ slopes == pytest.approx(panel.returns[0])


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
