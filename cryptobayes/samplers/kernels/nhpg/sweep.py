"""The sweep of the regime-switching regression.

The state path and the Pólya-Gamma and Student-t weights are auxiliary: each sweep draws them,
uses them and discards them. The chain's state is ``RegimeParameters`` alone.
"""

import numpy as np

from cryptobayes.arrays import Floats, Ints
from cryptobayes.samplers.kernels import hmm
from cryptobayes.samplers.kernels.compiler import kernel
from cryptobayes.samplers.kernels.nhpg.emission import draw_precisions
from cryptobayes.samplers.kernels.nhpg.filtering import (
    FilterPass,
    log_likelihood,
    run_filter,
)
from cryptobayes.samplers.kernels.nhpg.hamiltonian import Tuning, hamiltonian_move
from cryptobayes.samplers.kernels.nhpg.marginal_jumps import SCALE, TRANSITION, jump
from cryptobayes.samplers.kernels.nhpg.state import Observations, RegimeParameters, RegimePriors
from cryptobayes.samplers.kernels.regression.conjugate import CrossProducts, cross_products
from cryptobayes.samplers.kernels.regression.logistic import Trials, augment
from cryptobayes.samplers.kernels.regression.selection import update_regression


@kernel
def run(
    rng: np.random.Generator,
    data: Observations,
    priors: RegimePriors,
    theta: RegimeParameters,
    tuning: Tuning,
    tally: Floats,
    sweeps: int,
) -> tuple[FilterPass, float]:
    """Update ``theta`` in place; return the filter there, and the Hamiltonian acceptance rate."""
    filtered = run_filter(data, priors, theta)
    acceptance = 0.0
    for _ in range(sweeps):
        filtered, chance = hamiltonian_move(rng, data, priors, theta, filtered, tuning)
        for equation in (SCALE, TRANSITION):
            filtered = jump(rng, data, priors, theta, filtered, tuning.expansion, equation)
        path = hmm.sample_path(rng, filtered.forward, filtered.transition)
        filtered = _update_given_path(rng, data, priors, theta, filtered, path, tally)
        acceptance += chance / sweeps
    return filtered, acceptance


@kernel
def settle(
    rng: np.random.Generator,
    data: Observations,
    priors: RegimePriors,
    theta: RegimeParameters,
    path: Ints,
    sweeps: int,
) -> tuple[FilterPass, float]:
    """Sweep from a given path; return the filter, and the last third's mean log-likelihood."""
    filtered = run_filter(data, priors, theta)
    tally = np.zeros((2, 2, 2))
    total = 0.0
    for sweep in range(sweeps):
        filtered = _update_given_path(rng, data, priors, theta, filtered, path, tally)
        path = hmm.sample_path(rng, filtered.forward, filtered.transition)
        if sweep >= sweeps - sweeps // 3:
            total += log_likelihood(filtered)
    return filtered, total / (sweeps // 3)


@kernel
def _update_given_path(
    rng: np.random.Generator,
    data: Observations,
    priors: RegimePriors,
    theta: RegimeParameters,
    filtered: FilterPass,
    path: Ints,
    tally: Floats,
) -> FilterPass:
    """Draw the mean, the transitions and the destinations. ``tally`` has the first two."""
    means = mean_regressions(rng, data, theta, filtered, path)
    variance = update_regression(
        rng, means, priors.mean, theta.mean_included, theta.mean_slab, tally[:1]
    )
    for k in range(len(variance)):
        theta.variance[k] = variance[k]
    if len(variance) > 1:
        stays = _stay_regressions(rng, data, priors, filtered, path)
        included, slab = theta.transition_included, theta.transition_slab
        update_regression(rng, stays, priors.transition, included, slab, tally[1:])
        _update_destinations(rng, priors, theta, path)
    return run_filter(data, priors, theta)


@kernel
def mean_regressions(
    rng: np.random.Generator,
    data: Observations,
    theta: RegimeParameters,
    filtered: FilterPass,
    path: Ints,
) -> CrossProducts:
    """Each state's regression on its own dates, given fresh weights for Student-t tails."""
    block = np.empty_like(path)
    for t in range(len(path)):
        block[t] = path[t] if data.present[t] else -1
    weight = draw_precisions(rng, theta, filtered.emissions, path)
    return cross_products(data.mean_design, data.response, weight, block, len(theta.variance))


@kernel
def _stay_regressions(
    rng: np.random.Generator,
    data: Observations,
    priors: RegimePriors,
    filtered: FilterPass,
    path: Ints,
) -> CrossProducts:
    """Each move is one trial in the logistic regression of the state that it starts from."""
    n = len(path)
    moves = Trials(
        design=data.transition_design,
        offset=np.full(n, priors.stay_offset),
        successes=np.zeros(n),
        trials=np.zeros(n, np.int64),
        block=np.full(n, -1),
    )
    logit = np.zeros(n)
    for t in range(1, n):
        moves.block[t] = path[t - 1]
        moves.trials[t] = 1
        moves.successes[t] = path[t] == path[t - 1]
        logit[t] = filtered.stay_logit[path[t - 1], t]
    return augment(rng, moves, logit, len(filtered.stay_logit))


@kernel
def _update_destinations(
    rng: np.random.Generator, priors: RegimePriors, theta: RegimeParameters, path: Ints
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
