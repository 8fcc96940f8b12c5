"""What the families share whose outcome's distribution is an option."""

from typing import TypeVar

from estimators.families.base import LikelihoodFamily, Moments, Predictors
from estimators.families.parts.responses import response_of
from estimators.models import ResponseModel
from estimators.numerics.compiled import Floats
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

    def moments(self, predictors: Predictors) -> Moments:
        return self.response.moments(predictors, self.terms[1], self.constants)
