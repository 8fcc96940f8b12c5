"""Takes tables in and gives them back: a worker reads or writes each one, and a record names it."""

import signal
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from service.problems import ProblemError, data_deleted
from service.schemas.data import Data, Dataset, DatasetPage, ReadOptions
from service.settings import Settings
from service.sources.fetch import fetch
from service.storage import table_files
from service.storage.data_directory import DataDirectory
from service.storage.database import new_id
from service.storage.dataset_records import DatasetRecords
from service.validation import SchemaT
from service.workers.pool import Pool
from service.workers.process import WorkerCrashedError
from service.workers.tasks import EXAMPLE_PREFIX
from service.workers.tasks.intake import CheckFit, ReadRequest, StoredTable, StoreUpload, Summarise, WriteCsv

_FAULTS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGABRT)


class Datasets:
    def __init__(self, settings: Settings, directory: DataDirectory, records: DatasetRecords, pool: Pool) -> None:
        self._settings = settings
        self._directory = directory
        self._records = records
        self._pool = pool
        # A dataset never changes, and this look-up is on the path of every fit.
        self._stored_table = lru_cache(maxsize=1024)(lambda id: _found(records.table(id), id))

    def document(self, dataset_id: str) -> str:
        """The dataset, as JSON."""
        return _found(self._records.document(dataset_id), dataset_id)

    def page(self, limit: int, after: str | None) -> DatasetPage:
        found = self._records.newest(limit + 1, after)
        return DatasetPage(datasets=found[:limit], next=found[limit - 1].id if len(found) > limit else None)

    def table_of(self, data: Data) -> str:
        """The reference by which a worker finds these rows: a dataset's or an example's."""
        if data.dataset is not None:
            return self._stored_table(data.dataset)
        assert data.example is not None
        return EXAMPLE_PREFIX + data.example

    def record(self, table: StoredTable) -> Dataset:
        """Make a dataset of a table that a worker has stored."""
        dataset = Dataset(id=new_id("ds"), created_at=datetime.now(UTC), **dict(table.description))
        table_files.adopt(table.draft, self._path(table.reference))
        try:
            self._records.add(dataset, table.reference)
        except Exception:
            if not self._records.count_using(table.reference):
                table_files.remove(self._path(table.reference))
            raise
        return dataset

    def delete(self, dataset_id: str) -> None:
        reference = self._stored_table(dataset_id)
        # The rows go first: after a crash in between, the dataset is still there to be deleted again.
        if self._records.count_using(reference) == 1:
            table_files.remove(self._path(reference))
        self._stored_table.cache_clear()
        self._records.delete(dataset_id)

    async def store_upload(self, upload: StoreUpload) -> Dataset:
        try:
            return self.record(await self._pool.run("intake", upload))
        except WorkerCrashedError as error:
            # Compiled readers can fault on a damaged file. A worker that was killed is not the file's doing.
            if error.exit_code is None or -error.exit_code not in _FAULTS:
                raise
            raise ProblemError("unreadable_file", "The file is damaged in a way that stopped its reader.") from None

    async def store_url(self, url: str, options: ReadOptions | None) -> Dataset:
        async with self._directory.scratch() as folder:
            await fetch(url, folder / "body", self._settings)
            return await self.store_upload(StoreUpload(folder / "body", "", options or ReadOptions()))

    async def read_request(self, schema: type[SchemaT], body: Path) -> SchemaT:
        """The request, with any inline rows stored and replaced by their dataset."""
        request, table = await self._pool.run("intake", ReadRequest(schema, body))
        return request if table is None else with_dataset(request, self.record(table))

    async def summarise(self, dataset_id: str, n_first_rows: int) -> bytes:
        return await self._pool.run("intake", Summarise(self._stored_table(dataset_id), n_first_rows))

    async def check_fit(self, request: str, table: str) -> bytes:
        return await self._pool.run("intake", CheckFit(request, table), table)

    def open_parquet(self, dataset_id: str) -> BinaryIO:
        try:
            return self._path(self._stored_table(dataset_id)).open("rb")
        except FileNotFoundError:
            raise data_deleted() from None

    async def open_csv(self, dataset_id: str) -> BinaryIO:
        """A file that has no name left, so that it goes when it is closed."""
        async with self._directory.scratch() as folder:
            await self._pool.run("intake", WriteCsv(self._stored_table(dataset_id), folder / "rows"))
            return (folder / "rows").open("rb")

    def _path(self, reference: str) -> Path:
        return table_files.table_path(self._directory.tables, reference)


def with_dataset(request: SchemaT, dataset: Dataset) -> SchemaT:
    return request.model_copy(update={"data": Data(dataset=dataset.id)})


def _found(value: str | None, dataset_id: str) -> str:
    if value is None:
        raise ProblemError("dataset_not_found", f"There is no dataset with the id {dataset_id!r}.")
    return value
