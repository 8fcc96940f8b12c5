"""What a worker does for each kind of task."""

from pathlib import Path

from pydantic_core import to_json

from estimators.fitting import fit
from service.problems import ProblemError
from service.readers.columns import TypedTable
from service.readers.inline import read_inline
from service.readers.upload import read_upload
from service.schemas import Data, FitRequest
from service.settings import Settings
from service.storage.data_directory import DataDirectory
from service.storage.parquet import release_arrow_memory, write_table
from service.validation import parse_json
from service.workers.table_cache import TableCache
from service.workers.tasks import SMALL_JSON_SIZE, ReadFitRequest, RunFit, StoredTable, StoreUpload, Task


class Handlers:
    def __init__(self, settings: Settings, directory: DataDirectory, cache: TableCache) -> None:
        self._settings = settings
        self._directory = directory
        self._cache = cache

    def handle(self, task: Task[object]) -> object:
        match task:
            case RunFit():
                return self._run_fit(task)
            case StoreUpload():
                return self._store(read_upload(task, self._settings.max_json_size), task.body.parent)
            case ReadFitRequest():
                return self._read_fit_request(task)
        raise TypeError(f"no handler for {type(task).__name__}")

    def _run_fit(self, task: RunFit) -> bytes:
        request = FitRequest.model_validate_json(task.request)
        result = fit(self._cache.get(task.table), request.model, request.inference, threads=task.threads)
        return to_json(result, inf_nan_mode="null")

    def _read_fit_request(self, task: ReadFitRequest) -> tuple[FitRequest, StoredTable | None]:
        request = parse_json(FitRequest, task.body.read_bytes())
        data = request.data
        if data.is_inline:
            request = request.model_copy(update={"data": Data.model_construct()})
        if len(request.model_dump_json()) > SMALL_JSON_SIZE:
            raise ProblemError("too_large", f"Apart from inline data, a request may hold {SMALL_JSON_SIZE:,} bytes.")
        return request, self._store(read_inline(data), task.body.parent) if data.is_inline else None

    def _store(self, table: TypedTable, scratch: Path) -> StoredTable:
        stored = StoredTable(write_table(table.arrow, self._directory.tables, scratch), table.describe())
        del table  # Arrow's copy goes before the cache's is made.
        release_arrow_memory()
        self._cache.prime(stored.reference)
        release_arrow_memory()
        return stored
