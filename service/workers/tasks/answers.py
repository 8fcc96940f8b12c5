"""Questions about finished fits that are answered at once."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from estimators.schema import Schema
from service.schemas.answers import PredictionsQuestion
from service.workers.tasks import Task

# A long answer is left in a file, so that the server never holds it.
Answer = bytes | Path


class StoredFit(NamedTuple):
    result: bytes
    table: str


@dataclass(frozen=True)
class Ask(Task[Answer]):
    question: Schema
    fits: list[StoredFit]
    threads: int


@dataclass(frozen=True)
class Predict(Task[Answer]):
    question: PredictionsQuestion | Path
    """Or a file that holds it, with its rows."""
    fit: StoredFit
    rows: str | Path | None
    """A table's reference or a fetched file, unless the question has the rows."""
