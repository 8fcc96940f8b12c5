"""Fitting."""

from pydantic_core import to_json

from estimators.fitting import fit
from service.schemas.fits import FitRequest
from service.workers.tasks.fits import RunFit
from service.workers.workspace import Workspace, handle


@handle.register
def _run_fit(task: RunFit, workspace: Workspace) -> bytes:
    request = FitRequest.model_validate_json(task.request)
    result = fit(workspace.tables.get(task.table), request.model, request.inference, threads=task.threads)
    return to_json(result, inf_nan_mode="null")
