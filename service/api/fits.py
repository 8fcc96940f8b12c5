"""Starting a fit, and reading it."""

from fastapi import APIRouter, Request, Response

from service.api.jobs import awaited, started
from service.api.openapi import starts_job, takes
from service.api.requests import DirectRoute, backend_of, body_of, query_of
from service.schemas.common import WaitQuery
from service.schemas.fits import Fit, FitRequest

router = APIRouter(tags=["fits"])


async def create_fit(request: Request) -> Response:
    """Fits a model, as a job that `Location` points to."""
    query, backend = query_of(request, WaitQuery), backend_of(request)
    fit, is_bootstrap = await body_of(request, FitRequest), False
    if fit.inference is not None and (is_bootstrap := fit.inference.covariance == "bootstrap"):
        fit = fit.model_copy(update={"inference": fit.inference.settled()})
    job = await backend.jobs.submit("fit", fit, backend.datasets.table_of(fit.data), in_chunks=is_bootstrap)
    return await started(request, job, query)


router.add_api_route(
    "/v1/fits",
    create_fit,
    methods=["POST"],
    route_class_override=DirectRoute,
    operation_id="create_fit",
    **starts_job(FitRequest, Fit),
)


@router.get("/v1/fits/{id}", operation_id="get_fit", response_model=Fit, openapi_extra=takes(WaitQuery))
async def get_fit(request: Request, id: str) -> Response:
    """Returns a fit, with its result or its error once it has ended."""
    return await awaited(request, id, "fit")
