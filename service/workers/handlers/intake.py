"""Taking data in."""

from pathlib import Path

from service.problems import ProblemError
from service.readers.columns import TypedTable
from service.readers.inline import read_inline
from service.readers.upload import read_upload
from service.schemas.data import Data, data_of
from service.storage.parquet import release_arrow_memory, write_table
from service.validation import SchemaT, parse_json
from service.workers.tasks import SMALL_JSON_SIZE
from service.workers.tasks.intake import ReadRequest, StoredTable, StoreUpload
from service.workers.workspace import Workspace, handle


@handle.register
def _store_upload(task: StoreUpload, workspace: Workspace) -> StoredTable:
    return store(read_upload(task, workspace.settings.max_json_size), task.body.parent, workspace)


@handle.register(ReadRequest)
def _read_request(task: ReadRequest[SchemaT], workspace: Workspace) -> tuple[SchemaT, StoredTable | None]:
    request = parse_json(task.schema, task.body.read_bytes())
    data = data_of(request)
    inline = data if data is not None and data.is_inline else None
    if inline is not None:
        request = request.model_copy(update={"data": Data.model_construct()})
    if len(request.model_dump_json()) > SMALL_JSON_SIZE:
        raise ProblemError("too_large", f"Apart from inline data, a request may hold {SMALL_JSON_SIZE:,} bytes.")
    return request, None if inline is None else store(read_inline(inline), task.body.parent, workspace)


def store(table: TypedTable, scratch: Path, workspace: Workspace) -> StoredTable:
    stored = StoredTable(write_table(table.arrow, workspace.directory.tables, scratch), table.describe())
    del table  # Arrow's copy goes before the cache's is made.
    release_arrow_memory()
    workspace.tables.prime(stored.reference)
    release_arrow_memory()
    return stored
