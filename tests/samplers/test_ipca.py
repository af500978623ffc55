"""Geweke's test of the Bayesian IPCA's sampler."""

import pytest

import cryptobayes as cb
from cryptobayes.samplers.kernels.ipca import sweep as ipca
from tests.samplers.geweke import OFF, TIED, UNEVEN, worst_z_score
from tests.support import Z_LIMIT, noise_frame, small_panel

pytestmark = pytest.mark.slow


def factor_model(selection=UNEVEN, factors=2, groups=None, **options):
    priors = cb.IPCAPriors(
        alpha_slab_sd=0.7,
        beta_slab_sd=0.7,
        beta_dof=6,
        variance_shape=4,
        variance_scale=3,
        premium_sd=0.7,
        alpha=selection,
        beta=selection,
        delta=selection,
        delta_slab_sd=0.4,
        clock_sd=1,
        dof_rate=0.5,
    )
    return cb.IPCA(small_panel(6, 6, thin=True, groups=groups), factors, priors=priors, **options)


def give_data(model, step, response):
    priors, theta = model._kernel_priors, model._template._replace
    data = step.data = model.design.statistics(response / model.constants.scale)

    def log_likelihood(draw):
        marginal = ipca.integrate_factors(
            data, model.factor_draw(draw).gamma_beta, draw["variance"][0]
        )
        return ipca.log_densities(data, priors, theta(**draw), marginal).sum()

    return log_likelihood


VARIANTS = {
    "ipca": factor_model,
    "ipca, one factor, beta-binomial": lambda: factor_model(TIED, factors=1),
    "ipca, no alpha, one group": lambda: factor_model(
        cb.Selection(), groups={"both": ["a", "b"]}, alpha=False
    ),
    "ipca, no selection, no clock": lambda: factor_model(OFF, tails="normal"),
    "ipca, observed factors": lambda: factor_model(observed=noise_frame(6) + 0.5),
    "ipca, only observed factors": lambda: factor_model(TIED, 0, observed=noise_frame(6)),
    "ipca, student, observed factors, no alpha": lambda: factor_model(
        tails="student", observed=noise_frame(6), alpha=False
    ),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_sampler_keeps_the_joint_distribution(variant):
    assert worst_z_score(VARIANTS[variant](), give_data) < Z_LIMIT


def test_a_dropped_prior_term_is_caught():
    def drop_the_prior_odds(step):
        gammas = step.priors.gammas
        step.priors = step.priors._replace(gammas=gammas._replace(log_odds=0 * gammas.log_odds))

    assert worst_z_score(factor_model(), give_data, 3_000, drop_the_prior_odds) > Z_LIMIT
