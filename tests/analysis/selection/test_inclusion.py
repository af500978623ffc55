import numpy as np
import pandas as pd
import pytest
import xarray as xr

import cryptobayes as cb
from tests.support import noise_frame, quick_fit, switching_series

X = noise_frame(80, ("a", "b", "c"))
EVENTS = X["a"] + noise_frame(80, seed=1)["a"] > 0


@pytest.fixture(scope="module")
def tree():
    """Exactly one of u and v is in, u three times in four; w is always in."""
    models = np.random.default_rng(0).permutation([[1, 0, 1]] * 300 + [[0, 1, 1]] * 100)
    g = xr.DataArray(models.reshape(2, 200, 3), {"x": list("uvw")}, ("chain", "draw", "x"))
    return xr.DataTree.from_dict(
        {"posterior": xr.Dataset({"g": g, "beta": g + 0.5, "flag": g[..., 0] > 0})}
    )


def test_table_of_any_posterior(tree):
    table = cb.inclusion(tree, "g", prior=0.25).loc["g"]
    assert list(table) == [
        "probability",
        "mcse",
        "prior",
        "bayes_factor",
        "evidence",
        "ess",
        "r_hat",
    ]
    assert table["probability"].to_dict() == {"u": 0.75, "v": 0.25, "w": 1.0}
    np.testing.assert_allclose(
        table["bayes_factor"], [9, 1, 3 * (400 - 3) / 3]
    )  # the last is a bound
    np.testing.assert_allclose(table["mcse"], [np.sqrt(3 / 16 / 400)] * 2 + [0], rtol=0.2)
    assert cb.inclusion(tree, "g")["bayes_factor"].isna().all()
    assert cb.inclusion(tree, "flag")["probability"].to_dict() == {("flag", "flag"): 0.75}


def test_models_and_stand_ins(tree):
    assert cb.median_model(tree, "g") == {"g": ["u", "w"]}
    assert cb.top_models(tree, "g").to_numpy().tolist() == [
        [("u", "w"), 2, 0.75],
        [("v", "w"), 2, 0.25],
    ]
    assert cb.model_size(tree, "g")["g"].tolist() == [0, 0, 1, 0]
    pairs = cb.joint_inclusion(tree, "g")
    assert pairs.index[0] == ("g", "u", "v")
    np.testing.assert_allclose(pairs, [[0, 1, -1], [0.75, 1, np.nan], [0.25, 1, np.nan]])


@pytest.mark.parametrize(
    ("name", "message"), [(None, "var_name"), ("z", "var_name"), ("beta", "not an indicator")]
)
def test_the_variable_must_be_an_indicator(tree, name, message):
    with pytest.raises(cb.InputError, match=message):
        cb.inclusion(tree, name)


def test_summaries_of_a_fit_with_two_equations_agree():
    fit = quick_fit(cb.NHPG(*switching_series(), transition_terms=["b"]))
    probability, sizes = cb.inclusion(fit)["probability"], cb.model_size(fit)
    np.testing.assert_allclose(sizes.index @ sizes, probability.groupby("equation").sum())
    models = cb.top_models(fit)
    assert models["probability"][
        models["mean"].map(lambda terms: "a" in terms)
    ].sum() == pytest.approx(probability["mean", "a"])
    assert list(cb.joint_inclusion(fit).index) == [("mean", "a", "b")]


def test_comparison_lines_up_different_candidates():
    fits = {
        "ab": quick_fit(cb.Logit(EVENTS, X[["a", "b"]])),
        "ca": quick_fit(cb.Logit(EVENTS, X[["c", "a"]])),
    }
    table = cb.compare_inclusion(fits).loc["logit"]
    assert table.isna().to_dict("list") == {"ab": [False, False, True], "ca": [False, True, False]}
    assert table.loc["c", "ca"] == cb.inclusion(fits["ca"]).loc[("logit", "c"), "probability"]


@pytest.mark.parametrize("covariates", [None, X])
def test_nothing_to_select(covariates):
    fit = quick_fit(cb.Logit(EVENTS, covariates, priors=cb.LogitPriors(selection=cb.Selection(1))))
    assert cb.inclusion(fit).empty
    assert (cb.coefficients(fit)["probability"] == 1).all()


def test_coefficients_over_models_and_given_inclusion():
    priors = cb.LogitPriors(selection=cb.Selection({"c": 1e-12}))
    fit = quick_fit(cb.Logit(EVENTS, X, priors=priors), 300)
    table = cb.coefficients(fit, prob=0.5).loc["logit"]
    draws = pd.Series(fit.posterior["logit_coefficient"].sel(logit_term="b").to_numpy().ravel())
    assert 0 < table.loc["b", "probability"] < 1
    for suffix, values in (("", draws), ("_if_included", draws[draws != 0])):
        ours = table.loc["b", [f"mean{suffix}", f"lower{suffix}", f"upper{suffix}"]]
        np.testing.assert_allclose(ours, [values.mean(), *values.quantile([0.25, 0.75])])
    assert table.loc["c", "mean"] == 0
    assert np.isnan(table.loc["c", "mean_if_included"])


def test_coefficients_recover_the_simulated_sizes(market):
    table = cb.coefficients(
        quick_fit(cb.NHPG.from_prices(market.price, market.covariates), 300), 0.999
    )
    truth = {
        ("mean", "equities", 0): 0.005,
        ("transition", "fear", 0): -1.5,
        ("transition", "fear", 1): 1.5,
    }
    for row, value in truth.items():
        assert table.loc[row, "lower"] < value < table.loc[row, "upper"]
    table = cb.coefficients(quick_fit(cb.IPCA(market.panel, 2), 300), 0.999)
    assert (
        table.loc[("alpha", "liquidity", ""), "lower"]
        < -0.006
        < table.loc[("alpha", "liquidity", ""), "upper"]
    )
