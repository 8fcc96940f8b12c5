"""Spreads a job's replications over the workers, in chunks so short that other work gets its turn."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from typing import BinaryIO

from service.settings import Settings
from service.storage import table_files
from service.storage.data_directory import DataDirectory
from service.storage.job_records import JobRecord
from service.workers.pool import Pool
from service.workers.process import WorkerCrashedError
from service.workers.tasks import ResultT, Task
from service.workers.tasks.jobs import Finish, Inputs, Layout, Plan, RunChunk

_CHUNK_SECONDS = 0.15
_SHORTEST_SECONDS = 0.01
_LARGEST_CHUNK = 2**21
# A fit costs about as much as this many more rows would, whatever its size.
_OVERHEAD_ROWS = 1_000


@dataclass
class _Group:
    """Like replications, of which those from `next` to `stop` are still to be handed out."""

    next: int
    stop: int
    share: float
    """Each one's part of the whole job."""
    done: int = 0
    seconds: float = 0.0

    def take(self, workers: int, most: int) -> range:
        """Longer chunks as the pace becomes known, and shorter ones at the end, so that all workers stop together."""
        pace = self.done / self.seconds if self.done else 0.0
        fair = max((self.stop - self.next) / (2 * workers), _SHORTEST_SECONDS * pace)
        size = max(1, int(min(_CHUNK_SECONDS * pace, 8 * self.done, fair, most)))
        first, self.next = self.next, min(self.next + size, self.stop)
        return range(first, self.next)


class Chunks:
    def __init__(self, settings: Settings, directory: DataDirectory, pool: Pool) -> None:
        self._settings = settings
        self._directory = directory
        self._pool = pool

    async def run(self, job: JobRecord, inputs: Inputs) -> bytes:
        """The result. Meanwhile the job's progress rises."""
        started, layout = time.perf_counter(), await self._surviving_crashes(Plan(inputs), inputs)
        async with self._directory.scratch() as folder:
            records, estimates = folder / "records", folder / "estimates"
            with records.open("wb") as file:
                await self._fill(job, inputs, layout, file)
            finish = Finish(inputs, records, estimates, time.perf_counter() - started)
            result = await self._surviving_crashes(finish, inputs)
            if estimates.exists():
                table_files.adopt(estimates, table_files.table_path(self._directory.estimates, job.id))
        return result

    async def _fill(self, job: JobRecord, inputs: Inputs, layout: Layout, file: BinaryIO) -> None:
        whole = sum(size * (rows + _OVERHEAD_ROWS) for size, rows in layout.groups)
        stops = accumulate(size for size, _ in layout.groups)
        groups = [
            _Group(stop - size, stop, (rows + _OVERHEAD_ROWS) / whole)
            for (size, rows), stop in zip(layout.groups, stops, strict=True)
        ]

        async def work() -> None:
            for group in groups:
                while chunk := group.take(self._settings.workers, _LARGEST_CHUNK // layout.record_size):
                    content, seconds = await self._surviving_crashes(RunChunk(inputs, chunk.start, chunk.stop), inputs)
                    file.seek(chunk.start * layout.record_size)
                    file.write(content)
                    group.done, group.seconds = group.done + len(chunk), group.seconds + seconds
                    job.progress = min(job.progress + group.share * len(chunk), 1.0)

        try:
            async with asyncio.TaskGroup() as tasks:
                for _ in range(self._settings.workers):
                    tasks.create_task(work())
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None

    async def _surviving_crashes(self, task: Task[ResultT], inputs: Inputs) -> ResultT:
        for _ in range(self._settings.max_attempts - 1):
            with suppress(WorkerCrashedError):
                return await self._pool.run("chunks", task, inputs.table)
        return await self._pool.run("chunks", task, inputs.table)
