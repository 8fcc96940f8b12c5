"""Taking data in."""

from dataclasses import dataclass
from pathlib import Path

from service.schemas.data import TableDescription
from service.validation import SchemaT
from service.workers.tasks import Task


@dataclass(frozen=True)
class StoredTable:
    reference: str
    description: TableDescription


@dataclass(frozen=True)
class StoreUpload(Task[StoredTable]):
    """`body` lies in a folder of its own, which the worker may write to."""

    body: Path
    content_type: str
    encoding: str | None


@dataclass(frozen=True)
class ReadRequest(Task[tuple[SchemaT, StoredTable | None]]):
    """Answered with the request less any inline rows in its `data`, and the table that holds those."""

    schema: type[SchemaT]
    body: Path
    """As for an upload."""
