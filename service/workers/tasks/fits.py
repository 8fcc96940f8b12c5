"""Fitting."""

from dataclasses import dataclass

from service.workers.tasks import Task


@dataclass(frozen=True)
class RunFit(Task[bytes]):
    """Answered with the result as JSON."""

    request: str
    table: str
    threads: int
