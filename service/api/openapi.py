"""Describes in OpenAPI the queries and bodies that the handlers read for themselves."""

from typing import Any

from pydantic import BaseModel

from service.problems import Problem
from service.schemas.common import NoQuery, WaitQuery

PROBLEM_MEDIA_TYPE = "application/problem+json"


def reference(schema: type[BaseModel]) -> dict[str, str]:
    """Points to a schema that some answer contains, and that is therefore among the document's components."""
    return {"$ref": f"#/components/schemas/{schema.__name__}"}


def takes(query: type[BaseModel] = NoQuery, body: dict[str, Any] | None = None) -> dict[str, Any]:
    """An operation's query parameters, and the schema of its body for each media type."""
    operation: dict[str, Any] = {
        "parameters": [
            {"name": name, "in": "query", "description": schema.pop("description"), "schema": schema}
            for name, schema in query.model_json_schema()["properties"].items()
        ]
    }
    if body is not None:
        content = {media_type: {"schema": schema} for media_type, schema in body.items()}
        operation["requestBody"] = {"required": True, "content": content}
    return operation


def takes_json(
    body: type[BaseModel], query: type[BaseModel] = NoQuery, responses: dict[Any, Any] | None = None
) -> dict[str, Any]:
    """A route's keywords. The body poses as the default response, so that FastAPI puts it among the components."""
    return {
        "openapi_extra": takes(query, {"application/json": reference(body)}),
        "responses": {"default": {"model": body}} | (responses or {}),
    }


def starts_job(body: type[BaseModel], job: type[BaseModel]) -> dict[str, Any]:
    """The keywords of a route that makes a job."""
    ended = {"model": job, "description": "The job has ended, in success or not."}
    pending = {"status_code": 202, "response_model": job, "response_description": "The job is queued or running."}
    return takes_json(body, WaitQuery, {201: ended}) | pending


def complete(document: dict[str, Any]) -> dict[str, Any]:
    """Put problem documents in the place of FastAPI's own errors, which the service never sends."""
    problem = {"description": "A problem document.", "content": {PROBLEM_MEDIA_TYPE: {"schema": reference(Problem)}}}
    for operations in document["paths"].values():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"].pop("default", None)
            operation["responses"] |= {"4XX": problem, "5XX": problem}
    for unused in ("HTTPValidationError", "ValidationError"):
        document["components"]["schemas"].pop(unused, None)
    return document
