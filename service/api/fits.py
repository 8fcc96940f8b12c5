"""Starting a fit, and reading it."""

from fastapi import APIRouter, Request, Response

from service.api.jobs import job_response
from service.api.openapi import reference, takes
from service.api.requests import DirectRoute, backend_of, body_of, query_of
from service.schemas.common import WaitQuery
from service.schemas.fits import Fit, FitRequest

router = APIRouter(tags=["fits"])


async def create_fit(request: Request) -> Response:
    """Fits a model, as a job that `Location` points to."""
    query, backend = query_of(request, WaitQuery), backend_of(request)
    fit = await body_of(request, FitRequest)
    job = await backend.jobs.submit("fit", fit.model_dump_json(), backend.datasets.table_of(fit.data), fit.time_limit)
    await backend.jobs.wait(job, query.wait)
    return job_response(job, 201 if job.has_ended else 202, {"Location": f"/v1/fits/{job.id}"})


router.add_api_route(
    "/v1/fits",
    create_fit,
    methods=["POST"],
    route_class_override=DirectRoute,
    operation_id="create_fit",
    status_code=202,
    response_model=Fit,
    response_description="The fit is queued or running.",
    responses={201: {"model": Fit, "description": "The fit has ended, in success or not."}},
    openapi_extra=takes(WaitQuery, {"application/json": reference(FitRequest)}),
)


@router.get("/v1/fits/{id}", operation_id="get_fit", response_model=Fit, openapi_extra=takes(WaitQuery))
async def get_fit(request: Request, id: str) -> Response:
    """Returns a fit, with its result or its error once it has ended."""
    query, jobs = query_of(request, WaitQuery), backend_of(request).jobs
    job = jobs.get(id)
    await jobs.wait(job, query.wait)
    return job_response(job)
