"""The standard normal distribution, with full relative accuracy however far out in a tail."""

import math

import numpy as np

from estimators.numerics.compiled import Floats, compiled, inlined
from estimators.numerics.elementary import exp, log, polynomial

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)

# The polynomial in (x − 4)/(x + 4) that equals (x + 4)(φ(x)/Φ(−x) − x) at 28 Chebyshev points, solved in 60 digits.
# fmt: off
_HAZARD_EXCESS = (
    1.8048571559157687, -1.1822045015192797, 0.40195670380623516, 0.06751792792283014,
    -0.13822449147914684, 0.0337036676512472, 0.0316565274896319, -0.020800454273858873,
    -0.004488589888986743, 0.00796141079607631, -0.00037358598026898405, -0.0024857901680142395,
    0.0005948560376954562, 0.0006654877420034621, -0.0002892919343453747, -0.0001503099414745899,
    0.00010488780723204895, 2.5559015582861455e-05, -3.170894333965478e-05, -1.4060247434863265e-06,
    8.114491573713766e-06, -1.1708386948108753e-06, -1.6907513438144842e-06, 5.856091601311411e-07,
    2.5575598560518874e-07, -1.4360935380845031e-07, -2.0720960346813525e-08, 1.6032788795386732e-08,
)
# fmt: on


@inlined
def hazard_excess(x: float) -> float:
    """φ(x)/Φ(−x) − x for x ≥ 0. Approximating this difference itself leaves nothing to cancel later."""
    inverse = 1 / (x + 4)
    return inverse * float(polynomial(1 - 8 * inverse, _HAZARD_EXCESS))


@inlined
def pdf(t: float) -> float:
    return exp(-0.5 * t * t) * (1 / math.sqrt(2 * math.pi))


@inlined
def cdf(t: float) -> float:
    tail = pdf(t) / (abs(t) + hazard_excess(abs(t)))
    return tail if t < 0 else 1 - tail


@inlined
def log_cdf_terms(t: float) -> tuple[float, float, float]:
    """log Φ(t), its slope M(t) = φ(t)/Φ(t), and minus its curvature, D(t) = M(t)(t + M(t))."""
    excess = hazard_excess(abs(t))
    hazard = abs(t) + excess
    density = pdf(t)
    tail = density / hazard
    body = 1 - tail
    logarithm = log(hazard if t < 0 else body)
    if t < 0:
        return -0.5 * t * t - LOG_ROOT_TWO_PI - logarithm, hazard, hazard * excess
    inverse = 1 / body
    mills = density * inverse
    # The second term is what rounding took from 1 − tail.
    return logarithm + ((1 - body) - tail) * inverse, mills, mills * (t + mills)


@compiled
def mills_terms(t: Floats) -> tuple[Floats, Floats]:
    """M and D at each value."""
    mills, delta = np.empty(len(t)), np.empty(len(t))
    for i in range(len(t)):
        _, mills[i], delta[i] = log_cdf_terms(t[i])
    return mills, delta
