"""exp and log in plain arithmetic. The C library's take one value at a time; these fill a vector register."""

import math
from typing import Any

import numpy as np
from numba import types

from estimators.numerics.compiled import inlined, intrinsic

# ln 2 in two parts, the first short enough that its product with an exponent is exact.
_LN2_HIGH = float(np.float32(math.log(2)))
_LN2_LOW = -1.904654299957768e-09
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(1, 14))
_ATANH_SERIES = tuple(2 / k for k in range(3, 23, 2))
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


@intrinsic
def polynomial(_: Any, x: Any, coefficients: Any) -> Any:
    """c₀ + c₁x + …, its even and odd terms summed apart to halve the chain of dependent operations."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        point, table = arguments
        square = builder.fmul(point, point)
        terms = [builder.extract_value(table, k) for k in range(len(coefficients))]
        halves = []
        for half in (terms[0::2], terms[1::2]):
            total = half[-1]
            for term in reversed(half[:-1]):
                total = builder.fadd(builder.fmul(total, square), term)
            halves.append(total)
        return builder.fadd(halves[0], builder.fmul(halves[1], point))

    return types.float64(types.float64, coefficients), generate


@inlined
def _bits(x: float) -> int:
    return np.float64(x).view(np.int64)  # type: ignore[return-value]


@inlined
def _from_bits(bits: int) -> float:
    return np.int64(bits).view(np.float64)


@inlined
def clip(x: float, low: float, high: float) -> float:
    """Unlike min and max, this lets NaN through."""
    x = low if x < low else x
    return high if x > high else x


@inlined
def _exp_parts(x: float) -> tuple[float, float, float]:
    """exp(x) = (1 + f)·a·b, with a and b powers of two. Two of them reach the subnormal range and infinity."""
    x = clip(x, -750.0, 710.0)
    shifted = x * (1 / math.log(2)) + _ROUNDER
    nearest = shifted - _ROUNDER
    rest = x - nearest * _LN2_HIGH - nearest * _LN2_LOW
    power = _bits(shifted) - _bits(_ROUNDER)
    half = power >> 1
    return (
        rest * polynomial(rest, _EXP_SERIES),
        _from_bits((half + 1023) << 52),
        _from_bits((power - half + 1023) << 52),
    )


@inlined
def exp(x: float) -> float:
    fraction, a, b = _exp_parts(x)
    return (1 + fraction) * a * b


@inlined
def expm1(x: float) -> float:
    fraction, a, b = _exp_parts(x)
    return fraction * a * b + (a * b - 1) if x < 700 else (1 + fraction) * a * b


@inlined
def log(x: float) -> float:
    subnormal = x < 1e-300
    bits = _bits(x * 2.0**100 if subnormal else x)
    power = (bits - _ROOT_HALF_BITS) >> 52
    f = _from_bits(bits - (power << 52)) - 1  # x = (1 + f)·2^power, with 1 + f between 1/√2 and √2
    exponent = _from_bits(power + _bits(_ROUNDER)) - _ROUNDER - (100.0 if subnormal else 0.0)
    s = f / (2 + f)
    value = exponent * _LN2_HIGH + (f - s * (f - s * s * polynomial(s * s, _ATANH_SERIES)) + exponent * _LN2_LOW)
    value = value if x < math.inf else x
    return value if x > 0 else (-math.inf if x == 0 else math.nan)


@inlined
def log1p(x: float) -> float:
    total = 1 + x
    lost = (x - (total - 1)) / total  # what rounding 1 + x took away
    return log(total) + (lost if abs(lost) < 1 else 0.0)
