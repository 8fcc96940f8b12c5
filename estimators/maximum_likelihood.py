"""Choose among a likelihood's peaks, and say what a reader should know about the others."""

import math
from typing import Any

import numpy as np

from estimators.engine.covariance import Variance
from estimators.engine.design import Design
from estimators.engine.peaks import Peak
from estimators.engine.search import conventional_peak, find_peaks
from estimators.errors import FitError
from estimators.estimate import Estimate, Terms, finite, separation_warnings
from estimators.families.base import LikelihoodFamily
from estimators.numerics.compiled import Floats
from estimators.results import FitWarning, Maximum

_MISSPECIFIED = (
    "Rival maxima often mean a misspecified model: check the outcome's scale (a log, say), its variance and tails, "
    "and the exclusion restriction."
)


def maximise(family: LikelihoodFamily[Any], design: Design, variance: Variance) -> Estimate:
    local = family.model.search == "local"
    found = [conventional_peak(design, family)] if local else find_peaks(design, family)
    peaks = sorted((peak for peak in found if peak.kind != "failed"), key=lambda peak: -peak.value)
    terms = Terms.of(design)
    if not peaks:
        raise _not_converged(terms, found[0], local)
    best = next((peak for peak in peaks if peak.kind == "interior"), peaks[0])
    report = _PeakReport(family, design, terms)
    if best.kind == "interior":
        covariance = terms.covariance(variance.of_peak(family.problem(design), best))
        warnings = separation_warnings(terms, best.flat) + report.rival_warnings(best, peaks)
    else:
        covariance = np.full((len(terms.names), len(terms.names)), np.nan)
        warnings = [report.boundary_warning(best, local)]
    return Estimate(
        terms,
        report.coefficients(best),
        covariance,
        family.naturals,
        best.iterations,
        warnings,
        log_likelihood=best.value * design.mean_weight,
        maxima=[report.maximum(peak, peak is best) for peak in peaks],
    )


def _not_converged(terms: Terms, peak: Peak, local: bool) -> FitError:
    if not math.isfinite(peak.value):
        return FitError("not_converged", "The likelihood overflows at the starting point. Check any offset's scale.")
    # The direction in which the climb was least held back is the one it was lost along.
    loosest = np.linalg.eigh(peak.point.hessian)[1][:, -1]
    share = np.abs(terms.matrix @ loosest) / np.maximum(np.linalg.norm(terms.matrix, axis=1), 1e-300)
    advice = " Try search 'global'." if local else ""
    return FitError(
        "not_converged",
        f"No maximum was reached: the likelihood was still rising along {terms.describe(share > 0.5 * share.max())}. "
        f"That happens when a term rests on very few selected rows. Merge rare levels or simplify the model.{advice}",
    )


class _PeakReport:
    """Peaks in the user's terms."""

    def __init__(self, family: LikelihoodFamily[Any], design: Design, terms: Terms) -> None:
        self.design, self.terms, self.axes = design, terms, family.axes
        self.all_naturals, self.naturals = family.naturals, terms.defined(family.naturals)

    def coefficients(self, peak: Peak) -> Floats:
        values = self.terms.coefficients(peak.theta, peak.flat)
        if peak.ran_off is not None:
            equation, sign = peak.ran_off
            values[[name == equation for name, _ in self.terms.names]] = np.nan
            if equation in self.terms.constants:
                values[self.terms.constants[equation]] = sign * math.inf
        return values

    def maximum(self, peak: Peak, reported: bool) -> Maximum:
        values = self.coefficients(peak).tolist()
        return Maximum(
            log_likelihood=peak.value * self.design.mean_weight,
            reported=reported,
            conventional=peak.conventional,
            boundary=peak.kind == "boundary",
            derived={natural.name: finite(natural.value(*(values[k] for k in at))) for natural, at in self.naturals},
        )

    def _position(self, peak: Peak) -> str:
        """Such as "rho = 0.993"."""
        parts = []
        for natural in self.all_naturals:
            equation = natural.equations[0]
            if len(natural.equations) > 1 or all(axis.equation != equation for axis in self.axes):
                continue
            constant = equation in self.terms.constants
            if peak.ran_off is not None and peak.ran_off[0] == equation:
                limit = natural.value(peak.ran_off[1] * math.inf)
                parts.append(f"{natural.name} = {limit:g}{'' if constant else ' on some rows'}")
            else:
                typical = natural.value(float(np.median(self.design.predictor(peak.theta, equation))))
                parts.append(f"{'' if constant else 'median '}{natural.name} = {typical:.4g}")
        return ", ".join(parts)

    def _describe(self, peak: Peak) -> str:
        return f"log-likelihood {peak.value * self.design.mean_weight:.3f} at {self._position(peak)}"

    def boundary_warning(self, peak: Peak, local: bool) -> FitWarning:
        scope = "From the conventional start the likelihood" if local else "The likelihood has no interior maximum: it"
        advice = "Try search 'global', add" if local else "Add"
        return FitWarning(
            code="boundary",
            message=f"{scope} rises all the way to the boundary {self._position(peak)}. The estimates are their limits "
            f"there, where no standard error is valid. {advice} an exclusion restriction, simplify the model, or use "
            "a two-step family.",
        )

    def rival_warnings(self, best: Peak, peaks: list[Peak]) -> list[FitWarning]:
        warnings = []
        conventional = next((peak for peak in peaks if peak.conventional), None)
        rivals = [peak for peak in peaks if peak.kind == "interior" and peak is not best]
        if conventional is not None and conventional is not best:
            message = (
                f"The highest interior maximum is reported: {self._describe(best)}. The conventional start leads to "
                f"{'a lower maximum' if conventional.kind == 'interior' else 'a boundary'}: "
                f"{self._describe(conventional)}. That is the one other software prints; to get it, set search to 'local'."
            )
            warnings.append(FitWarning(code="multiple_maxima", message=f"{message} {_MISSPECIFIED}"))
        elif rivals:
            message = (
                f"The highest interior maximum is reported: {self._describe(best)}. "
                f"There is a lower one: {self._describe(rivals[0])}."
            )
            warnings.append(FitWarning(code="multiple_maxima", message=f"{message} {_MISSPECIFIED}"))
        if peaks[0] is not best:
            message = (
                f"The likelihood is higher at a boundary, {self._describe(peaks[0])}, than at the interior maximum "
                f"reported, {self._describe(best)}. That is common in small samples, and means that the data say little "
                "about the dependence. Add an exclusion restriction or more rows."
            )
            warnings.append(FitWarning(code="boundary", message=message))
        return warnings
