"""Each job's request, state and result."""

import time
from contextlib import nullcontext
from dataclasses import dataclass, field

import sqlalchemy as sql

from service.schemas.jobs import JobKind, JobStatus
from service.storage.database import FORMAT_VERSION, Database, metadata

_UNFINISHED = ("queued", "running")

_jobs = sql.Table(
    "jobs",
    metadata,
    sql.Column("id", sql.Text, primary_key=True),
    sql.Column("format_version", sql.Integer, nullable=False),
    sql.Column("kind", sql.Text, nullable=False),
    sql.Column("status", sql.Text, nullable=False),
    sql.Column("progress", sql.Double, nullable=False),
    sql.Column("attempts", sql.Integer, nullable=False),
    sql.Column("time_limit", sql.Double),
    sql.Column("created_at", sql.Double, nullable=False),
    sql.Column("started_at", sql.Double),
    sql.Column("finished_at", sql.Double),
    sql.Column("in_chunks", sql.Boolean, nullable=False),
    sql.Column("table_ref", sql.Text),
    sql.Column("fit", sql.Text),
    sql.Column("request", sql.Text, nullable=False),
    sql.Column("error", sql.Text),
    sql.Column("result", sql.LargeBinary),
)
_CHANGING = ("status", "progress", "attempts", "started_at", "finished_at", "error", "result")
_INSERT_JOB = _jobs.insert()
_UPDATE_JOB = _jobs.update().where(_jobs.c.id == sql.bindparam("job_id"))
_SELECT_JOB = _jobs.select().where(_jobs.c.id == sql.bindparam("job_id"))


@dataclass(kw_only=True)
class JobRecord:
    """A row of `jobs`. Times are Unix seconds; `request`, `error` and `result` are JSON, passed on unparsed."""

    id: str
    format_version: int = FORMAT_VERSION
    kind: JobKind
    status: JobStatus = "queued"
    progress: float = 0
    attempts: int = 0
    time_limit: float | None = None
    created_at: float = field(default_factory=time.time)
    started_at: float | None = None
    finished_at: float | None = None
    in_chunks: bool = False
    table_ref: str | None = None
    fit: str | None = None
    request: str
    error: str | None = None
    result: bytes | None = None

    @property
    def has_ended(self) -> bool:
        return self.status not in _UNFINISHED

    @property
    def seconds_left(self) -> float | None:
        if self.status != "running" or self.started_at is None or self.progress == 0:
            return None
        return round((time.time() - self.started_at) * (1 / self.progress - 1), 2)


class JobRecords:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._connection = database.connection
        # A fit's answer waits for this statement, and binding it through Core each time would double its cost.
        self._update = str(_UPDATE_JOB.compile(self._connection, column_keys=list(_CHANGING)))

    def add(self, job: JobRecord) -> None:
        with self._database.synced():
            self._connection.execute(_INSERT_JOB, vars(job))

    def update(self, job: JobRecord, *, synced: bool) -> None:
        changes = {name: getattr(job, name) for name in _CHANGING} | {"job_id": job.id}
        with self._database.synced() if synced else nullcontext():
            self._connection.exec_driver_sql(self._update, changes)

    def get(self, job_id: str) -> JobRecord | None:
        row = self._connection.execute(_SELECT_JOB, {"job_id": job_id}).first()
        return None if row is None else JobRecord(**row._asdict())

    def unfinished(self) -> list[JobRecord]:
        query = _jobs.select().where(_jobs.c.status.in_(_UNFINISHED)).order_by(_jobs.c.created_at)
        return [JobRecord(**row._asdict()) for row in self._connection.execute(query)]
