"""A fit, and the request for one."""

from pydantic import Field

from estimators.models import Inference, Model
from estimators.results import FitResult
from estimators.schema import Schema
from service.problems import Problem
from service.schemas.data import Data
from service.schemas.jobs import JobState


class FitRequest(Schema):
    """A model, and the data to fit it to."""

    data: Data = Field(examples=[{"example": "mroz"}])
    model: Model
    inference: Inference | None = None
    time_limit: float | None = Field(default=None, gt=0)
    """The seconds that the fit may run, if fewer than the server allows. Time in the queue does not count."""


class Fit(JobState):
    """A fit, as a job."""

    request: FitRequest
    """As it was understood, with its defaults filled in. Inline data appear as the dataset that now holds them."""
    result: FitResult | None
    """Null unless the job has succeeded."""
    error: Problem | None
    """Null unless the job has failed."""
