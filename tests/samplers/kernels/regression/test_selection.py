import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

from cryptobayes.samplers.kernels.regression.conjugate import SpikeSlab, cross_products
from cryptobayes.samplers.kernels.regression.selection import new_tally, update_regression
from tests.support import assert_mean

GROUP = np.array([-1, 0, 1, 1, 2, 3, 0])


def problem(seed, n_blocks, variance_shape, families=(0, 4)):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(24, 7)) + rng.normal(size=(24, 1))
    y = X @ [0.5, 0.3, 0, 0.2, 0.4, 0, 0] + rng.normal(size=24)
    weight, block = rng.uniform(0.5, 2, 24), np.arange(24) % (n_blocks + 1) - 1
    mean, sd = rng.normal(0, 0.2, 7), rng.uniform(0.3, 1, 7)
    log_odds, log_size = rng.normal(0, 0.5, 4), rng.normal(0, 0.5, (len(families) - 1, 5))
    prior = SpikeSlab(GROUP, mean, sd, log_odds, np.array(families), log_size, variance_shape, 2.0)
    return X, y, weight, block, prior


def exact(X, y, weight, block, prior):
    """Each model's probability, from the dense marginal of y; and the posterior means."""
    models, n_blocks = np.array(list(itertools.product([0, 1], repeat=4))), block.max() + 1
    log_posterior = models @ prior.log_odds
    means, squares = np.zeros((2, len(models), n_blocks, 7))
    for m, included in enumerate(models):
        for log_size, span in zip(prior.log_size, itertools.pairwise(prior.families), strict=True):
            log_posterior[m] += log_size[included[slice(*span)].sum()]
        for b in range(n_blocks):
            Z, rows = X[block == b] * np.append(included, 1)[GROUP], block == b
            covariance = np.diag(1 / weight[rows]) + Z * prior.sd**2 @ Z.T
            gap, a, scale = y[rows] - Z @ prior.mean, prior.variance_shape, prior.variance_scale
            gain = prior.sd[:, None] ** 2 * np.linalg.solve(covariance, Z).T
            marginal, variance = stats.multivariate_normal(cov=covariance), 1.0
            if a:
                marginal = stats.multivariate_t(shape=covariance * scale / a, df=2 * a)
                variance = (scale + gap @ np.linalg.solve(covariance, gap) / 2) / (
                    a + len(gap) / 2 - 1
                )
            log_posterior[m] += marginal.logpdf(gap)
            means[m, b] = prior.mean + gain @ gap
            squares[m, b] = means[m, b] ** 2 + variance * prior.sd**2 * (1 - np.diag(gain @ Z))
    chances = softmax(log_posterior)
    return chances, np.tensordot(chances, means, 1), np.tensordot(chances, squares, 1)


@pytest.mark.parametrize(
    ("n_blocks", "variance_shape", "families"),
    [(1, 0.0, (0, 4)), (1, 3.0, (0, 4)), (2, 0.0, (0, 2, 4)), (3, 3.0, (0, 4))],
)
def test_jumps_match_the_enumeration_of_all_models(n_blocks, variance_shape, families):
    X, y, weight, block, prior = problem(0, n_blocks, variance_shape, families)
    data, rng = cross_products(X.T.copy(), y, weight, block, n_blocks), np.random.default_rng(1)
    included, slab, tally = np.zeros(4, int), np.zeros((n_blocks, 7)), new_tally(len(families) - 1)
    visited, slabs = [], []
    for _ in range(30_000):
        update_regression(rng, data, prior, included, slab, tally)
        visited.append(included @ [8, 4, 2, 1])
        slabs.append(slab.copy())
    chances, mean, square = exact(X, y, weight, block, prior)
    assert_mean(np.eye(16)[visited][None], chances)
    assert_mean([slabs], mean)
    assert_mean(np.square([slabs]), square)
    assert (tally > 0).all()


def test_huge_twin_columns_raise_and_do_not_give_nonsense():
    X, y, weight, block, prior = problem(0, 1, 0.0)
    data = cross_products(1e12 * X[:, [0] * 7].T.copy(), y, weight, block, 1)
    with pytest.raises(FloatingPointError, match="Standardise"):
        update_regression(
            np.random.default_rng(0), data, prior, np.ones(4, int), np.zeros((1, 7)), new_tally(1)
        )
