"""Takes in tables: a worker reads and stores each one, and a record then names it."""

from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from service.problems import ProblemError
from service.schemas.data import Data, Dataset
from service.settings import Settings
from service.storage.database import new_id
from service.storage.dataset_records import DatasetRecords
from service.validation import SchemaT
from service.workers.pool import Pool
from service.workers.tasks import EXAMPLE_PREFIX, Task
from service.workers.tasks.intake import ReadRequest, StoredTable, StoreUpload

ResultT = TypeVar("ResultT")


class Datasets:
    def __init__(self, settings: Settings, records: DatasetRecords, pool: Pool) -> None:
        self._time_limit = settings.time_limit
        self._records = records
        self._pool = pool
        # A dataset never changes, and this look-up is on the path of every fit.
        self._stored_table = lru_cache(maxsize=1024)(lambda dataset_id: self._find(dataset_id)[0])

    def get(self, dataset_id: str) -> Dataset:
        return self._find(dataset_id)[1]

    def table_of(self, data: Data) -> str:
        """The reference by which a worker finds these rows."""
        if data.dataset is not None:
            return self._stored_table(data.dataset)
        if data.example is not None:
            return EXAMPLE_PREFIX + data.example
        raise ProblemError(
            "url_not_supported",
            'The service does not fetch URLs. Send the file to POST /v1/datasets, then use {"dataset": its id}.',
        )

    async def store_upload(self, upload: StoreUpload) -> Dataset:
        return self.record(await self._in_worker(upload))

    async def read_request(self, schema: type[SchemaT], body: Path) -> SchemaT:
        """The request, with any inline rows stored and replaced by their dataset."""
        request, table = await self._in_worker(ReadRequest(schema, body))
        return request if table is None else request.model_copy(update={"data": Data(dataset=self.record(table).id)})

    async def _in_worker(self, task: Task[ResultT]) -> ResultT:
        async with self._pool.lease("intake") as worker:
            return await worker.run(task, self._time_limit)

    def record(self, table: StoredTable) -> Dataset:
        dataset = Dataset(id=new_id("ds"), created_at=datetime.now(UTC), **dict(table.description))
        self._records.add(dataset, table.reference)
        return dataset

    def _find(self, dataset_id: str) -> tuple[str, Dataset]:
        found = self._records.get(dataset_id)
        if found is None:
            raise ProblemError("dataset_not_found", f"There is no dataset with the id {dataset_id!r}.")
        return found
