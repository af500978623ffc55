"""exp and log as plain arithmetic, so that loops over them vectorise.

numba calls the C library one value at a time, which would be half the cost of a forward pass.
Both agree with it to about 1e-13.
"""

import math

import numpy as np

from cryptobayes.samplers.kernels.compiler import inlined

_LN2 = math.log(2)
_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(12, -1, -1))
_ATANH_SERIES = tuple(2 / n for n in range(19, 0, -2))
_EXP_LIMIT = 708.0
_MANTISSA_BITS = 52
_EXPONENT_BIAS = 1023
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


@inlined
def exp(x: float) -> float:
    """2ⁿ times a series in the remainder. It is 0 below -708, and stops growing at 708."""
    inside = min(x, _EXP_LIMIT) if x > -_EXP_LIMIT else -_EXP_LIMIT
    n = np.rint(inside * (1 / _LN2))
    remainder = inside - n * _LN2
    series = 0.0
    for coefficient in _EXP_SERIES:
        series = series * remainder + coefficient
    power = np.int64((np.int32(n) + _EXPONENT_BIAS) << _MANTISSA_BITS).view(np.float64)
    if x > -_EXP_LIMIT:
        return series * power
    return 0.0 if x < 0 else x  # x is far below 0, or NaN


@inlined
def log(x: float) -> float:
    """For positive, finite x: its binary exponent, plus a series in what is left near 1."""
    bits = np.float64(x).view(np.int64)
    n = (bits - _SQRT_HALF_BITS) >> _MANTISSA_BITS
    mantissa = np.int64(bits - (n << _MANTISSA_BITS)).view(np.float64)
    s = (mantissa - 1) / (mantissa + 1)  # log(mantissa) = 2 atanh(s)
    series = 0.0
    for coefficient in _ATANH_SERIES:
        series = series * (s * s) + coefficient
    return np.int32(n) * _LN2 + s * series
