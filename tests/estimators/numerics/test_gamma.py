import mpmath
import numpy as np
import pytest
from scipy.special import digamma, polygamma

from estimators.engine.kernel import predictors, put, response
from estimators.numerics.gamma import log1p_terms, log_gamma, log_rising, stirling_rest
from estimators.numerics.smooth import exp
from tests.estimators.numerics.derivatives import assert_lines_agree, exact_lines, kernel

LOG_SIZES = np.r_[np.linspace(-30, 30, 61), np.log([0.5, 1.4616, 2, 7.999, 8.001]), np.linspace(0, 3, 20)]


@kernel
def gamma_kernel(tile, rows, _):
    for i in range(rows):
        put(tile, i, 1, log_gamma(predictors(tile, i, 1)[0]))


@kernel
def rest_kernel(tile, rows, _):
    for i in range(rows):
        put(tile, i, 1, stirling_rest(exp(predictors(tile, i, 1)[0])))


@kernel
def rising_kernel(tile, rows, _):
    for i in range(rows):
        put(tile, i, 1, log_rising(exp(predictors(tile, i, 1)[0]), response(tile, i, 0)))


@kernel
def rising_in_size_kernel(tile, rows, _):
    for i in range(rows):
        put(tile, i, 1, log_rising(predictors(tile, i, 1)[0], response(tile, i, 0)))


def exact_rising(log_k, y):
    return mpmath.loggamma(mpmath.exp(log_k) + y) - mpmath.loggamma(mpmath.exp(log_k)) - y * log_k


def test_log_gamma_has_digamma_and_trigamma_as_derivatives():
    x = np.r_[np.exp(LOG_SIZES), 1e-100, 1e100]
    expected = np.array([[float(mpmath.loggamma(point)) for point in x], digamma(x), polygamma(1, x)])
    assert_lines_agree(gamma_kernel.apply([x]), expected, 2e-14, 2e-14)


def test_stirling_rest_keeps_its_relative_accuracy():
    def exact(log_k):
        k = mpmath.exp(log_k)
        return mpmath.loggamma(k) - (k - 0.5) * log_k + k - mpmath.log(2 * mpmath.pi) / 2

    expected = exact_lines(exact, [LOG_SIZES], digits=90)
    assert_lines_agree(rest_kernel.apply([LOG_SIZES]), expected, 1e-12, 1e-11, floor=1e-3)
    large = LOG_SIZES > 2.1
    assert_lines_agree(rest_kernel.apply([LOG_SIZES[large]]), expected[:, large], 1e-13, 1e-11, floor=0)


@pytest.mark.parametrize("y", [0, 0.5, 1, 2, 17, 1e3, 1e7])
def test_log_rising(y):
    # The curvature in log k is k·f′ + k²·f″. For k far below y those are about −y and y, so rounding them leaves an
    # error of 1e-16·y in a sum near 0. A jet carries the two apart, and each must have full accuracy.
    k = np.exp(LOG_SIZES)
    expected = exact_lines(exact_rising, [LOG_SIZES], [y])
    expected[2] -= expected[1]
    assert_lines_agree(rising_in_size_kernel.apply([k], [y]) * [k**0, k, k**2], expected, 1e-13, 1e-13)


@pytest.mark.parametrize("y", [0.5, 2, 1e3])
def test_log_rising_keeps_its_relative_accuracy_on_the_way_to_zero(y):
    log_k = np.linspace(5, 30, 11)
    expected = exact_lines(exact_rising, [log_k], [y], digits=90)
    assert_lines_agree(rising_kernel.apply([log_k], [y]), expected, 1e-13, 1e-13, floor=0)


@mpmath.workdps(60)
def test_log1p_terms():
    for t in (-0.9, -0.3, -0.299, -1e-9, 1e-20, 0.01, 0.299, 0.3, 5.0):
        assert log1p_terms(t) == pytest.approx((mpmath.log1p(t), mpmath.log1p(t) - t), rel=3e-15, abs=0)


def test_plain_numbers_are_taken():
    assert log_gamma(5.0) == pytest.approx(np.log(24), rel=1e-14)
    assert log_rising(2.0, 3.0) == pytest.approx(np.log(3), rel=1e-14)


def test_nothing_finite_comes_of_an_unusable_argument():
    assert not np.isfinite(gamma_kernel.apply([[np.nan, np.inf, 0.0, -1.5]])[0]).any()
    assert np.isnan(rising_kernel.apply([[np.nan, 1.0]], [[1.0, np.nan]])).all()
