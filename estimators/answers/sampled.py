"""The error of a mean over rows that were themselves sampled, by linearisation.

A mean of q moves with the sample in two ways: through the coefficients, and through which rows there are. Each sampling
unit's part in both is added up before the variance between units is taken.
"""

import numpy as np

from estimators.answers.finished import Finished
from estimators.engine.covariance import Units
from estimators.estimate import Estimate
from estimators.numerics.compiled import Floats


class Sampling:
    def __init__(self, fit: Finished, estimate: Estimate) -> None:
        variance, sample = fit.estimation.variance, fit.sample
        count = variance.design.rows
        alone = np.split(np.arange(count), [len(sample.unselected)])
        self.units = variance.units or Units((alone[0], alone[1]), np.array([count]))
        self.unit_of_row = np.zeros(fit.table.n_rows, np.intp)
        self.unit_of_row[sample.unselected], self.unit_of_row[sample.selected] = self.units.of_rows
        bread, scores = estimate.equations()
        self._influence = estimate.terms.matrix @ bread @ self.units.sums(scores, len(bread))
        self._copies: Floats | float = 1.0
        if variance.units is None and variance.frequency:  # a row stands for several independent ones
            self._copies = np.concatenate([side.weights for side in variance.design.sides]) * variance.copies

    def variances(self, gradients: Floats, parts: Floats) -> Floats:
        """For each mean, from its gradient in the coefficients and from each unit's own part in it."""
        totals = parts + gradients[:, : len(self._influence)] @ self._influence
        return np.asarray((self.units.deviations(totals) ** 2 / self._copies).sum(axis=1))
