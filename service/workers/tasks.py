"""What the server and a worker say to each other. Pickles travel only on their private socket."""

import pickle
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from service.schemas import FitRequest, TableDescription

ResultT = TypeVar("ResultT")

# A table's reference is the hash of its file, or this prefix and the name of a bundled example.
EXAMPLE_PREFIX = "example:"
# The most JSON that the event loop parses or forwards itself: about a millisecond's work.
SMALL_JSON_SIZE = 64 * 1024
FRAME_LENGTH = struct.Struct("!Q")


def frame(message: object) -> bytes:
    payload = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return FRAME_LENGTH.pack(len(payload)) + payload


class Task(Generic[ResultT]):
    """Work for a worker, which answers with a `ResultT` or a `ProblemError`, and the tables that it now holds."""


@dataclass(frozen=True)
class StoredTable:
    reference: str
    description: TableDescription


@dataclass(frozen=True)
class RunFit(Task[bytes]):
    """Answered with the result as JSON."""

    request: str
    table: str
    threads: int


@dataclass(frozen=True)
class StoreUpload(Task[StoredTable]):
    """`body` lies in a folder of its own, which the worker may write to."""

    body: Path
    content_type: str
    encoding: str | None


@dataclass(frozen=True)
class ReadFitRequest(Task[tuple[FitRequest, StoredTable | None]]):
    """Answered with the request less any inline rows, and the table that holds those. `body` is as above."""

    body: Path
