"""Exact Pólya-Gamma draws by Devroye's alternating series (Polson, Scott and Windle, 2013).

PG(1, 2z) is a quarter of J*(z), whose density is exp(-z²x/2) times an alternating series. The
first term of that series is the envelope: a tilted Lévy density left of a split point, and an
exponential right of it. Here the left piece is proposed whole and rejected where it overshoots,
so the mixture weights need no normal distribution function.
"""

import math

import numpy as np

from cryptobayes.samplers.kernels.compiler import Floats, Ints, inlined, kernel
from cryptobayes.samplers.kernels.elementary import exp

_SPLIT = 0.64
_LOG_LEVY_MASS = math.log(2 * math.erfc(1 / math.sqrt(2 * _SPLIT)))
# From this z on, the tilt goes into the proposal, which makes it inverse-Gaussian.
_STEEP_TILT = 1 / _SPLIT
# The second term of the series is never more than 0.6% of the first.
_SURE_ACCEPT = 0.994


@kernel
def draw_polya_gamma(rng: np.random.Generator, trials: Ints, logit: Floats) -> Floats:
    """Draw PG(trials[i], logit[i]) for each i. The cost grows with the number of trials."""
    omega, right_share = np.zeros(len(logit)), np.empty(len(logit))
    for i in range(len(logit)):
        right_share[i] = _right_share(0.5 * abs(logit[i]))
    for i in range(len(logit)):
        z = 0.5 * abs(logit[i])
        if not math.isfinite(z):
            raise FloatingPointError("A Pólya-Gamma draw needs a finite logit.")
        remaining = trials[i]
        while remaining > 0:
            if rng.random() < right_share[i]:
                x = _SPLIT + rng.standard_exponential() / _rate(z)
            elif z < _STEEP_TILT:
                x = _short_levy(rng)
                if rng.standard_exponential() < 0.5 * z * z * x:
                    continue
            else:
                x = _inverse_gaussian(rng, 1 / z)
                if x > _SPLIT:
                    continue
            uniform = rng.random()
            if uniform < _SURE_ACCEPT or _below_series(uniform, x):
                omega[i] += 0.25 * x
                remaining -= 1
    return omega


@inlined
def _rate(z: float) -> float:
    return 0.125 * math.pi**2 + 0.5 * z * z


@inlined
def _right_share(z: float) -> float:
    """The chance of proposing from the exponential piece."""
    log_left_mass = _LOG_LEVY_MASS if z < _STEEP_TILT else math.log(2) - z
    odds = 0.5 * math.pi * exp(-_rate(z) * _SPLIT - log_left_mass) / _rate(z)
    return odds / (1 + odds)


@inlined
def _short_levy(rng: np.random.Generator) -> float:
    """A Lévy draw below the split: one over the square of a normal tail draw."""
    while True:
        excess = rng.standard_exponential()
        if excess * excess * _SPLIT <= 2 * rng.standard_exponential():
            return _SPLIT / (1 + _SPLIT * excess) ** 2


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
    partial, n = 1.0, 1
    while True:
        partial -= (2 * n + 1) * math.exp(-n * (n + 1) * decay)
        if uniform <= partial:
            return True
        partial += (2 * n + 3) * math.exp(-(n + 1) * (n + 2) * decay)
        if uniform > partial:
            return False
        n += 2
