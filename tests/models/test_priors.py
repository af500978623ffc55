import numpy as np
import pytest

import cryptobayes as cb
from tests.support import assert_mean, noise_frame, quick_fit

X = noise_frame(40, ("a", "b", "c", "d"))
EVENTS = noise_frame(40, seed=1)["a"] > 0


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        (cb.Selection(0.2), dict.fromkeys("abcd", 0.2)),
        (cb.Selection({"a": 0.1, "c": 1}), {"a": 0.1, "b": 0.5, "d": 0.5}),
        (cb.Selection(expected_size=1, always="a"), dict.fromkeys("bcd", 1 / 3)),
        (cb.Selection(beta_binomial=(1, 3)), dict.fromkeys("abcd", 0.25)),
    ],
)
def test_a_slab_too_narrow_to_matter_returns_the_prior(selection, expected):
    fit = quick_fit(
        cb.Logit(EVENTS, X, priors=cb.LogitPriors(slab_sd=1e-6, selection=selection)), 2000
    )
    assert cb.inclusion(fit).loc["logit", "prior"].to_dict() == pytest.approx(expected)
    assert_mean(fit.posterior["logit_included"], list(expected.values()))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: cb.Selection(-0.1), "from 0 to 1"),
        (lambda: cb.Selection({"a": 1.5}), "from 0 to 1"),
        (lambda: cb.Selection(0.5, expected_size=2), "only one"),
        (lambda: cb.Selection(beta_binomial=(1, -1)), "positive"),
        (lambda: cb.LogitPriors(slab_sd=np.nan), "slab_sd must be"),
        (lambda: cb.NHPGPriors(mean=0.5), "mean must be a cb.Selection"),
        (
            lambda: cb.Logit(
                EVENTS, X, priors=cb.LogitPriors(selection=cb.Selection(always=["z"]))
            ),
            "names 'z'",
        ),
        (
            lambda: cb.Logit(
                EVENTS, X, priors=cb.LogitPriors(selection=cb.Selection(expected_size=4))
            ),
            "below the 4",
        ),
    ],
)
def test_bad_priors(make, message):
    with pytest.raises(cb.InputError, match=message):
        make()
