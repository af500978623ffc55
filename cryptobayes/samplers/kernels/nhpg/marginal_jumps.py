"""Reversible jumps in a regime model's transitions, with the states summed out.

A path remembers the covariates that it was drawn under, so jumps given a path seldom change them.
These jumps are judged by the filter instead. The likelihood's expansion proposes the coefficients
of the group that enters, and shifts the others to make room for it. The shift has unit Jacobian.
"""

import math

import numpy as np

from cryptobayes.arrays import Floats, Ints
from cryptobayes.samplers.kernels import hmm
from cryptobayes.samplers.kernels.compiler import kernel
from cryptobayes.samplers.kernels.nhpg.hamiltonian import Expansion, seats
from cryptobayes.samplers.kernels.nhpg.switching import Chain, Observations, Parameters, refilter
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

_MOST_TRIES = 8


@kernel
def jump_transitions(
    rng: np.random.Generator,
    data: Observations,
    prior: SpikeSlab,
    theta: Parameters,
    chain: Chain,
    expansion: Expansion,
) -> Chain:
    """Try to add or drop a few groups, in place; return the chain there.

    The excluded slabs are integrated out, so the caller must redraw them afterwards.
    """
    included, slab = theta.transition_included, theta.transition_slab
    stand_in, stacked = _stacked_regression(prior, theta, expansion)
    attention = _attention(stand_in, stacked)
    tries = min(int(0.5 * attention.sum() + rng.random()), _MOST_TRIES)
    if not tries:
        return chain
    table, coefficients = new_tableau(stand_in, stacked, included), masked(prior, included, slab)
    log_density = _log_posterior(chain, prior, coefficients)
    for _ in range(tries):
        group = hmm.choose(attention, rng.random())
        columns, change = table.move[: list_columns(table, group, -1)], 1 - 2 * included[group]
        # Both directions are worked out from the model without the group.
        if included[group]:
            toggle(table, stacked, columns)
        proposed = coefficients.copy()
        log_proposal = _propose(rng, table, stacked, included, columns, proposed.reshape(-1))
        moved = refilter(data, chain.emissions, proposed, theta.destination)
        log_moved, size = _log_posterior(moved, prior, proposed), included.sum()
        log_ratio = log_moved - log_density + change * (prior.log_odds[group] - log_proposal)
        log_ratio += prior.log_size[0, size + change] - prior.log_size[0, size]
        if rng.random() < math.exp(log_ratio):
            chain, coefficients, log_density = moved, proposed, log_moved
            included[group] += change
        if included[group]:
            toggle(table, stacked, columns)
    for k in range(len(slab)):
        for j in range(slab.shape[1]):
            slab[k, j] = coefficients[k, j]
    return chain


@kernel
def _stacked_regression(
    prior: SpikeSlab, theta: Parameters, expansion: Expansion
) -> tuple[CrossProducts, SpikeSlab]:
    """The expansion as one Gaussian regression, with a column for each state and term."""
    n, n_terms = theta.transition_slab.size, len(prior.sd)
    seat, matrix = seats(theta), np.zeros((1, n + 1, n + 1))
    group, sd = np.empty(n, np.int64), np.empty(n)
    for i in range(n):
        group[i], sd[i] = prior.group[i % n_terms], prior.sd[i % n_terms]
        matrix[0, n, i] = expansion.slope[seat[i]]
        for j in range(n):
            matrix[0, i, j] = expansion.information[seat[i], seat[j]]
            matrix[0, n, i] += matrix[0, i, j] * expansion.centre[seat[j]]
    stacked = SpikeSlab(
        group, np.zeros(n), sd, prior.log_odds, prior.families, prior.log_size, 0.0, 0.0
    )
    return CrossProducts(matrix, np.zeros(1)), stacked


@kernel
def _attention(stand_in: CrossProducts, prior: SpikeSlab) -> Floats:
    """The data's largest share in the precision of each group's columns.

    Where the prior has most of it, jumps given a path mix well and cost less.
    """
    attention = np.zeros(len(prior.log_odds))
    for j, group in enumerate(prior.group):
        if group >= 0:
            narrowing = stand_in.matrix[0, j, j] * prior.sd[j] ** 2
            attention[group] = max(attention[group], narrowing / (1 + narrowing))
    return attention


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
    swept, n, leaving = table.swept[0], len(columns), is_in(prior, included, columns[0])
    root, values, log_density = np.zeros((n + 1, n + 1)), np.empty(n), 0.0
    for i in range(n):
        root[n, i] = swept[-1, columns[i]]
        for j in range(i + 1):
            root[i, j] = swept[columns[i], columns[j]]
    factorise(root, 0.5)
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
def _log_posterior(chain: Chain, prior: SpikeSlab, coefficients: Floats) -> float:
    total = chain.forward.log_density.sum()
    for row in coefficients:
        for j in range(len(row)):
            total -= 0.5 * (row[j] / prior.sd[j]) ** 2
    return total
