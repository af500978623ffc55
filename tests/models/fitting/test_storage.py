"""Saving, loading, interrupting and extending."""

import json
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import cryptobayes as cb
from cryptobayes.samplers.nhpg import NHPGStep
from tests.support import noise_frame, panel_frame, quick_fit, switching_series

NAMES = ["USD/EUR", "$vol", "<b>", "a_b%", "=1+1", "Börse"]
Y, X = switching_series(80)[0], noise_frame(80, NAMES)
PRICE = 20 * np.exp(0.02 * Y.cumsum())
FORMAT_1 = Path(__file__).parents[1] / "saved" / "format_1"


def panel():
    frame = panel_frame(25, 9, names=NAMES).replace({"c1": "Börse/€"})
    return cb.Panel(frame, "ret", NAMES, {"a/b": NAMES[:3]}, lag=1)


MODELS = {
    "logit": lambda: cb.Logit.from_prices(
        PRICE, X, threshold=0.01, start=pd.Timestamp("2020-01-09"), end="2020-03"
    ),
    "logit_simulated": lambda: (
        cb.Logit(
            Y > 0, X, priors=cb.LogitPriors(selection=cb.Selection({"$vol": 0.1}, always="<b>"))
        )
        .simulate(seed=1)
        .model
    ),
    "logit_bare": lambda: cb.Logit(Y > 0),
    "nhpg": lambda: cb.NHPG.from_prices(
        PRICE.drop(PRICE.index[9]), X, states=3, mean_terms=NAMES[:2], end="2020-03-10"
    ),
    "nhpg_weekly": lambda: cb.NHPG(
        *switching_series(60, freq="W-FRI"),
        lag=2,
        own_history=False,
        priors=cb.NHPGPriors(mean=cb.Selection(beta_binomial=(1, 2))),
    ),
    "ipca": lambda: cb.IPCA(panel(), 2),
    "ipca_observed": lambda: cb.IPCA(
        panel(),
        1,
        alpha=False,
        observed=0.01 * X[NAMES[:2]],
        tails="student",
        select="characteristic",
    ),
}


def results(fit):
    """What a user would read from a fit, as numbers."""
    h = 1 if isinstance(fit.model, cb.IPCA) else 3
    tables = cb.inclusion(fit), cb.coefficients(fit), fit.forecast(h, seed=1).summary()
    return [repr(fit.model), *(table.round(8).to_csv() for table in tables)]


def in_new_process(program, *arguments):
    command = [sys.executable, "-c", textwrap.dedent(program), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[3])


def test_every_model_survives_a_new_process(tmp_path):
    fits = {name: quick_fit(make(), 10) for name, make in MODELS.items()}
    fits["updated"] = fits["nhpg"].update(PRICE, X)
    for name, fit in fits.items():
        fit.save(tmp_path / f"{name}.nc")
    program = """
        import json, sys, cryptobayes as cb
        from pathlib import Path
        from tests.models.fitting.test_storage import results
        print(json.dumps({p.stem: results(cb.load(p)) for p in Path(sys.argv[1]).iterdir()}))
    """
    done = in_new_process(program, tmp_path)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == {name: results(fit) for name, fit in fits.items()}


@pytest.mark.parametrize("name", ["logit", "nhpg", "ipca_observed"])
def test_files_of_format_1_still_open_whole(name):
    fit, expected = cb.load(FORMAT_1 / f"{name}.nc"), MODELS[name]()
    assert (fit.model.priors, list(fit.model.dates)) == (
        fit.model.window().priors,
        list(expected.dates),
    )
    # The stored log-likelihood was computed from the data and constants before they were saved.
    terms = next(iter(fit.log_likelihood()["log_likelihood"].values()))
    np.testing.assert_allclose(terms.sum("date"), fit.posterior["loglik"])
    assert np.isfinite(fit.forecast(seed=1).draws).all()


def test_plain_arviz_opens_the_file_and_it_can_be_saved_over(tmp_path):
    fit, path = quick_fit(MODELS["logit"](), 10, seed=2**70), tmp_path / "fit.nc"
    fit.save(path)
    cb.load(path).save(path)
    with az.from_netcdf(path) as tree:
        np.testing.assert_array_equal(tree["posterior"]["logit_slab"], fit.posterior["logit_slab"])
        assert tree["posterior"].attrs["seed"] == str(2**70)
        assert "pymc" in json.loads(tree["cryptobayes"].attrs["libraries"])
    assert os.listdir(tmp_path) == ["fit.nc"]


def test_a_fit_without_a_seed_records_the_one_it_drew():
    first = quick_fit(MODELS["logit"](), 10, seed=None)
    again = quick_fit(first.model, 10, seed=int(first.posterior.attrs["seed"]))
    xr.testing.assert_equal(first.posterior, again.posterior)


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(80),
        pd.Index([f"r{i}" for i in range(79)] + [7]),
        pd.MultiIndex.from_product([range(40), ["a", "b"]]),
    ],
)
def test_a_logit_on_any_index(tmp_path, index):
    fit = quick_fit(cb.Logit((Y > 0).set_axis(index), X.set_axis(index)), 10)
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(
        cb.event_probabilities(cb.load(tmp_path / "fit.nc")),
        cb.event_probabilities(fit),
        check_index_type=False,
    )


def test_a_kill_during_a_save_leaves_the_old_file_whole(tmp_path):
    path = tmp_path / "fit.nc"
    quick_fit(MODELS["logit"](), 10).save(path)
    before = path.read_bytes()
    program = """
        import os, sys, h5netcdf, cryptobayes as cb
        fit = cb.load(sys.argv[1])
        h5netcdf.Group.create_variable = lambda *args, **kwargs: os._exit(9)
        fit.save(sys.argv[1])
    """
    assert in_new_process(program, path).returncode == 9
    assert path.read_bytes() == before


