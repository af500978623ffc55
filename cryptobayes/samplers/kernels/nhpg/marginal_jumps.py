"""Reversible jumps in a regime model's transitions and scale, with the states summed out.

The scale has no conjugate update. The transitions have one given a path, but a path remembers the
covariates that it was drawn under, so those jumps seldom change them.

These jumps are judged by the filter instead. The likelihood's expansion proposes the coefficients
of the group that enters, and shifts the others to offset it. The shift has unit Jacobian.
"""

import math

import numpy as np

from cryptobayes.arrays import Floats, Ints
from cryptobayes.samplers.kernels import hmm
from cryptobayes.samplers.kernels.compiler import kernel
from cryptobayes.samplers.kernels.nhpg.emission import emit
from cryptobayes.samplers.kernels.nhpg.filtering import (
    FilterPass,
    log_likelihood,
    reemit,
    refilter,
)
from cryptobayes.samplers.kernels.nhpg.state import Observations, RegimeParameters, RegimePriors
from cryptobayes.samplers.kernels.nhpg.vector import Expansion, blocks, sorted_positions
from cryptobayes.samplers.kernels.regression.conjugate import (
    CrossProducts,
    SpikeSlab,
    factorise,
    is_in,
    masked,
)
from cryptobayes.samplers.kernels.regression.tableau import (
    Tableau,
    list_columns,
    new_tableau,
    toggle,
)

TRANSITION, SCALE = 0, 1

# Each try costs a pass of the filter, and a Hamiltonian move costs about ten.
_MOST_TRANSITION_TRIES = 8
_SCALE_TRIES = 6


@kernel
def jump(
    rng: np.random.Generator,
    data: Observations,
    priors: RegimePriors,
    theta: RegimeParameters,
    filtered: FilterPass,
    expansion: Expansion,
    equation: int,
) -> FilterPass:
    """Try to add or drop a few groups of one ``equation``, in place; return the filter there.

    The excluded slabs are integrated out, and then drawn from their prior.
    """
    at = blocks(theta)
    if equation == TRANSITION:
        prior = priors.transition
        included = theta.transition_included
        slab = theta.transition_slab
        positions = at.stay.reshape(at.stay.size)
    else:
        prior = priors.scale
        included = theta.scale_included
        slab = theta.scale_slab.reshape(1, len(theta.scale_slab))
        positions = at.scale
    stand_in, stacked = _stacked_regression(
        prior, expansion, sorted_positions(theta, at)[positions]
    )
    weights, tries = _effort(rng, stand_in, stacked, equation)
    if not tries:
        return filtered

    table = new_tableau(stand_in, stacked, included)
    coefficients = masked(prior, included, slab)
    log_density = _log_posterior(filtered, prior, coefficients)
    for _ in range(tries):
        group = hmm.choose(weights, rng.random())
        columns = table.move[: list_columns(table, group, -1)]
        change = -1 if included[group] else 1
        # Both directions are worked out from the model without the group.
        if included[group]:
            toggle(table, stacked, columns)
        proposed = coefficients.copy()
        log_proposal = _propose(rng, table, stacked, included, columns, proposed.reshape(-1))
        if equation == TRANSITION:
            moved = refilter(data, priors, filtered.emissions, proposed, theta.destination)
        else:
            moved = reemit(filtered, emit(data, priors, theta, proposed))
        log_moved = _log_posterior(moved, prior, proposed)
        size = included.sum()
        log_ratio = log_moved - log_density + change * (prior.log_odds[group] - log_proposal)
        log_ratio += prior.log_size[0, size + change] - prior.log_size[0, size]
        if rng.random() < math.exp(log_ratio):
            filtered = moved
            coefficients = proposed
            log_density = log_moved
            included[group] += change
        if included[group]:
            toggle(table, stacked, columns)

    for k in range(len(slab)):
        for j in range(slab.shape[1]):
            slab[k, j] = coefficients[k, j]
            # The sweep draws the transitions' whole slab next.
            if equation == SCALE and not is_in(prior, included, j):
                slab[k, j] = prior.sd[j] * rng.standard_normal()
    return filtered


