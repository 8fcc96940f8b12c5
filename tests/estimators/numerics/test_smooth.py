"""The functions of jets in `smooth` and `log_scale`, with both derivatives."""

import mpmath as mp
import numpy as np
import pytest

from estimators.engine.kernel import predictors, put
from estimators.numerics import log_scale, smooth
from estimators.numerics.compiled import inlined
from tests.estimators.numerics.derivatives import assert_lines_agree, exact_lines, kernel

SIZES = np.array([1e-9, 0.01, 0.3, 0.499, 0.501, 0.7, 1, 2.5, 3.69, 3.71, 6, 8.4, 8.6, 20, 36.9, 37.1, 300])
LINE = np.r_[-SIZES, 0, SIZES]


@inlined
def cosh_less_twice_sinh(x):
    c, s = smooth.cosh_sinh(x)
    return c - 2 * s


def log1mexp(x):
    return mp.log(-mp.expm1(x)) if x > -1 else mp.log1p(-mp.exp(x))


CASES = [
    (smooth.exp, mp.exp, LINE),
    (smooth.expm1, mp.expm1, LINE),
    (smooth.log, mp.log, SIZES[1:]),
    (smooth.log1p, mp.log1p, LINE[LINE > -1]),
    (smooth.sqrt, mp.sqrt, SIZES[1:]),
    (cosh_less_twice_sinh, lambda x: mp.cosh(x) - 2 * mp.sinh(x), LINE),
    (smooth.softplus, lambda x: mp.log1p(mp.exp(x)), LINE),
    (smooth.log1mexp, log1mexp, -SIZES[1:]),
    (smooth.log_normal_pdf, lambda x: mp.log(mp.npdf(x)), LINE),
    (smooth.log_normal_cdf, lambda x: mp.log(mp.ncdf(x)), LINE),
    (smooth.asinh, mp.asinh, LINE),
    (log_scale.log_softplus, lambda x: mp.log(mp.log1p(mp.exp(x))), np.r_[LINE, -2000]),
    (log_scale.log_cloglog, lambda s: log1mexp(-mp.exp(s)), np.r_[LINE[:-1], -2000]),
    (log_scale.loglog_complement, lambda s: mp.log(-log1mexp(-mp.exp(s))), np.r_[LINE[:-1], -2000]),
    (log_scale.loglog_normal_cdf, lambda t: mp.log(-(mp.log(mp.ncdf(t)) if t < 0 else mp.log1p(-mp.ncdf(-t)))), LINE),
    (log_scale.log_exprel, lambda x: mp.log(mp.expm1(x) / x) if x else x, np.r_[LINE, -2000, 2000]),
]


@pytest.mark.parametrize(("function", "exact", "points"), CASES, ids=[case[0].__name__ for case in CASES])
def test_value_and_derivatives(function, exact, points):
    @kernel
    def applied(tile, rows, _):
        for i in range(rows):
            put(tile, i, 1, function(predictors(tile, i, 1)[0]))

    assert_lines_agree(applied.apply([points]), exact_lines(exact, [points]), 1e-14, 1e-12)


def test_small_values_keep_their_relative_accuracy():
    found = smooth.softplus(-300.0), smooth.log1mexp(-300.0), smooth.asinh(-1e-200), log_scale.log_cloglog(3.0)
    assert found == pytest.approx((np.exp(-300), -np.exp(-300), -1e-200, float(log1mexp(-mp.exp(3)))), rel=1e-14, abs=0)


def test_log_add_exp():
    @kernel
    def applied(tile, rows, _):
        for i in range(rows):
            a, b = predictors(tile, i, 2)
            put(tile, i, 2, log_scale.log_add_exp(a, b))

    points = [[0.0, 1.0, -3.0, -2000.0, 900.0], [0.0, -2.0, 0.5, -2001.0, -900.0]]
    expected = exact_lines(lambda a, b: mp.log(mp.exp(a) + mp.exp(b)), points)
    assert_lines_agree(applied.apply(points), expected, 1e-15, 1e-15)
