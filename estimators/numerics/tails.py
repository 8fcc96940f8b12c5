"""Distribution functions of jets, on the log and the normal scale, right however far out in either tail.

One continued fraction serves them all: that of the incomplete beta I_x(a, b), of which Student's t is a case and the
incomplete gamma a limit. With y = 1 − x, u = logit x and λ = ay − bx, it gives the slope h = ∂ log I/∂u, and then

    log I = log(xᵃyᵇ/B(a, b)) − log h        ∂² log I/∂u² = −h(h − λ)

so that only the derivatives in the shapes have to be carried through its loop.
"""

import math

from estimators.numerics import elementary
from estimators.numerics.compiled import compiled, inlined
from estimators.numerics.gamma import log1p_terms, log_rising, stirling_rest
from estimators.numerics.jet import Jet, chain, compose, value
from estimators.numerics.local_jets import derivative_size, substitute, variable
from estimators.numerics.normal import LOG_ROOT_TWO_PI, hazard_excess
from estimators.numerics.smooth import exp, log, log1mexp, log1p

_MAX_TERMS = 10_000  # at the mean, where it is slowest, the fraction takes about 8·∛min(a, b) terms
_ENDLESS = 1e100  # a second shape so large that the beta distribution is the gamma


@inlined
def _normal_depth(log_p: float) -> float:
    """The x ≥ 0 at which log Φ(−x) is log p."""
    s = math.sqrt(-2 * log_p)
    # Abramowitz and Stegun's 26.2.23 is within 5e-4, and one step of the fourth order does the rest.
    x = s - (2.515517 + s * (0.802853 + s * 0.010328)) / (1 + s * (1.432788 + s * (0.189269 + s * 0.001308)))
    excess = hazard_excess(x)
    hazard = x + excess
    step = -(log_p + 0.5 * x * x + LOG_ROOT_TWO_PI + elementary.log(hazard)) / hazard
    cubic = (excess * (2 * excess - hazard) + 1) / 6 if x < 1e3 else 0.0  # far out it is rounding error only
    return x + step * (1 + step * (step * cubic - 0.5 * excess)) if s < math.inf else s


@inlined
def normal_score(log_p: Jet, upper: bool) -> Jet:
    """Φ⁻¹(p), or −Φ⁻¹(p) if p is an upper tail."""
    beyond_median = value(log_p) > -math.log(2)
    complement = -elementary.expm1(value(log_p)) if beyond_median else 0.5
    depth = _normal_depth(elementary.log(complement) if beyond_median else value(log_p))
    excess = hazard_excess(depth)
    mills = (depth + excess) * (complement / (1 - complement))
    score, bend = (depth, depth + mills) if beyond_median else (-depth, excess)
    sign = -1.0 if upper else 1.0
    return chain(log_p / mills, sign * score, sign, sign * bend)


@compiled
def _beta_slope(a: Jet, b: Jet, x: Jet, y: Jet) -> tuple[Jet, float]:
    """h and h − λ, for x not far above the mean; NaN if the terms run out.

    The fraction is the even part of the usual one, written in λ so that nothing cancels when one shape is huge
    (DiDonato and Morris 1992). Steed's method sums it as a series, which needs no rescaling.
    """
    bx, total_x = b * x, (a + b) * x
    base = a * y - bx + 1
    inverse = 1 / (a + 1)
    share = a * inverse
    leading, leading_excess = share * base, value(total_x) * value(inverse)
    rest, term, ratio = 0.0, 0.0, 0.0
    for m in range(1, _MAX_TERMS):
        even = (bx - m * x) * inverse * m
        numerator = even * share * (total_x + (m - 1) * x)
        inverse = 1 / (a + (2 * m + 1))
        share = (a + m) * inverse
        carried = numerator * ratio
        ratio = 1 / (even + share * (base + m * (1 + y)) + m + carried)
        term = numerator * ratio if m == 1 else -(term * carried) * ratio
        rest += term
        # At a whole b the value's terms end, but those of its derivatives go on.
        if not abs(value(term)) + 1e-3 * derivative_size(term) > 4e-15 * abs(value(leading) + value(rest)):
            return leading + rest, leading_excess + value(rest)
    return leading + rest * math.nan, math.nan


@inlined
def _is_lower(a: float, b: float, x: float, y: float) -> bool:
    """Whether to sum the lower tail. It is quicker until just past the mean, and its complement keeps its digits."""
    return x * (b + min(2.5, 1 + 4 * b)) < y * (a + min(2.5, 1 + 4 * a))


@inlined
def _extended(level: Jet, slope: Jet, curvature: float, u: Jet) -> Jet:
    """A function of the shapes and of u, from its value and its derivatives in u, as jets in the shapes alone."""
    change = u - value(u)
    return level + change * (slope + 0.5 * curvature * change)


