"""What the OpenAPI schema cannot learn from the routes' signatures."""

from collections.abc import Callable
from typing import Any

from fastapi import FastAPI
from pydantic.json_schema import models_json_schema

from anchorline.api.problems import MEDIA_TYPE, Problem
from anchorline.scoring.requests import BatchRequest, ScoreRequest

_REFERENCE = "#/components/schemas/{model}"
_BINARY = {"type": "string", "format": "binary"}

FILE_CONTENT: dict[str, Any] = {
    "text/csv": {
        "schema": {"type": "string"},
        "example": "person,booklet,p1,p2,p3\nann,1,1,B,2\nbo,1,0,A,\n",
    },
    "application/octet-stream": {"schema": _BINARY},
    "multipart/form-data": {
        "schema": {"type": "object", "properties": {"file": _BINARY}, "required": ["file"]}
    },
}


def json_content(model: str, example: Any) -> dict[str, Any]:
    schema = {"$ref": _REFERENCE.format(model=model)}
    return {"application/json": {"schema": schema, "example": example}}


def body_of(content: dict[str, Any]) -> dict[str, Any]:
    """The `openapi_extra` of a route that reads its own body."""
    return {"requestBody": {"required": True, "content": content}}


def complete_schema(app: FastAPI, is_open: Callable[[str], bool]) -> dict[str, Any]:
    """The generated schema, with the key, the problem document and the hand-read bodies."""
    if app.openapi_schema:
        return app.openapi_schema
    schema = FastAPI.openapi(app)
    components = schema["components"]
    _, extra = models_json_schema(
        [(model, "validation") for model in (Problem, ScoreRequest, BatchRequest)],
        ref_template=_REFERENCE,
    )
    components["schemas"] = extra["$defs"] | components["schemas"]
    for unused in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(unused, None)
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    content = {MEDIA_TYPE: {"schema": {"$ref": _REFERENCE.format(model="Problem")}}}
    for path, operations in schema["paths"].items():
        for operation in operations.values():
            operation["security"] = [] if is_open(path) else [{"key": []}]
            responses = operation["responses"]
            responses.pop("422", None)
            responses["4XX"] = {"description": "Refused. Nothing was stored.", "content": content}
            responses["503"] = {"description": "Try again after Retry-After.", "content": content}
    return schema
