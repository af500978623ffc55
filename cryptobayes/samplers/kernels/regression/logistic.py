"""Spike-and-slab logistic regression, made Gaussian by Pólya-Gamma weights."""

from typing import NamedTuple

import numpy as np

from cryptobayes.arrays import Floats, Ints
from cryptobayes.samplers.kernels.compiler import kernel
from cryptobayes.samplers.kernels.regression.conjugate import (
    CrossProducts,
    SpikeSlab,
    cross_products,
    masked,
    predict,
)
from cryptobayes.samplers.kernels.regression.polya_gamma import draw_polya_gamma
from cryptobayes.samplers.kernels.regression.selection import update_regression


class Trials(NamedTuple):
    """Binomial rows whose logit is ``offset + coefficients[block] @ design``."""

    design: Floats  # (column, row)
    offset: Floats  # (row,)
    successes: Floats  # (row,)
    trials: Ints  # (row,)
    block: Ints  # (row,): negative for a row with no trials


@kernel
def augment(rng: np.random.Generator, data: Trials, logit: Floats, n_blocks: int) -> CrossProducts:
    """Draw the weights ω, given which (successes - trials / 2) / ω is N(logit, 1 / ω)."""
    omega = draw_polya_gamma(rng, data.trials, logit)
    response = np.empty(len(omega))
    for t in range(len(omega)):
        response[t] = (data.successes[t] - 0.5 * data.trials[t]) / omega[t] - data.offset[t]
    return cross_products(data.design, response, omega, data.block, n_blocks)


@kernel
def sweep_logistic(
    rng: np.random.Generator,
    data: Trials,
    prior: SpikeSlab,
    included: Ints,
    slab: Floats,
    tally: Floats,
    sweeps: int,
) -> None:
    """Update the indicators and ``slab`` (1, column) of one regression in place."""
    for _ in range(sweeps):
        logit = predict(masked(prior, included, slab), data.design)[0]
        for t in range(len(logit)):
            logit[t] += data.offset[t]
        gaussian = augment(rng, data, logit, 1)
        update_regression(rng, gaussian, prior, included, slab, tally)
