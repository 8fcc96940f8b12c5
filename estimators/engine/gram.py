"""Products of stored columns over a run of rows. Each column is one line of a two-dimensional array."""

import numpy as np

from estimators.engine.kernel import TILE_ROWS
from estimators.numerics.compiled import Floats, Integers, compiled, inlined, summing


@inlined
def _column(columns: Floats, index: Integers, k: int, start: int) -> Floats:
    """Past the last column this repeats it, and the caller discards that product."""
    return columns[index[min(k, len(index) - 1)], start:]


@summing
def combine(columns: Floats, index: Integers, coefficients: Floats, start: int, out: Floats) -> None:
    """out = Xc."""
    for row in range(len(out)):
        out[row] = 0.0
    last = len(index) - 1
    for k in range(0, len(index), 4):
        x0, x1 = _column(columns, index, k, start), _column(columns, index, k + 1, start)
        x2, x3 = _column(columns, index, k + 2, start), _column(columns, index, k + 3, start)
        c0 = coefficients[k]
        c1 = coefficients[k + 1] if k + 1 <= last else 0.0
        c2 = coefficients[k + 2] if k + 2 <= last else 0.0
        c3 = coefficients[k + 3] if k + 3 <= last else 0.0
        for row in range(len(out)):
            out[row] += c0 * x0[row] + c1 * x1[row] + c2 * x2[row] + c3 * x3[row]


@summing
def add_projection(columns: Floats, index: Integers, start: int, factor: Floats, out: Floats) -> None:
    """out += X'f."""
    for k in range(0, len(index), 4):
        x0, x1 = _column(columns, index, k, start), _column(columns, index, k + 1, start)
        x2, x3 = _column(columns, index, k + 2, start), _column(columns, index, k + 3, start)
        s0 = s1 = s2 = s3 = 0.0
        for row in range(len(factor)):
            f = factor[row]
            s0, s1, s2, s3 = s0 + f * x0[row], s1 + f * x1[row], s2 + f * x2[row], s3 + f * x3[row]
        sums = (s0, s1, s2, s3)
        for j in range(min(4, len(index) - k)):
            out[k + j] += sums[j]


@summing
def add_gram(
    columns: Floats, left: Integers, right: Integers, start: int, factor: Floats, out: Floats, lower: bool
) -> None:
    """out += X'diag(f)Z; with `lower`, only its lower triangle is sure to be filled.

    Sixteen sums at a time stay in registers, so each value loaded serves four of them.
    """
    for i in range(0, len(left), 4):
        x0, x1 = _column(columns, left, i, start), _column(columns, left, i + 1, start)
        x2, x3 = _column(columns, left, i + 2, start), _column(columns, left, i + 3, start)
        for j in range(0, i + 1 if lower else len(right), 4):
            z0, z1 = _column(columns, right, j, start), _column(columns, right, j + 1, start)
            z2, z3 = _column(columns, right, j + 2, start), _column(columns, right, j + 3, start)
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = c0 = c1 = c2 = c3 = d0 = d1 = d2 = d3 = 0.0
            for row in range(len(factor)):
                f = factor[row]
                a, b, c, d = f * x0[row], f * x1[row], f * x2[row], f * x3[row]
                p, q, r, s = z0[row], z1[row], z2[row], z3[row]
                a0, a1, a2, a3 = a0 + a * p, a1 + a * q, a2 + a * r, a3 + a * s
                b0, b1, b2, b3 = b0 + b * p, b1 + b * q, b2 + b * r, b3 + b * s
                c0, c1, c2, c3 = c0 + c * p, c1 + c * q, c2 + c * r, c3 + c * s
                d0, d1, d2, d3 = d0 + d * p, d1 + d * q, d2 + d * r, d3 + d * s
            sums = (a0, a1, a2, a3, b0, b1, b2, b3, c0, c1, c2, c3, d0, d1, d2, d3)
            for u in range(min(4, len(left) - i)):
                for v in range(min(4, len(right) - j)):
                    out[i + u, j + v] += sums[4 * u + v]


@compiled
def mirror_lower(matrix: Floats) -> None:
    for i in range(len(matrix)):
        for j in range(i):
            matrix[j, i] = matrix[i, j]


@compiled
def product(columns: Floats, index: Integers, coefficients: Floats, rows: int) -> Floats:
    """Xc over all rows."""
    out = np.empty(rows)
    for start in range(0, rows, TILE_ROWS):
        combine(columns, index, coefficients, start, out[start : start + TILE_ROWS])
    return out


@compiled
def projection(columns: Floats, index: Integers, factor: Floats) -> Floats:
    """X'f over all rows."""
    out = np.zeros(len(index))
    for start in range(0, len(factor), TILE_ROWS):
        add_projection(columns, index, start, factor[start : start + TILE_ROWS], out)
    return out


@compiled
def gram(columns: Floats, left: Integers, right: Integers, factor: Floats, symmetric: bool) -> Floats:
    """X'diag(f)Z over all rows."""
    out = np.zeros((len(left), len(right)))
    for start in range(0, len(factor), TILE_ROWS):
        add_gram(columns, left, right, start, factor[start : start + TILE_ROWS], out[:, :], symmetric)
    if symmetric:
        mirror_lower(out)
    return out


@compiled
def group_sums(columns: Floats, index: Integers, factor: Floats, groups: Integers, n_groups: int) -> Floats:
    """X'f within each group: a column of the result for each."""
    out = np.zeros((len(index), n_groups))
    for k in range(len(index)):
        column, sums = columns[index[k]], out[k]
        for row in range(len(factor)):
            sums[groups[row]] += factor[row] * column[row]
    return out
