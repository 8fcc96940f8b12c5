"""What every kind of job has in common."""

from datetime import datetime
from typing import Literal

from estimators.schema import Schema

JobKind = Literal["fit"]
JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]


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
