"""Exact Pólya-Gamma draws by Devroye's alternating series (Polson, Scott and Windle, 2013).

PG(1, 2z) is a quarter of J*(z), whose density is exp(-z²x/2) times an alternating series. The
first term of that series is the envelope: a tilted Lévy density left of a split point, and an
exponential right of it. Here the left piece has an envelope of its own, and any rejection starts
the draw again, so the mixture weights need no normal distribution function.

Rows take their tries in rounds, and outcomes enter as factors of 0 or 1 rather than as branches,
which the processor would mispredict.
"""

import math

import numpy as np

from cryptobayes.arrays import Floats, Ints
from cryptobayes.samplers.kernels.compiler import inlined, kernel
from cryptobayes.samplers.kernels.numerics.elementary import exp

_SPLIT = 0.64
# Of the exponential envelope over the Lévy piece, which is a normal tail in 1 / √x.
_LOG_TAIL_MASS = math.log(4 * math.sqrt(_SPLIT / (2 * math.pi))) - 0.5 / _SPLIT
# From this z on, the tilt goes into the proposal, which makes it inverse-Gaussian.
_STEEP_TILT = 2.0
# The second term of the series is never more than 0.6% of the first.
_SURE_MARGIN = -math.log(0.994)


@kernel
def draw_polya_gamma(rng: np.random.Generator, trials: Ints, logit: Floats) -> Floats:
    """Draw PG(trials[i], logit[i]) for each i. The cost grows with the number of trials."""
    n_rows = len(logit)
    right_share = np.empty(n_rows)
    for i in range(n_rows):
        right_share[i] = _right_share(0.5 * abs(logit[i]))
    waiting = np.empty(n_rows, np.uint64)  # its first n_waiting are the rows with draws to make
    n_waiting = 0
    for i in range(n_rows):
        if not math.isfinite(logit[i]):
            raise FloatingPointError("A Pólya-Gamma draw needs a finite logit.")
        waiting[n_waiting] = i
        n_waiting += trials[i] > 0

    omega = np.zeros(n_rows)
    remaining = trials.copy()
    while n_waiting:
        this_round = n_waiting
        n_waiting = 0
        for position in range(this_round):
            i = waiting[position]
            x, log_slack = _propose(rng, 0.5 * abs(logit[i]), right_share[i])
            margin = rng.standard_exponential() - log_slack
            accepted = margin > 0
            # Only a margin between 0 and _SURE_MARGIN needs the rest of the series.
            if abs(margin - 0.5 * _SURE_MARGIN) <= 0.5 * _SURE_MARGIN:
                accepted = _below_series(math.exp(-margin), x)
            omega[i] += 0.25 * x * accepted
            remaining[i] -= accepted
            waiting[n_waiting] = i
            n_waiting += remaining[i] > 0
    return omega


@inlined
def _propose(rng: np.random.Generator, z: float, right_share: float) -> tuple[float, float]:
    """A proposal, and the log of its envelope over the first term of the series."""
    goes_right = rng.random() < right_share
    if z >= _STEEP_TILT and not goes_right:
        x = _inverse_gaussian(rng, 1 / z)
        return x, (np.inf if x > _SPLIT else 0.0)
    excess = rng.standard_exponential()
    left = _SPLIT / (1 + _SPLIT * excess) ** 2
    right = _SPLIT + excess / _rate(z)
    left_log_slack = 0.5 * (_SPLIT * excess * excess + z * z * left)
    goes_left = 1 - goes_right
    return left * goes_left + right * goes_right, left_log_slack * goes_left


@inlined
def _rate(z: float) -> float:
    """The rate of the exponential piece."""
    return 0.125 * math.pi**2 + 0.5 * z * z


@inlined
def _right_share(z: float) -> float:
    """The chance of proposing from the exponential piece."""
    log_left_mass = _LOG_TAIL_MASS if z < _STEEP_TILT else math.log(2) - z
    odds = 0.5 * math.pi * exp(-_rate(z) * _SPLIT - log_left_mass) / _rate(z)
    return odds / (1 + odds)


@inlined
def _inverse_gaussian(rng: np.random.Generator, mean: float) -> float:
    """An inverse-Gaussian draw with shape 1, in a form that does not cancel for a tiny mean."""
    w = 0.5 * mean * rng.standard_normal() ** 2
    ratio = 1 + w + math.sqrt(w * (w + 2))
    return mean / ratio if rng.random() * (1 + ratio) < ratio else mean * ratio


@kernel
def _below_series(uniform: float, x: float) -> bool:
    """Whether ``uniform`` is below density / envelope, which the partial sums bracket in turn."""
    decay = 2 / x if x <= _SPLIT else 0.5 * math.pi**2 * x
    partial = 1.0
    n = 1
    while True:
        partial -= (2 * n + 1) * math.exp(-n * (n + 1) * decay)
        if uniform <= partial:
            return True
        partial += (2 * n + 3) * math.exp(-(n + 1) * (n + 2) * decay)
        if uniform > partial:
            return False
        n += 2
