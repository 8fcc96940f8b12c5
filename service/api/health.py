"""Whether the service is alive, and whether it can fit."""

from fastapi import APIRouter, Request

from service.api.requests import backend_of, refuse_query
from service.problems import ProblemError
from service.schemas.common import Health

router = APIRouter(tags=["health"])


@router.get("/healthz", operation_id="check_health")
async def check_health(request: Request) -> Health:
    """Answers whenever the server is running."""
    refuse_query(request)
    return Health(status="alive")


@router.get("/readyz", operation_id="check_readiness")
async def check_readiness(request: Request) -> Health:
    """Answers 200 when a worker has the estimators loaded, and otherwise 503."""
    refuse_query(request)
    backend = backend_of(request)
    if not backend.pool.is_ready:
        raise ProblemError("not_ready", "No worker is ready yet. The first start compiles the estimators.")
    backend.database.check()
    return Health(status="ready")
