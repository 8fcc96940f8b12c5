"""Each covariance against the same formula applied to numerical derivatives of a plain numpy statement."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from estimators import FitError, fit

MODEL = {"selection": "s ~ x + w", "outcome": "y ~ x", "weights": "p"}


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(8)
    x, w, z, e = random.standard_normal((4, 900))
    return pd.DataFrame(
        {"x": x, "w": w, "s": 0.3 + x + w + 0.6 * z + 0.8 * e > 0, "y": 2 + x + 1.5 * z}
        | {"p": random.uniform(1, 4, 900), "school": [f"school {k}" for k in random.integers(0, 45, 900)]}
    )


def jacobian(function, at, step=1e-4):
    return np.stack([(function(at + h) - function(at - h)) / (2 * step) for h in step * np.eye(len(at))], axis=-1)


def likelihood_scores(frame, at):
    def rows(p):
        m, z = p[0] + p[1] * frame.x + p[2] * frame.w, (frame.y - p[3] - p[4] * frame.x) / np.exp(p[5])
        seen = norm.logpdf(z) - p[5] + norm.logcdf((m + np.tanh(p[6]) * z) / np.sqrt(1 - np.tanh(p[6]) ** 2))
        return np.where(frame.s, seen, norm.logcdf(-m))

    return jacobian(rows, at)


def two_step_scores(frame, p):
    terms = np.c_[np.ones(len(frame)), frame.x, frame.w]
    m, sign = terms @ p[:3], np.where(frame.s, 1, -1)
    regressors = np.c_[terms[:, :2], norm.pdf(m) / norm.cdf(m)]
    residuals = np.where(frame.s, frame.y - regressors @ p[3:], 0)
    return np.c_[terms * (sign * norm.pdf(m) / norm.cdf(sign * m))[:, None], regressors * residuals[:, None]]


def expected_covariance(frame, scores_at, estimate, kind):
    weights = (frame.p / frame.p.mean()).to_numpy()
    scores = scores_at(frame, estimate)
    bread = np.linalg.inv(-jacobian(lambda p: weights @ scores_at(frame, p), estimate))
    if kind == "hessian":
        return bread
    if kind == "opg":
        return np.linalg.inv(scores.T * weights @ scores)
    sums = pd.DataFrame(scores * weights[:, None]).groupby(frame.school if kind == "cluster" else frame.index).sum()
    return bread @ (sums.T @ sums).to_numpy() @ bread.T * len(sums) / (len(sums) - 1)


@pytest.mark.parametrize(
    ("family", "scores", "kind"),
    [("heckman", likelihood_scores, kind) for kind in ("hessian", "opg", "robust", "cluster")]
    + [("heckman_two_step", two_step_scores, kind) for kind in ("robust", "cluster")],
)
def test_the_whole_matrix(frame, family, scores, kind):
    inference = {"covariance": kind} | ({"cluster": "school"} if kind == "cluster" else {})
    result = fit(frame, MODEL | {"family": family}, inference)
    expected = expected_covariance(frame, scores, result.to_frame().estimate.to_numpy(), kind)
    np.testing.assert_allclose(result.covariance.matrix, expected, rtol=1e-4, atol=1e-7)
    codes = [warning.code for warning in result.diagnostics.warnings]
    assert codes == ([] if kind in ("robust", "cluster") else ["covariance_ignores_sampling"])


def test_the_two_steps_joint_covariance_matches_a_simulation():
    random = np.random.default_rng(9)
    x, w = random.standard_normal((2, 1500))
    results = []
    for _ in range(1200):
        z, e = random.standard_normal((2, len(x)))
        frame = pd.DataFrame({"x": x, "w": w, "s": x + 0.7 * w + 0.9 * z + np.sqrt(0.19) * e > 0, "y": x + z})
        results.append(fit(frame, {"family": "heckman_two_step", "selection": "s ~ x + w", "outcome": "y ~ x"}))
    observed = np.cov([[row.estimate for row in result.coefficients] for result in results], rowvar=False)
    reported = np.mean([result.covariance.matrix for result in results], axis=0)
    scale = np.sqrt(np.outer(reported.diagonal(), reported.diagonal()))
    assert abs(reported / scale)[3:, :3].max() > 0.25  # the block between the steps is not negligible here
    np.testing.assert_allclose(observed / scale, reported / scale, atol=0.13)


def test_a_cluster_column_alone_selects_cluster_covariance_and_few_clusters_are_named(frame):
    result = fit(frame.assign(few=np.arange(len(frame)) % 5), MODEL | {"family": "heckman"}, {"cluster": "few"})
    assert result.covariance.kind == "cluster"
    assert "only 5 clusters" in result.diagnostics.warnings[0].message
    with pytest.raises(FitError, match="one cluster"):
        fit(frame.assign(one=1), MODEL | {"family": "heckman"}, {"cluster": "one"})
