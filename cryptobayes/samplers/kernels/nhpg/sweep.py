"""The sweep of the regime-switching regression.

The state path and the Pólya-Gamma and Student-t weights are auxiliary: each sweep draws them,
uses them and discards them. The chain's state is ``Parameters`` alone.
"""

import numpy as np

from cryptobayes.arrays import Floats, Ints
from cryptobayes.samplers.kernels import hmm
from cryptobayes.samplers.kernels.compiler import kernel
from cryptobayes.samplers.kernels.nhpg.hamiltonian import Tuning, hamiltonian_move
from cryptobayes.samplers.kernels.nhpg.marginal_jumps import jump_transitions
from cryptobayes.samplers.kernels.nhpg.switching import (
    LOWEST_DOF,
    Chain,
    Observations,
    Parameters,
    Priors,
    run_filter,
)
from cryptobayes.samplers.kernels.numerics.elementary import exp
from cryptobayes.samplers.kernels.regression.conjugate import CrossProducts, cross_products
from cryptobayes.samplers.kernels.regression.logistic import Trials, augment
from cryptobayes.samplers.kernels.regression.selection import update_regression


@kernel
def run(
    rng: np.random.Generator,
    data: Observations,
    priors: Priors,
    theta: Parameters,
    tuning: Tuning,
    tally: Floats,
    sweeps: int,
) -> tuple[Chain, float]:
    """Update ``theta`` in place; return the chain there, and the Hamiltonian acceptance rate."""
    chain, acceptance = run_filter(data, priors, theta), 0.0
    for _ in range(sweeps):
        chain, chance = hamiltonian_move(rng, data, priors, theta, chain, tuning)
        chain = jump_transitions(rng, data, priors.transition, theta, chain, tuning.expansion)
        path = hmm.sample_path(rng, chain.forward, chain.transition)
        chain = _update_given_path(rng, data, priors, theta, chain, path, tally)
        acceptance += chance / sweeps
    return chain, acceptance


@kernel
def settle(
    rng: np.random.Generator,
    data: Observations,
    priors: Priors,
    theta: Parameters,
    path: Ints,
    sweeps: int,
) -> tuple[Chain, float]:
    """Sweep from a given path; return the chain, and the last third's mean log-likelihood."""
    chain, tally, total = run_filter(data, priors, theta), np.zeros((2, 2, 2)), 0.0
    for sweep in range(sweeps):
        chain = _update_given_path(rng, data, priors, theta, chain, path, tally)
        path = hmm.sample_path(rng, chain.forward, chain.transition)
        if sweep >= sweeps - sweeps // 3:
            total += chain.forward.log_density.sum()
    return chain, total / (sweeps // 3)


@kernel
def _update_given_path(
    rng: np.random.Generator,
    data: Observations,
    priors: Priors,
    theta: Parameters,
    chain: Chain,
    path: Ints,
    tally: Floats,
) -> Chain:
    """Draw both equations and the destinations. ``tally`` has an entry for each equation."""
    means = mean_regressions(rng, data, theta, chain, path)
    variance = update_regression(
        rng, means, priors.mean, theta.mean_included, theta.mean_slab, tally[:1]
    )
    for k in range(len(variance)):
        theta.variance[k] = variance[k]
    stays = _stay_regressions(rng, data, chain, path)
    update_regression(
        rng, stays, priors.transition, theta.transition_included, theta.transition_slab, tally[1:]
    )
    _update_destinations(rng, priors, theta, path)
    return run_filter(data, priors, theta)


@kernel
def mean_regressions(
    rng: np.random.Generator, data: Observations, theta: Parameters, chain: Chain, path: Ints
) -> CrossProducts:
    """Each state's regression on its own dates, given fresh weights for Student-t tails."""
    weight, block = np.ones(len(path)), np.empty_like(path)
    for t in range(len(path)):
        block[t] = path[t] if data.present[t] else -1
    for t in range(len(path) if len(data.scale_design) else 0):
        weight[t] = exp(-2 * chain.emissions.log_scale[path[t], t])
    for excess in theta.excess_dof:
        dof = LOWEST_DOF + excess
        for t in range(len(path)):
            square = chain.emissions.square[path[t], t]
            weight[t] *= 2 * rng.standard_gamma(0.5 * (dof + 1)) / (dof + square)
    return cross_products(data.mean_design, data.response, weight, block, len(theta.variance))


@kernel
def _stay_regressions(
    rng: np.random.Generator, data: Observations, chain: Chain, path: Ints
) -> CrossProducts:
    """Each move is one trial in the logistic regression of the state that it starts from."""
    n = len(path)
    moves = Trials(
        data.transition_design, np.zeros(n), np.zeros(n), np.zeros(n, np.int64), np.full(n, -1)
    )
    logit = np.zeros(n)
    for t in range(1, n):
        moves.block[t], moves.trials[t], moves.successes[t] = path[t - 1], 1, path[t] == path[t - 1]
        logit[t] = chain.stay_logit[path[t - 1], t]
    return augment(rng, moves, logit, len(chain.stay_logit))


@kernel
def _update_destinations(
    rng: np.random.Generator, priors: Priors, theta: Parameters, path: Ints
) -> None:
    theta.destination.fill(priors.concentration)
    for t in range(1, len(path)):
        if path[t] != path[t - 1]:
            theta.destination[path[t - 1], path[t] - (path[t] > path[t - 1])] += 1
    draw_destinations(rng, theta.destination)


@kernel
def draw_destinations(rng: np.random.Generator, rows: Floats) -> None:
    """Replace each row of Dirichlet parameters with a draw."""
    for row in rows:
        total = 0.0
        for j in range(len(row)):
            row[j] = max(rng.standard_gamma(row[j]), 1e-100)
            total += row[j]
        for j in range(len(row)):
            row[j] /= total
