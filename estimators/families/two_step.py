"""Heckman's (1979) two-step estimator: a probit, then least squares on the outcome's terms and the Mills ratio.

With Z = [X, M(m)] on the selected rows, b = ρσ the last coefficient, Δ = diag D(m), W the selection equation's terms
and V the probit's covariance:

    σ² = mean e² + b²·mean D(m)
    Cov(β, b) = (Z'Z)⁻¹ [Z'(σ²I − b²Δ)Z + b²FVF'] (Z'Z)⁻¹     with F = Z'ΔW
    Cov((β, b), γ) = b(Z'Z)⁻¹FV
"""

import math
from typing import NamedTuple

import numpy as np

from estimators.engine.covariance import Score, Scores, Variance, likelihood_scores
from estimators.engine.design import Block, Design
from estimators.engine.newton import invert_information
from estimators.engine.storage import SELECTED
from estimators.errors import FitError
from estimators.families.base import TwoStepEstimate, TwoStepFamily, refuse_perfect_fit
from estimators.families.gaussian import gaussian_draw, gaussian_moments
from estimators.families.probit import fit_probit, probit_problem
from estimators.models import HeckmanTwoStep
from estimators.numerics.compiled import Floats
from estimators.numerics.normal import mills_terms
from estimators.results import FitWarning


class SecondStep(NamedTuple):
    """The regression of the outcome on Z, in the engine's parameters."""

    regressors: Block
    delta: Floats
    coefficients: Floats
    residuals: Floats
    inverse: Floats
    """(Z'Z)⁻¹, or its pseudo-inverse where the Mills ratio adds nothing to the other terms."""
    identified: bool

    @property
    def b(self) -> float:
        return float(self.coefficients[-1] * self.regressors.basis[-1, -1])

    @property
    def sigma(self) -> float:
        side = self.regressors.side
        return math.sqrt(side.mean(self.residuals**2 + self.b**2 * self.delta))


def second_step(design: Design, theta: Floats) -> SecondStep:
    """Least squares, given the selection equation's part of θ."""
    mills, delta = mills_terms(design.predictor(theta, "selection"))
    layout = design.layouts["outcome"]
    regressors = design.block("outcome", SELECTED).with_regressor(mills, layout.unit)
    side = regressors.side
    squares, size = regressors.cross(regressors, side.weights) / layout.unit**2, regressors.basis.shape[1]
    inverse, identified = invert_information(-squares, np.arange(size), 1e-4 * side.rows)
    if not identified:
        inverse, _ = invert_information(-squares - 1e-8 * side.rows * np.eye(size), np.arange(size), 0.0)
    inverse /= layout.unit**2
    target = (
        side.response() - regressors.predictor(np.zeros(size))
        if layout.equation.offset is not None
        else side.response()
    )
    coefficients = inverse @ regressors.project(side.weights * target)
    step = SecondStep(
        regressors, delta, coefficients, side.response() - regressors.predictor(coefficients), inverse, identified
    )
    refuse_perfect_fit(design, step.sigma)
    return step


def refuse_unidentified(step: SecondStep) -> None:
    if not step.identified:
        raise FitError(
            "not_identified",
            "The inverse Mills ratio is a combination of the outcome equation's terms, so its coefficient cannot be "
            "estimated. Add a variable to `selection` that is not in `outcome`.",
        )


def stacked_bread(design: Design, step: SecondStep, first_inverse: Floats, slope: Floats, pull: Floats) -> Floats:
    """The inverse derivative of both steps' equations, the second being Σ Z·pull, with `slope` in a residual."""
    regressors, selection = step.regressors, design.block("selection", SELECTED)
    weights, first, size = regressors.side.weights, design.layouts["selection"].parameters, design.size + 1
    second = slice(first.stop, size)
    # γ moves the Mills ratio, which is in the residual and in Z's last column.
    through_gamma = step.b * regressors.cross(selection, weights * slope * step.delta)
    through_gamma[-1] -= regressors.basis[-1, -1] * selection.project(weights * pull * step.delta)
    bread = np.zeros((size, size))
    bread[first, first] = first_inverse[first, first]
    bread[second, second] = np.linalg.inv(regressors.cross(regressors, weights * slope))
    bread[second, first] = bread[second, second] @ through_gamma @ bread[first, first]
    return bread


class TwoStep(TwoStepFamily[HeckmanTwoStep]):
    moments = staticmethod(gaussian_moments)
    draw = staticmethod(gaussian_draw)

    def estimate(self, design: Design, variance: Variance) -> TwoStepEstimate:
        probit = fit_probit(design)
        step = second_step(design, probit.theta)
        refuse_unidentified(step)
        first = design.layouts["selection"].parameters
        if variance.is_sandwich:
            scores: Scores = likelihood_scores(design, probit_problem(design), probit.theta)
            scores[SELECTED].append(Score(slice(first.stop, None), step.regressors, step.residuals))
            bread = stacked_bread(design, step, probit.inverse, np.ones(len(step.delta)), step.residuals)
            covariance = variance.sandwich(bread, scores)
        else:
            probit_covariance = variance.of_peak(probit_problem(design), probit)[first, first]
            covariance = _corrected_covariance(design, step, probit_covariance, variance.copies)
        theta = np.concatenate([probit.theta[first], step.coefficients])
        rho = step.b / step.sigma
        warnings = [_out_of_range(rho, variance)] if abs(rho) > 1 else []
        return TwoStepEstimate(
            theta, covariance, probit.flat, probit.iterations, {"sigma": step.sigma, "rho": rho}, warnings
        )


def _corrected_covariance(design: Design, step: SecondStep, probit_covariance: Floats, copies: float) -> Floats:
    regressors, weights, b = step.regressors, step.regressors.side.weights, step.b
    sigma = max(step.sigma, abs(b))  # as if ρ were ±1 where it is beyond, which keeps every row's variance positive
    errors = regressors.cross(regressors, weights * (sigma**2 - b**2 * step.delta))
    shift = b * step.inverse @ regressors.cross(design.block("selection", SELECTED), weights * step.delta)
    between = shift @ probit_covariance
    second = step.inverse @ errors @ step.inverse / copies + between @ shift.T
    return np.block([[probit_covariance, between.T], [between, second]])


def _out_of_range(rho: float, variance: Variance) -> FitWarning:
    rule = "" if variance.is_sandwich else " Standard errors take ρ as ±1 and σ as |λ|, which keeps variances positive."
    return FitWarning(
        code="rho_out_of_range",
        message=f"The two-step rho is {rho:.4g}, which no correlation can be; it is reported as computed.{rule} "
        "This points to a weak exclusion restriction or a misspecified model. Compare the family 'heckman'.",
    )
