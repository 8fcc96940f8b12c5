import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.stats import norm

from estimators import fit
from estimators.families.heckman import GeneralizedHeckman

GREENE = {
    "family": "heckman",
    "selection": "lfp ~ age + I(age^2) + faminc + kids + educ",
    "outcome": "wage ~ exper + I(exper^2) + educ + city",
}
SIMPLE = {"family": "heckman", "selection": "s ~ x + w", "outcome": "y ~ x"}


def warning(result, code):
    (found,) = [item.message for item in result.diagnostics.warnings if item.code == code]
    return found


def derived(result):
    return {row.name: row for row in result.derived}


def simulate(rows, rho, seed, spread=0.0):
    x, w, z, e = np.random.default_rng(seed).standard_normal((4, rows))
    selected = 0.5 + 0.6 * x + 0.5 * w + rho * z + np.sqrt(1 - rho**2) * e > 0
    return pd.DataFrame({"x": x, "w": w, "s": selected, "y": 1 + x + z * np.exp(spread * x)})


def profile(frame, a):
    """The profile log-likelihood by scipy alone."""
    seen, unseen = frame[frame.s], frame[~frame.s]
    w1, w0 = (np.c_[np.ones(len(part)), part.x, part.w] for part in (seen, unseen))

    def loss(p):
        z = (seen.y.to_numpy() - w1[:, :2] @ p[3:5]) / np.exp(p[5])
        chosen = norm.logcdf(w1 @ p[:3] * np.cosh(a) + z * np.sinh(a)) + norm.logpdf(z) - p[5]
        return -chosen.sum() - norm.logcdf(-w0 @ p[:3]).sum()

    return -minimize(loss, [0.5, 0.5, 0.5, 1, 1, 0]).fun


def test_the_higher_maximum_is_reported_with_the_textbooks_beside_it(mroz):
    result = fit(mroz, GREENE)
    interior = [peak for peak in result.diagnostics.maxima if not peak.boundary]
    assert [(peak.reported, peak.conventional) for peak in interior] == [(True, False), (False, True)]
    # R's sampleSelection stays at the first when started there, and stops at the second by default, as gretl does.
    assert [peak.log_likelihood for peak in interior] == pytest.approx([-1479.6539, -1581.2577], abs=1e-3)
    message = warning(result, "multiple_maxima")
    for part in ("-1479.654", "0.9931", "-1581.258", "-0.132", "other software prints", "'local'", "misspecified"):
        assert part in message
    rho = derived(result)["rho"]
    assert 0.98 < rho.conf_low < rho.estimate < rho.conf_high < 1


def test_local_search_stops_at_the_conventional_maximum(mroz):
    result = fit(mroz, GREENE | {"search": "local"})
    assert result.diagnostics.log_likelihood == pytest.approx(-1581.2577, abs=1e-3)
    assert [(peak.reported, peak.conventional) for peak in result.diagnostics.maxima] == [(True, True)]
    assert not result.diagnostics.warnings


@pytest.mark.parametrize("seed", range(4))
def test_no_point_of_an_independent_profile_is_higher(seed):
    frame = simulate(400, 0.3, seed, spread=0.7)
    result = fit(frame, SIMPLE)
    reported = result.diagnostics.log_likelihood
    assert reported == pytest.approx(profile(frame, result.coefficients[-1].estimate), abs=1e-5)
    assert max(profile(frame, a) for a in np.linspace(-2.5, 2.5, 11)) < reported + 1e-6


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("search", ["global", "local"])
def test_a_run_off_is_a_boundary_without_wald_errors(sign, search):
    result = fit(simulate(300, sign * 1.0, seed=1), SIMPLE | {"search": search})
    assert f"rho = {sign}" in warning(result, "boundary")
    assert (derived(result)["rho"].estimate, derived(result)["rho"].std_error) == (sign, None)
    table = result.to_frame()
    assert table.std_error.isna().all()
    assert np.isnan(table.estimate["correlation", "Intercept"])
    assert table.estimate["outcome", "x"] == pytest.approx(1, abs=0.2)
    assert result.diagnostics.maxima[0].boundary


def test_a_maximum_close_to_one_is_still_interior():
    result = fit(simulate(30_000, 0.9995, seed=2), SIMPLE)
    rho = derived(result)["rho"]
    assert rho.conf_low < 0.9995 < rho.conf_high < 1
    assert not result.diagnostics.warnings


