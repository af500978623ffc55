import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cryptobayes.samplers.kernels import hmm


def random_chain(seed, n_states, n_dates):
    rng = np.random.default_rng(seed)
    transition = rng.dirichlet(np.ones(n_states), (n_dates, n_states)).transpose(1, 2, 0).copy()
    return rng.dirichlet(np.ones(n_states)), transition, rng.normal(0, 1, (n_states, n_dates))


def enumerate_paths(initial, transition, log_emission, n_seen):
    """Every path, and its joint probability with the first ``n_seen`` emissions."""
    paths = np.array(list(itertools.product(range(len(initial)), repeat=log_emission.shape[1])))
    t = np.arange(paths.shape[1])
    prior = initial[paths[:, 0]] * transition[paths[:, :-1], paths[:, 1:], t[1:]].prod(axis=1)
    return paths, prior * np.exp(log_emission[paths, t][:, :n_seen].sum(axis=1))


@given(st.integers(0, 10_000), st.integers(1, 4), st.integers(1, 5))
def test_filter_and_smoother_match_all_paths(seed, n_states, n_dates):
    chain = random_chain(seed, n_states, n_dates)
    forward = hmm.forward_filter(*chain)
    smoothed = hmm.smooth(forward, chain[1])
    for t in range(n_dates):
        for ours, n_seen in (
            (forward.predicted, t),
            (forward.filtered, t + 1),
            (smoothed, n_dates),
        ):
            paths, joint = enumerate_paths(*chain, n_seen)
            np.testing.assert_allclose(ours[:, t], np.bincount(paths[:, t], joint) / joint.sum())
        evidence = enumerate_paths(*chain, t + 1)[1].sum()
        assert forward.log_density[: t + 1].sum() == pytest.approx(np.log(evidence))


@pytest.mark.parametrize(("n_states", "n_dates"), [(2, 5), (3, 3)])
@pytest.mark.parametrize("given_data", [True, False])
def test_paths_are_drawn_with_their_exact_probabilities(n_states, n_dates, given_data):
    chain, rng, n = random_chain(5, n_states, n_dates), np.random.default_rng(0), 30_000
    _, joint = enumerate_paths(*chain, n_dates * given_data)
    forward = hmm.forward_filter(*chain)
    if given_data:
        drawn = [hmm.sample_path(rng, forward, chain[1]) for _ in range(n)]
    else:
        drawn = [hmm.prior_path(*chain[:2], uniforms) for uniforms in rng.random((n, n_dates))]
    counts = np.bincount(drawn @ n_states ** np.arange(n_dates)[::-1], minlength=len(joint))
    tails = stats.binom(n, joint / joint.sum())
    assert np.minimum(tails.cdf(counts), tails.sf(counts - 1)).min() > 1e-5


@pytest.mark.parametrize("n_states", [2, 3])
def test_gradient_matches_finite_differences(n_states):
    chain = random_chain(1, n_states, 4)
    total, *gradients = hmm.log_likelihood_and_gradient(*chain)
    for array, gradient in zip(chain, gradients, strict=True):
        for position in np.ndindex(array.shape):
            array[position] += 1e-7
            slope = (hmm.log_likelihood_and_gradient(*chain)[0] - total) / 1e-7
            array[position] -= 1e-7
            assert gradient[position] == pytest.approx(slope, abs=1e-4, rel=1e-4)


def test_an_outlier_that_only_an_unreachable_state_explains():
    never_moves = np.eye(2)[..., None].repeat(3, axis=2)
    log_emission = np.array([[-1.0, -1250.0, -1.0], [-2.0, -3.0, -2.0]])
    forward = hmm.forward_filter(np.array([1.0, 0.0]), never_moves, log_emission)
    np.testing.assert_allclose(forward.log_density, log_emission[0])
    np.testing.assert_allclose(hmm.smooth(forward, never_moves), [[1, 1, 1], [0, 0, 0]])


def test_an_impossible_value_has_no_density():
    initial, transition, log_emission = random_chain(0, 2, 3)
    log_emission[:, 1] = -np.inf
    assert hmm.forward_filter(initial, transition, log_emission).log_density.sum() == -np.inf
