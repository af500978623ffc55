"""Refits on local processes and on a Dask cluster."""

import os
import time
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client, LocalCluster
from distributed.protocol.pickle import dumps

import cryptobayes as cb
from cryptobayes.parallel import run_all
from tests.support import BRIEF, quick_fit

QUIET = {"progressbar": False, "description": ""}
SPREAD = BRIEF | {"cores": 2}
unconverged = pytest.mark.filterwarnings("ignore::cryptobayes.errors.ConvergenceWarning")


@pytest.fixture(scope="module")
def client():
    # Two threads each, as in Dask's default clusters.
    local = {"host": "127.0.0.1", "dashboard_address": None}
    unserved = {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, **local, **unserved) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(params=["loky", "dask"])
def backend(request):
    if request.param == "dask":
        request.getfixturevalue("client")
    with joblib.parallel_config(backend=request.param):
        yield


@pytest.fixture(scope="module")
def factor_model(market):
    return cb.IPCA(market.panel, 2, end="2022-05")


@pytest.fixture(scope="module")
def logits(market):
    return {name: cb.Logit(market.events, market.covariates[[name]]) for name in ("gold", "fear")}


@unconverged
@pytest.mark.parametrize(
    ("backend", "job"),
    [
        *(("dask", job) for job in ("bootstrap", "backtest", "rolling tests")),
        *(("loky", job) for job in ("bootstrap", "benchmarks", "rolling tests")),
    ],
    indirect=["backend"],
)
def test_workers_give_the_serial_result(backend, market, factor_model, job):
    def run(cores):
        options = {"cores": cores, "progressbar": False}
        if job == "bootstrap":
            fit = factor_model.least_squares()
            return cb.bootstrap_test(fit, draws=250, seed=1, **options).draws
        if job == "backtest":
            model = cb.NHPG.from_prices(market.price, market.covariates, start="2024")
            return cb.backtest(model, "2024-08", refit_every=20, **BRIEF | options).forecasts
        if job == "benchmarks":
            return cb.compare_factor_models(factor_model, "2022-05-25", observable=2, **options)
        posterior = {"draws": 10, "tune": 5, "chains": 2, "sweeps": 1}
        return cb.rolling_significance(
            factor_model, "alpha", days=100, draws=110, posterior=posterior, seed=1, **options
        )

    pd.testing.assert_frame_equal(run(2), run(1), check_exact=True)


def test_tasks_run_on_both_workers_of_a_cluster_and_one_core_stays_here(client, tmp_path):
    def meet():
        (tmp_path / str(os.getpid())).touch()
        for _ in range(3000):
            if len(list(tmp_path.iterdir())) < 2:
                time.sleep(0.01)
        return os.getpid()

    with joblib.parallel_config(backend="dask"):
        assert {*run_all(meet, [()] * 8, cores=None, **QUIET)} == {*client.run(os.getpid).values()}
        assert run_all(os.getpid, [()] * 2, cores=1, **QUIET) == [os.getpid()] * 2


def test_a_cluster_is_sent_a_panel_once_for_all_its_windows(client, market, monkeypatch):
    sent = []

    def counted(method):
        def call(*arguments, **options):
            sent.append(len(dumps((arguments, options.get("tasks")))))
            return method(*arguments, **options)

        return call

    for name in ("scatter", "submit"):
        monkeypatch.setattr(client, name, counted(getattr(client, name)))
    tasks = [(cb.IPCA(market.panel.window(start)),) for start in market.panel.dates[:8]]
    with joblib.parallel_config(backend="dask"):
        totals = run_all(lambda model: model.sample.returns.sum(), tasks, cores=2, **QUIET)
    assert totals == [model.sample.returns.sum() for (model,) in tasks]
    assert 1 < sum(sent) / len(dumps(market.panel)) < 1.1


def test_local_workers_map_one_copy_of_a_panel(market):
    def file_behind(panel):
        array = panel.instruments
        while not isinstance(array, np.memmap):
            array = array.base
        return array.filename

    tasks = [(market.panel.window(start),) for start in market.panel.dates[:8]]
    assert len({*run_all(file_behind, tasks, cores=2, **QUIET)}) == 1


def test_views_of_every_layout_arrive_unchanged(backend):
    block = np.arange(60_000.0).reshape(20, 30, 100)
    views = [
        block[3:, ::-2],
        block.T[5:],
        np.asfortranarray(block)[:, 4:],
        (block.transpose(1, 0, 2) + 1)[2:],
        np.broadcast_to(block[1, 2], (90, 100)),
        block.astype(int).astype("M8[us]")[7:],
        block.astype(object),
        np.frombuffer(block.tobytes())[9:],
    ]
    copies = run_all(lambda view: view, [(view,) for view in views], cores=2, **QUIET)
    for copy, view in zip(copies, views, strict=True):
        np.testing.assert_array_equal(copy, view, strict=True)


def test_warnings_reach_the_callers_line_once_each(backend):
    tasks = [(text, RuntimeWarning) for text in ("one", "two", "one")]
    for _ in range(2):
        with pytest.warns(RuntimeWarning) as caught:
            run_all(warnings.warn, tasks, cores=2, **QUIET)
        assert [(str(w.message), w.filename) for w in caught] == [
            ("one", __file__),
            ("two", __file__),
        ]


@unconverged
def test_fit_all_gives_each_models_own_fit(backend, logits):
    fits = cb.fit_all(logits, **SPREAD | {"tune": 60, "chains": 2})
    assert list(fits) == ["gold", "fear"]
    for name, fit in fits.items():
        assert fit.model is logits[name]
        xr.testing.assert_equal(fit.posterior, quick_fit(logits[name], 50).posterior)


def test_fit_all_names_the_fits_that_have_not_converged(logits, factor_model):
    models = {"easy": logits["gold"], "hard": cb.IPCA(factor_model.panel, 5, end="2022-01-20")}
    with pytest.warns(cb.ConvergenceWarning, match="1 of 2 fits .* for 'hard'. ") as caught:
        fits = cb.fit_all(models, seed=1, cores=1, progressbar=False, draws=500, sweeps=1)
    assert [each.filename for each in caught] == [__file__]
    assert [fit.converged for fit in fits.values()] == [True, False]


@unconverged
def test_a_workers_error_reaches_the_caller_with_the_models_name(backend, logits, factor_model):
    start = quick_fit(logits["gold"], 10)
    with pytest.warns(cb.FailedFitWarning, match=r"For 'panel': .*fit of IPCA"):
        fits = cb.fit_all(logits | {"panel": factor_model}, warm_start=start, **SPREAD)
    assert list(fits) == ["gold", "fear"]


def test_fit_all_refuses_bad_input(logits):
    for models, options, message in [
        (list(logits.values()), {}, "Name the models"),
        ({"BTC": 1}, {}, "Pass a model"),
        (logits, {"samples": 5}, "'samples' is not an argument"),
        (logits, {"cores": 0}, "cores must be"),
        (logits, {"seed": -1}, "seed"),
    ]:
        with pytest.raises(cb.InputError, match=message):
            cb.fit_all(models, **options)