@kernel
def _effort(
    rng: np.random.Generator, stand_in: CrossProducts, prior: SpikeSlab, equation: int
) -> tuple[Floats, int]:
    """How often to pick each group, and how many tries to make."""
    n_groups = len(prior.log_odds)
    if equation == SCALE:
        return np.ones(n_groups), max(min(n_groups, _SCALE_TRIES), n_groups // 3)
    shares = _data_shares(stand_in, prior)
    return shares, min(int(0.5 * shares.sum() + rng.random()), _MOST_TRANSITION_TRIES)


@kernel
def _stacked_regression(
    prior: SpikeSlab, expansion: Expansion, positions: Ints
) -> tuple[CrossProducts, SpikeSlab]:
    """The expansion at a slab's ``positions``, as a Gaussian regression with a column for each."""
    n = len(positions)
    matrix = np.zeros((1, n + 1, n + 1))
    group = np.empty(n, np.int64)
    sd = np.empty(n)
    for i in range(n):
        term = i % len(prior.sd)
        group[i] = prior.group[term]
        sd[i] = prior.sd[term]
        row = positions[i]
        matrix[0, n, i] = expansion.slope[row]
        for j in range(n):
            column = positions[j]
            matrix[0, i, j] = expansion.information[row, column]
            matrix[0, n, i] += matrix[0, i, j] * expansion.centre[column]
    stacked = SpikeSlab(
        group=group,
        mean=np.zeros(n),
        sd=sd,
        log_odds=prior.log_odds,
        families=prior.families,
        log_size=prior.log_size,
        variance_shape=0.0,
        variance_scale=0.0,
    )
    return CrossProducts(matrix, np.zeros(1)), stacked


@kernel
def _data_shares(stand_in: CrossProducts, prior: SpikeSlab) -> Floats:
    """The data's largest share in the precision of each group's columns.

    Where the prior has most of it, jumps given a path mix well and cost less.
    """
    shares = np.zeros(len(prior.log_odds))
    for j, group in enumerate(prior.group):
        if group >= 0:
            narrowing = stand_in.matrix[0, j, j] * prior.sd[j] ** 2
            shares[group] = max(shares[group], narrowing / (1 + narrowing))
    return shares


@kernel
def _propose(
    rng: np.random.Generator,
    table: Tableau,
    prior: SpikeSlab,
    included: Ints,
    columns: Ints,
    coefficients: Floats,
) -> float:
    """Add or drop one group's ``columns``, in ``coefficients`` alone.

    Return the log density of proposing their values when they enter, in units of their prior sds
    and less the terms in 2π.
    """
    swept = table.swept[0]
    n = len(columns)
    leaving = is_in(prior, included, columns[0])
    root = np.zeros((n + 1, n + 1))
    for i in range(n):
        root[n, i] = swept[-1, columns[i]]
        for j in range(i + 1):
            root[i, j] = swept[columns[i], columns[j]]
    factorise(root, 0.5)

    values = np.empty(n)
    log_density = 0.0
    for i in range(n - 1, -1, -1):
        centre = root[n, i]
        for j in range(i + 1, n):
            centre -= root[j, i] * values[j]
        if leaving:
            values[i] = coefficients[columns[i]] / prior.sd[columns[i]]
        else:
            values[i] = (centre + rng.standard_normal()) / root[i, i]
        log_density += math.log(root[i, i]) - 0.5 * (root[i, i] * values[i] - centre) ** 2
    for i, column in enumerate(columns):
        added = -values[i] if leaving else values[i]
        for j in range(len(coefficients)):
            if is_in(prior, included, j) and prior.group[j] != prior.group[column]:
                coefficients[j] -= prior.sd[j] * swept[max(j, column), min(j, column)] * added
        coefficients[column] = 0.0 if leaving else prior.sd[column] * added
    return log_density


@kernel
def _log_posterior(filtered: FilterPass, prior: SpikeSlab, coefficients: Floats) -> float:
    total = log_likelihood(filtered)
    for row in coefficients:
        for j in range(len(row)):
            total -= 0.5 * (row[j] / prior.sd[j]) ** 2
    return total
