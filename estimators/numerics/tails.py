"""Distribution functions of jets, on the log and the normal scale, right however far out in either tail.

One continued fraction serves them all: that of the incomplete beta I_x(a, b), of which Student's t is a case and the
incomplete gamma a limit. With y = 1 − x, u = logit x and λ = ay − bx, it gives the slope h = ∂ log I/∂u, and then

    log I = log(xᵃyᵇ/B(a, b)) − log h        ∂² log I/∂u² = −h(h − λ)

so that only the derivatives in the shapes have to be carried through its loop.
"""

import math

import numpy as np

from estimators.numerics import elementary
from estimators.numerics.compiled import compiled, inlined
from estimators.numerics.gamma import log1p_terms, log_rising, stirling_rest
from estimators.numerics.jet import Jet, chain, compose, value
from estimators.numerics.local_jets import derivative_size, substitute, variable
from estimators.numerics.normal import LOG_ROOT_TWO_PI, hazard_excess
from estimators.numerics.smooth import exp, log, log1mexp, sqrt

_MAX_TERMS = 10_000  # at the mean, where it is slowest, the fraction takes about 8·∛min(a, b) terms
_ENDLESS = 1e100  # a second shape so large that the beta distribution is the gamma

# Near the mean of a large shape the fraction is slow, and its derivatives in the shape cancel. There the gamma's score
# is √a·w, with w a series in 1/a and u = log(x/a). Each line is a power of 1/a, and holds the rising powers of u. They
# come from equating the densities: w²/2 = eᵘ − 1 − u + (log w′ + Stirling's remainder)/a.
_LARGE_SHAPE = 300.0
# fmt: off
_CENTRAL_SERIES = (
    (0.0, 1.0, 0.16666666666666666, 0.027777777777777776,
     0.003703703703703704, 0.00038580246913580245, 3.123162845385068e-05, 2.020870076425632e-06,
     1.224769743288262e-07, 8.930612711476909e-09, 6.275913983389978e-10, 1.4022160410722694e-11),
    (0.3333333333333333, -0.02777777777777778, -0.005246913580246914, 0.000102880658436214,
     0.0001102292768959436, 4.062152981906068e-06, -1.983446556491824e-06, -1.599004942626342e-07,
     3.269288689289451e-08, 4.007982099970019e-09),
    (0.0080246913580247, 0.0030606995884774, -0.00096940525181266, -0.00014277413068565,
     4.1274740348814e-05, 5.9954180003048e-06, -1.4262482034878e-06, -2.1897460488583e-07),
    (-0.0037906623555, 0.0014685465521, 0.00016397058557, -0.00013249778332,
     -3.0095951965e-06, 7.8918096825e-06),
    (-0.000860316825, -0.000355512997, 0.000296148653, -7.31958627e-06),
)
# fmt: on
_CENTRAL_TABLE = np.array([(*line, *[0.0] * (12 - len(line))) for line in _CENTRAL_SERIES])[::-1, ::-1].copy()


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


@inlined
def _central_gamma_score(a: Jet, u: Jet) -> Jet:
    w, inverse = 0.0, 1 / a
    for line in _CENTRAL_TABLE:
        level = 0.0
        for coefficient in line:
            level = level * u + coefficient
        w = w * inverse + level
    return sqrt(a) * w


@compiled
def _gamma_score(a: Jet, log_x: Jet) -> Jet:
    x = elementary.exp(value(log_x))
    log_ratio, exponent = _log_ratio_terms(value(a), x - value(a), value(log_x), 1.0)
    if value(a) > _LARGE_SHAPE and exponent > -3:
        return _central_gamma_score(a, chain(log_x - log(a), log_ratio, 1.0, 0.0))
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
    square, size = t * t, value(nu)
    odds = value(square) / size
    logarithm, shortfall = log1p_terms(odds)
    y = 1 / (1 + odds)
    x = odds * y
    # (ν + 1)·log(1 + t²/ν) is differentiated by hand: its slope in ν is otherwise what is left of two terms near t².
    slope = size * (shortfall + odds * x if odds < 0.3 else logarithm - x) - x
    second = -(size + 1) * y * y / size / size, y * (x - y / size), x * (1 + y - size * x)
    power = compose((square, nu / size), (size + 1) * logarithm, ((1 + 1 / size) * y, slope), second)
    return log_rising(0.5 * nu, 0.5) - LOG_ROOT_TWO_PI - 0.5 * power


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
