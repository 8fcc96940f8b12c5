"""One of a study's models: what is recorded of each of its fits."""

import math
from contextlib import suppress

import numpy as np

from estimators.errors import FitError, suggestion
from estimators.estimate import Estimate, Terms
from estimators.estimation import Estimation
from estimators.families.base import LikelihoodFamily
from estimators.hypotheses import Lines, likelihood_tests, lines_of
from estimators.models import Inference
from estimators.numerics.compiled import Floats
from estimators.report import derived_values
from estimators.restrictions import Hypothesis, TestKind
from estimators.simulation.design import Candidate
from estimators.simulation.population import Population
from estimators.simulation.truth import true_values
from estimators.table import Table

STATUSES = "converged", "limit", "boundary", "failed"
CONVERGED, LIMIT, BOUNDARY, FAILED = range(4)
_HEAD = 2


class Trial:
    """A record is a status, whether there were several maxima, four numbers for each parameter, and the p-values."""

    def __init__(
        self, label: str, candidate: Candidate, hypotheses: dict[str, Hypothesis], population: Population, pilot: Table
    ) -> None:
        self.label, self._inference = label, candidate.inference or Inference()
        self._model = population.responses.read_by(candidate.model)
        estimation = Estimation.of(pilot, self._model, self._inference)
        family = estimation.family
        if isinstance(family, LikelihoodFamily):
            terms = Terms.of(estimation.design)
            derived = [natural.name for natural, _ in terms.defined(family.naturals)]
        else:
            terms = (estimate := estimation.estimate()).terms
            derived = list(derived_values(estimate, estimation.wald))
        self._coefficients, self._derived = terms.names, derived
        self.names = [*terms.names, *(("derived", name) for name in derived)]
        self.true_values = np.array(true_values(population.truth, candidate.model, self.names))
        labels = [f"{equation}:{term}" for equation, term in self.names]
        for equation, values in candidate.true_values.items():
            for term, value in values.items():
                if (name := f"{equation}:{term}") not in labels:
                    raise FitError("invalid_design", f"`true_values` has no '{name}'.{suggestion(name, labels)}")
                self.true_values[labels.index(name)] = value

        self.lines: dict[str, Lines] = {}
        self.untestable: dict[str, FitError] = {}
        for name, hypothesis in hypotheses.items():
            try:
                self.lines[name] = lines_of(hypothesis, family, terms.names, terms.estimable)
            except FitError as error:
                self.untestable[name] = error
        has_ratio = isinstance(family, LikelihoodFamily) and estimation.variance.has_likelihood
        self.kinds: tuple[TestKind, ...] = ("wald", "lr", "gradient") if has_ratio else ("wald",)
        self.width = _HEAD + 4 * len(self.names) + len(self.lines) * len(self.kinds)

    def parts(self, records: Floats) -> tuple[Floats, Floats]:
        """Views: estimate, error and interval by parameter; and the p-value by hypothesis and kind."""
        lead, middle = records.shape[:-1], _HEAD + 4 * len(self.names)
        tests = records[..., middle:].reshape(*lead, len(self.lines), len(self.kinds))
        return records[..., _HEAD:middle].reshape(*lead, len(self.names), 4), tests

    def is_true(self, hypothesis: str) -> bool | None:
        lines = self.lines[hypothesis]
        used = np.flatnonzero(lines.matrix.any(axis=0))
        gaps = lines.matrix[:, used] @ self.true_values[used] - lines.values
        return None if np.isnan(gaps).any() else bool(np.abs(gaps).max() < 1e-9)

    def fit(self, sample: Table, record: Floats) -> str | None:
        """Fill a record, and return why the fit failed, if it did."""
        record[:_HEAD] = FAILED, 0
        try:
            estimation = Estimation.of(sample, self._model, self._inference)
            estimate = estimation.estimate()
        except (FitError, np.linalg.LinAlgError) as error:
            return str(error)
        record[0] = BOUNDARY if estimate.is_boundary else LIMIT if estimate.best and estimate.best.ends else CONVERGED
        record[1] = sum(peak.kind == "maximum" for peak in estimate.peaks) > 1
        parameters, p_values = self.parts(record)
        wald, values = estimation.wald, estimate.coefficients
        errors = np.sqrt(estimate.reported_covariance.diagonal())
        rows = np.array([values, errors, values - wald.critical * errors, values + wald.critical * errors]).T
        if estimate.terms.names == self._coefficients:
            parameters[: len(rows)] = rows
            if self.lines and not estimate.is_boundary:
                self._test(estimation, estimate, p_values)
        else:
            self._place_by_name(estimate, rows, parameters)
        if self._derived:
            derived = derived_values(estimate, wald)
            parameters[len(self._coefficients) :] = [derived.get(name, [math.nan] * 4) for name in self._derived]
        return None

    def _place_by_name(self, estimate: Estimate, rows: Floats, parameters: Floats) -> None:
        """A sample lacks a level. If that was a baseline, its equation's other coefficients change their meaning."""
        found = estimate.terms.names
        changed = {equation for equation, _ in set(found) ^ set(self._coefficients)}
        for name, row in zip(found, rows, strict=True):
            if name[0] not in changed:
                parameters[self._coefficients.index(name)] = row

    def _test(self, estimation: Estimation, estimate: Estimate, p_values: Floats) -> None:
        for lines, found in zip(self.lines.values(), p_values, strict=True):
            found[0] = lines.wald(estimate.coefficients, estimate.reported_covariance, estimation.wald)[1]
            if len(found) > 1:
                with suppress(FitError, np.linalg.LinAlgError):  # it is counted by being left out of `n_tests`
                    found[1:] = [lines.tail(statistic) for statistic in likelihood_tests(estimation, estimate, lines)]
