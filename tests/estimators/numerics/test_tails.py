import itertools

import mpmath
import numpy as np
import pytest
from scipy import special, stats

from estimators.engine.kernel import predictors, put, response
from estimators.numerics.smooth import exp, log_normal_cdf
from estimators.numerics.tails import beta_score, gamma_score, log_student_cdf, normal_score
from tests.estimators.numerics.derivatives import assert_lines_agree, exact_lines, kernel


@kernel
def normal_kernel(tile, rows, _):
    for i in range(rows):
        put(tile, i, 1, normal_score(predictors(tile, i, 1)[0], response(tile, i, 0) > 0))


@kernel
def gamma_kernel(tile, rows, _):
    for i in range(rows):
        shape, log_x = predictors(tile, i, 2)
        put(tile, i, 2, gamma_score(shape, log_x))


@kernel
def poisson_kernel(tile, rows, _):
    for i in range(rows):
        put(tile, i, 1, -gamma_score(response(tile, i, 0) + 1, predictors(tile, i, 1)[0]))


@kernel
def beta_kernel(tile, rows, _):
    for i in range(rows):
        a, b, logit_x = predictors(tile, i, 3)
        put(tile, i, 3, beta_score(a, b, logit_x))


@kernel
def negative_binomial_kernel(tile, rows, _):
    for i in range(rows):
        eta, log_k = predictors(tile, i, 2)
        put(tile, i, 2, beta_score(exp(log_k), response(tile, i, 0) + 1, log_k - eta))


@kernel
def student_kernel(tile, rows, _):
    for i in range(rows):
        t, log_nu = predictors(tile, i, 2)
        put(tile, i, 2, log_student_cdf(t, exp(log_nu)))


@kernel
def normal_cdf_kernel(tile, rows, _):
    for i in range(rows):
        put(tile, i, 2, log_normal_cdf(predictors(tile, i, 1)[0]))


def grid(*axes):
    return np.array(list(itertools.product(*axes)), float).T


def exact_quantile(log_p):
    z = mpmath.mpf(special.ndtri_exp(float(log_p)))
    for _ in range(4):
        z -= (mpmath.log(mpmath.ncdf(z)) - log_p) * mpmath.ncdf(z) / mpmath.npdf(z)
    return z


def exact_gamma_score(a, log_x):
    x = mpmath.exp(log_x)
    if x > 2 * a + 200:
        # The upper tail's asymptotic series, whose terms fall by half or more for far longer than is needed.
        total = term = mpmath.mpf(1)
        for k in range(1, 200):
            term *= (a - k) / x
            total += term
        return -exact_quantile((a - 1) * log_x - x - mpmath.loggamma(a) + mpmath.log(total))
    with mpmath.extradps(int((x - a - a * mpmath.log(x / a)) / 2) if x > a else 0):  # what 1 − lower cancels
        lower = mpmath.exp(a * log_x - mpmath.exp(log_x) - mpmath.loggamma(a + 1))
        lower *= mpmath.hyp1f1(1, a + 1, mpmath.exp(log_x), maxterms=10**6)
        return exact_quantile(mpmath.log(lower)) if lower < 0.5 else -exact_quantile(mpmath.log(1 - lower))


def exact_beta_tails(a, b, logit_x):
    """Both tails, from the hypergeometric series in whichever of x and 1 − x is the smaller."""
    if logit_x > 0:
        return exact_beta_tails(b, a, -logit_x)[::-1]

    def log_front():
        return a * logit_x - (a + b) * mpmath.log1p(mpmath.exp(logit_x)) - mpmath.log(a * mpmath.beta(a, b))

    with mpmath.extradps(20 + (int(max(0, -log_front()) / 2) if b * mpmath.exp(logit_x) > a else 0)):
        x = 1 / (1 + mpmath.exp(-logit_x))
        lower = mpmath.exp(log_front()) * mpmath.hyp2f1(a + b, 1, a + 1, x, maxterms=10**6)
        return lower, 1 - lower


def exact_beta_score(a, b, logit_x):
    lower, upper = exact_beta_tails(a, b, logit_x)
    return exact_quantile(mpmath.log(lower)) if lower < upper else -exact_quantile(mpmath.log(upper))


def exact_student(t, log_nu):
    tail = exact_beta_tails(mpmath.exp(log_nu) / 2, mpmath.mpf(0.5), log_nu - mpmath.log(t * t))[0] if t else 1
    return mpmath.log(tail / 2 if t < 0 else 1 - tail / 2)


def in_log_shapes(lines, shapes):
    """Derivatives times the leading predictors that they are taken in, which puts every size on one scale."""
    count = {6: 2, 10: 3}[len(lines)]
    units = [*shapes, np.ones(lines.shape[1])]
    return lines * np.array([units[-1], *units, *(units[j] * units[k] for j in range(count) for k in range(j + 1))])


def test_normal_score():
    log_p = np.r_[-np.geomspace(1e-6, 1e15, 120), np.log([0.499, 0.5, 0.501, 0.9])]
    expected = exact_lines(exact_quantile, [log_p], digits=90)
    assert_lines_agree(normal_kernel.apply([log_p], [0]), expected, 1e-13, 1e-12)
    assert_lines_agree(normal_kernel.apply([log_p], [1]), -expected, 1e-13, 1e-12)
    assert normal_kernel.apply([[-5e299, -np.inf, 0.0]], [0])[0] == pytest.approx([-1e150, -np.inf, np.inf], rel=1e-15)