@inlined
def _score(a: Jet, b: Jet, x: float, y: float, u: Jet, log_front: Jet) -> Jet:
    """Φ⁻¹(I_x(a, b)), given the logarithm of xᵃyᵇ/B(a, b)."""
    lower = _is_lower(value(a), value(b), x, y)
    if lower:
        slope, excess = _beta_slope(a, b, x, y)
    else:
        slope, excess = _beta_slope(b, a, y, x)
    log_tail = _extended(log_front - log(slope), slope if lower else -slope, -value(slope) * excess, u)
    return normal_score(log_tail, not lower)


@inlined
def _log_ratio_terms(shape: float, gap: float, log_point: float, scale: float) -> tuple[float, float]:
    """For r = 1 + gap/shape = point·scale/shape: log r, and shape·log r − gap."""
    if gap > -0.5 * shape:
        logarithm, shortfall = log1p_terms(gap / shape)
        return logarithm, shape * shortfall
    logarithm = log_point + elementary.log(scale / shape)
    return logarithm, shape * logarithm - gap


@compiled
def _gamma_score(a: Jet, log_x: Jet) -> Jet:
    x = elementary.exp(value(log_x))
    log_ratio, exponent = _log_ratio_terms(value(a), x - value(a), value(log_x), 1.0)
    log_front = chain(a, exponent, log_ratio, -1 / value(a)) + 0.5 * log(a) - LOG_ROOT_TWO_PI - stirling_rest(a)
    return _score(a, _ENDLESS, x / _ENDLESS, 1.0, log_x, log_front)


@compiled
def _beta_score(a: Jet, b: Jet, logit_x: Jet) -> Jet:
    u, total = value(logit_x), value(a) + value(b)
    odds = elementary.exp(-abs(u))
    larger, log_larger = 1 / (1 + odds), -elementary.log1p(odds)
    x, y = (larger, odds * larger) if u > 0 else (odds * larger, larger)
    gap = value(b) * x - value(a) * y
    log_ratio_a, exponent_a = _log_ratio_terms(value(a), gap, log_larger + min(u, 0.0), total)
    log_ratio_b, exponent_b = _log_ratio_terms(value(b), -gap, log_larger - max(u, 0.0), total)
    curvatures = -value(b) / total / value(a), 1 / total, -value(a) / total / value(b)
    exponent = compose((a, b), exponent_a + exponent_b, (log_ratio_a, log_ratio_b), curvatures)
    rests = stirling_rest(a + b) - stirling_rest(a) - stirling_rest(b)
    return _score(a, b, x, y, logit_x, exponent + 0.5 * log(a * b / (a + b)) - LOG_ROOT_TWO_PI + rests)


@inlined
def log_student_pdf(t: Jet, nu: Jet) -> Jet:
    """The log density of Student's t."""
    return log_rising(0.5 * nu, 0.5) - LOG_ROOT_TWO_PI - 0.5 * (nu + 1) * log1p(t * t / nu)


@compiled
def _log_student_cdf(t: Jet, nu: Jet) -> Jet:
    """Here x moves with ν, so that t is held fixed: logit x would be infinite at t = 0."""
    point = value(t)
    log_density, odds = log_student_pdf(point, nu), point * point / nu
    y = 1 / (1 + odds)
    x = odds * y
    if _is_lower(0.5, 0.5 * value(nu), value(x), value(y)):
        slope, _ = _beta_slope(0.5, 0.5 * nu, x, y)
        density = exp(log_density)
        probability = 0.5 + 0.5 * point * density / slope
        mills = density / probability
        bend = value(mills) + point * value(y) * (1 + 1 / value(nu))
        return _extended(log(probability), mills, -value(mills) * bend, t)
    slope, excess = _beta_slope(0.5 * nu, 0.5, y, x)
    hazard, bend = slope * (2 / abs(point)), (2 * excess - 1) / abs(point)
    log_tail = _extended(log_density - log(hazard), hazard if point < 0 else -hazard, -value(hazard) * bend, t)
    return log_tail if point < 0 else log1mexp(log_tail)


@inlined
def gamma_score(shape: Jet, log_x: Jet) -> Jet:
    """Φ⁻¹(P(shape, x)), P being the regularised incomplete gamma function."""
    score = _gamma_score(variable(shape, 0, value(shape)), variable(log_x, 1, 1.0))
    return substitute((shape / value(shape), log_x), score)


@inlined
def beta_score(a: Jet, b: Jet, logit_x: Jet) -> Jet:
    """Φ⁻¹(I_x(a, b)), I being the regularised incomplete beta function."""
    score = _beta_score(variable(a, 0, value(a)), variable(b, 1, value(b)), variable(logit_x, 2, 1.0))
    return substitute((a / value(a), b / value(b), logit_x), score)


@inlined
def log_student_cdf(t: Jet, nu: Jet) -> Jet:
    """The log distribution function of Student's t."""
    return substitute((t, nu / value(nu)), _log_student_cdf(variable(t, 0, 1.0), variable(nu, 1, value(nu))))
