"""Bivariate normal probabilities as kernels. Each derivative is a closed form over the probability itself."""

import numba

from estimators.engine.kernel import LINE, LINES, VALUE, Constants, Kernel, Tile, predictors, put
from estimators.numerics import elementary
from estimators.numerics.bivariate import log_orthant, log_strip
from estimators.numerics.compiled import inlined
from estimators.numerics.jet import Jet, chain, compose, value
from estimators.numerics.smooth import cosh_sinh, log1mexp, log_normal_cdf, log_normal_pdf


@inlined
def _change(z: Jet, m: Jet, a: Jet, log_p: float, slope_in_m: float) -> Jet:
    """The derivatives of P(Z ≤ z, m + U > 0) over exp(log_p), where tanh a is the correlation of Z and U."""
    z0, m0 = value(z), value(m)
    c, s = cosh_sinh(value(a))
    zeta, eta, log_density = m0 * c + z0 * s, m0 * s + z0 * c, log_normal_pdf(z0) - log_p
    slope_in_z = elementary.exp(log_density + log_normal_cdf(zeta))
    k = elementary.exp(log_density + log_normal_pdf(zeta))
    second = (k * s - z0 * slope_in_z, k * c, k * s - m0 * slope_in_m, k * eta, k * zeta, k / c * (zeta * eta + s / c))
    return compose((z, m, a), 0.0, (slope_in_z, slope_in_m, -k / c), second)


@Kernel
def ORTHANT(tile: Tile, rows: int, _: Constants) -> None:
    """log Φ₂(h, k; tanh a), of (h, k, a)."""
    lines = numba.carray(tile, (LINES, LINE))
    log_orthant(lines[0, :rows], lines[1, :rows], lines[2, :rows], lines[VALUE, :rows])
    for i in range(rows):
        h, k, a = predictors(tile, i, 3)
        log_p = tile[VALUE * LINE + i]
        c, s = cosh_sinh(value(a))
        slope_in_k = elementary.exp(log_normal_pdf(value(k)) + log_normal_cdf(value(h) * c - value(k) * s) - log_p)
        put(tile, i, 3, chain(_change(h, k, -a, log_p, slope_in_k), log_p, 1.0, -1.0))


@Kernel
def STRIP(tile: Tile, rows: int, _: Constants) -> None:
    """log P(z₁ < Z ≤ z₂, m + U > 0), of (m, z₁, z₂, a). An open end is a huge number rather than infinite."""
    lines = numba.carray(tile, (LINES, LINE))
    log_strip(lines[1, :rows], lines[2, :rows], lines[0, :rows], lines[3, :rows], lines[VALUE, :rows])
    for i in range(rows):
        m, z1, z2, a = predictors(tile, i, 4)
        log_p = tile[VALUE * LINE + i]
        c, s = cosh_sinh(value(a))
        low, high = value(m) * s + value(z1) * c, value(m) * s + value(z2) * c
        if low + high > 0:  # Φ(high) − Φ(low) keeps its digits in the lower tail
            low, high = -high, -low
        log_between = log_normal_cdf(high) + log1mexp(log_normal_cdf(low) - log_normal_cdf(high))
        slope_in_m = elementary.exp(log_normal_pdf(value(m)) + log_between - log_p)
        change = _change(z2, m, a, log_p, slope_in_m) - _change(z1, m, a, log_p, 0.0)
        put(tile, i, 4, chain(change, log_p, 1.0, -1.0))
