"""Continuous outcomes. The gamma has a log link, variance μ²/k and d = log k; the normal has d = log σ."""

import math
from typing import Any

import numpy as np
from scipy import stats

from estimators.engine.design import Design
from estimators.engine.kernel import Constants, Kernel, Tile, predictors, put, response
from estimators.engine.storage import SELECTED
from estimators.families.base import Natural, exponential, refuse_perfect_fit
from estimators.families.heckman import SIGMA, normal_line
from estimators.families.parts.margins import Line
from estimators.families.parts.response import RATIO_TO_EXP, Response, start_at_log_mean
from estimators.numerics.compiled import Floats, inlined
from estimators.numerics.gamma import stirling_rest
from estimators.numerics.jet import Jet
from estimators.numerics.linear import Predictors
from estimators.numerics.normal import LOG_ROOT_TWO_PI
from estimators.numerics.smooth import exp, expm1, log, log1p, log_normal_pdf
from estimators.numerics.tails import gamma_score


@inlined
def log_density_of_log_ratio(t: Jet, d: Jet) -> Jet:
    """That of t = log(y/μ) for a gamma y, in the form that keeps its digits when k is large."""
    k = exp(d)
    return -k * (expm1(t) - t) + 0.5 * d - LOG_ROOT_TWO_PI - stirling_rest(k)


class Gamma(Response):
    name, discrete, suits = "gamma", False, "above 0"
    naturals = (Natural("shape", ("dispersion",), exponential),)

    @Kernel
    def log_density(tile: Tile, rows: int, _: Constants) -> None:
        for i in range(rows):
            eta, d = predictors(tile, i, 2)
            log_y = log(response(tile, i, 0))
            put(tile, i, 2, log_density_of_log_ratio(log_y - eta, d) - log_y)

    @Kernel
    def score(tile: Tile, rows: int, _: Constants) -> None:
        for i in range(rows):
            eta, d = predictors(tile, i, 2)
            put(tile, i, 2, gamma_score(exp(d), d + log(response(tile, i, 0)) - eta))

    ratio = RATIO_TO_EXP

    @Kernel
    def log_laplace(tile: Tile, rows: int, _: Constants) -> None:
        for i in range(rows):
            _eta, d, alpha = predictors(tile, i, 3)
            put(tile, i, 3, -exp(d) * log1p(alpha * exp(-d)))

    def distribution(self, predictors: Predictors) -> Any:
        d = predictors["dispersion"]
        return stats.gamma(np.exp(d), scale=np.exp(predictors["outcome"] - d))

    def margin(self, predictors: Predictors) -> Line:
        spread = np.exp(-0.5 * predictors["dispersion"])
        low, high = np.maximum(-12 - 35 * spread, -650 / spread), np.log1p(12 * spread + 50 * spread**2) / spread
        return Line(predictors["outcome"], spread, low, high, logarithmic=True)

    def quantiles(self, predictors: Predictors, scores: Floats) -> Floats:
        return np.maximum(super().quantiles(predictors, scores), 1e-300)  # a small shape's lower tail underflows

    def is_possible(self, y: Floats, trials: Floats) -> np.ndarray:
        return y > 0

    def crude_start(self, design: Design, theta: Floats) -> None:
        start_at_log_mean(design, theta)


@inlined
def _standardised(tile: Tile, i: int) -> Jet:
    mu, log_sigma = predictors(tile, i, 2)
    return (response(tile, i, 0) - mu) * exp(-log_sigma)


class Normal(Response):
    name, discrete, suits = "normal", False, "a number"
    naturals = (SIGMA,)

    @Kernel
    def log_density(tile: Tile, rows: int, _: Constants) -> None:
        for i in range(rows):
            put(tile, i, 2, log_normal_pdf(_standardised(tile, i)) - predictors(tile, i, 2)[1])

    @Kernel
    def score(tile: Tile, rows: int, _: Constants) -> None:
        for i in range(rows):
            put(tile, i, 2, _standardised(tile, i))

    # (y − μ)/σ, since y/μ blows up where μ crosses 0 and changes when y is shifted.
    ratio = score
    margin = staticmethod(normal_line)

    def distribution(self, predictors: Predictors) -> Any:
        return stats.norm(predictors["outcome"], np.exp(predictors["dispersion"]))

    def is_possible(self, y: Floats, trials: Floats) -> np.ndarray:
        return np.isfinite(y)

    def crude_start(self, design: Design, theta: Floats) -> None:
        side = design.sides[SELECTED]
        design.regress(theta, "outcome", side.response())
        sigma = math.sqrt(side.mean((side.response() - design.predictor(theta, "outcome")) ** 2))
        refuse_perfect_fit(design, sigma)
        design.set_constant(theta, "dispersion", math.log(sigma))
