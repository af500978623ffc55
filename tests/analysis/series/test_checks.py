import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats

import cryptobayes as cb
from tests.support import TAME, noise_frame, quick_fit, small_panel, switching_series

Y, X = switching_series(150)
MODELS = {
    "event": cb.Logit(Y > 0, X),
    "y": cb.NHPG(Y.drop(Y.index[9]), X, priors=TAME),
    "returns": cb.IPCA(small_panel(60), 1),
}


@pytest.mark.parametrize("name", MODELS)
def test_replications_and_log_likelihood_work_with_arviz(name):
    fit = quick_fit(MODELS[name], 500, sweeps=2)
    for tree, group in (
        (fit.posterior_predictive(100), "posterior_predictive"),
        (fit.model.prior_predictive(100), "prior_predictive"),
    ):
        assert tree[group][name].shape[2:] == tree["observed_data"][name].shape
        np.testing.assert_array_equal(tree["observed_data"][name], fit.idata["observed_data"][name])
        plot = az.plot_ppc_pava if name == "event" else az.plot_ppc_dist
        if (name, group) != ("event", "prior_predictive"):
            plot(tree, group=group, backend="matplotlib")
    plt.close("all")
    tree = fit.log_likelihood()
    np.testing.assert_allclose(tree["log_likelihood"][name].sum("date"), fit.posterior["loglik"])
    assert set(fit.idata.children) == {"posterior", "sample_stats", "observed_data"}
    if name == "event":
        assert az.loo(tree).elpd < fit.posterior["loglik"].mean()


@pytest.mark.slow
def test_the_check_passes_the_true_model_and_fails_thin_tails():
    draws = np.random.default_rng(1).standard_t(2.2, 1000)
    heavy = noise_frame(1000)["a"] * 0 + draws
    table = cb.predictive_check(
        quick_fit(cb.NHPG(heavy, own_history=False, tails="student")), seed=1
    )
    assert table.loc["excess kurtosis", "observed"] == pytest.approx(
        stats.kurtosis(draws[1:]), rel=0.01
    )
    assert table["p"].between(0.005, 0.995).all()
    thin = cb.NHPGPriors(variance_shape=1e6, variance_scale=1e6, intercept_sd=0.01)
    fit = quick_fit(cb.NHPG(heavy, own_history=False, tails="normal", priors=thin))
    assert cb.predictive_check(fit, seed=1).loc["excess kurtosis", "p"] == 0


def test_a_logit_without_own_history_misses_clustered_events():
    table = cb.predictive_check(quick_fit(cb.Logit(Y.abs() > 1, X)), seed=1)
    assert 0.2 < table.loc["event rate", "p"] < 0.8
    assert table.loc["event clustering", "p"] < 0.01
