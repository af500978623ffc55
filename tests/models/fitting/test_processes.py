"""Chains in other processes: how they start, fail and stop."""

import multiprocessing
import os
import signal
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pytest
import xarray as xr

import cryptobayes as cb
from cryptobayes.samplers.nhpg import NHPGStep
from tests.own_models import Linear
from tests.support import quick_fit, switching_series

Y, X = switching_series(80)

# It has no guard. The step, which only the script defines, presses Ctrl-C as a terminal does:
# for the whole process group.
SCRIPT = """
import multiprocessing, os, signal, sys, warnings
import cryptobayes as cb
from tests.own_models import Linear
from tests.support import quick_fit, switching_series

print("started")
multiprocessing.set_start_method(sys.argv[1])
signal.signal(signal.SIGINT, signal.default_int_handler)

class Pressing(cb.samplers.ReversibleJumpStep):
    def step(self, point):
        self.n_draws = getattr(self, "n_draws", 0) + 1
        if self.n_draws == 200 and multiprocessing.current_process().name.endswith("0"):
            os.killpg(0, signal.SIGINT)
        return super().step(point)

class Interrupted(Linear):
    def step(self, sweeps=1):
        return Pressing(self.pymc.free_RVs, sweeps=sweeps, model=self.pymc)

quick_fit(Interrupted(*switching_series(80)), 100_000, cores=2).idata.to_netcdf(sys.argv[2])
"""


@pytest.fixture
def ctrl_c_works():
    """A background job starts out with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def forked_chains():
    """Only forked chains see a patch."""
    before = multiprocessing.get_start_method(allow_none=True)
    multiprocessing.set_start_method("fork", force=True)
    yield
    multiprocessing.set_start_method(before, force=True)


needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and POSIX signals")


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_a_script_with_no_guard_runs_once_and_ctrl_c_keeps_its_draws(tmp_path, method):
    (tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run(
        [sys.executable, tmp_path / "script.py", method, tmp_path / "draws.nc"],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[3])},
        start_new_session=True,
        timeout=600,
    )
    assert (done.returncode, done.stdout) == (0, "started\n"), done.stderr
    kept = xr.load_datatree(tmp_path / "draws.nc")["posterior"]
    assert not kept.attrs["complete"]
    serial = quick_fit(Linear(Y, X), kept.sizes["draw"]).posterior
    for chain in kept["mean_slab"]:
        assert any(np.array_equal(chain, each) for each in serial["mean_slab"])


def test_a_fit_on_several_cores_works_inside_the_users_own_workers():
    model = cb.Logit(Y > 0, X)
    (fit,) = joblib.Parallel(2)([joblib.delayed(quick_fit)(model, 10, cores=2)])
    xr.testing.assert_equal(fit.posterior, quick_fit(model, 10).posterior)


@needs_fork
@pytest.mark.parametrize("cores", [1, 2])
def test_a_kernels_numerical_failure_is_an_input_error(monkeypatch, forked_chains, cores):
    advance = NHPGStep.advance

    def failing(step, *arguments):
        if step.sweeps > 1:  # past the single sweep that compiles the kernels
            raise FloatingPointError("Planted.")
        return advance(step, *arguments)

    monkeypatch.setattr(NHPGStep, "advance", failing)
    with pytest.raises(cb.InputError, match=r"NHPG cannot be fitted .*: Planted\. Look"):
        quick_fit(cb.NHPG(Y, X), cores=cores, sweeps=2, tune=0)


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


@needs_fork
@pytest.mark.usefixtures("ctrl_c_works", "forked_chains")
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


@needs_fork
@pytest.mark.usefixtures("ctrl_c_works")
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
