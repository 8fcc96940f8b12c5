import itertools
import math

import mpmath
import numba
import numpy as np
import pytest
from scipy.special import log_ndtr, logsumexp

from estimators.engine.kernel import LINE, LINES, VALUE, Kernel, call_kernel
from estimators.numerics.bivariate import log_orthant, log_strip

INF = math.inf


def evaluate(function, *arguments):
    columns = [np.array(column, dtype=float, ndmin=1) for column in np.broadcast_arrays(*arguments)]
    out = np.empty(len(columns[0]))
    function(*columns, out)
    return out


def strip(z1, z2, m, a):
    return evaluate(log_strip, z1, z2, m, a)


def orthant(h, k, a):
    return evaluate(log_orthant, h, k, a)


def error(actual, expected):
    return np.max(np.abs(actual - expected) / np.maximum(1, np.abs(expected)))


@mpmath.workdps(40)
def exact(z1, z2, m, a):
    """The defining integral, in panels that halve towards its peak and towards the step in Φ."""
    z1, z2, m, c, s = mpmath.mpf(z1), mpmath.mpf(z2), mpmath.mpf(m), mpmath.cosh(a), mpmath.sinh(a)

    def log_integrand(z):
        return mpmath.log(mpmath.ncdf(m * c + z * s)) - z * z / 2

    def slope(z):
        return s * mpmath.npdf(m * c + z * s) / mpmath.ncdf(m * c + z * s) - z

    low, high = max(z1, -200), min(z2, 200)
    while (high - low) * c > 0.01:
        middle = (low + high) / 2
        low, high = (middle, high) if slope(middle) > 0 else (low, middle)
    peak = mpmath.mpf(max((low, high), key=log_integrand))
    top, scale = log_integrand(peak), 1 / (c + abs(slope(peak)))
    cuts = {peak}
    for direction in (-1, 1):
        z, distance = peak, 4 * scale
        while (z > z1 if direction < 0 else z < z2) and log_integrand(z) > top - 45:
            z, distance = min(max(peak + direction * distance, z1), z2), 2 * distance
            cuts.add(z)
    if s:
        cuts |= {z for zeta in (-8, -4, 0, 4, 9) if min(cuts) < (z := (zeta - m * c) / s) < max(cuts)}
    total = sum(
        (right - left) / 2 * weight * mpmath.exp(log_integrand((left + right + node * (right - left)) / 2) - top)
        for left, right in itertools.pairwise(sorted(cuts))
        for node, weight in RULE
    )
    return float(top + mpmath.log(total / mpmath.sqrt(2 * mpmath.pi)))


with mpmath.workdps(40):
    RULE = list(zip(*mpmath.gauss_quadrature(24, "legendre"), strict=True))


def draw(kind, size, seed=0):
    """Strips of one kind, as (z1, z2, m, a)."""
    random = np.random.default_rng(seed)
    spread, steepest, widths = {
        "ordinary": (3, 2, (-1, 1)),
        "tail": (40, 3, (-2, 1.5)),
        "singular": (8, 12, (-3, 1)),
        "narrow": (10, 4, (-6, -1)),
        "step": (6, 12, (-6, 1)),
        "far step": (40, 14, (-6, 0)),
        "weak": (8, 1, (-6, 1)),
    }[kind]
    z, m = random.uniform(-spread, spread, (2, size))
    a = random.uniform(-steepest, steepest, size)
    width = 10 ** random.uniform(*widths, size)
    if kind == "weak":
        a *= 10 ** random.uniform(-12, 0, size)
    if kind in ("step", "far step", "weak"):
        m = (random.normal(0, 3, size) * random.choice([1, 1e-7], size) - z * np.sinh(a)) / np.cosh(a)
    z1 = z - width * random.choice([0, 0.3, 1], size)
    return z1, z1 + width, m, a


KINDS = ["ordinary", "tail", "singular", "narrow", "step", "far step", "weak"]


@pytest.mark.parametrize("kind", KINDS)
def test_strips_match_high_precision_quadrature(kind):
    cases = draw(kind, 12)
    assert error(strip(*cases), [exact(*case) for case in zip(*cases, strict=True)]) < 1e-12


