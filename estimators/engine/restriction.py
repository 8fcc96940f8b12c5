"""Linear restrictions on the parameters, met by making some of them follow from the others."""

from typing import NamedTuple

import numpy as np

from estimators.engine.passes import Problem
from estimators.numerics.compiled import Floats, Integers


class Restriction(NamedTuple):
    """θ = matrix·θ + shift, in which only the `free` entries are read."""

    free: Integers
    matrix: Floats
    shift: Floats

    @classmethod
    def of(cls, lines: Floats, values: Floats) -> "Restriction":
        """lines·θ = values, for independent lines."""
        size = lines.shape[1]
        reduced, bound = np.column_stack([lines, values]), []
        for k, line in enumerate(reduced):
            # The last parameter that will do, which leaves an equation's mean free for the search to scan.
            sizes = np.abs(line[:-1])
            bound.append(np.flatnonzero(sizes >= 0.1 * sizes.max())[-1])
            line /= line[bound[-1]]
            others = np.arange(len(reduced)) != k
            reduced[others] -= reduced[others, bound[-1], None] * line
        matrix, shift = np.eye(size), np.zeros(size)
        matrix[bound] -= reduced[:, :-1]
        shift[bound] = reduced[:, -1]
        return cls(np.setdiff1d(np.arange(size), bound), matrix, shift)

    def applied_to(self, problem: Problem) -> Problem:
        return problem._replace(basis=problem.basis @ self.matrix, origin=problem.origin + problem.basis @ self.shift)

    def completed(self, theta: Floats) -> Floats:
        return self.matrix @ theta + self.shift

    def nearest(self, theta: Floats) -> Floats:
        """The point that meets the restriction with the least change in the predictors."""
        span = self.matrix[:, self.free]
        return np.asarray(span @ np.linalg.solve(span.T @ span, span.T @ (theta - self.shift)) + self.shift)
