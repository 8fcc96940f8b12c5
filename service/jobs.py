"""The life of a job: recorded, run on a worker, tried again after a crash, and ended exactly once."""

import asyncio
import logging
import time
from dataclasses import dataclass, field

from service.chunks import Chunks
from service.problems import ProblemError, out_of_time, unexpected
from service.schemas.jobs import JobKind, JobRequest, JobStatus
from service.settings import Settings
from service.storage.database import new_id
from service.storage.job_records import JobRecord, JobRecords
from service.workers.pool import Pool
from service.workers.process import WorkerCrashedError
from service.workers.tasks.answers import StoredFit
from service.workers.tasks.jobs import Inputs, RunWhole

# Every worker holds the design of each of these, so further ones stay queued.
_CHUNKED_AT_ONCE = 8

log = logging.getLogger("selfit")


@dataclass
class _Unfinished:
    runner: asyncio.Task[None]
    record: JobRecord
    waiters: set[asyncio.Future[None]] = field(default_factory=set)


class Jobs:
    def __init__(self, settings: Settings, records: JobRecords, pool: Pool, chunks: Chunks) -> None:
        self._settings = settings
        self._records = records
        self._pool = pool
        self._chunks = chunks
        self._chunked = asyncio.Semaphore(_CHUNKED_AT_ONCE)
        self._unfinished: dict[str, _Unfinished] = {}
        self._unrecorded: set[str] = set()
        self._suspended = False

    async def submit(
        self, kind: JobKind, request: JobRequest, table: str | None, fit: str | None = None, *, in_chunks: bool = False
    ) -> JobRecord:
        """Start a job, and return once it is on disk."""
        job = JobRecord(
            id=new_id(kind),
            kind=kind,
            request=request.model_dump_json(),
            time_limit=request.time_limit,
            in_chunks=in_chunks,
            table_ref=table,
            fit=fit,
        )
        self._unrecorded.add(job.id)
        try:
            self._start(job)
            await asyncio.sleep(0)  # An idle worker gets the job first, and computes while the disk syncs.
            self._records.add(job)
        except BaseException:
            self._withdraw(job)
            raise
        finally:
            self._unrecorded.remove(job.id)
        return job

    def get(self, job_id: str, kind: JobKind | None = None) -> JobRecord:
        job = self._unfinished[job_id].record if job_id in self._unfinished else self._records.get(job_id)
        if job is None or kind not in (None, job.kind):
            raise ProblemError("job_not_found", f"There is no {kind or 'job'} with the id {job_id!r}.")
        return job

    def result_of(self, job: JobRecord) -> bytes:
        if job.result is None:
            raise ProblemError(
                "job_not_succeeded", f"The {job.kind} {job.id} has no result: its status is {job.status}."
            )
        return job.result

    def stored_fit(self, fit_id: str) -> StoredFit:
        job = self.get(fit_id, "fit")
        assert job.table_ref is not None
        return StoredFit(self.result_of(job), job.table_ref)

    def is_under_way(self, job: JobRecord) -> bool:
        """False once it has ended, or the server is stopping."""
        return not job.has_ended and job.id in self._unfinished

    async def wait(self, job: JobRecord, seconds: float) -> None:
        """Return when the job has ended, the time is up or the server is stopping."""
        if seconds == 0 or not self.is_under_way(job):
            return
        loop = asyncio.get_running_loop()
        waiter: asyncio.Future[None] = loop.create_future()
        waiters = self._unfinished[job.id].waiters
        waiters.add(waiter)
        timer = loop.call_later(seconds, _wake, waiter)
        try:
            await waiter
        finally:
            timer.cancel()
            waiters.discard(waiter)

    def cancel(self, job_id: str) -> JobRecord:
        """Stop a job. One that has already ended stays as it is."""
        job = self.get(job_id)
        if not job.has_ended:
            self._withdraw(job)
            self._end(job, "cancelled")
        return job

    def resume(self) -> None:
        """Take up the jobs that an earlier server left unfinished."""
        for job in self._records.unfinished():
            if job.attempts >= self._settings.max_attempts:
                detail = f"The server went down during this job, which was started {job.attempts} times in all."
                self._fail(job, ProblemError("interrupted", detail))
            else:
                self._requeue(job)
                self._start(job)

    async def suspend(self) -> None:
        """Stop all work, and leave it queued for the next server."""
        self._suspended = True
        entries = list(self._unfinished.values())
        for entry in entries:
            self._withdraw(entry.record)
            if entry.record.status == "running":
                entry.record.attempts -= 1  # An orderly stop is not the job's fault.
                self._requeue(entry.record)
        await asyncio.gather(*(entry.runner for entry in entries), return_exceptions=True)

    def _start(self, job: JobRecord) -> None:
        if not self._suspended:
            self._unfinished[job.id] = _Unfinished(asyncio.create_task(self._run(job)), job)

    async def _run(self, job: JobRecord) -> None:
        try:
            inputs = Inputs(job.kind, job.request, job.table_ref, self.stored_fit(job.fit).result if job.fit else None)
            job.result = await (self._run_in_chunks if job.in_chunks else self._run_whole)(job, inputs)
        except ProblemError as error:
            self._fail(job, error)
        except Exception as error:
            log.exception("Job %s failed", job.id)
            self._fail(job, unexpected(error))
        else:
            job.progress, job.status, job.finished_at = 1, "succeeded", time.time()
            # Those who wait are answered first. A crash before the record only makes the job run again.
            _wake(*self._unfinished[job.id].waiters)
            asyncio.get_running_loop().call_soon(self._record_end, job)

    async def _run_whole(self, job: JobRecord, inputs: Inputs) -> bytes:
        time_limit = min(job.time_limit or self._settings.time_limit, self._settings.time_limit)
        while True:
            try:
                async with self._pool.lease("jobs", job.table_ref) as worker:
                    self._begin(job)
                    return await worker.run(RunWhole(inputs, self._pool.free_cores), time_limit)
            except WorkerCrashedError:
                if job.attempts >= self._settings.max_attempts:
                    raise
                self._requeue(job)

    async def _run_in_chunks(self, job: JobRecord, inputs: Inputs) -> bytes:
        """The server's time limit is for each chunk: a study's size has a limit of its own."""
        async with self._chunked:
            await self._pool.wait_until_ready()
            self._begin(job)
            try:
                async with asyncio.timeout(job.time_limit):
                    return await self._chunks.run(job, inputs)
            except TimeoutError:
                raise out_of_time(job.time_limit or 0) from None

    def _begin(self, job: JobRecord) -> None:
        job.status, job.started_at = "running", time.time()
        job.attempts += 1
        self._save(job)

    def _requeue(self, job: JobRecord) -> None:
        if job.status != "queued":
            job.status, job.started_at, job.progress = "queued", None, 0
            self._save(job)

    def _fail(self, job: JobRecord, error: ProblemError) -> None:
        job.error = error.problem.model_dump_json()
        self._end(job, "failed")

    def _end(self, job: JobRecord, status: JobStatus) -> None:
        job.status, job.finished_at = status, time.time()
        self._record_end(job)

    def _record_end(self, job: JobRecord) -> None:
        entry = self._unfinished.get(job.id)
        try:
            self._save(job)
        except Exception:
            # It stays in memory, so that its end can still be read; the next server will run it again.
            log.exception("The end of job %s could not be recorded", job.id)
            if entry is None:
                raise
        else:
            self._unfinished.pop(job.id, None)
        if entry is not None:
            _wake(*entry.waiters)

    def _withdraw(self, job: JobRecord) -> None:
        """Stop working on a job. Cancelling its runner kills the worker, if it has one."""
        if entry := self._unfinished.pop(job.id, None):
            entry.runner.cancel()
            _wake(*entry.waiters)

    def _save(self, job: JobRecord) -> None:
        if job.id not in self._unrecorded:
            # Whatever else a power cut loses is done again on restart, but a cancel would be forgotten.
            self._records.update(job, synced=job.status == "cancelled")


def _wake(*waiters: asyncio.Future[None]) -> None:
    for waiter in waiters:
        if not waiter.done():
            waiter.set_result(None)
