import mpmath
import numpy as np
import pytest

from estimators.numerics import elementary, normal

TINY = np.geomspace(1e-300, 1, 40)
RANDOM = np.random.default_rng(0)
EXPONENTS = np.r_[TINY, -TINY, RANDOM.uniform(-2, 2, 200), RANDOM.uniform(-708, 709.7, 200)]
SCORES = np.r_[0, RANDOM.uniform(-6, 6, 200), np.linspace(-37, 37, 75)]


def assert_relative_error(function, exact, points, bound):
    with mpmath.workdps(60):
        expected = np.array([exact(mpmath.mpf(x)) for x in points], float)
    errors = np.abs(np.array([function(x) for x in points]).T / expected.T - 1)
    np.testing.assert_array_less(errors, np.broadcast_to(bound, errors.shape))


@pytest.mark.parametrize(
    ("name", "points"),
    [
        ("exp", EXPONENTS),
        ("expm1", EXPONENTS),
        ("log", np.r_[5e-324, 1e-310, np.geomspace(1e-305, 1e308, 200), RANDOM.uniform(0.5, 2, 200), 1 + 2e-16]),
        ("log1p", np.r_[TINY, -TINY[:-1], RANDOM.uniform(-1, 3, 200), 1e20, 1e308]),
    ],
)
def test_elementary_functions_are_right_to_the_last_bits(name, points):
    assert_relative_error(getattr(elementary, name), getattr(mpmath, name), points, 5e-16)


@pytest.mark.parametrize("name", ["exp", "expm1", "log", "log1p"])
def test_special_values_are_as_in_numpy(name):
    points = [np.nan, np.inf, -np.inf, 0.0, -1.0, -2.0, 710.0, -740.0, -746.0, 1e308, -1e308]
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(points)
    np.testing.assert_allclose([getattr(elementary, name)(x) for x in points], expected, rtol=5e-16)


def test_normal_density_and_distribution_keep_their_tails():
    # Rounding t² moves exp(−t²/2) by t²/2 units in the last place.
    bound = 2e-16 * (5 + SCORES**2 / 2)
    assert_relative_error(normal.pdf, mpmath.npdf, SCORES, bound)
    assert_relative_error(normal.cdf, mpmath.ncdf, SCORES, bound)


def test_log_normal_distribution_with_its_slope_and_curvature():
    def exact(t):
        mills = mpmath.npdf(t) / mpmath.ncdf(t)
        return mpmath.log(mpmath.ncdf(t)) if t < 0 else mpmath.log1p(-mpmath.ncdf(-t)), mills, mills * (t + mills)

    points = np.r_[SCORES, -np.geomspace(40, 1e9, 20)]
    assert_relative_error(normal.log_cdf_terms, exact, points, 2e-16 * (8 + np.maximum(points, 0) ** 2 / 2))
    mills, delta = normal.mills_terms(points)
    np.testing.assert_allclose(np.c_[mills, delta], [normal.log_cdf_terms(t)[1:] for t in points], rtol=1e-15)
