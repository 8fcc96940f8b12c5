"""Covariances of the engine's parameters, from the information and the rows' scores.

With A the information, s a row's score, w its weight and N the number of observations:

    hessian   A⁻¹
    opg       (Σ w ss')⁻¹
    robust    A⁻¹ (Σ w² ss') A⁻¹ · N/(N − 1), with w in place of w² for frequency weights
    cluster   A⁻¹ (Σ SS') A⁻¹ · G/(G − 1), where S is the sum of ws over one of the G clusters
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from estimators.engine.design import Block, Design
from estimators.engine.kernel import FIRST
from estimators.engine.passes import Problem, row_terms
from estimators.engine.peaks import Peak
from estimators.errors import FitError
from estimators.models import CovarianceKind
from estimators.numerics.compiled import Floats, Integers


class Score(NamedTuple):
    """On one side, each row's score for some parameters: its row of `block`, times its `factor`."""

    parameters: slice
    block: Block
    factor: Floats


Scores = tuple[list[Score], list[Score]]


def likelihood_scores(design: Design, problem: Problem, theta: Floats) -> Scores:
    names = {layout.raw.start: name for name, layout in design.layouts.items()}
    scores: Scores = [], []
    for side, stratum in enumerate(problem.strata):
        slopes = row_terms(problem, stratum, theta, FIRST + np.arange(len(stratum.spans)))
        for (start, stop), slope in zip(stratum.spans, slopes, strict=True):
            if stop > start:
                name = names[start]
                scores[side].append(Score(design.layouts[name].parameters, design.block(name, side), slope))
    return scores


@dataclass(frozen=True)
class Variance:
    """How one fit's covariance is to be formed."""

    design: Design
    kind: CovarianceKind
    frequency: bool

    @property
    def copies(self) -> float:
        """How many observations a stored weight of 1 stands for. Sampling weights count for their ratios only."""
        return self.design.mean_weight if self.frequency else 1.0

    @property
    def is_sandwich(self) -> bool:
        return self.kind in ("robust", "cluster")

    @cached_property
    def clusters(self) -> tuple[list[Integers], int]:
        """Each side's rows' clusters, numbered from 0 without gaps, and how many there are."""
        sample = self.design.sample
        assert sample.clusters is not None
        codes = [sample.clusters[rows] for rows in (sample.unselected, sample.selected)]
        used = np.zeros(max(side.max() for side in codes) + 1, bool)
        used[codes[0]] = used[codes[1]] = True
        numbers = np.cumsum(used) - 1
        if numbers[-1] == 0:
            raise FitError("too_few_clusters", "All rows are in one cluster. Cluster covariance needs at least two.")
        return [numbers[side] for side in codes], int(numbers[-1]) + 1

    def of_peak(self, problem: Problem, peak: Peak) -> Floats:
        if self.kind == "hessian":
            return peak.inverse / self.copies
        scores = likelihood_scores(self.design, problem, peak.theta)
        if self.is_sandwich:
            return self.sandwich(peak.inverse, scores)
        values, vectors = np.linalg.eigh(peak.inverse)
        estimated = vectors[:, values > 1e-14 * values[-1]]
        products = estimated.T @ self._outer_products(scores, len(peak.theta), power=1) @ estimated
        if np.linalg.eigvalsh(products)[0] < 1e-11 * self.design.rows:
            raise FitError(
                "singular_covariance",
                "The outer product of the scores is singular, as when a term rests on a single row. "
                "Use covariance 'hessian' or 'robust'.",
            )
        return np.asarray(estimated @ np.linalg.solve(products, estimated.T) / self.copies)

    def sandwich(self, bread: Floats, scores: Scores) -> Floats:
        """`bread` is the inverse of minus the estimating equations' derivative."""
        if self.kind == "cluster":
            groups, count = self.clusters
            sums = np.zeros((len(bread), count))
            for side, side_groups in zip(scores, groups, strict=True):
                for parameters, block, factor in side:
                    sums[parameters] += block.group_sums(factor * block.side.weights, side_groups, count)
            meat = sums @ sums.T * (count / (count - 1))
        else:
            n = self.design.rows * self.copies
            meat = self._outer_products(scores, len(bread), power=1 if self.frequency else 2) * (
                n / (n - 1) / self.copies
            )
        return bread @ meat @ bread.T

    @staticmethod
    def _outer_products(scores: Scores, size: int, power: int) -> Floats:
        total = np.zeros((size, size))
        for side in scores:
            for j, left in enumerate(side):
                weighted = left.factor * left.block.side.weights**power
                for right in side[: j + 1]:
                    products = left.block.cross(right.block, weighted * right.factor)
                    total[left.parameters, right.parameters] += products
                    if right is not left:
                        total[right.parameters, left.parameters] += products.T
        return total
