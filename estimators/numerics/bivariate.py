"""Logarithms of bivariate normal probabilities, with relative accuracy in the tails, for any correlation ρ = tanh a.

With c = cosh a, s = sinh a and ζ = mc + zs, a strip's probability is ∫ φ(z) Φ(ζ) dz. Write Φ(ζ) as a step at ζ = 0 plus
or minus Φ(−|ζ|) = φ(ζ) R(|ζ|), where R is Mills' ratio, and change the variable to η = ms + zc. As z² + ζ² = m² + η²,

    P = P(Z is in the strip and ζ > 0) + φ(m)/c · (∫ over ζ < 0 − ∫ over ζ > 0) φ(η) R(|ζ|) dη,    ζ = m/c + ρη.

The step, which is what makes |ρ| near 1 hard, is now in closed form. What is subtracted is at most half of the first
term, so nothing cancels. Each integrand is a normal density times a slowly varying function, and a Gauss–Legendre rule
of 8 to 40 nodes, chosen by the length of its range, gives it to a relative 1e-13.

An orthant is first tried with Owen's T function, which is quicker but has only absolute accuracy, and is redone as a
strip if it turns out small. Either way the error in log P is under 1e-12·max(1, |log P|).
"""

import math

import numpy as np
from numpy.polynomial.legendre import leggauss

from estimators.numerics.compiled import Floats, compiled, inlined, summing
from estimators.numerics.elementary import clip, exp, log
from estimators.numerics.normal import cdf, hazard_excess

_ROOT_TWO_PI = math.sqrt(2 * math.pi)
_CUTOFF = 68.0  # an integral stops where η² has grown by this much, and φ(η) has fallen to 2e-15 of its peak
_LANES = 8
# Rules of 8, 16, … 40 nodes on (−1, 1), end to end, and the largest difficulty that each but the last can take.
_NODES, _WEIGHTS = np.hstack([leggauss(_LANES * k) for k in range(1, 6)])
_DIFFICULTIES = (2.2, 31.0, 100.0, 205.0)
# Owen's integrand is even, so half of a rule of 20 nodes serves.
_OWEN_NODES, _OWEN_WEIGHTS = np.array(leggauss(20))[:, 10:].copy()
_OWEN_FLOOR = 1e-3

# Arguments are capped where their squares and products still fit in a float.
_MAX_Z, _MAX_M, _MAX_A = 1e60, 1e50, 100.0
# Rows are taken a block at a time. Each has this many numbers of working space, in lines a fixed distance apart.
_BLOCK = 264  # not a power of two, or the lines would compete for the same cache sets
_SQUARE, _MASS, _RHO, _BELOW, _ABOVE, _LINES = (k * _BLOCK for k in (0, 1, 2, 3, 8, 13))


@inlined
def _mills_ratio(x: float) -> float:
    return 1 / (x + hazard_excess(x))


@inlined
def _split(low: float, high: float, length: float) -> tuple[float, float]:
    """How much of a range lies below zero and above. A short one's length is known better than its ends are."""
    above = clip(high, 0.0, length)
    return length - above if length < 1 else clip(-low, 0.0, length), above


@inlined
def _normal_mass(low: float, high: float, width: float) -> tuple[float, float]:
    """Φ(high) − Φ(low) as (x², f), which stands for f·exp(−x²/2)/2π."""
    near = min(abs(low), abs(high))
    straddles = (low < 0) & (high > 0)
    far = max(-low, high)
    inner = _mills_ratio(near)
    outer = _mills_ratio(far) * exp(-0.5 * (far * far if straddles else width * (near + far)))
    square, mass = (
        (0.0, _ROOT_TWO_PI - inner * exp(-0.5 * near * near) - outer) if straddles else (near * near, inner - outer)
    )
    # Where those differences cancel, integrate φ's Taylor series about the middle.
    middle = high - 0.5 * width
    v = 0.25 * width * width
    u = v * middle * middle
    series = (
        1 + (u - v) / 6 + (u * (u - 6 * v) + 3 * v * v) / 120 + (u * u * (u - 15 * v) + 15 * v * v * (3 * u - v)) / 5040
    )
    narrow = u + v < 0.0025
    return middle * middle if narrow else square, _ROOT_TWO_PI * (width * series if narrow else mass)


