"""Copulas, as kernels of (a, b, z): the normal scores of the margins u and v, and the dependence predictor.

`conditional` gives h = ∂C(u, v)/∂v on the log-log scale, so that h and 1 − h both keep their tails. `cdf` gives C.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import digamma, polygamma, spence

from estimators.engine.kernel import Constants, Kernel, Tile, predictors, put
from estimators.engine.peaks import Axis, Limit, both_signs
from estimators.families.base import exponential
from estimators.families.heckman import CORRELATION
from estimators.numerics.compiled import inlined
from estimators.numerics.jet import Jet
from estimators.numerics.log_scale import (
    log_add_exp,
    log_cloglog,
    log_exprel,
    log_softplus,
    loglog_complement,
    loglog_normal_cdf,
)
from estimators.numerics.smooth import cosh_sinh, exp, expm1, log_normal_cdf, softplus


class Copula(NamedTuple):
    conditional: Kernel
    cdf: Kernel | None
    """None for the Gaussian, whose rectangles have a kernel of their own."""
    theta: Callable[[float], float]
    tau: Callable[[float], float]
    """Kendall's, from θ."""
    axis: Axis
    start: float = 0.0


# Gaussian: θ = tanh z.


@Kernel
def _gaussian_conditional(tile: Tile, rows: int, _: Constants) -> None:
    for i in range(rows):
        a, b, z = predictors(tile, i, 3)
        c, s = cosh_sinh(z)
        put(tile, i, 3, loglog_normal_cdf(a * c - b * s))


# Frank: θ = z, and C = −log(1 + (exp(−θu) − 1)(exp(−θv) − 1)/(exp(−θ) − 1))/θ. Each difference is divided by its
# exponent, which takes the 0/0 out of independence.


@inlined
def _frank_log_odds(a: Jet, b: Jet, theta: Jet) -> Jet:
    """log((1 − h)/h)."""
    log_u, log_rest = log_normal_cdf(a), log_normal_cdf(-a)
    u, v = exp(log_u), exp(log_normal_cdf(b))
    return theta * (v - u) + log_rest - log_u + log_exprel(-theta * exp(log_rest)) - log_exprel(-theta * u)


@Kernel
def _frank_conditional(tile: Tile, rows: int, _: Constants) -> None:
    for i in range(rows):
        a, b, theta = predictors(tile, i, 3)
        put(tile, i, 3, log_softplus(_frank_log_odds(a, b, theta)))


@Kernel
def _frank_cdf(tile: Tile, rows: int, _: Constants) -> None:
    for i in range(rows):
        a, b, theta = predictors(tile, i, 3)
        log_u, log_v = log_normal_cdf(a), log_normal_cdf(b)
        shared = log_u + log_exprel(-theta * exp(log_u)) - log_exprel(-theta)
        # −θC, by way of h, in which the one plus a product does not cancel.
        exponent = shared - theta * exp(log_v) + softplus(_frank_log_odds(a, b, theta))
        put(tile, i, 3, exp(shared + log_v + log_exprel(-theta * exp(log_v)) - log_exprel(exponent)))


def _frank_tau(theta: float) -> float:
    size = abs(theta)
    if size < 0.05:
        return theta / 9 - theta**3 / 900 + theta**5 / 52_920
    if size == math.inf:
        return math.copysign(1, theta)
    rest = -math.expm1(-size)
    debye = math.pi**2 / 6 + size * math.log(rest) - float(spence(rest))  # ∫ t/(eᵗ − 1) from 0 to |θ|
    return math.copysign(1 - 4 / size + 4 * debye / size**2, theta)


# Clayton: θ = exp z, and C = (u^−θ + v^−θ − 1)^(−1/θ).


@inlined
def _clayton_excess(a: Jet, b: Jet, z: Jet) -> Jet:
    """log(v^θ (u^−θ − 1))."""
    log_x = loglog_normal_cdf(a)
    return exp(z) * (exp(log_x) + log_normal_cdf(b)) + log_cloglog(z + log_x)


@Kernel
def _clayton_conditional(tile: Tile, rows: int, _: Constants) -> None:
    for i in range(rows):
        a, b, z = predictors(tile, i, 3)
        put(tile, i, 3, softplus(-z) + log_softplus(_clayton_excess(a, b, z)))


@Kernel
def _clayton_cdf(tile: Tile, rows: int, _: Constants) -> None:
    for i in range(rows):
        a, b, z = predictors(tile, i, 3)
        put(tile, i, 3, exp(log_normal_cdf(b) - softplus(_clayton_excess(a, b, z)) * exp(-z)))


