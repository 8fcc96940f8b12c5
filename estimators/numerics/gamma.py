"""The gamma function of jets, without loops or branches, so that it vectorises.

All is built on the remainder of Stirling's formula, so that large terms cancel on paper and not in the machine.
Derivatives are taken in k/k₀, where k₀ is the argument's value: as k·f′ and k²·f″ they neither overflow nor underflow.
"""

from estimators.numerics.compiled import inlined
from estimators.numerics.elementary import log, log1p, polynomial
from estimators.numerics.jet import Jet, chain, value
from estimators.numerics.normal import LOG_ROOT_TWO_PI

# Stirling's series, B₂ₙ/(2n(2n − 1)) in the powers 1 − 2n. From 8 upward, the first term left out is below 1e-16.
_SERIES = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156, -3617 / 122400)
_SLOPE_SERIES = tuple(-(2 * n + 1) * term for n, term in enumerate(_SERIES))
_CURVATURE_SERIES = tuple(-(2 * n + 2) * term for n, term in enumerate(_SLOPE_SERIES))
_ATANH_EXCESS = tuple(2 / n for n in range(3, 23, 2))  # (2 atanh s − 2s)/s³, in powers of s²


@inlined
def log1p_terms(t: float) -> tuple[float, float]:
    """log(1 + t) and log(1 + t) − t, each to full relative accuracy."""
    if abs(t) < 0.3:
        s = t / (2 + t)
        shortfall = s * (s * s * polynomial(s * s, _ATANH_EXCESS) - t)
        return t + shortfall, shortfall
    logarithm = log1p(t)
    return logarithm, logarithm - t


@inlined
def _rest_terms(k: float) -> tuple[float, float, float]:
    """Stirling's remainder R(k), with k·R′ and k²·R″."""
    inverse = 1 / (k + 8 if k < 8 else k)
    square = inverse * inverse
    rest = inverse * polynomial(square, _SERIES)
    slope = inverse * polynomial(square, _SLOPE_SERIES)
    curvature = inverse * polynomial(square, _CURVATURE_SERIES)
    if k < 8:
        # Γ(k + 8) = Γ(k)·k·(k + 1)…(k + 7), and in c = k + 4 the last seven factors are c(c² − 1)(c² − 4)(c² − 9).
        c = k + 4
        product = c * polynomial(c * c, (-36.0, 49.0, -14.0, 1.0))
        first = polynomial(c * c, (-36.0, 147.0, -70.0, 7.0)) * (k / product)
        second = c * polynomial(c * c, (294.0, -280.0, 42.0)) * (k * k / product)
        share = k * inverse
        log_share = log(share)
        rest -= (k + 0.5) * log_share + log(product * square * square * square * inverse) + 8
        slope = share * (slope - 0.5) - k * log_share - 0.5 - first
        curvature = share * share * (curvature + 0.5) - 8 * share + 0.5 - second + first * first
    return rest, slope, curvature


@inlined
def stirling_rest(k: Jet) -> Jet:
    """log Γ(k) − (k − ½)log k + k − ½log 2π, which is about 1/(12k) for large k."""
    rest, slope, curvature = _rest_terms(value(k))
    return chain(k / value(k), rest, slope, curvature)


@inlined
def log_gamma(x: Jet) -> Jet:
    """log Γ(x), for x > 0."""
    k = value(x)
    rest, slope, curvature = _rest_terms(k)
    log_k = log(k)
    return chain(x / k, (k - 0.5) * log_k - k + LOG_ROOT_TWO_PI + rest, k * log_k - 0.5 + slope, k + 0.5 + curvature)


@inlined
def log_rising(k: Jet, y: float) -> Jet:
    """log Γ(k + y) − log Γ(k) − y·log k, which falls to 0 like y(y − 1)/(2k)."""
    size = value(k)
    logarithm, shortfall = log1p_terms(y / size)
    share = y / (size + y)
    leading = chain(
        k / size, size * shortfall + (y - 0.5) * logarithm, size * shortfall + 0.5 * share, share * (y - 1 + share / 2)
    )
    return leading + (stirling_rest(k + y) - stirling_rest(k))
