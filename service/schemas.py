"""The documents that the service takes and gives, beside the estimators' own."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from estimators.models import Inference, Model
from estimators.results import FitResult
from estimators.schema import Schema
from service.problems import Problem

Cell = bool | int | float | str | None
ColumnType = Literal["integer", "number", "boolean", "text"]
JobKind = Literal["fit"]
JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class NoQuery(Schema):
    """The query of a call that takes none."""


class WaitQuery(Schema):
    wait: float = Field(default=0, ge=0, le=86_400)
    """Hold the answer until the job ends, for at most this many seconds."""


class UploadQuery(Schema):
    encoding: str | None = None
    """The file's character encoding. UTF-8, UTF-16 and Windows-1252 are recognised without it."""


class Health(Schema):
    status: Literal["alive", "ready"]


class Column(Schema):
    name: str
    type: ColumnType
    n_missing: int


class DataWarning(Schema):
    """Something about how the data were read that may not be what was meant."""

    code: str
    column: str | None = None
    message: str


class TableDescription(Schema):
    n_rows: int
    columns: list[Column]
    warnings: list[DataWarning]


class Dataset(TableDescription):
    """A stored table."""

    id: str
    created_at: datetime


class Data(Schema):
    """The rows to use. Give exactly one of these fields."""

    dataset: str | None = None
    """The id of a stored dataset."""
    columns: dict[str, Annotated[list[Cell], Field(fail_fast=True)]] | None = None
    """Each column's values, with null for a missing one."""
    records: Annotated[list[dict[str, Cell]], Field(fail_fast=True)] | None = None
    """An object for each row. A name that a row lacks is missing there."""
    example: Literal["mroz"] | None = None
    """A bundled dataset."""
    url: str | None = None
    """Refused: the service fetches nothing."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        given = [name for name, value in vars(self).items() if value is not None]
        if len(given) != 1:
            found = " and ".join(given) or "none"
            raise ValueError(f"give exactly one of dataset, columns, records and example, not {found}")
        return self

    @property
    def is_inline(self) -> bool:
        return self.columns is not None or self.records is not None


class FitRequest(Schema):
    """A model, and the data to fit it to."""

    data: Data = Field(examples=[{"example": "mroz"}])
    model: Model
    inference: Inference | None = None
    time_limit: float | None = Field(default=None, gt=0)
    """The seconds that the fit may run, if fewer than the server allows. Time in the queue does not count."""


class JobState(Schema):
    """What every kind of job reports."""

    id: str
    kind: JobKind
    status: JobStatus
    progress: float
    """The share of the work that is done, from 0 to 1."""
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class Fit(JobState):
    """A fit, as a job."""

    request: FitRequest
    """As it was understood, with its defaults filled in. Inline data appear as the dataset that now holds them."""
    result: FitResult | None
    """Null unless the job has succeeded."""
    error: Problem | None
    """Null unless the job has failed."""