@inlined
def _hyperbolic(a: float) -> tuple[float, float, float]:
    """exp(−|a|), cosh a and |sinh a|, the last kept above zero so that it can divide."""
    decay = exp(-clip(abs(a), 0.0, _MAX_A))
    s = clip(0.5 * (1 / decay - decay), 1e-30, math.inf)
    return decay, s + decay, s


@inlined
def _plan_integral(
    work: Floats, at: int, weight: float, low: float, high: float, length: float, peak: float, zeta: float
) -> None:
    """Store an integral over η from low to high, cut to where φ(η) matters.

    φ is largest at η = peak, where ζ = zeta. Nodes are placed relative to that point, so they keep their digits.
    """
    reach = _CUTOFF / (math.sqrt(peak * peak + _CUTOFF) + abs(peak))
    left, right = _split(low, high, length)
    left, right = min(left, reach), min(right, reach)
    half = 0.5 * (left + right)
    work[at] = weight * half
    work[at + _BLOCK] = half
    work[at + 2 * _BLOCK] = 0.5 * (right - left)
    work[at + 3 * _BLOCK] = peak
    work[at + 4 * _BLOCK] = zeta


@inlined
def _plan_strip(work: Floats, i: int, z1: float, z2: float, m: float, a: float) -> None:
    """Store the three terms of P, all in units of exp(−square/2)/2π."""
    width = clip(z2 - z1, 0.0, 2 * _MAX_Z)
    z1, z2 = (-z2, -z1) if a < 0 else (z1, z2)
    z1, z2, m = clip(z1, -_MAX_Z, _MAX_Z), clip(z2, -_MAX_Z, _MAX_Z), clip(m, -_MAX_M, _MAX_M)
    decay, c, s = _hyperbolic(a)
    # Written with c = s + decay, so that m + z cancels before it is magnified.
    zeta1, zeta2 = (m + z1) * s + m * decay, (m + z2) * s + m * decay
    eta1, eta2 = (m + z1) * s + z1 * decay, (m + z2) * s + z2 * decay
    below, above = _split(zeta1 / s, zeta2 / s, width)
    eta_step = clip(-m / s, eta1, eta2)
    peak_below, peak_above = clip(0.0, eta1, eta_step), clip(0.0, eta_step, eta2)
    zeta_below, zeta_above = clip(m / c, zeta1, min(zeta2, 0.0)), clip(m / c, max(zeta1, 0.0), zeta2)

    square_mass, mass = _normal_mass(clip(-m * c / s, z1, z2), z2, above)
    square_mass = square_mass if above > 0 else math.inf
    square_below = m * m + peak_below * peak_below if below > 0 else math.inf
    square_above = m * m + peak_above * peak_above if above > 0 else math.inf
    square = min(square_mass, square_below, square_above)
    weight_below = exp(0.5 * (square - square_below)) / c
    weight_above = exp(0.5 * (square - square_above)) / c
    work[_SQUARE + i], work[_MASS + i], work[_RHO + i] = square, mass * exp(0.5 * (square - square_mass)), s / c
    _plan_integral(work, _BELOW + i, weight_below, eta1, eta_step, below * c, peak_below, zeta_below)
    _plan_integral(work, _ABOVE + i, weight_above, eta_step, eta2, above * c, peak_above, zeta_above)


@summing
def _integrate(work: Floats, line: int, rows: int) -> None:
    """Multiply each weight in a line by its integral. Rows differ in their rules, so here the nodes fill the lanes."""
    for i in range(rows):
        at = line + i
        if not work[at] > 1e-17 * work[_MASS + i]:
            work[at] = 0.0
            continue
        half, middle = work[at + _BLOCK], work[at + 2 * _BLOCK]
        peak, zeta, rho = work[at + 3 * _BLOCK], work[at + 4 * _BLOCK], work[_RHO + i]
        difficulty = half * (4 * half + 3 * abs(peak))
        rule = 0
        for limit in _DIFFICULTIES:
            rule += difficulty > limit
        first = _LANES * rule * (rule + 1) // 2
        total = 0.0
        for j in range(_LANES * (rule + 1)):
            node = np.uint64(first + j)  # unsigned, or the check for a negative index would force a gather
            t = middle + half * _NODES[node]
            total += _WEIGHTS[node] * exp(-t * (peak + 0.5 * t)) * _mills_ratio(abs(zeta + rho * t))
        work[at] *= total


