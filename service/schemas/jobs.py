"""What every kind of job has in common."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from estimators.schema import Schema
from service.problems import Problem

JobKind = Literal["fit", "simulation", "envelope", "sensitivity"]
JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class JobRequest(Schema):
    time_limit: float | None = Field(default=None, gt=0)
    """The seconds that the job may run. Time in the queue does not count."""


class JobState(Schema):
    """Where a job stands."""

    id: str
    kind: JobKind
    status: JobStatus
    progress: float
    """The share of the work that is done, from 0 to 1."""
    seconds_left: float | None
    """An estimate, while a job of many replications runs."""
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    fit: str | None
    """The id of the fit that this job starts from, if any."""


class Job(JobState):
    """Each kind adds its `request` as it was understood, and its `result`, which is null unless it has succeeded."""

    error: Problem | None
    """Null unless the job has failed."""
