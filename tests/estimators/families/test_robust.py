"""`heckman_robust`, against its estimating equations in plain numpy."""

import numpy as np
import pytest
from scipy.stats import norm

from estimators import fit
from tests.estimators.families.helpers import FORMULAS, covariates, jacobian, observed

ROBUST = FORMULAS | {"family": "heckman_robust"}


def simulate(rows, seed):
    x, w, random = covariates(rows, seed)
    z, e = random.standard_normal((2, rows))
    return observed(x, w, 0.4 + 0.5 * x + w + 0.6 * z + 0.8 * e > 0, 1 + x + z, group=random.integers(0, 40, rows))


def hat(terms):
    return (np.linalg.qr(terms)[0] ** 2).sum(axis=1)


class Equations:
    """The scale and the leverage weights are held at the estimate's."""

    def __init__(self, frame, estimate, leverage, k=1.345):
        self.seen, self.y, self.k = frame.s.to_numpy(), frame.y.to_numpy(), k
        self.terms = np.c_[np.ones(len(frame)), frame.x, frame.w]
        regressors, residuals = self.regression(estimate)
        self.scale = np.median(abs(residuals[self.seen])) / 0.6745
        self.first_weights, self.second_weights = np.ones(len(frame)), self.seen * 1.0
        if leverage == "hat":
            self.first_weights = (1 - hat(self.terms)) ** 2
            self.second_weights[self.seen] = np.sqrt(1 - hat(regressors[self.seen]))

    def regression(self, p):
        m = self.terms @ p[:3]
        regressors = np.c_[self.terms[:, :2], norm.pdf(m) / norm.cdf(m)]
        return regressors, np.nan_to_num(self.y - regressors @ p[3:])

    def first(self, p, flags):
        """A flag between 0 and 1 gives the mean over rows that are selected with that chance."""
        m = self.terms @ p[:3]
        chance, rest = norm.cdf(m), norm.cdf(-m)
        high, low = np.minimum(np.sqrt(rest / chance), self.k), -np.minimum(np.sqrt(chance / rest), self.k)
        centred = flags * high + (1 - flags) * low - (chance * high + rest * low)
        return self.terms * (self.first_weights * centred * norm.pdf(m) / np.sqrt(chance * rest))[:, None]

    def second(self, p):
        regressors, residuals = self.regression(p)
        return regressors * (self.second_weights * np.clip(residuals / self.scale, -self.k, self.k))[:, None]


@pytest.mark.parametrize("leverage", ["none", "hat"])
@pytest.mark.parametrize("kind", ["hessian", "robust", "cluster"])
def test_the_estimates_solve_the_equations_and_the_covariance_is_their_sandwich(leverage, kind):
    frame = simulate(400, seed=1)
    frame.loc[:9, "x"] *= 5
    inference = {"covariance": kind} | ({"cluster": "group"} if kind == "cluster" else {})
    result = fit(frame, ROBUST | {"leverage": leverage}, inference)
    at = result.to_frame().estimate.to_numpy()
    equations = Equations(frame, at, leverage)
    scores, chance = (
        np.c_[equations.first(at, equations.seen), equations.second(at)],
        norm.cdf(equations.terms @ at[:3]),
    )
    assert abs(scores.sum(axis=0)).max() < 1e-5

    slope = jacobian(lambda p: np.c_[equations.first(p, chance), equations.second(p)].sum(axis=0), at, 1e-7)
    if kind == "hessian":  # the first step's variance is the model's, and the steps' equations are uncorrelated
        meat = np.zeros((6, 6))
        seen, unseen = equations.first(at, 1.0), equations.first(at, 0.0)
        meat[:3, :3] = seen.T * chance @ seen + unseen.T * (1 - chance) @ unseen
        meat[3:, 3:] = scores[:, 3:].T @ scores[:, 3:]
    else:
        sums = np.array([scores[frame.group == g].sum(axis=0) for g in range(40)]) if kind == "cluster" else scores
        meat = sums.T @ sums * len(sums) / (len(sums) - 1)
    bread = np.linalg.inv(slope)
    np.testing.assert_allclose(result.covariance.matrix, bread @ meat @ bread.T, rtol=1e-4, atol=1e-8)


def test_without_clipping_it_is_the_two_step_estimator():
    frame = simulate(600, seed=2)
    found = fit(frame, ROBUST | {"tuning": 1e6}).to_frame()
    expected = fit(frame, ROBUST | {"family": "heckman_two_step"}).to_frame()
    np.testing.assert_allclose(found.estimate, expected.estimate, atol=1e-6)


def test_wild_outcomes_do_not_carry_it_away():
    clean = simulate(2000, seed=3)
    spoilt = clean.assign(y=clean.y + 1e4 * (clean.index % 100 == 0))
    before, after = (fit(frame, ROBUST).to_frame() for frame in (clean, spoilt))
    assert (abs(after.estimate - before.estimate) < before.std_error).all()
    assert fit(spoilt, ROBUST | {"family": "heckman_two_step"}).to_frame().estimate["outcome", "Intercept"] > 10