@compiled
def _log_strip_block(z1: Floats, z2: Floats, m: Floats, a: Floats, out: Floats, work: Floats) -> None:
    rows = len(out)
    for i in range(rows):
        _plan_strip(work, i, z1[i], z2[i], m[i], a[i])
    for line in range(_BELOW, _LINES, _ABOVE - _BELOW):
        _integrate(work, line, rows)
    for i in range(rows):
        # The bounds act only on arguments so extreme that rounding has broken them.
        total = work[_BELOW + i] + max(work[_MASS + i] - work[_ABOVE + i], 0.5 * work[_MASS + i])
        value = log(max(total, 1e-300) / (2 * math.pi)) - 0.5 * work[_SQUARE + i]
        value = min(value, 0.0) if z1[i] < z2[i] else -math.inf
        unknown = math.isnan(z1[i]) | math.isnan(z2[i]) | math.isnan(m[i]) | math.isnan(a[i])
        out[i] = math.nan if unknown else value


@compiled
def log_strip(z1: Floats, z2: Floats, m: Floats, a: Floats, out: Floats) -> None:
    """log P(z1 < Z ≤ z2, m + U > 0) for standard normals of correlation tanh a. Either end may be infinite."""
    work = np.empty(_LINES)
    for start in range(0, len(out), _BLOCK):
        rows = slice(start, start + _BLOCK)
        _log_strip_block(z1[rows], z2[rows], m[rows], a[rows], out[rows], work)


@inlined
def _owen_term(h: float, q: float) -> tuple[float, float, float, float]:
    """Φ(h)/2 − T(h, q/h) as (b, w, x, r), which stands for b + w·∫ exp(x(1 + r²t²))/(1 + r²t²) dt from 0 to 1."""
    # T(h, q/h) + T(q, h/q) has a closed form, so the ratio can be kept below 1.
    swapped = abs(q) > abs(h)
    smaller, larger = (h, q) if swapped else (q, h)
    ratio = abs(smaller / larger) if abs(larger) > 1e-200 else math.nan
    sign = 1.0 if (h < 0) == (q < 0) else -1.0
    cdf_h = cdf(h)
    base = 0.5 * cdf_h - (0.25 * sign - (cdf_h - 0.5) * (cdf(q) - 0.5) if swapped else 0.0)
    return base, (sign if swapped else -sign) * ratio / (2 * math.pi), -0.5 * larger * larger, ratio


@compiled
def _owen_block(h: Floats, k: Floats, a: Floats, out: Floats, work: Floats) -> None:
    """Φ₂ to an absolute 1e-15, or NaN where the formula fails: at h = k = 0, and at infinity."""
    rows = len(out)
    for i in range(rows):
        out[i] = 0.0 if (h[i] < 0) == (k[i] < 0) else -0.5
    for x, y in ((h, k), (k, h)):
        for i in range(rows):
            decay, _, s = _hyperbolic(a[i])
            q = (y[i] + (x[i] if a[i] < 0 else -x[i])) * s + y[i] * decay
            base, work[i], work[_BLOCK + i], work[2 * _BLOCK + i] = _owen_term(x[i], q)
            out[i] += base
        for j in range(len(_OWEN_NODES)):
            for i in range(rows):
                stretch = 1 + (work[2 * _BLOCK + i] * _OWEN_NODES[j]) ** 2
                out[i] += _OWEN_WEIGHTS[j] * work[i] * exp(work[_BLOCK + i] * stretch) / stretch


@compiled
def log_orthant(h: Floats, k: Floats, a: Floats, out: Floats) -> None:
    """log Φ₂(h, k; tanh a). The output must not share memory with an argument."""
    work = np.empty(3 * _BLOCK)
    for start in range(0, len(out), _BLOCK):
        rows = slice(start, start + _BLOCK)
        _owen_block(h[rows], k[rows], a[rows], out[rows], work)
    small = np.empty(len(out), np.int64)
    count = 0
    for i in range(len(out)):
        small[count] = i
        count += not out[i] > _OWEN_FLOOR
    for i in range(len(out)):
        out[i] = min(log(out[i]), 0.0)
    # The small ones again, as strips from −h to ∞.
    redone = np.empty((5, count))
    for j in range(count):
        i = small[j]
        redone[0, j], redone[1, j], redone[2, j], redone[3, j] = -h[i], math.inf, k[i], a[i]
    log_strip(redone[0], redone[1], redone[2], redone[3], redone[4])
    for j in range(count):
        out[small[j]] = redone[4, j]
