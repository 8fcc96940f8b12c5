"""Answers that are files."""

import os
from collections.abc import Iterator
from typing import Any, BinaryIO

from fastapi import Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from service.api.openapi import takes

FILE_SCHEMA = {"type": "string", "contentMediaType": "application/octet-stream"}
_MEDIA_TYPES = {"csv": "text/csv", "parquet": "application/vnd.apache.parquet"}
_BLOCK_SIZE = 2**20


def downloads(query: type[BaseModel]) -> dict[str, Any]:
    """The keywords of a route that answers with a table."""
    content = {media_type: {"schema": FILE_SCHEMA} for media_type in _MEDIA_TYPES.values()}
    return {"response_class": Response, "responses": {200: {"content": content}}, "openapi_extra": takes(query)}


def download(file: BinaryIO, name: str, kind: str) -> Response:
    """`name` is one that the service made."""
    return streamed(file, _MEDIA_TYPES[kind], {"Content-Disposition": f'attachment; filename="{name}.{kind}"'})


def streamed(file: BinaryIO, media_type: str, headers: dict[str, str] | None = None) -> Response:
    known = {"Content-Length": str(os.fstat(file.fileno()).st_size), "X-Content-Type-Options": "nosniff"}
    return StreamingResponse(_blocks(file), headers=known | (headers or {}), media_type=media_type)


def _blocks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while block := file.read(_BLOCK_SIZE):
            yield block
