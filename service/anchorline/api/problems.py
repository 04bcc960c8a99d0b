"""Every error as an RFC 9457 problem document."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import Field
from starlette.exceptions import HTTPException

from anchorline.errors import MAX_FAULTS, AnchorlineError, Fault, Invalid
from anchorline.schema import Document

MEDIA_TYPE = "application/problem+json"
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "2"}}
_HTTP_CODES = {404: "not_found", 405: "method_not_allowed", 413: "too_large"}


class Problem(Document):
    type: str = "about:blank"
    title: str
    status: int
    code: str
    """Stable, for programs to act on."""
    detail: str
    faults: list[Fault] = Field(default_factory=list)
    """Each thing that is wrong, with its item, row, column or booklet."""


def problem(
    status: int,
    code: str,
    detail: str,
    faults: Sequence[Fault] = (),
    headers: Mapping[str, str] | None = None,
) -> Response:
    title = HTTPStatus(status).phrase
    document = Problem(title=title, status=status, code=code, detail=detail, faults=list(faults))
    body = document.model_dump_json(exclude_none=True)
    return Response(body, status, {**_HEADERS.get(status, {}), **(headers or {})}, MEDIA_TYPE)


def refusal(error: AnchorlineError) -> Response:
    return problem(error.status, error.code, error.detail, error.faults)


def http_problem(error: HTTPException) -> Response:
    code = _HTTP_CODES.get(error.status_code, "bad_request")
    return problem(error.status_code, code, error.detail, headers=error.headers)


def invalid_request(errors: Sequence[Mapping[str, Any]], body: Any = None) -> Invalid:
    """Pydantic's errors as faults. With the parsed body, an entry of a list is named by its id."""
    return Invalid.of([_fault(error, body) for error in errors[:MAX_FAULTS]])


def _fault(error: Mapping[str, Any], body: Any) -> Fault:
    location = list(error["loc"])
    source = location.pop(0) if location[:1] in (["body"], ["query"], ["path"], ["header"]) else ""
    if error["type"] == "json_invalid":
        return Fault("invalid_json", f"The body is not valid JSON: {error['ctx']['error']}.")
    if isinstance(error.get("input"), bytes) and not location:
        return Fault("invalid_json", "Send JSON, with the header Content-Type: application/json.")
    path, ids = _trace(location, body if source in ("body", "") else None)
    code, message = "invalid_request", error["msg"].removeprefix("Value error, ")
    if error["type"] == "extra_forbidden":
        noun = "option" if source == "query" else "field"
        code, message = f"unknown_{noun}", f"there is no such {noun}"
    whole = "The query" if source == "query" else "The body"
    detail = f"{path or whole}: {message}.".encode(errors="replace").decode()
    return Fault(code, detail, item=ids.get("items"), booklet=ids.get("booklets"))


def _trace(location: Sequence[str | int], value: Any) -> tuple[str, dict[str, str]]:
    """A path such as `items['p1'].a`, and the id met in each list along it."""
    path, ids, parent = "", {}, ""
    for step in location:
        if isinstance(step, int):
            value = value[step] if isinstance(value, list) and step < len(value) else None
            name = value.get("id") if isinstance(value, dict) else None
            if isinstance(name, str) and name.isprintable():
                ids[parent] = name[:200]
                path += f"[{name[:200]!r}]"
            else:
                path += f"[{step}]"
        else:
            value, parent = value.get(step) if isinstance(value, dict) else None, step
            path += f".{step[:200]}"
    return path.lstrip("."), ids


def install_handlers(app: FastAPI) -> None:
    @app.exception_handler(AnchorlineError)
    async def refused(_request: Request, error: AnchorlineError) -> Response:
        return refusal(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(_request: Request, error: RequestValidationError) -> Response:
        return refusal(invalid_request(error.errors(), error.body))

    @app.exception_handler(HTTPException)
    async def http_error(_request: Request, error: HTTPException) -> Response:
        return http_problem(error)
