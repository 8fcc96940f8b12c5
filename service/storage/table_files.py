"""The folder of tables. Only the server changes it, so an upload and a deletion of equal rows cannot cross."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from service.workers.tasks import EXAMPLE_PREFIX


def table_path(folder: Path, reference: str) -> Path:
    return folder / f"{reference}.parquet"


def is_deleted(folder: Path, reference: str) -> bool:
    return not (reference.startswith(EXAMPLE_PREFIX) or table_path(folder, reference).exists())


def adopt(draft: Path, path: Path) -> None:
    with _freed_elsewhere(path):
        draft.replace(path)
    sync(path.parent)


def remove(path: Path) -> None:
    with _freed_elsewhere(path):
        path.unlink(missing_ok=True)
    sync(path.parent)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _freed_elsewhere(path: Path) -> Iterator[None]:
    """Freeing a large file's blocks is slow. That happens on its last close, which is left to a thread."""
    descriptor = os.open(path, os.O_RDONLY) if path.exists() else None
    try:
        yield
    finally:
        if descriptor is not None:
            asyncio.get_running_loop().run_in_executor(None, os.close, descriptor)
