"""`modulated`, against its likelihood in scipy and separate regressions in statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit, logsumexp

from estimators import fit
from tests.estimators.families.helpers import (
    FORMULAS,
    assert_is_the_peak_of,
    covariates,
    derived,
    maximum,
    no_selection,
    observed,
    warnings,
)

POISSON = FORMULAS | {"family": "modulated", "response": "poisson"}
EXPONENTIAL = POISSON | {"mechanism": "exponential"}
GERMAN = {
    "family": "modulated",
    "response": "bernoulli",
    "selection": "public ~ age + educ + female",
    "outcome": "doctor ~ age + income + hhkids + educ + married",
}
CUT = stats.chi2.ppf(0.95, 1)


def log_unseen(mechanism, tau, u):
    return stats.norm.logcdf(-tau - u) if mechanism == "probit" else -np.exp(tau) - u


def simulate(rows, seed, alpha, mechanism="probit"):
    """Counts over an exposure t."""
    x, w, random = covariates(rows, seed)
    t = random.uniform(0.5, 2, rows)
    mean = t * np.exp(0.5 + 0.4 * x)
    y = random.poisson(mean)
    return observed(x, w, np.log(random.random(rows)) > log_unseen(mechanism, 0.5 * x + w, alpha * y / mean), y, t=t)


def likelihood(frame, mechanism="probit", offset=0.0):
    x, w, y, seen = (frame[name].to_numpy() for name in "xwys")
    counts = np.arange(70)[:, None]

    def at(p):
        tau, mean = p[0] + p[1] * x + p[2] * w, np.exp(p[3] + p[4] * x + offset)
        chance = -np.expm1(log_unseen(mechanism, tau[seen], p[5] * y[seen] / mean[seen]))
        terms = stats.poisson.logpmf(counts, mean[~seen]) + log_unseen(
            mechanism, tau[~seen], p[5] * counts / mean[~seen]
        )
        return (stats.poisson.logpmf(y[seen], mean[seen]) + np.log(chance)).sum() + logsumexp(terms, axis=0).sum()

    return at


def profile(log_likelihood, alpha):
    return maximum(lambda p: log_likelihood([*p, alpha]), [0, 0.5, 1, 0.5, 0.4])


def regressions(frame, link):
    seen = frame[frame.s]
    selection = sm.GLM(frame.s * 1.0, sm.add_constant(frame[["x", "w"]]), sm.families.Binomial(link))
    outcome = sm.GLM(seen.y, sm.add_constant(seen.x), sm.families.Poisson())
    return selection.fit(tol=1e-12), outcome.fit(tol=1e-12)


def test_an_offset_and_errors_that_include_alpha():
    frame = simulate(400, seed=1, alpha=0.6)
    result = fit(frame, POISSON | {"outcome": "y ~ x + offset(log(t))"})
    assert_is_the_peak_of(likelihood(frame, offset=np.log(frame.t.to_numpy())), result)


def test_the_profile_its_interval_and_its_test():
    frame = simulate(250, seed=2, alpha=0.6)
    result, function = fit(frame, POISSON), likelihood(frame)
    found, top = result.profile, result.diagnostics.log_likelihood
    for point in found.points[1::5]:
        assert point.log_likelihood == pytest.approx(profile(function, point.value), abs=1e-5)
    for end in (found.conf_low, found.conf_high):
        assert 2 * (top - profile(function, end)) == pytest.approx(CUT, abs=1e-3)
    statistic = 2 * (top - sum(part.llf for part in regressions(frame, sm.families.links.Probit())))
    for reported, p_value in ((found.lr_statistic, found.p_value), (no_selection(result).statistic, None)):
        assert reported == pytest.approx(statistic, abs=1e-5)
        assert (p_value or no_selection(result).p_value) == pytest.approx(stats.chi2.sf(statistic, 1), rel=1e-4)


def test_a_fixed_alpha_is_a_point_of_the_profile():
    frame = simulate(250, seed=2, alpha=0.6)
    result = fit(frame, POISSON | {"alpha": -0.4})
    function = likelihood(frame)
    assert_is_the_peak_of(lambda p: function([*p, -0.4]), result)
    assert (result.profile, result.derived) == (None, [])
    assert result.diagnostics.aic == pytest.approx(10 - 2 * result.diagnostics.log_likelihood)


def test_alpha_at_zero_is_a_boundary_with_two_separate_regressions():
    frame = simulate(400, seed=3, alpha=-0.5)
    result, apart = fit(frame, EXPONENTIAL), regressions(frame, sm.families.links.CLogLog())
    assert "alpha = 0" in warnings(result)["boundary"]
    assert (derived(result)["alpha"].estimate, derived(result)["alpha"].std_error) == (0, None)
    np.testing.assert_allclose(result.to_frame().estimate[:-1], np.r_[apart[0].params, apart[1].params], atol=1e-6)
    np.testing.assert_allclose(result.to_frame().std_error["outcome"], apart[1].bse, rtol=1e-4)
    found = result.profile
    assert (found.conf_low, found.lr_statistic, found.p_value, no_selection(result).p_value) == (0, 0, 1, 1)
    drop = result.diagnostics.log_likelihood - profile(likelihood(frame, "exponential"), found.conf_high)
    assert 2 * drop == pytest.approx(CUT, abs=1e-3)


def test_next_to_that_boundary_the_p_value_is_halved():
    frame = simulate(400, seed=4, alpha=0.1, mechanism="exponential")
    result, apart = fit(frame, EXPONENTIAL), regressions(frame, sm.families.links.CLogLog())
    assert_is_the_peak_of(likelihood(frame, "exponential"), result)
    statistic = 2 * (result.diagnostics.log_likelihood - sum(part.llf for part in apart))
    for p_value in (result.profile.p_value, no_selection(result).p_value):
        assert p_value == pytest.approx(stats.chi2.sf(statistic, 1) / 2, rel=1e-4)


def test_an_alpha_that_the_data_do_not_bound():
    x, w, random = covariates(500, seed=5)
    y = random.random(len(x)) < expit(x)
    frame = observed(x, w, y | (x + w + random.standard_normal(len(x)) > 0), y)  # every 1 is seen
    result = fit(frame, POISSON | {"response": "bernoulli"})
    assert "alpha = infinity" in warnings(result)["boundary"]
    assert "no upper end" in warnings(result)["unbounded_interval"]
    assert (derived(result)["alpha"].estimate, result.profile.conf_high) == (None, None)
    assert result.profile.conf_low > 0
    ones, zeros = frame.y == 1, frame.y == 0

    def limit(p):
        tau, mean = p[0] + p[1] * x + p[2] * w, expit(p[3] + p[4] * x)
        return np.log(np.where(ones, mean, (1 - mean) * stats.norm.cdf(np.where(zeros, tau, -tau)))).sum()

    assert result.diagnostics.log_likelihood == pytest.approx(maximum(limit, [0, 1, 1, 0, 1]), abs=1e-4)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("response", "mean"), [("poisson", 1e4), ("poisson", 3e6), ("negative_binomial", 1e4), ("gamma", 1e4)]
)
def test_an_outcome_that_hardly_varies_has_a_large_but_finite_alpha(response, mean, sign):
    x, w, random = covariates(400, seed=7)
    means, noise = mean * np.exp(0.1 * x), random.gamma(1e4, 1e-4, len(x)) if response != "poisson" else 1.0
    y = means * noise if response == "gamma" else random.poisson(means * noise)
    alpha = 2 * sign / np.std(y / means)
    frame = observed(x, w, 0.5 + x + 2 * w + alpha * (y / means - 1) + random.standard_normal(len(x)) > 0, y)
    result = fit(frame, POISSON | {"response": response})
    assert not warnings(result)
    assert result.profile.conf_low < alpha < result.profile.conf_high

    def nearly(p):
        """The likelihood if r is normal, as it all but is, in parameters of order 1."""
        mu, slope = means * np.exp((p[3] + p[4] * x) / abs(alpha)), p[5] * alpha
        variance = (response != "gamma") / mu + (response != "poisson") * 1e-4 * np.exp(p[6])
        index, gap = p[0] + p[1] * x + p[2] * w, y / mu - 1
        seen = stats.norm.logpdf(y, mu, mu * np.sqrt(variance)) + stats.norm.logcdf(index + slope * gap)
        return np.where(frame.s, seen, stats.norm.logcdf(-index / np.sqrt(1 + slope**2 * variance))).sum()

    expected = alpha * minimize(lambda p: -nearly(p), [0.5, 1, 2, 0, 0, 1, 0]).x[5]
    assert derived(result)["alpha"].estimate == pytest.approx(expected, rel=0.02)


def test_nearly_certain_selection_on_a_tight_outcome_is_still_a_maximum():
    x, w, random = covariates(2000, seed=8)
    r = random.gamma(200, 1 / 200, len(x))
    frame = observed(x, w, 20 * x + 30 * w + 500 * (r - 1) + random.standard_normal(len(x)) > 0, r * np.exp(x))
    result = fit(frame, POISSON | {"response": "gamma", "search": "local"})
    assert "boundary" not in warnings(result)
    assert abs(derived(result)["alpha"].estimate - 500) < 3 * derived(result)["alpha"].std_error


def test_alpha_at_zero_and_an_endless_size_at_once_are_two_regressions():
    x, w, random = covariates(500, seed=9)
    y = random.binomial(6, expit(0.3 * x))  # less spread than a Poisson count
    frame = observed(x, w, x + w - 0.5 * (y - 3) + random.standard_normal(len(x)) > 0, y)
    result = fit(frame, EXPONENTIAL | {"response": "negative_binomial"})
    assert (derived(result)["alpha"].estimate, derived(result)["size"].estimate) == (0, None)
    apart = regressions(frame, sm.families.links.CLogLog())
    assert result.diagnostics.log_likelihood == pytest.approx(sum(part.llf for part in apart), abs=1e-6)


def test_a_selection_equation_that_separates_under_the_exponential_mechanism():
    x, w, random = covariates(300, seed=10)
    y = random.poisson(np.exp(1 + 0.4 * x))
    certain = w > 0.2  # the others are seen by their outcome alone
    frame = observed(x, w, certain | (random.random(len(x)) > np.exp(-0.6 * y / np.exp(1 + 0.4 * x))), y)
    result = fit(frame, EXPONENTIAL)
    assert "'w' in `selection`" in warnings(result)["separation"]
    assert result.profile.conf_low < 0.6 < result.profile.conf_high


def test_a_normal_response_under_the_probit_mechanism_is_heckmans_model():
    x, w, random = covariates(500, seed=6)
    z = random.standard_normal(len(x))
    frame = observed(x, w, x + w + 0.7 * z + random.standard_normal(len(x)) > 0, x + z)
    result, heckman = fit(frame, POISSON | {"response": "normal"}), fit(frame, FORMULAS | {"family": "heckman"})
    alpha = derived(result)["alpha"].estimate
    assert result.diagnostics.log_likelihood == pytest.approx(heckman.diagnostics.log_likelihood, abs=1e-7)
    assert alpha / np.hypot(1, alpha) == pytest.approx(derived(heckman)["rho"].estimate, abs=1e-6)


def test_sampling_weights_leave_the_profile_without_an_interval():
    found = fit(simulate(250, seed=2, alpha=0.6), POISSON | {"weights": "t"}).profile
    assert len(found.points) > 5
    assert (found.conf_low, found.conf_high, found.lr_statistic, found.p_value) == (None,) * 4


def test_the_german_profiles_equal_an_independent_implementations(shared):
    health = pd.read_csv(shared / "data" / "german_health.csv.gz")
    probit, cloglog = (fit(health, GERMAN | {"subset": "first == 1", "mechanism": k}) for k in ("probit", "cloglog"))
    for result, alpha, log_likelihood in ((probit, -2.883, -6510.031), (cloglog, -3.010, -6514.423)):
        assert derived(result)["alpha"].estimate == pytest.approx(alpha, abs=5e-4)
        assert result.diagnostics.log_likelihood == pytest.approx(log_likelihood, abs=5e-4)
    assert [probit.profile.conf_low, probit.profile.conf_high] == pytest.approx([-4.93, -1.71], abs=5e-3)
    whole = fit(health, GERMAN)
    top, plateau = whole.diagnostics.maxima
    assert [whole.profile.conf_low, whole.profile.conf_high] == pytest.approx([-5.28, -3.07], abs=5e-3)
    assert [whole.profile.lr_statistic / 2, top.log_likelihood - plateau.log_likelihood] == pytest.approx(
        [98, 80], abs=0.5
    )
    assert plateau.boundary
