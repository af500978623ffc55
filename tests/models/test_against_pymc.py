"""General-purpose samplers on each model's own graph agree with our steps."""

import pymc as pm
import pytest

import cryptobayes as cb
from tests.support import assert_same_posterior, quick_fit, small_panel, switching_series

pytestmark = pytest.mark.slow


def logit(selection):
    y, X = switching_series(80)
    return cb.Logit(y + X["a"] / 2 > 0, X, priors=cb.LogitPriors(selection=selection))


def nhpg(selection, **options):
    priors = cb.NHPGPriors(
        intercept_sd=0.5,
        variance_shape=2,
        variance_scale=0.3,
        mean_slab_sd=0.3,
        mean=selection,
        transition=selection,
        scale=selection,
        stay_days=10,
    )
    return cb.NHPG(*switching_series(90), priors=priors, **options)


def ipca(selection):
    priors = cb.IPCAPriors(
        alpha_slab_sd=0.3, beta_slab_sd=0.3, beta_dof=8, alpha=selection, beta=selection
    )
    return cb.IPCA(small_panel(25, 12), 2, priors=priors)


def compare(model, draws, **options):
    theirs = pm.sample(
        draws,
        chains=2,
        cores=1,
        random_seed=1,
        quiet=True,
        compute_convergence_checks=False,
        model=model.pymc,
        **options,
    )
    ours = quick_fit(model, 2000, tune=200, sweeps=3).posterior
    # Rotation leaves IPCA's raw loadings with nothing to compare but their prior's symmetry.
    names = [
        name
        for name in ours
        if name not in ("loglik", "beta_coefficient", "factor_mean", "factor_sd")
    ]
    assert_same_posterior(ours, model.derive_fitted(theirs.posterior.to_dataset()), names)


@pytest.mark.parametrize(
    "build",
    [logit, lambda off: nhpg(off, tails="student", scale="volatility"), ipca],
    ids=["logit", "nhpg", "ipca"],
)
def test_nutpie_agrees_with_selection_off(build):
    compare(build(cb.Selection(1)), 2000, nuts_sampler="nutpie", target_accept=0.9)


@pytest.mark.parametrize(
    "build",
    [logit, lambda on: nhpg(on, own_history=False, tails="normal", scale="selected"), ipca],
    ids=["logit", "nhpg", "ipca"],
)
def test_stock_pymc_agrees_with_selection_on(build):
    compare(build(cb.Selection(0.5)), 3000)
