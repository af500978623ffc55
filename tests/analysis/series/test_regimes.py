import numpy as np
import pytest
from scipy.special import expit

import cryptobayes as cb
from tests.support import fit_at, quick_fit, switching_series

Y, X = switching_series()
MODEL = cb.NHPG(Y, X, own_history=False, tails="normal")


def test_transitions_and_fit_follow_the_coefficients():
    fit = fit_at(MODEL, mean_included=1, transition_included=1, variance=[0.2, 2.0])
    truth, terms = fit.posterior.isel(chain=0, draw=0), np.column_stack([np.ones(119), X[:-1]])
    stay = expit(terms @ truth["transition_coefficient"].to_numpy().T)[1:]
    table = cb.transition_probabilities(fit)
    np.testing.assert_allclose(
        table[[(0, 0), (1, 0)]], np.column_stack([stay[:, 0], 1 - stay[:, 1]])
    )
    means = terms @ truth["mean_coefficient"].to_numpy().T
    np.testing.assert_allclose(
        cb.fitted(fit, "filtered"), (means * cb.regimes(fit, "filtered")).sum(axis=1)
    )


def test_durations_are_geometric_under_constant_transitions():
    fit = fit_at(
        MODEL, transition_included=0, transition_slab=[[2, 9, 9], [0, 9, 9]], variance=[0.2, 2]
    )
    table = cb.durations(fit)
    np.testing.assert_allclose(table["50%"], [1 + np.exp(2), 2])
    np.testing.assert_allclose(table["occupancy"], cb.regimes(fit, "smoothed").mean())


def test_a_state_that_holds_no_data_draws_from_its_prior_and_shows_as_empty():
    priors = cb.NHPGPriors(intercept_sd=1e4, variance_shape=5, variance_scale=4)
    model = cb.NHPG(X["a"], lag=0, own_history=False, tails="normal", priors=priors)
    fit = quick_fit(model, 1000)
    empty = np.abs(fit.posterior["mean_slab"][..., 0]) > 10
    assert empty.sum("state").mean() > 0.95
    assert float(fit.posterior["variance"].where(empty).median()) == pytest.approx(
        4 / 4.671, rel=0.1
    )
    assert cb.durations(fit)["occupancy"].sum() == pytest.approx(1)


def test_the_kind_and_the_model_are_checked():
    with pytest.raises(cb.InputError, match="kind must be"):
        cb.regimes(fit_at(MODEL), "future")
    with pytest.raises(cb.InputError, match="fit of NHPG"):
        cb.regimes(fit_at(cb.Logit(Y > 0, X)), "filtered")
    with pytest.raises(cb.InputError, match=r"result of model\.fit"):
        cb.regimes(MODEL, "filtered")
