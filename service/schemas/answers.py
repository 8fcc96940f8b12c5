"""Questions about finished fits, where the service adds to what the estimators take."""

from typing import Literal

from pydantic import Field

from estimators.answers import requests
from estimators.answers.results import Envelope, Sensitivity
from estimators.schema import Schema
from service.schemas.data import Data
from service.schemas.jobs import Job, JobRequest


class PredictionsQuestion(requests.PredictionRequest):
    """Quantities for each row."""

    data: Data | None = None
    """By default, the table that was fitted. Rows sent or fetched for this call are not stored."""


class ComparisonQuestion(Schema):
    fits: list[str] = Field(min_length=2, max_length=20)
    """Their ids."""


class TableQuestion(requests.TableOptions):
    fits: list[str] = Field(min_length=1, max_length=20)
    """Their ids, in the order of the columns."""


class EnvelopeQuestion(requests.EnvelopeRequest, JobRequest):
    """A band for the sorted residuals, from outcomes that are drawn from the fit and fitted again."""


class EnvelopeJob(Job):
    kind: Literal["envelope"]
    request: EnvelopeQuestion
    result: Envelope | None


class SensitivityQuestion(requests.SensitivityRequest, JobRequest):
    """An estimand with the strength of selection held at each of several values, and under other families."""


class SensitivityJob(Job):
    kind: Literal["sensitivity"]
    request: SensitivityQuestion
    result: Sensitivity | None
