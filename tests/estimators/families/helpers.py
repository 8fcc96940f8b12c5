"""Data drawn without the families' own samplers, and maxima found without the engine."""

import numpy as np
import pandas as pd
from scipy.optimize import minimize

FORMULAS = {"selection": "s ~ x + w", "outcome": "y ~ x"}


def covariates(rows, seed):
    random = np.random.default_rng(seed)
    x, w = random.standard_normal((2, rows))
    return x, w, random


def observed(x, w, selected, y, **others):
    return pd.DataFrame({"x": x, "w": w, "s": selected, "y": np.where(selected, y, np.nan)} | others)


def derived(result):
    return {row.name: row for row in result.derived}


def warnings(result):
    return {warning.code: warning.message for warning in result.diagnostics.warnings}


def no_selection(result):
    (test,) = [test for test in result.tests if test.hypothesis == "no_selection"]
    return test


def jacobian(function, at, step=1e-4):
    return np.stack([(function(at + h) - function(at - h)) / (2 * step) for h in step * np.eye(len(at))], axis=-1)


def maximum(log_likelihood, start):
    """The value that scipy climbs to."""
    with np.errstate(all="ignore"):
        return -minimize(lambda p: -log_likelihood(p), start, method="BFGS", jac="3-point").fun


def assert_is_the_peak_of(log_likelihood, result):
    """Its value there, a slope of nothing, and the curvature that the covariance claims."""
    table = result.to_frame()
    at, errors = table.estimate.to_numpy(), table.std_error.to_numpy()
    assert abs(log_likelihood(at) - result.diagnostics.log_likelihood) < 1e-6

    def slope(steps):
        return jacobian(lambda steps: log_likelihood(at + steps * errors), steps, 1e-3)

    assert abs(slope(0 * at)).max() < 1e-3
    correlations = np.array(result.covariance.matrix) / np.outer(errors, errors)
    np.testing.assert_allclose(np.linalg.inv(-jacobian(slope, 0 * at, 1e-3)), correlations, atol=1e-3)
