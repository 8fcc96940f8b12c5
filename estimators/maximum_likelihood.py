"""Fit a likelihood family: search, choose the peak to report, and form its covariance."""

import math
from typing import Any

import numpy as np

from estimators.engine.covariance import Variance
from estimators.engine.design import Design
from estimators.engine.interval import Profiler
from estimators.engine.peaks import Peak
from estimators.engine.search import climber_of, conventional_peak, find_peaks
from estimators.errors import FitError
from estimators.estimate import Estimate, Terms, separation_warnings
from estimators.families.base import LikelihoodFamily
from estimators.peak_report import PeakReport
from estimators.profile_report import report_profile


def maximise(family: LikelihoodFamily[Any], design: Design, variance: Variance, level: float) -> Estimate:
    local = family.model.search == "local"
    found = [conventional_peak(design, family)] if local else find_peaks(design, family)
    peaks = sorted((peak for peak in found if peak.kind != "failed"), key=lambda peak: -peak.value)
    terms = Terms.of(design)
    if not peaks:
        raise _not_converged(design, terms, found[0], local)
    best = next((peak for peak in peaks if peak.kind == "maximum"), peaks[0])
    report = PeakReport(family, design, terms)
    if best.kind == "maximum":
        covariance = terms.covariance(variance.of_peak(family.problem(design), best))
        warnings = [*separation_warnings(terms, best.flat), *report.limit_warnings(best), *report.rivals(best, peaks)]
        if best.ends:
            held = report.at_ends(best)
            covariance[held] = covariance[:, held] = np.nan
    else:
        covariance = np.full((len(terms.names), len(terms.names)), np.nan)
        warnings = [report.boundary_warning(best, local)]
    profile = None
    if family.profiled is not None:
        profiler = Profiler(climber_of(design, family), family.profiled, best, peaks)
        profile, unbounded = report_profile(profiler, variance, level)
        warnings += unbounded
    return Estimate(
        terms,
        report.coefficients(best),
        covariance,
        family.naturals,
        best.iterations,
        warnings,
        log_likelihood=best.value * design.mean_weight,
        maxima=[report.maximum(peak, peak is best) for peak in peaks],
        profile=profile,
    )


def _not_converged(design: Design, terms: Terms, peak: Peak, local: bool) -> FitError:
    if not math.isfinite(peak.value):
        return FitError(
            "not_converged",
            "The likelihood cannot be computed at the starting point. Check the scale of the outcome and any offset.",
        )
    travel = np.abs(terms.matrix @ peak.flat[:, 0]) / np.maximum(np.linalg.norm(terms.matrix, axis=1), 1e-300)
    # The equation to blame is the one in which some row's predictor went furthest.
    start = peak.theta - peak.flat[:, 0]
    moves = {
        name: np.abs(design.predictor(peak.theta, name) - design.predictor(start, name)).max() / layout.unit
        for name, layout in design.layouts.items()
    }
    travel *= [equation == max(moves, key=moves.__getitem__) for equation, _ in terms.names]
    advice = " Try search 'global'." if local else ""
    return FitError(
        "not_converged",
        f"No maximum was reached: the likelihood kept rising along {terms.describe(travel >= 0.5 * travel.max())}. "
        f"That happens when a term rests on very few selected rows. Merge rare levels or simplify the model.{advice}",
    )
