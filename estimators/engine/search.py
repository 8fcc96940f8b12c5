"""The search for every peak that could be the highest."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from estimators.engine.design import Design
from estimators.engine.passes import Problem
from estimators.engine.peaks import Axis, Climber, Peak
from estimators.engine.profile import walk
from estimators.engine.subsample import subsample
from estimators.errors import FitError
from estimators.numerics.compiled import Floats

# A profile that has fallen this far below the best peak, and is still falling, is not followed further out.
HOPELESS = 20.0
# A subsample cannot tell apart the stops within this much of its best one.
_NOISE = 6.0


class Likelihood(Protocol):
    """What the search needs of a family."""

    @property
    def axes(self) -> Sequence[Axis]: ...

    @property
    def scan_rows(self) -> int: ...

    def problem(self, design: Design) -> Problem: ...

    def starts(self, design: Design) -> list[Floats]: ...


def conventional_peak(design: Design, likelihood: Likelihood) -> Peak:
    return _climber(design, likelihood).reach(likelihood.starts(design)[0])._replace(conventional=True)


def find_peaks(design: Design, likelihood: Likelihood) -> list[Peak]:
    """Large data are explored on a subsample, which grows until it shows where the peaks are."""
    size = max(likelihood.scan_rows, 40 * design.size)
    while design.rows > 2 * size:
        peaks = _peaks_from_subsample(design, likelihood, size)
        if any(peak.kind == "interior" for peak in peaks):
            return peaks
        size *= 4
    return _Exploration(design, likelihood).peaks


def _climber(design: Design, likelihood: Likelihood) -> Climber:
    return Climber(design, likelihood.problem(design), np.arange(design.size), likelihood.axes)


def _add(peaks: list[Peak], peak: Peak) -> None:
    for k, known in enumerate(peaks):
        if known.same_as(peak):
            higher = peak if peak.value > known.value + 1e-3 else known
            peaks[k] = higher._replace(conventional=known.conventional or peak.conventional)
            return
    peaks.append(peak)


def _peaks_from_subsample(design: Design, likelihood: Likelihood, size: int) -> list[Peak]:
    try:
        exploration = _Exploration(subsample(design, size), likelihood)
    except FitError:  # what is wrong with a subsample need not be wrong with the data
        return []
    if exploration.vague:
        return []
    climber = _climber(design, likelihood)
    peaks: list[Peak] = []
    for peak in exploration.peaks:
        if peak.kind == "interior" or (peak.kind == "boundary" and peak.value > exploration.best - np.sqrt(size)):
            _add(peaks, climber.reach(peak.theta)._replace(conventional=peak.conventional))
    if len(peaks) > 1 or (peaks and not peaks[0].conventional):
        # A subsample's two-step estimate may lead elsewhere than the whole sample's does.
        peaks = [peak._replace(conventional=False) for peak in peaks]
        _add(peaks, conventional_peak(design, likelihood))
    return peaks


class _Exploration:
    """Climbs from each start, then from each peak of the profile along each axis."""

    def __init__(self, design: Design, likelihood: Likelihood) -> None:
        self.climber = _climber(design, likelihood)
        self.peaks: list[Peak] = []
        self.vague = False
        starts = likelihood.starts(design)
        for k, start in enumerate(starts):
            _add(self.peaks, self.climber.reach(start)._replace(conventional=k == 0))
        for axis in self.climber.axes:
            if len(axis.stops):
                self._scan(axis, starts[0])

    @property
    def best(self) -> float:
        return max((peak.value for peak in self.peaks if peak.kind == "interior"), default=-np.inf)

    def _scan(self, axis: Axis, start: Floats) -> None:
        profile, held = self._profile(axis, start), self.climber.place(axis)
        best = self.best
        plausible = [theta[held] for theta, value, _ in profile if value > best - _NOISE]
        candidates = []
        for (left, low, rising), (right, high, falling) in zip(profile, profile[1:], strict=False):
            if _has_peak(right[held] - left[held], high - low, rising, falling):
                use_left = rising > 0 if rising * falling > 0 else low > high
                candidates.append(left if use_left else right)
        for (theta, value, slope), outward in ((profile[0], -1), (profile[-1], 1)):
            # The rise to a boundary dies away about exponentially, which bounds what is left of it.
            if slope * outward > 0 and value + 4 * abs(slope) > best:
                candidates.append(theta)
        for theta in candidates:
            _add(self.peaks, self.climber.reach(theta))
        self.vague |= bool(plausible) and max(plausible) - min(plausible) > 0.5 and len(self.peaks) == 1

    def _profile(self, axis: Axis, start: Floats) -> list[tuple[Floats, float, float]]:
        """The parameters, value and slope at each stop reached, ascending. A known peak's slope is NaN."""
        climber, held, best = self.climber, self.climber.place(axis), self.best
        point = next((peak.point for peak in self.peaks if peak.kind == "interior" and peak.value == best), None)
        slope = np.nan
        if point is None:
            theta = start.copy()
            climber.design.set_constant(theta, axis.equation, 0.5 * sum(axis.core))
            point = climber.ascend(theta, held).point
            slope = point.gradient[held]
        here, free = point.theta[held], climber.free[climber.free != held]
        below, above = axis.stops[axis.stops < here - 0.1][::-1].copy(), axis.stops[axis.stops > here + 0.1]
        floor = best - HOPELESS
        down = walk(climber.problem, point, held, free, below, int((below >= axis.core[0]).sum()), floor)
        up = walk(climber.problem, point, held, free, above, int((above <= axis.core[1]).sum()), floor)
        left, right = (
            list(zip(way.thetas, way.values.tolist(), way.slopes.tolist(), strict=True)) for way in (down, up)
        )
        return [*reversed(left), (point.theta, point.value, slope), *right]


def _has_peak(width: float, rise: float, left_slope: float, right_slope: float) -> bool:
    """Whether the cubic through two stops turns downward between them."""
    if left_slope > 0 >= right_slope:
        return True
    if not left_slope * right_slope > 0:
        return False
    # Its slope is a parabola with the given ends and mean, which crosses zero only if the mean is this small.
    a, b, mean = abs(left_slope), abs(right_slope), rise / width * (1 if left_slope > 0 else -1)
    return bool(3 * mean < a + b - (a * b) ** 0.5)
