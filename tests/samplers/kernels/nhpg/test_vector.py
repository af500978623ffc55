import copy

import numpy as np
import pytest

import cryptobayes as cb
from cryptobayes.samplers.kernels.nhpg.filtering import run_filter
from cryptobayes.samplers.kernels.nhpg.vector import expand
from tests.support import one_draw, switching_series


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("scale", ["volatility", "selected"])
def test_what_warm_up_learns_does_not_depend_on_the_labels(seed, scale):
    model = cb.NHPG(*switching_series(80), tails="student", scale=scale)
    data, priors = model.design.observed, model.design.priors
    theta = model.parameters(one_draw(model, seed))
    swapped = copy.deepcopy(theta)
    for name in ("mean_slab", "variance", "scale_slope", "transition_slab"):
        getattr(swapped, name)[:] = getattr(theta, name)[::-1]
    first, second = (
        expand(data, priors, each, run_filter(data, priors, each)) for each in (theta, swapped)
    )
    for one, other in zip(first, second, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-8)
