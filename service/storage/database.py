"""The SQL database of datasets and jobs, on one connection where each statement is its own transaction."""

import errno
import secrets
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sql
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from service.settings import StartupError

# The version of the JSON documents in a record. Raise it when older ones would need converting as they are read.
FORMAT_VERSION = 1


metadata = sql.MetaData()


def new_id(prefix: str) -> str:
    """Unguessable, and led by the time so that the index grows at its end."""
    return f"{prefix}_{time.time_ns() // 1_000_000:011x}{secrets.token_hex(10)}"


class Database:
    """Every write survives the death of the process; a synced one also survives a power cut."""

    def __init__(self, database: Path) -> None:
        url = sql.URL.create("sqlite", database=str(database))
        engine = sql.create_engine(
            url, isolation_level="AUTOCOMMIT", poolclass=sql.NullPool, paramstyle="named", hide_parameters=True
        )
        sql.event.listen(engine, "handle_error", _name_a_full_disk)
        try:
            self.connection = engine.connect()
            self.connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            self._migrate()
        except sql.exc.DBAPIError as error:
            raise StartupError(f"cannot open {database}: {error.orig}.") from None
        except CommandError as error:
            raise StartupError(f"{database} was written by a newer version of selfit ({error}).") from None

    def close(self) -> None:
        self.connection.close()

    def check(self) -> None:
        """Raise unless the records can be read."""
        self.connection.execute(sql.text("SELECT version_num FROM alembic_version")).all()

    def _migrate(self) -> None:
        config = Config(attributes={"connection": self.connection})
        config.set_main_option("script_location", "service.storage:migrations")
        with self.synced():
            # One transaction, so that a crash cannot leave half a schema. Closing the connection rolls it back.
            self.connection.exec_driver_sql("BEGIN")
            command.upgrade(config, "head")
            self.connection.exec_driver_sql("COMMIT")

    @contextmanager
    def synced(self) -> Iterator[None]:
        self.connection.exec_driver_sql("PRAGMA synchronous = FULL")
        yield
        self.connection.exec_driver_sql("PRAGMA synchronous = NORMAL")


def _name_a_full_disk(context: sql.engine.ExceptionContext) -> None:
    if getattr(context.original_exception, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
        raise OSError(errno.ENOSPC, "the database's disk is full")
