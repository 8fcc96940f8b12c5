"""Survey designs and the bootstrap."""

import numpy as np
import pytest
from scipy.stats import norm

from estimators import FitError, fit
from tests.estimators.contract.cases import CASES

CASE = CASES[0]


def survey(rows=3000):
    """Sixty clusters in six strata, whose outcomes share an error."""
    frame, random = CASE.draw(rows, seed=2), np.random.default_rng(3)
    shocks = random.normal(0, 0.4, 60)[frame.group] + 0.2 * (frame.group % 6)
    return frame.assign(y=frame.y + shocks, stratum=frame.group % 6, p=random.uniform(1, 4, rows))


def row_likelihoods(frame, g0, g1, g2, b0, b1, log_sigma, z):
    m, e = g0 + g1 * frame.x + g2 * frame.w, (frame.y - b0 - b1 * frame.x) / np.exp(log_sigma)
    return np.where(frame.s, norm.logpdf(e) - log_sigma + norm.logcdf(m * np.cosh(z) + e * np.sinh(z)), norm.logsf(m))


@pytest.mark.parametrize("subset", [None, "group < 45 & x < 1"])
def test_strata_give_the_linearised_covariance_with_a_subset_as_a_subpopulation(subset):
    frame = survey()
    result = fit(frame, CASE.model | {"weights": "p", "subset": subset}, {"cluster": "group", "strata": "stratum"})
    weights = frame.p.to_numpy() * (frame.eval(subset).to_numpy() if subset else 1)

    def differences(function, at, step):
        return np.array([(function(at + move) - function(at - move)) / (2 * step) for move in step * np.eye(len(at))])

    def scores(at):
        return differences(lambda theta: weights * row_likelihoods(frame, *theta), at, 1e-5)

    estimates = result.to_frame().estimate.to_numpy()
    bread = np.linalg.inv(differences(lambda at: scores(at).sum(axis=1), estimates, 1e-4))
    totals = np.array([np.bincount(frame.group, line) for line in scores(estimates)])
    meat = sum(10 * np.cov(totals[:, stratum::6]) for stratum in range(6))
    np.testing.assert_allclose(result.covariance.matrix, bread @ meat @ bread, rtol=1e-3, atol=1e-8)
    assert result.covariance.degrees_of_freedom == 60 - 6


@pytest.mark.parametrize("family", ["heckman", "heckman_two_step"])
@pytest.mark.parametrize("design", [{}, {"cluster": "group"}, {"cluster": "group", "strata": "stratum"}], ids=str)
def test_the_bootstrap_agrees_with_the_weighted_sandwich(family, design):
    frame, model = survey(), CASE.model | {"family": family, "weights": "p"}
    analytic = fit(frame, model, design).to_frame()
    resampled = fit(frame, model, design | {"covariance": "bootstrap", "replications": 599, "seed": 1})
    found = resampled.to_frame()
    assert resampled.bootstrap.n_used == 599
    np.testing.assert_allclose(found.estimate, analytic.estimate)
    np.testing.assert_allclose(found.std_error, analytic.std_error, rtol=0.11)
    np.testing.assert_allclose(found.conf_high - found.conf_low, 3.92 * analytic.std_error, rtol=0.15)


def test_replications_that_fail_are_counted_and_named():
    frame = CASE.draw(300).assign(rare=lambda rows: 1 * (rows.s.cumsum() == 2) * rows.s)
    inference = {"covariance": "bootstrap", "replications": 100, "seed": 1}
    result = fit(frame, CASE.model | {"outcome": "y ~ x + rare"}, inference)
    assert sum(dict(result.bootstrap).values()) == 100
    assert 25 < result.bootstrap.n_incomplete < 50  # one row is missed with chance 1/e
    assert "bootstrap_failures" in [warning.code for warning in result.diagnostics.warnings]


def test_a_stratum_with_one_cluster_is_named():
    frame = survey().assign(stratum=lambda rows: np.where(rows.group == 0, "lonely", "rest"))
    with pytest.raises(FitError, match="lonely"):
        fit(frame, CASE.model, {"cluster": "group", "strata": "stratum"})