def test_an_interior_maximum_is_preferred_to_a_higher_boundary():
    results = (fit(simulate(50, 0.8, seed), SIMPLE) for seed in range(200))
    result = next(r for r in results if r.diagnostics.maxima[0].boundary and not r.diagnostics.maxima[0].reported)
    assert "higher at a boundary" in warning(result, "boundary")
    assert result.to_frame().std_error.notna().all()


def test_a_small_sample_is_searched_far_from_a_constant_correlation():
    frame = simulate(70, 0.5, seed=29)
    x, w, y = (frame[name].to_numpy() for name in "xwy")

    def loss(p):
        m, log_sigma, a = p[0] + p[1] * x + p[2] * w, p[5] + p[6] * x, p[7] + p[8] * x
        z = (y - p[3] - p[4] * x) / np.exp(log_sigma)
        seen = norm.logcdf(m * np.cosh(a) + z * np.sinh(a)) + norm.logpdf(z) - log_sigma
        return -np.where(frame.s, seen, norm.logcdf(-m)).sum()

    starts = ([0.8, 0.5, 0.4, 1.2, 0.6, 0.1, 0, *a] for a in ((1, 0), (2.3, 8)))
    # The far peak is too sharp for finite differences, so a simplex finishes the climb.
    simplex = {"method": "Nelder-Mead", "options": {"adaptive": True, "xatol": 1e-5, "fatol": 1e-9, "maxfev": 5000}}
    near, far = (-minimize(loss, minimize(loss, start).x, **simplex).fun for start in starts)
    assert far > near + 2
    result = fit(frame, SIMPLE | {"dispersion": "~ x", "correlation": "~ x"})
    assert result.diagnostics.log_likelihood == pytest.approx(far, abs=1e-5)


def test_correlation_that_runs_off_in_one_group_is_a_boundary():
    frame = pd.concat([simulate(300, 1.0, seed=1).assign(g=1), simulate(600, 0.2, seed=2).assign(g=0)])
    result = fit(frame, SIMPLE | {"selection": "s ~ g * (x + w)", "outcome": "y ~ g * x", "correlation": "~ g"})
    assert "on some rows" in warning(result, "boundary")
    assert result.to_frame().estimate["correlation"].isna().all()


@pytest.mark.parametrize("search", ["global", "local"])
def test_a_pause_in_the_profile_is_not_taken_for_a_maximum(search):
    # Without covariates ρ = 0 is always stationary, and the two-step start lies exactly there.
    frame = simulate(2000, 0.9, seed=3)
    result = fit(frame, {"family": "heckman", "selection": "s ~ 1", "outcome": "y ~ 1", "search": search})
    seen = frame.y[frame.s]
    share = frame.s.mean()
    at_zero = norm.logpdf(seen, seen.mean(), seen.std(ddof=0)).sum() + len(frame) * (
        share * np.log(share) + (1 - share) * np.log(1 - share)
    )
    assert result.diagnostics.log_likelihood > at_zero + 0.01


@pytest.mark.parametrize("seed", range(3))
def test_a_subsample_leads_to_the_peaks_of_the_whole(seed, monkeypatch):
    frame = simulate(60_000, 0.1, seed, spread=0.7)
    frame["rare"] = np.arange(len(frame)) % 4000 == 7
    model = SIMPLE | {"outcome": "y ~ x + rare", "dispersion": "~ rare"}
    found = fit(frame, model).diagnostics.maxima
    monkeypatch.setattr(GeneralizedHeckman, "scan_rows", len(frame))
    expected = fit(frame, model).diagnostics.maxima
    assert len(found) == len(expected) == 2
    for a, b in zip(found, expected, strict=True):
        assert (a.log_likelihood, a.conventional) == (pytest.approx(b.log_likelihood, abs=1e-5), b.conventional)


def test_threads_do_not_change_a_single_digit():
    frame = simulate(150_000, 0.5, seed=4)
    one, three = (fit(frame, SIMPLE, {"covariance": "robust"}, threads=threads) for threads in (1, 3))
    assert one.model_dump(exclude={"timing"}) == three.model_dump(exclude={"timing"})
