"""Smooth functions of jets, each in the form that keeps its tails."""

import math

from estimators.numerics import elementary
from estimators.numerics.compiled import inlined
from estimators.numerics.jet import Jet, chain, value
from estimators.numerics.normal import LOG_ROOT_TWO_PI, log_cdf_terms


@inlined
def exp(x: Jet) -> Jet:
    result = elementary.exp(value(x))
    return chain(x, result, result, result)


@inlined
def expm1(x: Jet) -> Jet:
    slope = elementary.exp(value(x))
    return chain(x, elementary.expm1(value(x)), slope, slope)


@inlined
def log(x: Jet) -> Jet:
    # Scaled to 1 first, since the curvature −1/x² overflows long before the logarithm does.
    return chain(x / value(x), elementary.log(value(x)), 1.0, -1.0)


@inlined
def log1p(x: Jet) -> Jet:
    return chain(x / (1 + value(x)), elementary.log1p(value(x)), 1.0, -1.0)


@inlined
def sqrt(x: Jet) -> Jet:
    root = math.sqrt(value(x))
    return chain(x / value(x), root, 0.5 * root, -0.25 * root)


@inlined
def cosh_sinh(x: Jet) -> tuple[Jet, Jet]:
    growth = elementary.exp(value(x))
    c, s = 0.5 * (growth + 1 / growth), 0.5 * (growth - 1 / growth)
    return chain(x, c, s, c), chain(x, s, c, s)


@inlined
def softplus(x: Jet) -> Jet:
    """log(1 + eˣ)."""
    small = elementary.exp(-abs(value(x)))
    larger = 1 / (1 + small)
    result = (value(x) if value(x) > 0 else 0.0) + elementary.log1p(small)
    return chain(x, result, larger if value(x) > 0 else small * larger, small * larger * larger)


@inlined
def log1mexp(x: Jet) -> Jet:
    """log(1 − eˣ), for x < 0."""
    rest, taken = -elementary.expm1(value(x)), elementary.exp(value(x))
    result = elementary.log(rest) if taken > 0.5 else elementary.log1p(-taken)
    return chain(x / rest, result, -taken, -taken)


@inlined
def log_normal_pdf(z: Jet) -> Jet:
    return chain(z, -0.5 * value(z) ** 2 - LOG_ROOT_TWO_PI, -value(z), -1.0)


@inlined
def log_normal_cdf(t: Jet) -> Jet:
    result, mills, delta = log_cdf_terms(value(t))
    return chain(t, result, mills, -delta)


@inlined
def asinh(x: Jet) -> Jet:
    size = abs(value(x))
    root = math.sqrt(1 + size * size)
    result = elementary.log1p(size + size * size / (1 + root))
    return chain(x, result if value(x) > 0 else -result, 1 / root, -value(x) / root**3)
