"""Saving, loading and extending."""

import json
import os
import pickle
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
from tests.support import noise_frame, panel_frame, quick_fit, switching_series

NAMES = ["USD/EUR", "$vol", "<b>", "a_b%", "=1+1", "Börse"]
Y, X = switching_series(80)[0], noise_frame(80, NAMES)
PRICE = 20 * np.exp(0.02 * Y.cumsum())
SAVED = Path(__file__).parents[1] / "saved"
FORMAT_1 = SAVED / "format_1"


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
@pytest.mark.parametrize("version", [1, 2])
def test_files_of_every_format_still_open_whole(version, name):
    fit, expected = cb.load(SAVED / f"format_{version}" / f"{name}.nc"), MODELS[name]()
    assert (fit.model.priors, list(fit.model.dates)) == (
        fit.model.window().priors,
        list(expected.dates),
    )
    assert_whole(fit)


def test_an_old_fit_keeps_its_view_of_holidays_repeats_and_late_covariates():
    fit = cb.load(FORMAT_1 / "nhpg_holidays.nc")
    assert fit.model.dates[-1] < fit.model.y.index[-1]
    assert (fit.model.sample.response == 0).any()
    with pytest.warns(UserWarning, match="has not seen the later values"):
        assert_whole(fit)
    assert fit.update(fit.model.y).model.dates[-1] == fit.model.y.index[-1]


def test_a_saved_fit_of_bars_and_categories_opens_whole():
    fit = cb.load(SAVED / "format_2" / "nhpg_bars.nc")
    assert fit.model.equations[-1].candidates == ("season", "leverage", "volume", "range", "b", "c")
    assert_whole(fit)


def assert_whole(fit):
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


def test_load_reads_the_new_file_while_arviz_holds_the_old_one_open(tmp_path):
    path = tmp_path / "fit.nc"
    old, new = (quick_fit(MODELS["logit"](), 10, seed=seed) for seed in (1, 2))
    old.save(path)
    with az.from_netcdf(path):
        new.save(path)
        loaded = cb.load(path)
    xr.testing.assert_equal(pickle.loads(pickle.dumps(loaded)).posterior, new.posterior)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a cap on the size of files")
def test_a_disk_that_fills_at_any_point_loses_neither_the_fit_nor_the_old_file(tmp_path):
    path = tmp_path / "fit.nc"
    quick_fit(MODELS["logit"](), 10).save(path)
    program = """
        import os, resource, sys, cryptobayes as cb
        from pathlib import Path
        path = Path(sys.argv[1])
        fit, before = cb.load(path), path.read_bytes()
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        for room in (0, 100, 3000, len(before) // 2, len(before) - 1000):
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
            try:
                fit.save(path)
            except OSError as error:
                print(error)
            assert path.read_bytes() == before and os.listdir(path.parent) == ["fit.nc"]
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        fit.save(path)
        assert cb.load(path).posterior.equals(fit.posterior)
    """
    done = in_new_process(program, path)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count(f"Nothing was saved (File too large): '{path}'") == 5


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_saving_over_a_file_keeps_its_permissions(tmp_path, mode):
    path = tmp_path / "fit.nc"
    path.touch()
    path.chmod(mode)
    cb.load(FORMAT_1 / "logit.nc").save(path)
    assert path.stat().st_mode & 0o777 == mode


def test_an_unreadable_file_is_not_called_damaged(monkeypatch):
    # Permissions do not bind the superuser, as whom tests may run.
    def refuse(*_):
        raise PermissionError(13, "Permission denied")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", refuse)
        with pytest.raises(cb.InputError, match=r"logit\.nc cannot be read: Permission denied"):
            cb.load(FORMAT_1 / "logit.nc")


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
