import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cryptobayes.samplers.kernels.numerics.elementary import exp, log


@given(st.floats(-707, 707))
def test_exp_matches_the_library(x):
    assert exp(x) == pytest.approx(math.exp(x), rel=2e-13, abs=0)


@given(st.floats(1e-300, 1e300) | st.floats(0.5, 2))
def test_log_matches_the_library(x):
    assert log(x) == pytest.approx(math.log(x), rel=1e-14, abs=1e-18)


def test_exp_at_the_extremes():
    assert (exp(0.0), exp(-800.0), exp(-np.inf)) == (1, 0, 0)
    assert 1e307 < exp(np.inf) < np.inf
    assert math.isnan(exp(np.nan))
