"""A user's own model is saved and loaded with no edit of the package."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr

import cryptobayes as cb
from cryptobayes.models.encoding import decode, encode, record
from tests.own_models import Linear, Robust, RobustPriors
from tests.support import BRIEF, quick_fit, switching_series

Y, X = switching_series(80)


def test_own_models_open_in_a_new_process_once_their_module_is_imported(tmp_path):
    priors = RobustPriors(slab_sd=0.3, selection=cb.Selection({"a": 0.2}))
    models = {"linear": Linear(Y, X), "robust": Robust(Y, X, priors=priors)}
    expected = []
    for name, model in models.items():
        fit = quick_fit(model, 10)
        fit.save(tmp_path / f"{name}.nc")
        expected.append([repr(fit), fit.forecast(3, seed=1).summary().round(8).to_csv()])
    program = """
import json, sys, cryptobayes as cb
try:
    cb.load(sys.argv[1] + "/linear.nc")
except cb.InputError as error:
    print(error)
import tests.own_models
fits = [cb.load(f"{sys.argv[1]}/{name}.nc") for name in ("linear", "robust")]
print(json.dumps([[repr(f), f.forecast(3, seed=1).summary().round(8).to_csv()] for f in fits]))
"""
    command = [sys.executable, "-c", program, tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert done.returncode == 0, done.stderr
    refusal, results = done.stdout.splitlines()
    assert "needs the class Linear from tests.own_models. Import tests.own_models" in refusal
    assert json.loads(results) == expected


def test_a_models_own_fields_come_back_as_they_were(tmp_path):
    notes = pd.DataFrame({"n": [1, 2], "who": ["x", "y"], "wait": pd.to_timedelta([1, 2], "h")})
    model = Robust(Y, X, terms=["a"], notes=notes, priors=RobustPriors(slab_sd=2.0))
    quick_fit(model, 10).save(tmp_path / "fit.nc")
    loaded = cb.load(tmp_path / "fit.nc").model
    assert (loaded.terms, loaded.priors) == (["a"], model.priors)
    assert loaded.constants.spread == model.constants.spread
    pd.testing.assert_frame_equal(loaded.notes, notes)


def test_a_subclass_named_as_a_built_in_is_not_mistaken_for_it(tmp_path):
    class Logit(cb.Logit):
        pass

    for kind in (Logit, cb.Logit):
        quick_fit(kind(Y > 0, X), 10).save(tmp_path / "fit.nc")
        assert type(cb.load(tmp_path / "fit.nc").model) is kind
    for name in ("Logit", "DataFrame"):
        with pytest.raises(cb.InputError, match="is taken"):
            record(name)(Logit)


def test_a_class_that_has_taken_the_name_is_accepted_only_if_it_is_the_same_model(tmp_path):
    def define(noise):
        @dataclass(frozen=True, eq=False, repr=False, kw_only=True)
        class Mine(Linear):
            sigma = noise

        return Mine

    fit = quick_fit(define(1.0)(Y, X), 10)
    fit.save(tmp_path / "fit.nc")
    define(2.0)
    with pytest.raises(cb.InputError, match=r"another model.*Mine gives another log-likelihood"):
        cb.load(tmp_path / "fit.nc")
    again = define(1.0)
    loaded = cb.load(tmp_path / "fit.nc")
    assert type(loaded.model) is again
    xr.testing.assert_equal(loaded.posterior, fit.posterior)


@pytest.mark.parametrize(
    "name",
    ["subprocess:Popen", "builtins:dict", "rich.box:Box", "pstats:FunctionProfile", "this:x"],
)
def test_a_file_builds_no_other_class_and_imports_nothing(name):
    import pstats  # noqa: F401

    with pytest.raises(cb.InputError, match="needs the class"):
        decode({"type": name, "fields": {}}, {})
    assert "this" not in sys.modules


def test_what_cannot_be_saved_is_named():
    with pytest.raises(cb.InputError, match="holds a function"):
        encode(Robust(Y, X, notes=lambda: 0), {})


@pytest.mark.filterwarnings("ignore::cryptobayes.errors.ConvergenceWarning")
def test_priors_can_be_varied_only_where_a_model_has_them():
    assert cb.prior_sensitivity(Robust(Y, X), [1, 2], [0.5], **BRIEF).shape == (2, 2)
    with pytest.raises(cb.InputError, match="Linear has no field called priors"):
        cb.prior_sensitivity(Linear(Y, X), **BRIEF)
