import errno
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import sqlalchemy as sql
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from service.schemas import Fit
from service.settings import StartupError
from service.storage import parquet
from service.storage.records import JobRecord, Records, metadata
from service.workers.table_cache import TableCache

FIXTURES = Path(__file__).parent / "fixtures"


def test_a_data_directory_of_format_1_still_opens(start_server, tmp_path):
    """The fixture is what version 0.1.0 wrote. Never regenerate it: add one for each new format."""
    shutil.copytree(FIXTURES / "format_1" / "tables", tmp_path / "data" / "tables")
    with closing(sqlite3.connect(tmp_path / "data" / "selfit.sqlite3")) as database:
        database.executescript((FIXTURES / "format_1" / "records.sql").read_text(encoding="utf-8"))
        finished, unfinished = ({"id": id} for (id,) in database.execute("SELECT id FROM jobs ORDER BY created_at"))

    server = start_server()

    stored, resumed = (Fit.model_validate(server.job(job, wait=60)) for job in (finished, unfinished))
    assert (stored.status, resumed.status) == ("succeeded", "succeeded")
    assert resumed.result.diagnostics.log_likelihood == pytest.approx(stored.result.diagnostics.log_likelihood)
    assert server.http.get(f"/v1/datasets/{stored.request.data.dataset}").json()["n_rows"] == 80


def test_the_migrations_build_the_schema_that_the_code_uses(tmp_path):
    Records(tmp_path / "records").close()
    with sql.create_engine(f"sqlite:///{tmp_path}/records", poolclass=sql.NullPool).connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_newer_database_is_refused(tmp_path):
    Records(tmp_path / "records").close()
    with closing(sqlite3.connect(tmp_path / "records")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StartupError, match="newer version"):
        Records(tmp_path / "records")


def test_a_full_database_is_reported_as_a_full_disk_and_stays_usable(tmp_path):
    with closing(Records(tmp_path / "records")) as records:
        records._connection.exec_driver_sql("PRAGMA max_page_count = 20")
        fields = {"kind": "fit", "table_ref": "table", "time_limit": None}
        with pytest.raises(OSError, match="full") as error:
            records.add_job(JobRecord(id="large", request="x" * 10**6, **fields))
        records.add_job(JobRecord(id="small", request="x", **fields))
        assert error.value.errno == errno.ENOSPC
        assert [job.id for job in records.unfinished_jobs()] == ["small"]


def test_columns_come_back_as_they_were_stored(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_ROWS_PER_GROUP", 2)
    columns = {"a": [0.1, None, 1e-300], "a.id": [2**53 + 1, None, 2**53], "text": ["007", None, "7"]}
    table = parquet.open_table(tmp_path, parquet.write_table(pa.table(columns), tmp_path, tmp_path))
    np.testing.assert_array_equal(table.column("a").values, [0.1, np.nan, 1e-300])
    assert table.column("a.id").integers[[0, 2]].tolist() == [2**53 + 1, 2**53]
    assert table.column("text").levels == ("007", "7")


def test_the_cache_drops_the_table_used_longest_ago(tmp_path):
    first, second, third, large = (
        parquet.write_table(pa.table({"x": np.full(n_rows, value)}), tmp_path, tmp_path)
        for value, n_rows in ((1.0, 1000), (2.0, 1000), (3.0, 1000), (4.0, 10_000))
    )
    cache = TableCache(tmp_path, size=20_000)
    for reference in (first, second, first, third):
        cache.prime(reference)
    assert cache.references == (first, third)
    cache.prime(large)
    assert (cache.references, cache.get(large).nbytes) == ((large,), 0)