def test_bad_files_get_a_clear_error(tmp_path):
    fit, good = quick_fit(MODELS["logit"](), 10), tmp_path / "good.nc"
    fit.save(good)
    (tmp_path / "cut.nc").write_bytes(good.read_bytes()[:9000])
    (tmp_path / "text.nc").write_text("date,value\n")
    fit.idata.to_netcdf(tmp_path / "foreign.nc")
    for name, attrs in (
        ("newer", {"format_version": 99}),
        ("edited", {"model": '{"type": "eval", "fields": {}}'}),
    ):
        with xr.open_datatree(good) as tree:
            tree["cryptobayes"].attrs.update(attrs)
            tree.to_netcdf(tmp_path / f"{name}.nc")
    messages = {
        "cut": "cut short",
        "text": "not a saved fit",
        "foreign": "not written by",
        "newer": "Upgrade",
        "edited": "damaged",
        "absent": "no file",
    }
    for name, message in messages.items():
        with pytest.raises(cb.InputError, match=message):
            cb.load(tmp_path / f"{name}.nc")
    with pytest.raises(cb.InputError, match="folder that exists"):
        fit.save(tmp_path / "absent" / "fit.nc")


def press_ctrl_c(monkeypatch, after):
    """Send this process a real SIGINT from inside a chain's ``after``-th draw; count the draws."""
    parent, advance, calls = os.getpid(), NHPGStep.advance, []

    def counting(self, *arguments):
        calls.append(1)
        if len(calls) == after and (
            os.getpid() == parent or self.rng.bit_generator.seed_seq.spawn_key[-1] == 0
        ):
            os.kill(parent, signal.SIGINT)
        return advance(self, *arguments)

    monkeypatch.setattr(NHPGStep, "advance", counting)
    return calls


@pytest.mark.skipif(sys.platform != "linux", reason="needs forked chains and POSIX signals")
@pytest.mark.parametrize("cores", [1, 2])
def test_ctrl_c_stops_all_chains_and_keeps_their_draws(monkeypatch, tmp_path, cores):
    calls = press_ctrl_c(monkeypatch, after=60)
    with pytest.warns(cb.ConvergenceWarning, match="interrupted"):
        fit = cb.NHPG(Y, X).fit(5000, tune=10, cores=cores, sweeps=1, seed=1, progressbar=False)
    assert len(calls) <= 60
    assert 4 <= fit.posterior.sizes["draw"] < 5000
    fit.save(tmp_path / "part.nc")
    assert "INCOMPLETE" in repr(cb.load(tmp_path / "part.nc"))
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.skipif(sys.platform != "linux", reason="needs POSIX signals")
@pytest.mark.parametrize(
    "job",
    [
        lambda model: quick_fit(model, tune=500),
        lambda model: cb.placebo(model, 2, tune=5, cores=1, progressbar=False),
    ],
)
def test_ctrl_c_in_warm_up_or_in_a_study_stops_it(monkeypatch, job):
    press_ctrl_c(monkeypatch, after=30)
    with pytest.raises(KeyboardInterrupt):
        job(cb.NHPG(Y, X))


@pytest.mark.filterwarnings("ignore::cryptobayes.errors.ConvergenceWarning")
@pytest.mark.parametrize("name", ["logit", "nhpg", "ipca"])
def test_extend_keeps_the_draws_and_adds_more(name):
    fit = quick_fit(MODELS[name](), 10)
    longer = fit.extend(15, cores=1, seed=2, progressbar=False)
    assert (
        list(longer.posterior["draw"])
        == list(longer.idata["sample_stats"]["draw"])
        == list(range(25))
    )
    for rv in fit.model.pymc.free_RVs:
        np.testing.assert_allclose(longer.posterior[rv.name][:, :10], fit.posterior[rv.name])
    terms = next(iter(longer.log_likelihood()["log_likelihood"].values()))
    np.testing.assert_allclose(terms.sum("date"), longer.posterior["loglik"])
    assert fit.posterior.sizes["draw"] == 10


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on the address space")
def test_oversized_requests_are_refused_under_a_2_gb_cap():
    program = """
        import resource
        resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2)
        import numpy as np, pandas as pd, cryptobayes as cb
        from tests.models.fitting.test_storage import MODELS, PRICE, X, quick_fit
        fit, far = quick_fit(MODELS["nhpg"](), 3000, tune=0), pd.Timestamp("9999-01-01")
        for request in (
            lambda: fit.model.fit(5_000_000),
            lambda: fit.extend(5_000_000),
            lambda: fit.forecast(10_000),
            lambda: fit.model.prior_predictive(1_000_000),
            lambda: cb.placebo(fit.model, 10**6),
            lambda: cb.NHPG(pd.concat([PRICE, pd.Series({far: 1.0})])),
            lambda: cb.Logit(PRICE > 20, pd.DataFrame(np.eye(80, 5000), PRICE.index)),
            lambda: cb.IPCA(MODELS["ipca"]().panel, 10**6),
        ):
            try:
                request()
            except cb.InputError:
                print("refused")
    """
    done = in_new_process(program)
    assert done.stdout.split() == ["refused"] * 8, done.stderr


def test_a_revised_last_close_makes_a_fit_an_updated_one(tmp_path):
    fit = quick_fit(cb.Logit.from_prices(PRICE, X, threshold=0.01), 10)
    revised = PRICE.mask(PRICE.index == PRICE.index[-1], 1.001 * PRICE)
    fit.update(revised, X).save(tmp_path / "fit.nc")
    updated = cb.load(tmp_path / "fit.nc")
    assert "updated" in repr(updated)
    assert "updated" not in repr(fit)
    with pytest.raises(cb.InputError, match="afresh"):
        updated.extend(10)