@pytest.mark.parametrize("shape", [1e-3, 0.05, 0.5, 1, 3, 7.9, 20.5, 299, 301, 1e5, 1e7])
def test_gamma_score(shape):
    near = np.log(shape) + np.array([-6, -2.4, 0, 0.7, 2.5]) / np.sqrt(max(shape, 1))
    switch = np.log(shape + min(2.5, 1 + 4 * shape) + np.array([-0.01, 0.01]))
    log_x = np.r_[near, switch, -1e4, -3, 25, 60]
    shapes = np.full(len(log_x), shape)
    expected = exact_lines(exact_gamma_score, [shapes, log_x])
    assert_lines_agree(in_log_shapes(gamma_kernel.apply([shapes, log_x]), [shapes]), in_log_shapes(expected, [shapes]))


def test_poisson_scores_with_a_plain_shape():
    eta, y = grid([-40, -2, 0, 1, 2, 3, 5, 12], [0, 1, 2, 5, 20, 150])
    expected = exact_lines(lambda eta, y: -exact_gamma_score(y + 1, eta), [eta], [y])
    assert_lines_agree(poisson_kernel.apply([eta], [y]), expected)


@pytest.mark.parametrize(
    ("a", "b"), [*itertools.combinations_with_replacement([1e-3, 0.5, 3, 40.5, 2e3], 2), (2, 1e13)]
)
def test_beta_score(a, b):
    spread = np.sqrt(1 / max(a, 1) + 1 / max(b, 1))
    switch = np.log((a + min(2.5, 1 + 4 * a)) / (b + min(2.5, 1 + 4 * b)))
    logit_x = np.r_[np.log(a / b) + spread * np.array([-4, 0, 1.5]), switch - 1e-3, switch + 1e-3, -900, 900]
    shapes = [np.full(len(logit_x), float(shape)) for shape in (a, b)]
    expected = in_log_shapes(exact_lines(exact_beta_score, [*shapes, logit_x], digits=90), shapes)
    assert_lines_agree(in_log_shapes(beta_kernel.apply([*shapes, logit_x]), shapes), expected)


def test_negative_binomial_scores_up_to_the_poisson_limit():
    eta, log_k, y = grid([-6, 0.5, 2, 5], [-5, 0.75, 6, 30], [0, 3, 60])
    expected = exact_lines(lambda e, k, y: exact_beta_score(mpmath.exp(k), y + 1, k - e), [eta, log_k], [y])
    actual = negative_binomial_kernel.apply([eta, log_k], [y])
    assert_lines_agree(actual, expected)
    limit = log_k == 30
    assert_lines_agree(actual[[0, 1, 3]][:, limit], poisson_kernel.apply([eta[limit]], [y[limit]]), values=1e-10)


def test_binomial_scores_from_plain_numbers():
    for y, trials in ((0, 1), (3, 10), (9, 10), (400_500, 10**6)):
        expected = special.ndtri(stats.binom.cdf(y, trials, 0.4))
        assert beta_score(float(trials - y), y + 1.0, np.log(1.5)) == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize("nu", [0.1, 1, 2, 4.5, 13, 50, 1e3, 1e7, 1e13])
def test_log_student_cdf(nu):
    t = np.r_[0, np.outer([-1, 1], [1e-9, 0.3, 1, 1.6, 2, 2.44, 2.46, 4, 12, 1e8]).ravel()]
    expected = exact_lines(exact_student, [t, np.log(nu)])
    assert_lines_agree(student_kernel.apply([t, np.log(nu)]), expected)


def test_student_meets_the_normal():
    t = np.r_[np.linspace(-8, 8, 161), -1e4]
    assert_lines_agree(student_kernel.apply([t, 60.0]), normal_cdf_kernel.apply([t, 0.0]))


def test_ordinary_arguments_agree_with_scipy_throughout():
    random = np.random.default_rng(0)
    a, b = np.exp(random.uniform(-2, 7, (2, 20_000)))
    z = random.uniform(-4, 4, len(a))
    x = special.gammaincinv(a, special.ndtr(z))
    assert gamma_kernel.apply([a, np.log(x)])[0] == pytest.approx(z, abs=1e-10)
    logit_x = np.log(special.betaincinv(a, b, special.ndtr(z)) / special.betaincinv(b, a, special.ndtr(-z)))
    assert beta_kernel.apply([a, b, logit_x])[0] == pytest.approx(z, abs=1e-10)
    assert student_kernel.apply([2 * z, np.log(a)])[0] == pytest.approx(np.log(special.stdtr(a, 2 * z)), abs=1e-11)


@pytest.mark.parametrize(
    ("function", "ordinary"),
    [(normal_kernel, [-1.0]), (gamma_kernel, [2.0, 1.0]), (beta_kernel, [2.0, 3.0, 0.1]), (student_kernel, [0.5, 1.0])],
)
def test_nothing_finite_comes_of_nan_or_infinity(function, ordinary):
    for place, wild in itertools.product(range(len(ordinary)), [np.nan, np.inf, -np.inf]):
        point = [wild if k == place else x for k, x in enumerate(ordinary)]
        assert not np.isfinite(function.apply(point, [0])[0]).any(), point


def test_a_fraction_that_runs_out_of_terms_gives_nan():
    assert np.isnan(beta_kernel.apply([1e18, 1e18, 0.0])).all()