@pytest.mark.parametrize("kind", KINDS)
def test_orthants_match_high_precision_quadrature(kind):
    z, _, m, a = draw(kind, 5, seed=1)
    expected = [exact(low, INF, *rest) for low, *rest in zip(z, m, a, strict=True)]
    assert error(orthant(-z, m, a), expected) < 1e-12
    assert error(strip(z, INF, m, a), expected) < 1e-12


@pytest.mark.parametrize("kind", KINDS)
def test_strips_add_up_to_the_margin(kind):
    z1, z2, m, a = draw(kind, 20_000)
    pieces = [strip(-INF, z1, m, a), strip(z1, z2, m, a), strip(z2, INF, m, a)]
    assert error(logsumexp(pieces, axis=0), log_ndtr(m)) < 1e-12


@pytest.mark.parametrize("kind", KINDS)
def test_a_strip_is_the_sum_of_its_parts(kind):
    z1, z2, m, a = draw(kind, 20_000)
    cut = z1 + 0.37 * (z2 - z1)
    assert error(np.logaddexp(strip(z1, cut, m, a), strip(cut, z2, m, a)), strip(z1, z2, m, a)) < 1e-12


@pytest.mark.parametrize("kind", KINDS)
def test_an_orthant_is_a_strip_in_either_variable(kind):
    z, _, k, a = draw(kind, 20_000)
    assert error(orthant(-z, k, a), strip(-INF, -z, k, -a)) < 1e-12
    assert error(orthant(-z, k, a), strip(-INF, k, -z, -a)) < 1e-12


def test_independence_gives_a_product():
    h, k = np.array(list(itertools.product([-300, -40, -3, -0.0, 0, 1e-200, 0.5, 9, INF], repeat=2))).T
    assert error(orthant(h, k, 0), log_ndtr(h) + log_ndtr(k)) < 1e-12


def test_the_orthant_at_the_origin_is_its_angle():
    a = np.linspace(-40, 40, 161)
    for zero in (0.0, -0.0, 1e-200, -5e-324):
        assert error(orthant(zero, 0, a), np.log(np.arctan(np.exp(a)) / np.pi)) < 1e-12


def test_any_finite_arguments_give_a_probability_within_its_margins():
    sizes = [5e-324, 1e-200, 1e-9, 1, 50, 800, 1e9, 1e17, 1e55, 1e200, 1.7e308]
    values = [0, *sizes, *(-size for size in sizes)]
    z1, z2, m, a = np.array([case for case in itertools.product(values, repeat=4) if case[0] < case[1]]).T
    for actual, margins in (
        (strip(z1, z2, m, a), [m, z2, -z1]),
        (orthant(z1, m, a), [m, z1]),
        (orthant(z2, m, a), [m, z2]),
    ):
        bound = log_ndtr(np.maximum(np.min(margins, axis=0), -1e40))
        assert np.isfinite(actual).all()
        assert (actual <= np.minimum(0, bound * (1 - 1e-12) + 1e-12)).all()


def test_an_empty_strip_is_impossible():
    assert (strip([1, 2, INF, -INF], [1, 1, INF, -INF], 0.3, 0.5) == -INF).all()
    assert len(strip([], [], [], [])) == len(orthant([], [], [])) == 0


def test_nan_reaches_its_own_row_only():
    for function, row in ((strip, [-1, 1, 0.3, 0.5]), (orthant, [1, 0.3, 0.5]), (orthant, [INF, -9, 0])):
        out = function(*np.where(np.eye(len(row) + 1, len(row)), math.nan, row).T)
        assert np.isnan(out[:-1]).all()
        assert np.isfinite(out[-1])


@Kernel
def orthant_kernel(tile, rows, _):
    lines = numba.carray(tile, (LINES, LINE))
    log_orthant(lines[0, :rows], lines[1, :rows], lines[2, :rows], lines[VALUE, :rows])


def test_a_kernel_can_call_it_on_the_lines_of_its_tile():
    tile = np.zeros((LINES, LINE))
    tile[:3, :500] = draw("ordinary", 500)[1:]
    numba.njit(lambda address, tile: call_kernel(address, tile, 500, tile))(orthant_kernel.address, tile.ravel())
    assert error(tile[VALUE, :500], orthant(*tile[:3, :500])) < 1e-12
