"""One failed fit never costs a study its finished ones."""

import os
import threading
import time

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import cryptobayes as cb
from cryptobayes.models.base import Model
from cryptobayes.parallel import run_each
from tests.support import BRIEF, quick_fit, small_panel, switching_series

pytestmark = pytest.mark.filterwarnings("ignore::cryptobayes.errors.ConvergenceWarning")

Y, X = switching_series(150)
PRICE = 20 * np.exp(0.02 * Y.cumsum())
MODEL = cb.Logit.from_prices(PRICE, X)
QUIET = {"progressbar": False, "description": ""}


def fail_fits(monkeypatch, *numbers):
    """Make the fits with these numbers, counted from 0, raise an error."""
    fit = Model.fit
    calls = []

    def failing(model, **settings):
        calls.append(model)
        if len(calls) - 1 in numbers:
            raise np.linalg.LinAlgError("planted")
        return fit(model, **settings)

    monkeypatch.setattr(Model, "fit", failing)


def test_fit_all_returns_the_fits_that_finished(monkeypatch):
    expected = quick_fit(MODEL, 50, tune=20, chains=4).posterior
    fail_fits(monkeypatch, 1)
    with pytest.warns(cb.FailedFitWarning, match="1 of 3 fits failed.*\nFor 'b': Lin.*planted"):
        fits = cb.fit_all(dict.fromkeys("abc", MODEL), **BRIEF)
    assert list(fits) == ["a", "c"]
    assert fits.failed == {"b": "LinAlgError: planted"}
    xr.testing.assert_equal(fits["c"].posterior, expected)


@pytest.mark.parametrize(
    ("study", "lost"),
    [
        (lambda: cb.placebo(MODEL, 3, **BRIEF)["probability"].unstack("set"), 1),
        (lambda: cb.prior_sensitivity(MODEL, [1, 2, 3], [0.5], **BRIEF), (0.5, 2)),
        (lambda: cb.logit_thresholds(MODEL, [0, 0.01, 0.02], **BRIEF).inclusion, 0.01),
    ],
)
def test_a_study_loses_only_the_failed_fit(monkeypatch, study, lost):
    whole = study()
    fail_fits(monkeypatch, 1)
    with pytest.warns(cb.FailedFitWarning, match="planted"):
        part = study()
    pd.testing.assert_frame_equal(part, whole.drop(columns=[lost]))


def test_choose_ranks_the_variants_that_can_be_built_and_fitted(monkeypatch):
    fail_fits(monkeypatch, 0)
    model = cb.Logit.from_prices(PRICE, X, start="2020-01-10")
    with pytest.warns(cb.FailedFitWarning, match="2 of 4"):
        table = cb.choose(model, "2020-04", lag=[1, 2, 3, 900], **BRIEF)
    assert sorted(table.index) == [2, 3]
    assert list(table.attrs["failed"]) == [1, 900]


def test_a_threshold_that_no_return_reaches_is_named():
    with pytest.warns(cb.FailedFitWarning, match="For 0.9:"):
        result = cb.logit_thresholds(MODEL, [0, 0.9], **BRIEF)
    assert (list(result.errors.index), list(result.failed)) == ([0], [0.9])


@pytest.mark.parametrize("number", [0, 1])
def test_a_backtest_loses_only_the_dates_of_the_failed_refit(monkeypatch, number):
    fail_fits(monkeypatch, number)
    with pytest.warns(cb.FailedFitWarning, match="1 of 3 fits"):
        result = cb.backtest(MODEL, PRICE.index[90], refit_every=20, **BRIEF)
    lost = PRICE.index[90 + 20 * number :][:20]
    for forecaster in ("model", "base_rate"):
        assert list(result.at().loc[forecaster].index) == list(PRICE.index[90:].drop(lost))
    assert result.failed == {lost[0] - pd.Timedelta(days=1): "LinAlgError: planted"}
    assert "failed refits" in repr(result)


def test_a_backtest_goes_on_past_a_window_that_cannot_be_built():
    late = X.assign(b=X["b"].where(X.index > X.index[95], 0.0))
    with pytest.warns(cb.FailedFitWarning, match="For 2020-03-30: .*'b' is constant"):
        result = cb.backtest(
            cb.Logit.from_prices(PRICE, late), "2020-03-31", refit_every=20, **BRIEF
        )
    assert list(result.at().loc["model"].index) == list(PRICE.index[110:])


def test_significance_keeps_the_other_numbers_of_factors(monkeypatch):
    fail_fits(monkeypatch, 0)
    posterior = {"draws": 10, "tune": 5, "chains": 2, "sweeps": 1}
    options = {"draws": 5, "posterior": posterior, "seed": 1, "cores": 1, "progressbar": False}
    with pytest.warns(cb.FailedFitWarning, match="For 1: .*planted"):
        table = cb.significance(cb.IPCA(small_panel(30, 20), 2), "alpha", **options)
    assert list(table.index.unique("factors")) == [2]


def test_factor_models_are_compared_without_one_that_failed(monkeypatch, market):
    model = cb.IPCA(market.panel, 2, end="2022-03")
    options = {"start": "2022-03-28", "observable": 2, "cores": 1, "progressbar": False}
    whole = cb.compare_factor_models(model, **options)
    monkeypatch.setattr("cryptobayes.analysis.asset_pricing.performance.static_pca", None)
    with pytest.warns(cb.FailedFitWarning, match="static PCA"):
        part = cb.compare_factor_models(model, **options)
    assert list(part.attrs["failed"]) == [("static PCA", "in")]
    pd.testing.assert_frame_equal(
        part, whole[whole.index.droplevel("measure") != ("static PCA", "in")]
    )


def test_an_error_is_raised_if_nothing_finished(monkeypatch):
    with pytest.raises(cb.InputError, match=r"Nothing could be fitted\.\nFor 0\.8"):
        cb.logit_thresholds(MODEL, [0.8, 0.9], **BRIEF)
    fail_fits(monkeypatch, 0, 1, 2)
    with pytest.raises(np.linalg.LinAlgError, match="planted"):
        cb.backtest(MODEL, PRICE.index[90], refit_every=20, **BRIEF)


def test_an_error_that_cannot_be_pickled_still_leaves_its_worker():
    def task(fails):
        if fails:
            raise KeyError(threading.Lock())
        return "done"

    with pytest.warns(cb.FailedFitWarning, match="KeyError"):
        assert run_each(task, {"a": (True,), "b": (False,)}, cores=2, **QUIET) == {"b": "done"}


def test_a_worker_that_dies_costs_no_finished_task(tmp_path):
    def task(name):
        (tmp_path / name).touch()
        if name == "dies":
            while not (tmp_path / "last").exists():
                time.sleep(0.01)
            time.sleep(0.5)
            os._exit(1)
        return name

    tasks = {name: (name,) for name in ("dies", "first", "last")}
    with pytest.warns(cb.FailedFitWarning, match="'dies'.*TerminatedWorkerError"):
        assert "first" in run_each(task, tasks, cores=2, **QUIET)
