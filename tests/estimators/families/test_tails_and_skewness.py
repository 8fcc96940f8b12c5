"""`heckman_t` and `heckman_skew_normal`, against their likelihoods in scipy."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from scipy.special import owens_t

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

STUDENT, SKEW = FORMULAS | {"family": "heckman_t"}, FORMULAS | {"family": "heckman_skew_normal"}
VARYING = {"dispersion": "~ x", "correlation": "~ x"}


def simulate(rows, seed, nu=None, skewness=0.0, slope=0.0):
    x, w, random = covariates(rows, seed)
    z, rho = stats.skewnorm.rvs(skewness, size=rows, random_state=random), np.tanh(0.5 + slope * x)
    u = rho * z + np.sqrt(1 - rho**2) * random.standard_normal(rows)
    stretch = np.sqrt(nu / random.chisquare(nu, rows)) if nu else 1.0
    return observed(x, w, 0.4 + 0.5 * x + w + stretch * u > 0, 1 + x + np.exp(slope * x) * stretch * z)


def parts(frame, p):
    """m, z, log σ and ρ, with slopes in the last two if there are parameters for them."""
    x, w, y = (frame[name].to_numpy() for name in "xwy")
    log_sigma, a = (p[5] + p[6] * x, p[7] + p[8] * x) if len(p) == 10 else (p[5], p[6])
    return p[0] + p[1] * x + p[2] * w, np.nan_to_num(y - p[3] - p[4] * x) / np.exp(log_sigma), log_sigma, np.tanh(a)


def student(frame, p):
    (m, z, log_sigma, rho), nu = parts(frame, p), np.exp(p[-1])
    index = (m + rho * z) * np.sqrt((nu + 1) / (nu + z**2) / (1 - rho**2))
    seen = stats.t.logpdf(z, nu) - log_sigma + stats.t.logcdf(index, nu + 1)
    return np.where(frame.s, seen, stats.t.logcdf(-m, nu)).sum()


def skew_normal(frame, p):
    (m, z, log_sigma, rho), alpha = parts(frame, p), p[-1]
    seen = stats.skewnorm.logpdf(z, alpha) - log_sigma + stats.norm.logcdf((m + rho * z) / np.sqrt(1 - rho**2))
    unseen = stats.norm.cdf(-m) - 2 * owens_t(m, alpha * rho / np.sqrt(1 + alpha**2 * (1 - rho**2)))
    return np.where(frame.s, seen, np.log(np.maximum(unseen, 1e-300))).sum()


def test_student_with_covariates_in_dispersion_and_correlation():
    frame = simulate(900, seed=1, nu=4, slope=0.4)
    result = fit(frame, STUDENT | VARYING)
    assert_is_the_peak_of(lambda p: student(frame, p), result)
    assert list(derived(result)) == ["nu"]


def test_skew_normal_with_covariates_in_dispersion_and_correlation():
    frame = simulate(900, seed=1, skewness=-3, slope=0.4)
    result = fit(frame, SKEW | VARYING)
    assert_is_the_peak_of(lambda p: skew_normal(frame, p), result)
    assert list(derived(result)) == ["skewness"]


@pytest.mark.parametrize("options", [{}, VARYING], ids=["constant", "varying"])
def test_endless_degrees_of_freedom_are_the_normal_fit_and_a_boundary(options):
    x, w, random = covariates(800, seed=2)
    z = random.uniform(-1.7, 1.7, len(x))  # tails lighter than any t's
    frame = observed(x, w, 0.4 + x + w + 0.3 * z + random.standard_normal(len(x)) > 0, 1 + x + z)
    result, normal = fit(frame, STUDENT | options), fit(frame, STUDENT | options | {"family": "heckman"})
    assert "nu = infinity" in warnings(result)["boundary"]
    assert (derived(result)["nu"].estimate, derived(result)["nu"].std_error) == (None, None)
    assert next(peak for peak in result.diagnostics.maxima if peak.reported).boundary
    assert result.diagnostics.log_likelihood == pytest.approx(normal.diagnostics.log_likelihood, abs=1e-7)
    np.testing.assert_allclose(result.to_frame()[:-1], normal.to_frame(), rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("skewness", [-2.0, 0.0, 2.0])
def test_no_start_of_either_sign_of_skewness_leads_higher(skewness):
    frame = simulate(600, seed=3, skewness=skewness)
    result = fit(frame, SKEW)
    starts = ([0.4, 0.5, 1, 1 - 0.7 * np.sign(alpha), 1, 0.2, 0.5, alpha] for alpha in (-2, 2))
    highest = max(maximum(lambda p: skew_normal(frame, p), start) for start in starts)
    assert result.diagnostics.log_likelihood == pytest.approx(highest, abs=1e-5)
    assert derived(result)["skewness"].estimate * skewness >= 0


def test_negating_the_outcome_negates_the_skewness_and_the_correlation():
    frame = simulate(600, seed=4, skewness=3)
    found, mirrored = (derived(fit(frame.assign(y=sign * frame.y), SKEW)) for sign in (1, -1))
    for name, sign in {"skewness": -1, "rho": -1, "sigma": 1}.items():
        assert mirrored[name].estimate == pytest.approx(sign * found[name].estimate, rel=1e-5)


def test_no_selection_is_a_probit_beside_a_skew_normal_regression(mroz):
    selection = "lfp ~ nwifeinc + educ + exper + I(exper^2) + age + kids5 + kids618"
    result = fit(mroz, SKEW | {"selection": selection, "outcome": "lwage ~ educ + exper + I(exper^2)"})
    working = mroz[mroz.lfp == 1]
    terms = np.c_[np.ones(len(working)), working.educ / 10, working.exper / 10, working.exper**2 / 1000]
    wages = maximum(
        lambda p: stats.skewnorm.logpdf(working.lwage, p[5], terms @ p[:4], np.exp(p[4])).sum(), [0, 1, 0, 0, 0, -1]
    )
    probit = smf.probit(selection.replace("^", "**"), mroz).fit(disp=False).llf
    # ρ is 0.0012 with an error of 0.19 here, so a statistic of nearly nothing is the right one.
    assert no_selection(result).statistic == pytest.approx(
        2 * (result.diagnostics.log_likelihood - wages - probit), abs=2e-6
    )
    rho = derived(result)["rho"]
    assert no_selection(result).statistic == pytest.approx((rho.estimate / rho.std_error) ** 2, rel=0.01)
