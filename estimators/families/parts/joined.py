"""The chance of being selected together with an outcome, under any copula and rotation.

With Z the outcome's normal score, a row is selected when the selection margin U exceeds Φ(−m). A rotation flips U, or
the outcome's margin, or both, before the copula joins them.
"""

import math

import numpy as np

from estimators.engine.kernel import Constants, Kernel, Tile, call_kernel, feed, outcome, predictors, put, spare
from estimators.numerics.compiled import compiled, inlined
from estimators.numerics.jet import Jet, add_in_any_order, value
from estimators.numerics.log_scale import log_cloglog
from estimators.numerics.smooth import exp, log, log_normal_cdf, log_normal_pdf

# Places among the constants. A sign is −1 where that margin is flipped.
SELECTION_SIGN, OUTCOME_SIGN, CONDITIONAL, CDF, JOINED, LOG_DENSITY, SCORE = range(1, 8)

# Differences of C are right to about 1e-16, so a smaller chance than this is integrated instead.
_WELL_CONDITIONED = 1e-5
_CERTAIN = 9.0  # a normal score beyond which the margin is 0 or 1 to rounding
_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(16)
_MAX_PANELS = 32


@inlined
def _oriented(m: Jet, score: Jet, z: Jet, constants: Constants) -> tuple[Jet, Jet, Jet]:
    return -constants[SELECTION_SIGN] * m, constants[OUTCOME_SIGN] * score, z


@inlined
def _log_chance(loglog_h: Jet, constants: Constants) -> Jet:
    return log_cloglog(loglog_h) if constants[SELECTION_SIGN] > 0 else -exp(loglog_h)


@Kernel
def GIVEN_SCORE(tile: Tile, rows: int, constants: Constants) -> None:
    """log P(selected | Z), of (m, Z, z)."""
    conditional = spare(tile, 1)
    for i in range(rows):
        m, score, z = predictors(tile, i, 3)
        feed(conditional, i, _oriented(m, score, z, constants), ())
    call_kernel(constants[CONDITIONAL], conditional, rows, constants)
    for i in range(rows):
        m, score, z = predictors(tile, i, 3)
        put(tile, i, 3, _log_chance(outcome(conditional, i, _oriented(m, score, z, constants)), constants))


@inlined
def _within_certainty(score: Jet) -> Jet:
    return score if abs(value(score)) < _CERTAIN else math.copysign(_CERTAIN, value(score))


@inlined
def _corner(tile: Tile, i: int, constants: Constants, upper: bool) -> tuple[Jet, Jet, Jet]:
    m, low, high, z = predictors(tile, i, 4)
    return _oriented(_within_certainty(m), _within_certainty(high if upper else low), z, constants)


@Kernel
def IN_STRIP(tile: Tile, rows: int, constants: Constants) -> None:
    """log P(selected, z₁ < Z ≤ z₂), of (m, z₁, z₂, z)."""
    for k in (1, 2):
        for i in range(rows):
            feed(spare(tile, k), i, _corner(tile, i, constants, k == 2), ())
        call_kernel(constants[CDF], spare(tile, k), rows, constants)
    for i in range(rows):
        _, low, high, _ = predictors(tile, i, 4)
        upper = outcome(spare(tile, 2), i, _corner(tile, i, constants, True))
        below = constants[OUTCOME_SIGN] * (upper - outcome(spare(tile, 1), i, _corner(tile, i, constants, False)))
        whole = exp(log_normal_cdf(_within_certainty(high))) - exp(log_normal_cdf(_within_certainty(low)))
        put(tile, i, 4, log(whole - below if constants[SELECTION_SIGN] > 0 else below))
    for i in range(rows):
        if not outcome(tile, i, ()) > math.log(_WELL_CONDITIONED):
            _integrate_strip(tile, i, constants)


@compiled
def _integrate_strip(tile: Tile, i: int, constants: Constants) -> None:
    """Gauss-Legendre panels of φ(Z)·P(selected | Z), which is positive and so cannot cancel."""
    m, low, high, z = predictors(tile, i, 4)
    # Past these, φ leaves nothing, even if selection only becomes likely as far out as the selection margin is.
    reach = math.hypot(_CERTAIN, max(0.0, -value(m), value(low), -value(high)))
    start, stop = low if value(low) > -reach else -reach, high if value(high) < reach else reach
    width = stop - start
    needed = value(width) * (8 + max(abs(value(start)), abs(value(stop)))) * (1 + abs(value(z))) / 4
    panels = int(needed) + 1 if 0 <= needed < _MAX_PANELS - 1 else _MAX_PANELS
    count, conditional = panels * len(_POINTS), spare(tile, 1)
    shares = ((np.arange(panels).reshape(-1, 1) + 0.5 + 0.5 * _POINTS) / panels).ravel()
    for node in range(count):
        feed(conditional, node, _oriented(m, start + shares[node] * width, z, constants), ())
    call_kernel(constants[CONDITIONAL], conditional, count, constants)
    largest = -math.inf
    for node in range(count):
        score = value(start) + shares[node] * value(width)
        largest = max(largest, log_normal_pdf(score) + _log_chance(outcome(conditional, node, ()), constants))
    total = 0.0
    for node in range(count):
        score = start + shares[node] * width
        chance = _log_chance(outcome(conditional, node, _oriented(m, score, z, constants)), constants)
        total = add_in_any_order(total, _WEIGHTS[node % len(_POINTS)] * exp(log_normal_pdf(score) + chance - largest))
    put(tile, i, 4, log(total * width / (2 * panels)) + largest)
