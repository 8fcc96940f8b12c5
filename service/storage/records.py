"""Datasets and jobs in SQL, on one connection where each statement is its own transaction."""

import errno
import secrets
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

import sqlalchemy as sql
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from service.schemas import Dataset, JobKind, JobStatus
from service.settings import StartupError

# The version of the JSON documents in a record. Raise it when older ones would need converting as they are read.
FORMAT_VERSION = 1

_UNFINISHED = ("queued", "running")

metadata = sql.MetaData()
_datasets = sql.Table(
    "datasets",
    metadata,
    sql.Column("id", sql.Text, primary_key=True),
    sql.Column("format_version", sql.Integer, nullable=False),
    sql.Column("table_ref", sql.Text, nullable=False),
    sql.Column("document", sql.Text, nullable=False),
)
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
    sql.Column("table_ref", sql.Text, nullable=False),
    sql.Column("request", sql.Text, nullable=False),
    sql.Column("error", sql.Text),
    sql.Column("result", sql.LargeBinary),
)
_CHANGING = ("status", "progress", "attempts", "started_at", "finished_at", "error", "result")
_INSERT_JOB = _jobs.insert()
_UPDATE_JOB = _jobs.update().where(_jobs.c.id == sql.bindparam("job_id"))
_SELECT_JOB = _jobs.select().where(_jobs.c.id == sql.bindparam("job_id"))


def new_id(prefix: str) -> str:
    """Unguessable, and led by the time so that the index grows at its end."""
    return f"{prefix}_{time.time_ns() // 1_000_000:011x}{secrets.token_hex(10)}"


@dataclass(kw_only=True)
class JobRecord:
    """A row of `jobs`. Times are Unix seconds; `request`, `error` and `result` are JSON, passed on unparsed."""

    id: str
    format_version: int = FORMAT_VERSION
    kind: JobKind
    status: JobStatus = "queued"
    progress: float = 0
    attempts: int = 0
    time_limit: float | None
    created_at: float = field(default_factory=time.time)
    started_at: float | None = None
    finished_at: float | None = None
    table_ref: str
    request: str
    error: str | None = None
    result: bytes | None = None

    @property
    def has_ended(self) -> bool:
        return self.status not in _UNFINISHED


class Records:
    """Every write survives the death of the process; a synced one also survives a power cut."""

    def __init__(self, database: Path) -> None:
        url = sql.URL.create("sqlite", database=str(database))
        engine = sql.create_engine(
            url, isolation_level="AUTOCOMMIT", poolclass=sql.NullPool, paramstyle="named", hide_parameters=True
        )
        # A fit's answer waits for this statement, and binding it through Core each time would double its cost.
        self._update_job = str(_UPDATE_JOB.compile(engine, column_keys=list(_CHANGING)))
        sql.event.listen(engine, "handle_error", _name_a_full_disk)
        try:
            self._connection = engine.connect()
            self._connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            self._migrate()
        except sql.exc.DBAPIError as error:
            raise StartupError(f"cannot open {database}: {error.orig}.") from None
        except CommandError as error:
            raise StartupError(f"{database} was written by a newer version of selfit ({error}).") from None

    def close(self) -> None:
        self._connection.close()

    def check(self) -> None:
        """Raise unless the records can be read."""
        self._connection.execute(sql.select(_jobs.c.id).limit(1)).all()

    def add_dataset(self, dataset: Dataset, table: str) -> None:
        row = {"id": dataset.id, "format_version": FORMAT_VERSION, "table_ref": table}
        with self._synced():
            self._connection.execute(_datasets.insert(), row | {"document": dataset.model_dump_json()})

    def dataset(self, dataset_id: str) -> tuple[str, Dataset] | None:
        """The reference of the dataset's table, and the dataset."""
        row = self._connection.execute(_datasets.select().where(_datasets.c.id == dataset_id)).first()
        return None if row is None else (row.table_ref, Dataset.model_validate_json(row.document))

    def add_job(self, job: JobRecord) -> None:
        with self._synced():
            self._connection.execute(_INSERT_JOB, vars(job))

    def update_job(self, job: JobRecord, *, synced: bool) -> None:
        changes = {name: getattr(job, name) for name in _CHANGING} | {"job_id": job.id}
        with self._synced() if synced else nullcontext():
            self._connection.exec_driver_sql(self._update_job, changes)

    def job(self, job_id: str) -> JobRecord | None:
        row = self._connection.execute(_SELECT_JOB, {"job_id": job_id}).first()
        return None if row is None else JobRecord(**row._asdict())

    def unfinished_jobs(self) -> list[JobRecord]:
        query = _jobs.select().where(_jobs.c.status.in_(_UNFINISHED)).order_by(_jobs.c.created_at)
        return [JobRecord(**row._asdict()) for row in self._connection.execute(query)]

    def _migrate(self) -> None:
        config = Config(attributes={"connection": self._connection})
        config.set_main_option("script_location", "service.storage:migrations")
        with self._synced():
            # One transaction, so that a crash cannot leave half a schema. Closing the connection rolls it back.
            self._connection.exec_driver_sql("BEGIN")
            command.upgrade(config, "head")
            self._connection.exec_driver_sql("COMMIT")

    @contextmanager
    def _synced(self) -> Iterator[None]:
        self._connection.exec_driver_sql("PRAGMA synchronous = FULL")
        yield
        self._connection.exec_driver_sql("PRAGMA synchronous = NORMAL")


def _name_a_full_disk(context: sql.engine.ExceptionContext) -> None:
    if getattr(context.original_exception, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
        raise OSError(errno.ENOSPC, "the database's disk is full")
