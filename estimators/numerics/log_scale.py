"""Functions of jets for probabilities held as logarithms, right where the probabilities themselves would underflow.

A probability p that may be extremely near 0 or 1 is held on the log-log scale, as s = log(−log p). Then log p is
−exp(s) and log(1 − p) is `log_cloglog(s)`, both to full accuracy.
"""

from fractions import Fraction
from math import factorial

from estimators.numerics import elementary
from estimators.numerics.compiled import inlined
from estimators.numerics.elementary import clip, polynomial
from estimators.numerics.jet import Jet, chain, value
from estimators.numerics.smooth import exp, log, log_normal_cdf, softplus

_BERNOULLI = map(Fraction, ("1/6", "-1/30", "1/42", "-1/30", "5/66", "-691/2730", "7/6", "-3617/510"))
# The series in x² of (log((eˣ − 1)/x) − x/2)/x², and of what is left of its two derivatives.
_SLOPE = tuple(float(number / factorial(2 * k)) for k, number in enumerate(_BERNOULLI, 1))
_LEVEL = tuple(term / (2 * k) for k, term in enumerate(_SLOPE, 1))
_CURVATURE = tuple(term * (2 * k - 1) for k, term in enumerate(_SLOPE, 1))


@inlined
def log_add_exp(a: Jet, b: Jet) -> Jet:
    """log(eᵃ + eᵇ)."""
    larger = a if value(a) > value(b) else b
    smaller = b if value(a) > value(b) else a
    return larger + softplus(smaller - larger)


@inlined
def log_softplus(x: Jet) -> Jet:
    """log log(1 + eˣ)."""
    return x if value(x) < -37 else log(softplus(x))


@inlined
def log_cloglog(s: Jet) -> Jet:
    """log(1 − exp(−eˢ))."""
    t = elementary.exp(clip(value(s), -37.0, 6.55))
    rest, taken = -elementary.expm1(-t), elementary.exp(-t)
    slope = t * taken / rest
    result = elementary.log(rest) if taken > 0.5 else elementary.log1p(-taken)
    return chain(s, value(s) if value(s) < -37 else result, slope, slope * (1 - t - slope))


@inlined
def loglog_complement(s: Jet) -> Jet:
    """1 − p on the log-log scale, from p on it."""
    return -exp(s) if value(s) > 3.7 else log(-log_cloglog(s))


@inlined
def loglog_normal_cdf(t: Jet) -> Jet:
    """log(−log Φ(t))."""
    far = value(t) > 8.5  # −log Φ(t) is then Φ(−t) to rounding
    logarithm = log_normal_cdf(t * (-1.0 if far else 1.0))
    return logarithm if far else log(-logarithm)


@inlined
def log_exprel(x: Jet) -> Jet:
    """log((eˣ − 1)/x), which is 0 at 0."""
    at = value(x)
    size, square = abs(at), at * at
    rest = -elementary.expm1(-size)
    if size < 0.5:
        level, odd = 0.5 * size + square * polynomial(square, _LEVEL), size * polynomial(square, _SLOPE)
        curvature = polynomial(square, _CURVATURE)
    else:
        level, odd = size + elementary.log(rest / size), 1 / rest - 1 / size - 0.5
        curvature = 1 / square - (1 - rest) / (rest * rest)
    return chain(x, level if at > 0 else level - size, 0.5 + (odd if at > 0 else -odd), curvature)
