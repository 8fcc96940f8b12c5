"""Compiled functions of jets beside high-precision differences."""

import mpmath
import numba
import numpy as np

from estimators.engine.kernel import Kernel
from estimators.numerics.compiled import OPTIONS
from estimators.numerics.jet import pairs


def kernel(function):
    """A kernel that warming up does not see, and that is not cached: a cache would miss edits to test helpers."""
    made = Kernel(function)
    Kernel.defined.remove(made)
    pointer = numba.types.CPointer(numba.float64)
    made._compiled = numba.cfunc(numba.void(pointer, numba.int64, pointer), **OPTIONS)(function)
    return made


def differences(function, point, held=(), digits=70):
    """The value, first derivatives and lower triangle of second derivatives, by central differences."""
    with mpmath.workdps(digits):
        step, count = mpmath.mpf(10) ** -15, len(point)

        def at(direction, *moved):
            arguments = [mpmath.mpf(float(x)) + direction * step * (k in moved) for k, x in enumerate(point)]
            return function(*arguments, *(mpmath.mpf(float(x)) for x in held))

        centre = at(0)
        up, down = ([at(direction, k) for k in range(count)] for direction in (1, -1))
        bends = [(up[k] + down[k] - 2 * centre) / step**2 for k in range(count)]
        second = [
            bends[j] if j == k else ((at(1, j, k) + at(-1, j, k) - 2 * centre) / step**2 - bends[j] - bends[k]) / 2
            for j, k in pairs(count)
        ]
        return [float(x) for x in (centre, *((up[k] - down[k]) / (2 * step) for k in range(count)), *second)]


def exact_lines(function, predictors, responses=(), **options):
    """What `Kernel.apply` should give."""
    rows = np.array(np.broadcast_arrays(*predictors, *responses), float).T
    count = len(predictors)
    return np.array([differences(function, row[:count], row[count:], **options) for row in rows]).T


def assert_lines_agree(actual, expected, values=1e-12, derivatives=1e-9, floor=1.0):
    """Errors are relative, except that a size below `floor` counts as `floor`."""
    errors = np.abs(actual - expected) / np.maximum(floor, np.abs(expected))
    assert errors[0].max() < values, f"row {errors[0].argmax()}"
    assert errors[1:].max() < derivatives, f"row {errors[1:].max(axis=0).argmax()}"
