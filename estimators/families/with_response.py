"""What the families share whose outcome's distribution is an option."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from estimators.engine.storage import SELECTED
from estimators.families.base import LikelihoodFamily, Moment, rows_of
from estimators.families.gaussian import gaussian_level
from estimators.families.parts.margins import Margin, add_by_row
from estimators.families.parts.responses import response_of
from estimators.models import ResponseModel
from estimators.numerics.compiled import Floats, Integers
from estimators.numerics.linear import Linear, Predictors
from estimators.sample import Rows, Sample

AnyResponseModel = TypeVar("AnyResponseModel", bound=ResponseModel)


class ResponseFamily(LikelihoodFamily[AnyResponseModel]):
    trials_rows: Rows = "selected"
    """Where a binomial's number of trials is needed."""

    def __init__(self, model: AnyResponseModel) -> None:
        super().__init__(model)
        self.response = response_of(model)
        self.outcome_has_units = model.response == "normal"

    def columns(self) -> dict[str, Rows]:
        return {self.model.trials: self.trials_rows} if isinstance(self.model.trials, str) else {}

    def responses(self, sample: Sample) -> tuple[list[Floats], list[Floats]]:
        columns = self.response.read(sample)
        # The trials are a kernel's second response, so on unselected rows they fill the first place too.
        return columns[1:] * 2 if self.trials_rows == "all" else [], columns

    def margin(self, predictors: Predictors) -> Margin:
        return self.response.margin(predictors)

    @property
    @abstractmethod
    def opposite(self) -> tuple[Sequence[str], Floats]:
        """The predictors to negate, and the constants, with which the selected rows' kernel is the unselected's."""

    def moment(self, predictors: Predictors, moment: Moment, among: Rows) -> Floats:
        if (linear := self.linear_moments(predictors, among)) is not None:
            return linear[moment].value
        whole = self.response.distribution(predictors)
        return np.asarray(whole.mean() if moment == "mean" else whole.var(), float)

    def linear_moments(self, predictors: Predictors, among: Rows) -> Mapping[Moment, Linear] | None:
        if among == "all":
            return None
        centre = self.moment(predictors, "mean", "all")
        chance, first, second = self.integrals(
            predictors, among, lambda rows, y: (1.0, y - centre[rows], (y - centre[rows]) ** 2)
        )
        shift = first / chance
        return {"mean": shift + Linear(centre, {}), "variance": second / chance - shift * shift}

    def level(self, predictors: Predictors, among: Rows) -> Floats:
        if self.model.response != "normal":
            return super().level(predictors, among)
        if among == "all":
            return gaussian_level(predictors, among)
        chance, level = self.integrals(predictors, among, lambda _, y: (1.0, np.exp(y)))
        return level.value / chance.value

    def integrals(
        self, predictors: Predictors, among: Rows, functions: Callable[[Integers, Floats], Sequence[Floats | float]]
    ) -> list[Linear]:
        """Functions of the outcome, summed against its chance together with being selected, or with not being."""
        negated, constants = ((), self.constants) if among == "selected" else self.opposite
        signs = {name: -1.0 if name in negated else 1.0 for name in predictors}
        at = {name: signs[name] * values for name, values in predictors.items()}
        names = [name for name in self.terms[SELECTED].predictors if name in predictors]
        nothing = np.empty(0)
        sums = np.zeros((len(functions(nothing.astype(int), nothing)), 1 + len(names), len(predictors["outcome"])))
        for rows, y, log_weights in self.margin(predictors).nodes():
            row = self.selected_row(rows_of(at, rows), y, constants)
            mass = np.nan_to_num(np.exp(row.value + log_weights))  # NaN only where a far tail has underflowed
            lines = [mass, *(np.where(mass > 0, signs[name] * mass * row.slopes[name], 0.0) for name in names)]
            for totals, function in zip(sums, functions(rows, y), strict=True):
                for total, line in zip(totals, lines, strict=True):
                    add_by_row(total, rows, function * line)
        return [Linear(totals[0], dict(zip(names, totals[1:], strict=True))) for totals in sums]
