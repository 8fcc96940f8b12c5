"""The selection-t model (Marchenko and Genton 2012): Heckman's with bivariate Student errors of ν degrees of freedom.

An unselected row adds log T_ν(−m), and a selected one log t_ν(z) − l + log T_{ν+1}(ζ√((ν + 1)/(ν + z²))), in the
notation of `heckman`. `shape` is log ν, and σ is a scale rather than a standard deviation.
"""

import math

import numpy as np
from scipy import stats
from scipy.special import stdtr

from estimators.engine.design import Design, Term
from estimators.engine.kernel import Constants, Kernel, Tile, predictors, put, response
from estimators.engine.peaks import Axis, Limit
from estimators.families.base import Draw, LikelihoodFamily, Moments, Natural, Predictors, exponential
from estimators.families.gaussian import selection_error
from estimators.families.heckman import CORRELATION, RHO, SIGMA, error_equations, two_step_start
from estimators.models import HeckmanT
from estimators.numerics.compiled import Floats
from estimators.numerics.smooth import cosh_sinh, exp, sqrt
from estimators.numerics.tails import log_student_cdf, log_student_pdf
from estimators.sample import EquationSpec

_START_NU = 10.0


@Kernel
def _unselected(tile: Tile, rows: int, _: Constants) -> None:
    for i in range(rows):
        m, log_nu = predictors(tile, i, 2)
        put(tile, i, 2, log_student_cdf(-m, exp(log_nu)))


@Kernel
def _selected(tile: Tile, rows: int, _: Constants) -> None:
    for i in range(rows):
        m, mu, log_sigma, a, log_nu = predictors(tile, i, 5)
        z, nu = (response(tile, i, 0) - mu) * exp(-log_sigma), exp(log_nu)
        c, s = cosh_sinh(a)
        chance = log_student_cdf((m * c + z * s) * sqrt((nu + 1) / (nu + z * z)), nu + 1)
        put(tile, i, 5, log_student_pdf(z, nu) - log_sigma + chance)


class Student(LikelihoodFamily[HeckmanT]):
    terms = (
        Term(_unselected, ("selection", "shape")),
        Term(_selected, ("selection", "outcome", "dispersion", "correlation", "shape")),
    )
    axes = (
        CORRELATION,
        Axis("shape", edges=(-2.3, 12), far=(-2, 9), limit=Limit(1, 30.0, "the one with normal errors, 'heckman'")),
    )
    naturals = SIGMA, RHO, Natural("nu", ("shape",), exponential)
    scan_rows = 3072

    def equations(self) -> list[EquationSpec]:
        return [*super().equations(), *error_equations(self.model), EquationSpec("shape", "~ 1", "all")]

    def starts(self, design: Design) -> list[Floats]:
        theta = two_step_start(design, scale=math.sqrt(1 - 2 / _START_NU))
        design.set_constant(theta, "shape", math.log(_START_NU))
        return [theta]

    def moments(self, predictors: Predictors) -> Moments:
        m, mu, nu = predictors["selection"], predictors["outcome"], np.exp(predictors["shape"])
        sigma, rho = np.exp(predictors["dispersion"]), np.tanh(predictors["correlation"])
        # The first two moments of the selection error among the selected, which exist for ν above 1 and 2.
        hazard = (nu + m**2) * np.exp(stats.t.logpdf(m, nu) - stats.t.logcdf(m, nu))
        first, second = hazard / np.where(nu > 1, nu - 1, np.nan), (nu - m * hazard) / np.where(nu > 2, nu - 2, np.nan)
        variance = rho**2 * (second - first**2) + (1 - rho**2) * (nu + second) / (nu - 1)
        return Moments(stdtr(nu, m), np.where(nu > 1, mu, np.nan), mu + rho * sigma * first, sigma**2 * variance)

    def draw(self, predictors: Predictors, random: np.random.Generator) -> Draw:
        nu = np.exp(predictors["shape"])
        z, stretch = random.standard_normal(len(nu)), np.sqrt(nu / random.chisquare(nu))
        selected = predictors["selection"] + stretch * selection_error(predictors["correlation"], z, random) > 0
        return Draw(selected, predictors["outcome"] + np.exp(predictors["dispersion"]) * stretch * z)
