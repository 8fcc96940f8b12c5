"""Running a job: whole, or as chunks of its replications."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from service.schemas.jobs import JobKind
from service.workers.tasks import Task


class Inputs(NamedTuple):
    """All that a job's result depends on."""

    kind: JobKind
    request: str
    table: str | None
    fit: bytes | None
    """The result, as JSON, of the fit that it starts from."""


@dataclass(frozen=True)
class RunWhole(Task[bytes]):
    """Answered with the result as JSON."""

    inputs: Inputs
    threads: int


class Layout(NamedTuple):
    groups: list[tuple[int, int]]
    """Runs of like replications, in order: how many there are, and how many rows each one fits."""
    record_size: int
    """The bytes that a replication yields."""


@dataclass(frozen=True)
class Plan(Task[Layout]):
    """Refuses work that cannot run, or that is past a limit."""

    inputs: Inputs


@dataclass(frozen=True)
class RunChunk(Task[tuple[bytes, float]]):
    """Answered with the records, and the seconds that they took."""

    inputs: Inputs
    first: int
    stop: int


@dataclass(frozen=True)
class Finish(Task[bytes]):
    """Answered with the result as JSON. A study also writes each fit's estimates to `estimates`."""

    inputs: Inputs
    records: Path
    estimates: Path
    seconds: float
    """How long the job has run."""
