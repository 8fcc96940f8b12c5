"""Climb from a start, and say what was reached: an interior maximum, a boundary, or neither."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from estimators.engine.design import Design
from estimators.engine.newton import CONVERGED, FLAT, TOLERANCE, Ascent, climb, invert_information
from estimators.engine.passes import Point, Problem
from estimators.numerics.compiled import Floats, Integers

_NUDGE = 0.02
_MAX_RESTARTS = 4


class Axis(NamedTuple):
    """An equation along which the likelihood may have several peaks, or run off. Values are its mean predictor's."""

    equation: str
    stops: Floats
    """Where the profile is looked at, ascending."""
    core: tuple[float, float]
    """The stops that are visited however low the profile has fallen."""
    edges: tuple[float, float]
    """A climb that goes past these has run off."""
    far: tuple[float, float]
    """So has one that finds no maximum while some row's predictor is past these."""


class Peak(NamedTuple):
    """Where a climb ended."""

    kind: Literal["interior", "boundary", "failed"]
    theta: Floats
    value: float
    iterations: int
    point: Point
    """The last one evaluated, a negligible step before `theta`."""
    inverse: Floats
    """The inverse of the information, over the directions that are neither held nor flat."""
    flat: Floats
    """Directions, in columns, about which the data say nothing: what a separated term runs off along."""
    ran_off: tuple[str, int] | None = None
    """The equation that reached a boundary, and the sign of its way there."""
    conventional: bool = False

    def same_as(self, other: "Peak") -> bool:
        if self.kind != other.kind or self.ran_off != other.ran_off:
            return False
        gap = self.theta - other.theta
        return self.kind != "interior" or (
            abs(self.value - other.value) < 1e-3 and -gap @ self.point.hessian @ gap < 0.01
        )


class Climber:
    """Climbs one likelihood, over the `free` parameters."""

    def __init__(self, design: Design, problem: Problem, free: Integers, axes: Sequence[Axis] = ()) -> None:
        self.design, self.problem, self.free = design, problem, free
        self.axes = [axis for axis in axes if design.layouts[axis.equation].to_terms.size]
        self.edges = np.full((2, design.size), np.inf)
        self.edges[0] = -np.inf
        for axis in self.axes:
            parameters, widest = design.layouts[axis.equation].parameters, max(-axis.edges[0], axis.edges[1])
            self.edges[0, parameters], self.edges[1, parameters] = -widest, widest
            if design.layouts[axis.equation].has_intercept:
                self.edges[:, parameters.start] = axis.edges

    def place(self, axis: Axis) -> int:
        """The parameter that a profile along this axis holds."""
        return int(self.design.layouts[axis.equation].parameters.start)

    def ascend(self, theta: Floats, free: Integers, tolerance: float = TOLERANCE) -> Ascent:
        return climb(self.problem, theta, free, self.edges, tolerance)

    def reach(self, theta: Floats) -> Peak:
        iterations = 0
        for _ in range(_MAX_RESTARTS):
            ascent = self.ascend(theta, self.free)
            iterations += ascent.iterations
            peak = self._judge(ascent, iterations)
            higher = self._higher_neighbour(peak) if peak.kind == "interior" else None
            if higher is None:
                return peak
            theta = higher
        return peak._replace(kind="failed")

    def _judge(self, ascent: Ascent, iterations: int) -> Peak:
        point, rows = ascent.point, float(self.design.rows)
        inverse, regular = invert_information(point.hessian, self.free, rows)
        flat = inverse[:, :0]
        if ascent.status != CONVERGED:
            peak = Peak("failed", point.theta, point.value, iterations, point, inverse, flat)
        else:
            if not regular:
                inverse, flat = _split_flat(point.hessian, self.free, rows)
            value = point.value + 0.5 * float(point.gradient @ ascent.step)
            peak = Peak("interior", point.theta + ascent.step, value, iterations, point, inverse, flat)
        for axis in self.axes:
            undecided = flat.size > 0 and np.abs(flat[self.design.layouts[axis.equation].parameters]).max() > 0.01
            if np.isfinite(peak.value) and (peak.kind == "failed" or undecided):
                predictor = self.design.predictor(peak.theta, axis.equation)
                below, above = axis.far[0] - predictor.min(), predictor.max() - axis.far[1]
                if max(below, above) > 0:
                    return peak._replace(kind="boundary", ran_off=(axis.equation, 1 if above > below else -1))
        return peak

    def _higher_neighbour(self, peak: Peak) -> Floats | None:
        """Newton also comes to rest where a profile only pauses, so a weakly curved one must fall on both sides."""
        for axis in self.axes:
            held = self.place(axis)
            weak = peak.inverse[held, held] > max(0.01, 1e3 / self.design.rows)
            if weak or (peak.flat.size and np.abs(peak.flat[held]).max() > 0.01):
                for nudge in (_NUDGE, -_NUDGE):
                    theta = peak.theta.copy()
                    theta[held] += nudge
                    neighbour = self.ascend(theta, self.free[self.free != held]).point
                    if neighbour.value > peak.value + 1e-10 * self.design.rows:
                        return neighbour.theta
        return None


def _split_flat(hessian: Floats, free: Integers, rows: float) -> tuple[Floats, Floats]:
    values, part = np.linalg.eigh(-hessian[np.ix_(free, free)])
    vectors = np.zeros((len(hessian), len(free)))
    vectors[free] = part
    curved = values > FLAT * rows
    return vectors[:, curved] / values[curved] @ vectors[:, curved].T, vectors[:, ~curved]
