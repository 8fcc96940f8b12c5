"""Describes in OpenAPI the queries and bodies that the handlers read for themselves."""

from typing import Any

from pydantic import BaseModel

from service.problems import Problem
from service.schemas.common import NoQuery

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


def complete(document: dict[str, Any]) -> dict[str, Any]:
    """Put problem documents in the place of FastAPI's own errors, which the service never sends."""
    problem = {"description": "A problem document.", "content": {PROBLEM_MEDIA_TYPE: {"schema": reference(Problem)}}}
    for operations in document["paths"].values():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"] |= {"4XX": problem, "5XX": problem}
    for unused in ("HTTPValidationError", "ValidationError"):
        document["components"]["schemas"].pop(unused, None)
    return document
