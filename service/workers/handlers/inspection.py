"""Looking at a stored table: its summary, its rows as CSV, and a fit's check against it."""

import pyarrow.parquet as pq
from pydantic_core import to_json

from estimators.preflight import check
from service.schemas.checks import Check
from service.schemas.fits import FitRequest
from service.storage.parquet import open_file
from service.storage.table_files import table_path
from service.views.csv_export import write_csv
from service.views.summary import summarise
from service.workers.tasks.intake import CheckFit, Summarise, WriteCsv
from service.workers.workspace import Workspace, handle


@handle.register
def _summarise(task: Summarise, workspace: Workspace) -> bytes:
    with _open(task.table, workspace) as file:
        return to_json(summarise(file, task.n_first_rows))


@handle.register
def _write_csv(task: WriteCsv, workspace: Workspace) -> None:
    with _open(task.table, workspace) as file:
        write_csv(file, task.target)


@handle.register
def _check_fit(task: CheckFit, workspace: Workspace) -> bytes:
    request = FitRequest.model_validate_json(task.request)
    findings, corrected = check(workspace.tables.get(task.table), request.model, request.inference)
    better = None if corrected is None else request.model_copy(update=corrected._asdict())
    return to_json(Check(**dict(findings), corrected_request=better))


def _open(reference: str, workspace: Workspace) -> pq.ParquetFile:
    return open_file(table_path(workspace.directory.tables, reference))
