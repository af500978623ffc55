"""Chains with probabilities of 0 or nearly 0, whose states underflow and come back."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp, softmax

from cryptobayes.samplers.kernels import hmm

SEEDS = st.integers(0, 10_000)
SMALL = st.sampled_from([0.0, 1e-290, 1e-160, 1e-101, 1e-99, 1e-20])
SPREADS = st.sampled_from([1.0, 100.0, 2000.0])
PATTERNS = st.sampled_from(["anywhere", "left to right", "initial only"])


def log(values):
    with np.errstate(divide="ignore"):
        return np.log(values)


def sparse_chain(seed, n_states, n_dates, small, spread, pattern):
    rng = np.random.default_rng(seed)

    def thinned(rows, share):
        dropped = (rng.random(rows.shape) < share) & (rows < rows.max(axis=-1, keepdims=True))
        rows = np.where(dropped, small, rows)
        return rows / rows.sum(axis=-1, keepdims=True)

    initial = thinned(rng.random(n_states), 0.7)
    moves = rng.random((n_dates, n_states, n_states))
    if pattern == "left to right":
        moves = np.triu(moves)
    moves = thinned(moves, 0.0 if pattern == "initial only" else 0.6)
    return initial, moves.transpose(1, 2, 0).copy(), rng.normal(0, spread, (n_states, n_dates))


def textbook(initial, transition, log_emission):
    """The logs of the forward and backward variables, with no scaling."""
    alpha = np.empty(log_emission.shape)
    beta = np.zeros(log_emission.shape)
    moves = log(transition)
    alpha[:, 0] = log(initial) + log_emission[:, 0]
    for t in range(1, alpha.shape[1]):
        alpha[:, t] = np.logaddexp.reduce(alpha[:, t - 1, None] + moves[..., t], axis=0)
        alpha[:, t] += log_emission[:, t]
    for t in range(alpha.shape[1] - 1, 0, -1):
        beta[:, t - 1] = np.logaddexp.reduce(
            moves[..., t] + log_emission[:, t] + beta[:, t], axis=1
        )
    return alpha, beta


def all_paths(initial, transition, log_emission):
    """Every path, the log chance of each of its moves (the first is the start), and its fit."""
    paths = np.array(list(itertools.product(range(len(initial)), repeat=log_emission.shape[1])))
    t = np.arange(paths.shape[1])
    moves = np.column_stack([initial[paths[:, 0]], transition[paths[:, :-1], paths[:, 1:], t[1:]]])
    return paths, log(moves), log_emission[paths, t].sum(axis=1)


def assert_close(ours, expected):
    np.testing.assert_allclose(ours, expected, rtol=1e-7, atol=1e-8, equal_nan=False)


@settings(max_examples=150)
@given(SEEDS, st.integers(1, 7), st.sampled_from([1, 2, 30, 150]), SMALL, SPREADS, PATTERNS)
def test_filter_and_smoother_match_the_textbook(seed, n_states, n_dates, small, spread, pattern):
    chain = sparse_chain(seed, n_states, n_dates, small, spread, pattern)
    alpha, beta = textbook(*chain)
    forward = hmm.forward_filter(*chain)
    assert_close(forward.log_density.cumsum(), logsumexp(alpha, axis=0))
    assert_close(forward.filtered, softmax(alpha, axis=0))
    assert_close(forward.predicted, softmax(alpha - chain[2], axis=0))
    smoothed = softmax(alpha + beta, axis=0)
    assert_close(hmm.smooth(forward, chain[1]), smoothed)
    ratio = hmm.smoothing_ratio(forward, chain[1])
    representable = forward.predicted > 1e-300
    assert_close((forward.predicted * ratio)[representable], smoothed[representable])
    assert np.isfinite(ratio).all()


@settings(max_examples=150)
@given(SEEDS, st.integers(1, 3), st.integers(1, 4), SMALL, SPREADS, PATTERNS)
def test_gradient_matches_all_paths(seed, n_states, n_dates, small, spread, pattern):
    chain = sparse_chain(seed, n_states, n_dates, small, spread, pattern)
    paths, moves, fit = all_paths(*chain)
    joint = moves.sum(axis=1) + fit
    evidence = logsumexp(joint)

    def slope(t, uses):
        """The likelihood is linear in each probability: sum the paths that use it, without it."""
        others = np.delete(moves, t, axis=1).sum(axis=1) + fit
        return min(np.exp(min(np.logaddexp.reduce(others[uses]) - evidence, 700)), 1e300)

    total, d_initial, d_transition, d_emission = hmm.log_likelihood_and_gradient(*chain)
    assert_close(total, evidence)
    assert_close(d_initial, [slope(0, paths[:, 0] == i) for i in range(n_states)])
    assert_close(d_emission.T, [np.bincount(states, softmax(joint)) for states in paths.T])
    expected = np.zeros(d_transition.shape)
    for i, j, t in itertools.product(range(n_states), range(n_states), range(1, n_dates)):
        expected[i, j, t] = slope(t, (paths[:, t - 1] == i) & (paths[:, t] == j))
    assert_close(d_transition, expected)


@pytest.mark.parametrize("n_states", [2, 3])
def test_paths_through_a_state_that_underflows_have_their_exact_probabilities(n_states):
    initial, transition, log_emission = sparse_chain(0, n_states, 5, 1.0, 1.0, "initial only")
    transition[-1, :-1] = 0
    transition[-1, -1] = 1
    # The last state, which is never left, wins by far on date 1 and loses by as much on date 2.
    log_emission[:-1, 1] -= 2000
    log_emission[-1, 2] -= 2000
    paths, moves, fit = all_paths(initial, transition, log_emission)
    forward = hmm.forward_filter(initial, transition, log_emission)
    rng = np.random.default_rng(0)
    drawn = [hmm.sample_path(rng, forward, transition) for _ in range(10_000)]
    counts = np.bincount(drawn @ n_states ** np.arange(5)[::-1], minlength=len(paths))
    tails = stats.binom(len(drawn), softmax(moves.sum(axis=1) + fit))
    assert np.minimum(tails.cdf(counts), tails.sf(counts - 1)).min() > 1e-6


def test_a_huge_outlier_leaves_probabilities_that_sum_to_one():
    initial, transition, log_emission = sparse_chain(0, 3, 6, 1e-200, 1.0, "anywhere")
    log_emission[:, 3] = [-1e18, -1e18, -2e18]
    forward = hmm.forward_filter(initial, transition, log_emission)
    log_emission[:, 3] = [0, 0, -np.inf]
    alpha, beta = textbook(initial, transition, log_emission)
    assert forward.in_logs
    assert_close(hmm.smooth(forward, transition), softmax(alpha + beta, axis=0))


def test_a_value_that_only_an_unreachable_state_can_emit_is_impossible():
    never_moves = np.eye(2)[..., None].repeat(3, axis=2)
    log_emission = np.array([[0, -np.inf, 0], [0, 0, 0]])
    total, *gradient = hmm.log_likelihood_and_gradient(np.eye(2)[0], never_moves, log_emission)
    assert total == -np.inf
    assert all(np.isfinite(each).all() for each in gradient)


@pytest.mark.parametrize("pattern", ["initial only", "left to right"])
@pytest.mark.parametrize("date", [0, 3])
def test_nan_is_not_hidden(pattern, date):
    initial, transition, log_emission = sparse_chain(0, 2, 4, 0.0, 1.0, pattern)
    log_emission[1, date] = np.nan
    assert np.isnan(hmm.forward_filter(initial, transition, log_emission).log_density.sum())
