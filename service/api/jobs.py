"""What all kinds of job share: their document, and cancelling."""

from fastapi import APIRouter, Request, Response

from service.api.requests import backend_of, refuse_query
from service.schemas.fits import Fit
from service.schemas.jobs import JobState
from service.storage.job_records import JobRecord

router = APIRouter(tags=["jobs"])


def job_response(job: JobRecord, status_code: int = 200, headers: dict[str, str] | None = None) -> Response:
    """The job's state, with its stored JSON spliced in rather than parsed and written again."""
    state = JobState.model_validate(job, from_attributes=True).model_dump_json().encode()
    stored = (job.request.encode(), job.result or b"null", (job.error or "null").encode())
    body = b'%b,"request":%b,"result":%b,"error":%b}' % (state.removesuffix(b"}"), *stored)
    return Response(body, status_code, headers, "application/json")


@router.post("/v1/jobs/{id}/cancel", operation_id="cancel_job", response_model=Fit)
async def cancel_job(request: Request, id: str) -> Response:
    """Stops a queued or running job, and returns it. A job that has already ended stays as it is."""
    refuse_query(request)
    return job_response(backend_of(request).jobs.cancel(id))
