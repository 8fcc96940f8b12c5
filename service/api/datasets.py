"""Storing a table, and reading its description."""

from fastapi import APIRouter, Request, Response

from service.api.openapi import reference, takes
from service.api.requests import backend_of, query_of, refuse_query, spooled_body
from service.schemas.data import Data, Dataset, UploadQuery
from service.workers.tasks.intake import StoreUpload

router = APIRouter(tags=["datasets"])

_FILE = {"type": "string", "contentMediaType": "application/octet-stream"}
_BODIES = {
    "text/csv": {"type": "string"},
    "application/json": reference(Data),
    "multipart/form-data": {"type": "object", "properties": {"file": _FILE}, "required": ["file"]},
}


@router.post("/v1/datasets", operation_id="create_dataset", status_code=201, openapi_extra=takes(UploadQuery, _BODIES))
async def create_dataset(request: Request, response: Response) -> Dataset:
    """Stores a table, sent as the raw body under any content type, or as the multipart field `file`."""
    query, backend = query_of(request, UploadQuery), backend_of(request)
    async with spooled_body(request, backend.settings.max_upload_size, "SELFIT_MAX_UPLOAD_SIZE") as body:
        upload = StoreUpload(body, request.headers.get("content-type", ""), query.encoding)
        dataset = await backend.datasets.store_upload(upload)
    response.headers["Location"] = f"/v1/datasets/{dataset.id}"
    return dataset


@router.get("/v1/datasets/{id}", operation_id="get_dataset")
async def get_dataset(request: Request, id: str) -> Dataset:
    """Describes a stored table."""
    refuse_query(request)
    return backend_of(request).datasets.get(id)
