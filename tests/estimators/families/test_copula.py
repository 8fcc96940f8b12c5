"""`copula`, against statsmodels' copulas."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.integrate import quad
from statsmodels.distributions.copula import api as copulas

from estimators import fit
from estimators.families.parts.copulas import COPULAS
from tests.estimators.families.helpers import (
    FORMULAS,
    assert_is_the_peak_of,
    covariates,
    derived,
    no_selection,
    observed,
    warnings,
)

NORMAL = FORMULAS | {"family": "copula", "response": "normal"}
# An Archimedean copula's generator, and its derivative.
GENERATORS = {
    "clayton": lambda t, theta: (t**-theta - 1, -theta * t ** (-theta - 1)),
    "gumbel": lambda t, theta: ((-np.log(t)) ** theta, -theta * (-np.log(t)) ** (theta - 1) / t),
    "joe": lambda t, theta: (
        -np.log1p(-((1 - t) ** theta)),
        -theta * (1 - t) ** (theta - 1) / -np.expm1(theta * np.log1p(-t)),
    ),
    "frank": lambda t, theta: (-np.log(np.expm1(-theta * t) / np.expm1(-theta)), -theta / np.expm1(theta * t)),
}


def simulate(rows, seed, copula, rotation=0):
    """Also the two margins."""
    x, w, random = covariates(rows, seed)
    u, v = copula.rvs(rows, rng=random).T
    u, v = 1 - u if rotation in (90, 180) else u, 1 - v if rotation in (180, 270) else v
    return observed(x, w, 0.3 + 0.5 * x + w + stats.norm.ppf(u) > 0, 1 + x + stats.norm.ppf(v), u=u, v=v)


@pytest.mark.parametrize(
    ("name", "theta"),
    [("clayton", 0.01), ("clayton", 7), ("gumbel", 1.4), ("joe", 1.2), ("joe", 2), ("joe", 2.0001), ("joe", 9)]
    + [("frank", theta) for theta in (-12, -0.04, 0.049, 0.051, 3.8286)],
)
def test_kendalls_tau_is_the_generators_integral(name, theta):
    integral = quad(lambda t: np.divide(*GENERATORS[name](t, theta)), 0, 1, epsabs=1e-13)[0]
    assert COPULAS[name].tau(theta) == pytest.approx(1 + 4 * integral, abs=1e-9)


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize(
    ("name", "copula"), [("clayton", copulas.ClaytonCopula(2.0)), ("gumbel", copulas.GumbelCopula(2.0))]
)
def test_the_rotation_that_made_the_data_fits_best_and_gives_their_tau(name, copula, rotation):
    frame = simulate(4000, seed=1, copula=copula, rotation=rotation)
    result, turned = (fit(frame, NORMAL | {"copula": name, "rotation": k % 360}) for k in (rotation, rotation + 180))
    assert result.diagnostics.log_likelihood > turned.diagnostics.log_likelihood + 2
    theta, tau = derived(result)["theta"], derived(result)["tau"]
    assert abs(theta.estimate - 2) < 3 * theta.std_error
    assert abs(tau.estimate - stats.kendalltau(frame.u, frame.v).statistic) < 3 * tau.std_error
    assert -1 < tau.conf_low < tau.estimate < tau.conf_high < 1


@pytest.mark.parametrize("name", ["clayton", "gumbel", "joe"])
def test_dependence_of_the_wrong_sign_ends_at_independence(name):
    frame = simulate(800, seed=2, copula=copulas.GaussianCopula(-0.6))
    result = fit(frame, NORMAL | {"copula": name})
    assert "rotation of 90 or 270" in warnings(result)["boundary"]
    assert (derived(result)["tau"].estimate, derived(result)["tau"].std_error) == (0, None)
    assert no_selection(result).p_value == 1
    seen = frame[frame.s]
    np.testing.assert_allclose(result.to_frame().estimate["outcome"], np.polyfit(seen.x, seen.y, 1)[::-1], atol=1e-6)


def test_the_gaussian_copula_of_a_normal_or_a_probit_is_the_latent_normal_model():
    frame = simulate(800, seed=3, copula=copulas.GaussianCopula(0.5))
    binary = frame.assign(y=(frame.y > 1) * 1.0)
    for data, options, family in (
        (frame, {"dispersion": "~ x"}, {"family": "heckman", "dispersion": "~ x"}),
        (binary, {"response": "bernoulli", "link": "probit"}, {"family": "heckman_probit"}),
    ):
        found = fit(data, NORMAL | options | {"dependence": "~ x"})
        expected = fit(data, FORMULAS | family | {"correlation": "~ x"})
        np.testing.assert_allclose(found.to_frame(), expected.to_frame(), rtol=1e-4, atol=1e-6)


def test_counts_with_an_offset_and_covariates_in_dispersion_and_dependence():
    frame = simulate(700, seed=4, copula=copulas.FrankCopula(4.0))
    x, w, t = frame.x.to_numpy(), frame.w.to_numpy(), np.linspace(0.5, 3, len(frame))
    y = stats.nbinom.ppf(frame.v, 2, 2 / (2 + t * np.exp(0.5 + 0.4 * x)))
    model = {"response": "negative_binomial", "copula": "frank", "dispersion": "~ x", "dependence": "~ x"}
    result = fit(frame.assign(y=y, t=t), NORMAL | model | {"outcome": "y ~ x + offset(log(t))"})

    def log_likelihood(p):
        u, mean = stats.norm.cdf(-p[0] - p[1] * x - p[2] * w), t * np.exp(p[3] + p[4] * x)
        size, theta = np.exp(p[5] + p[6] * x), p[7] + p[8] * x
        v = stats.nbinom.cdf([y - 1, y], size, size / (size + mean))
        low, high = v + np.log1p(np.expm1(-theta * u) * np.expm1(-theta * v) / np.expm1(-theta)) / theta
        return np.log(np.where(frame.s, high - low, u)).sum()

    assert_is_the_peak_of(log_likelihood, result)


def test_dependence_that_vanishes_on_some_rows_only_is_a_boundary():
    tied, opposed = simulate(500, 5, copulas.GumbelCopula(2.5)), simulate(500, 6, copulas.GaussianCopula(-0.6))
    frame = pd.concat([tied.assign(g=1.0), opposed.assign(g=np.linspace(-1, 0.99, len(opposed)))])
    result = fit(frame, NORMAL | {"copula": "gumbel", "dependence": "~ g"})
    assert "tau = 0 on some rows" in warnings(result)["boundary"]
    assert result.to_frame().estimate["dependence"].isna().all()
    # In the limit the other rows are independent, and the last group has a dependence of its own.
    limit = fit(frame, NORMAL | {"copula": "gumbel", "dependence": "~ 1 + offset(-40 * (g < 1))"})
    assert result.diagnostics.log_likelihood == pytest.approx(limit.diagnostics.log_likelihood, abs=0.5)
