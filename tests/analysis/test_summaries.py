"""Every result has a summary in both forms, in which a user's name stays text."""

import html

import numpy as np
import pytest

import cryptobayes as cb
from tests.support import BRIEF, noise_frame, quick_fit, small_panel

NAME = "<i>$a$"
X = noise_frame(120, [NAME, "b"]) / 100
PANEL = small_panel(40, 12, names=("a", NAME))
IPCA = cb.IPCA(PANEL, 1)
LOGIT = cb.Logit.from_prices(np.exp(X["b"].cumsum()), X)
QUIET = {"seed": 1, "cores": 1, "progressbar": False}
# Each result, and a text that its summary must hold.
RESULTS = {
    "least squares": (lambda: cb.IPCA(PANEL, 1, observed=X[[NAME]]).least_squares(), NAME),
    "static PCA": (lambda: cb.static_pca(PANEL, 1), "of 12 assets"),
    "r squared": (lambda: cb.r_squared(IPCA.least_squares()), "predictive"),
    "bootstrap": (lambda: cb.bootstrap_test(IPCA.least_squares(), draws=5, **QUIET), NAME),
    "pure alpha": (lambda: cb.pure_alpha(IPCA, "2020-01-25"), "after costs"),
    "backtest": (lambda: cb.backtest(LOGIT, "2020-04", **BRIEF), "base_rate"),
    "placebo": (lambda: cb.placebo(LOGIT, 1, **BRIEF), "above_0.9"),
    "thresholds": (lambda: cb.logit_thresholds(LOGIT, [0], **BRIEF), NAME),
    "comparison": (lambda: cb.compare_inclusion({"fit": quick_fit(LOGIT)}), NAME),
}


@pytest.mark.filterwarnings("ignore::cryptobayes.errors.ConvergenceWarning")
@pytest.mark.parametrize("kind", RESULTS)
def test_summary(kind):
    make, expected = RESULTS[kind]
    result = make()
    assert expected in repr(result)
    page = result._repr_html_()
    assert html.escape(expected) in page
    assert "<i>" not in page
    assert "mathjax_ignore" in page
