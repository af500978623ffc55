import numpy as np
import pytest
import xarray as xr

import cryptobayes as cb
from cryptobayes.models.fitting.convergence import diagnose, explain_failure, shortfall
from tests.support import noise_frame

RNG = np.random.default_rng(0)
MIXED = RNG.normal(size=(4, 1000))
MODEL = cb.Logit(noise_frame(50, seed=1)["a"] > 0, noise_frame(50))


def judge(draws, role):
    posterior = xr.Dataset({"x": (("chain", "draw"), draws)})
    return diagnose(posterior, **{"indicators": [], "strict": [], "loose": []} | {role: ["x"]})


@pytest.mark.parametrize(
    ("draws", "role", "converged"),
    [
        (np.zeros((4, 1000), int), "indicators", True),
        (np.ones((4, 1000), int), "indicators", True),
        (np.eye(1, 4000, dtype=int).reshape(4, 1000), "indicators", True),
        ((MIXED > 0).astype(int), "indicators", True),
        (np.repeat([[0], [0], [1], [1]], 1000, axis=1), "indicators", False),
        (np.repeat([[0], [0], [0], [1]], 1000, axis=1), "indicators", False),
        (MIXED, "strict", True),
        (MIXED[:, :50], "strict", False),
        (MIXED + np.array([[0], [0], [0], [0.5]]), "strict", False),
        (MIXED + np.array([[0], [0], [0], [0.5]]), "loose", True),
        (MIXED + np.array([[0], [0], [0], [2.0]]), "loose", False),
        (np.where(MIXED > 3, np.nan, MIXED), "strict", False),
        (np.full((4, 1000), np.nan), "strict", False),
    ],
)
def test_verdict(draws, role, converged):
    assert judge(draws, role)["converged"].item() == converged


def test_only_a_narrow_failure_earns_a_second_run():
    slow, stuck = np.repeat(MIXED[:, :50], 20, axis=1), MIXED + np.arange(4)[:, None] * 5
    assert shortfall(judge(slow, "strict"), 4, 1000) == 8
    assert shortfall(judge(MIXED, "strict"), 4, 1000) == 1
    assert shortfall(judge(stuck, "strict"), 4, 1000) == 1
    assert "different modes" in explain_failure(judge(stuck, "strict"), 4, 1)


def test_a_second_run_has_longer_sweeps(monkeypatch):
    monkeypatch.setattr("cryptobayes.models.base.shortfall", lambda *_: 3)
    options = {"seed": 1, "cores": 1, "progressbar": False}
    assert MODEL.fit(**options).posterior.attrs["sweeps"] == 3 * MODEL.default_sweeps
    assert MODEL.fit(sweeps=2, **options).posterior.attrs["sweeps"] == 2


@pytest.mark.parametrize(
    ("chains", "message"), [(2, r"logit_included\[a\].*more draws"), (1, "one chain")]
)
def test_one_warning_names_the_quantities_and_the_remedy(chains, message):
    with pytest.warns(cb.ConvergenceWarning, match=message) as caught:
        fit = MODEL.fit(30, chains=chains, cores=1, seed=1, progressbar=False)
    assert [each.filename for each in caught] == [__file__]
    assert "NOT converged" in repr(fit)
