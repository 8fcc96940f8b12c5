"""From an estimate to the tables of a result."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from estimators.estimate import Estimate, finite
from estimators.numerics.compiled import Floats

Row = dict[str, Any]
_COLUMNS = "equation", "term", "estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"


def tables(estimate: Estimate, kind: str, level: float) -> Row:
    """`coefficients`, `derived` and `covariance`, as plain data for the result's schema to take in one go."""
    values, covariance = estimate.coefficients, estimate.covariance
    undefined = ~np.isfinite(values)
    if undefined.any():
        covariance = np.where(undefined | undefined[:, None], np.nan, covariance)
    errors, critical = np.sqrt(covariance.diagonal()), -float(ndtri(0.5 * (1 - level)))
    z = values / errors
    numbers = np.array(
        [values, errors, z, 2 * ndtr(-np.abs(z)), values - critical * errors, values + critical * errors]
    )
    names = estimate.terms.names
    return {
        "coefficients": [
            dict(zip(_COLUMNS, (*name, *row), strict=True)) for name, row in zip(names, _listed(numbers.T), strict=True)
        ],
        "derived": list(_derived(estimate, covariance, critical)),
        "covariance": {"kind": kind, "names": [f"{eq}:{term}" for eq, term in names], "matrix": _listed(covariance)},
    }


def _listed(matrix: Floats) -> Any:
    known = np.isfinite(matrix)
    return (matrix if known.all() else np.where(known, matrix.astype(object), None)).tolist()  # type: ignore[call-overload]


def _derived(estimate: Estimate, covariance: Floats, critical: float) -> Iterator[Row]:
    for name, value in estimate.others.items():
        yield _derived_row(name, value, math.nan, math.nan, math.nan)
    for natural, places in estimate.terms.defined(estimate.naturals):
        at = [float(estimate.coefficients[k]) for k in places]
        block = [[float(covariance[j, k]) for k in places] for j in places]
        value = natural.value(*at)
        if not all(block[j][j] > 0 for j in range(len(at))):
            yield _derived_row(natural.name, value, math.nan, math.nan, math.nan)
            continue
        slopes = []
        for j in range(len(at)):
            step = 1e-4 * math.sqrt(block[j][j])
            up, down = (natural.value(*at[:j], at[j] + change, *at[j + 1 :]) for change in (step, -step))
            slopes.append((up - down) / (2 * step))
        error = math.sqrt(sum(a * block[j][k] * b for j, a in enumerate(slopes) for k, b in enumerate(slopes)))
        if len(at) == 1:  # the ends of the coefficient's interval, carried over, stay within the natural's range
            margin = critical * math.sqrt(block[0][0])
            low, high = sorted((natural.value(at[0] - margin), natural.value(at[0] + margin)))
        else:
            low, high = value - critical * error, value + critical * error
        yield _derived_row(natural.name, value, error, low, high)


def _derived_row(name: str, *numbers: float) -> Row:
    return {
        "name": name,
        **dict(zip(("estimate", "std_error", "conf_low", "conf_high"), map(finite, numbers), strict=True)),
    }