# Gumbel: θ = 1 + exp z, and C = exp(−A), where A^θ = x^θ + y^θ, x = −log u and y = −log v.


@inlined
def _gumbel_terms(a: Jet, b: Jet, z: Jet) -> tuple[Jet, Jet]:
    """log y, and log log(A/y)."""
    log_y = loglog_normal_cdf(b)
    return log_y, log_softplus((1 + exp(z)) * (loglog_normal_cdf(a) - log_y)) - softplus(z)


@Kernel
def _gumbel_conditional(tile: Tile, rows: int, _: Constants) -> None:
    for i in range(rows):
        a, b, z = predictors(tile, i, 3)
        log_y, log_w = _gumbel_terms(a, b, z)
        put(tile, i, 3, log_w + log_add_exp(log_y + log_exprel(exp(log_w)), z))


@Kernel
def _gumbel_cdf(tile: Tile, rows: int, _: Constants) -> None:
    for i in range(rows):
        a, b, z = predictors(tile, i, 3)
        log_y, log_w = _gumbel_terms(a, b, z)
        put(tile, i, 3, exp(-exp(log_y + exp(log_w))))


# Joe: θ = 1 + exp z, and C = 1 − (p + q − pq)^(1/θ), where p = (1 − u)^θ and q = (1 − v)^θ.


@inlined
def _joe_terms(a: Jet, b: Jet, z: Jet) -> tuple[Jet, Jet, Jet]:
    """p on the log-log scale, log q, and log(p(1 − q)/q)."""
    log_theta = softplus(z)
    loglog_p, loglog_q = log_theta + loglog_normal_cdf(-a), log_theta + loglog_normal_cdf(-b)
    log_q = -exp(loglog_q)
    return loglog_p, log_q, log_cloglog(loglog_q) - exp(loglog_p) - log_q


@Kernel
def _joe_conditional(tile: Tile, rows: int, _: Constants) -> None:
    for i in range(rows):
        a, b, z = predictors(tile, i, 3)
        loglog_p, _log_q, excess = _joe_terms(a, b, z)
        put(tile, i, 3, log_add_exp(log_softplus(excess) - softplus(-z), loglog_complement(loglog_p)))


@Kernel
def _joe_cdf(tile: Tile, rows: int, _: Constants) -> None:
    for i in range(rows):
        a, b, z = predictors(tile, i, 3)
        _loglog_p, log_q, excess = _joe_terms(a, b, z)
        put(tile, i, 3, -expm1((log_q + softplus(excess)) / (1 + exp(z))))


def _joe_tau(theta: float) -> float:
    if theta in (1, math.inf):
        return 1 - 1 / theta
    gap = 2 / theta - 1
    # A difference quotient of the digamma function, which is 0/0 at θ = 2.
    quotient = polygamma(1, 2 + gap / 2) if abs(gap) < 1e-5 else (digamma(2 + gap) - digamma(2)) / gap
    return float(1 - 2 / theta * quotient)


def _above_one(z: float) -> float:
    return 1 + exponential(z)


_FRANK = Axis("dependence", (-400, 400), (-60, 60), both_signs((1.2, 2.5, 4, 6, 9, 13, 19, 28, 45)), core=(-6, 6))
_POSITIVE = Axis(
    "dependence",
    edges=(-12, 8),
    far=(-9, 4.5),
    stops=np.array([-4.5, -3.2, -2.2, -1.4, -0.7, -0.1, 0.5, 1.1, 1.7, 2.4, 3.2, 4.0]),
    core=(-2.2, 1.1),
    limit=Limit(-1, -40.0, "the one without selection (a rotation of 90 or 270 allows dependence of the other sign)"),
)

COPULAS = {
    "gaussian": Copula(
        _gaussian_conditional,
        None,
        math.tanh,
        lambda theta: 2 / math.pi * math.asin(theta),
        CORRELATION._replace(equation="dependence"),
    ),
    "frank": Copula(_frank_conditional, _frank_cdf, float, _frank_tau, _FRANK),
    "clayton": Copula(
        _clayton_conditional, _clayton_cdf, exponential, lambda theta: 1 - 2 / (theta + 2), _POSITIVE, -0.7
    ),
    "gumbel": Copula(_gumbel_conditional, _gumbel_cdf, _above_one, lambda theta: 1 - 1 / theta, _POSITIVE, -1.4),
    "joe": Copula(_joe_conditional, _joe_cdf, _above_one, _joe_tau, _POSITIVE, -0.7),
}
