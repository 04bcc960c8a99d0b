"""What routes take from a request."""

import difflib
import io
from collections.abc import Iterable
from typing import Annotated, Any, get_args, get_origin

from fastapi import Depends, Header, Path, Query, Request
from fastapi.dependencies.utils import get_flat_params
from pydantic import BaseModel
from starlette.datastructures import UploadFile

from anchorline.errors import Invalid, quoted
from anchorline.files.limits import MAX_BYTES
from anchorline.operations.access import Actor
from anchorline.operations.context import Context
from anchorline.operations.paging import Paging
from anchorline.store.database import storage_full


async def _context(request: Request) -> Context:
    return request.app.state.context


async def _actor(request: Request) -> Actor:
    return request.scope["actor"]


async def read_file(request: Request) -> bytes:
    """An uploaded file: the body, or the multipart field `file`."""
    if "bank" in request.path_params:
        request.scope["actor"].require_bank(request.path_params["bank"])
    request.scope["body_limit"] = MAX_BYTES
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        whole = io.BytesIO()  # Joining chunks would hold the file twice.
        async for chunk in request.stream():
            whole.write(chunk)
        return whole.getvalue()
    try:
        async with request.form() as form:
            if list(form) != ["file"] or len(form.getlist("file")) > 1:
                detail = "A multipart upload has the one field 'file'. Options go in the query."
                raise Invalid("invalid_upload", detail)
            file = form["file"]
            return await file.read() if isinstance(file, UploadFile) else file.encode()
    except OSError as error:  # Large parts are spooled to disk.
        raise storage_full() from error


async def check_query(request: Request) -> None:
    """Refuse unknown and repeated query options, which FastAPI would pass over."""
    if not request.scope["query_string"] or "actor" not in request.scope:
        return
    known = {
        field.alias: field.field_info.annotation
        for field in get_flat_params(request.scope["route"].dependant)
        if field.name not in request.path_params and field.alias != "Idempotency-Key"
    }
    for name in request.query_params:
        if name not in known:
            raise unknown_option(name, known)
        if len(request.query_params.getlist(name)) > 1 and not _is_list(known[name]):
            raise Invalid("repeated_option", f"The query option {name!r} is given more than once.")


def _is_list(annotation: Any) -> bool:
    return get_origin(annotation) is list or any(map(_is_list, get_args(annotation)))


def unknown_option(name: str, known: Iterable[str] = ()) -> Invalid:
    near = difflib.get_close_matches(name[:80], list(known), n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    return Invalid("unknown_option", f"This route has no query option {quoted([name])}.{hint}")


def part_of[Model: BaseModel](query: BaseModel, model: type[Model]) -> Model:
    """The options of one model, out of a query that combines several."""
    given = query.model_fields_set & model.model_fields.keys()
    return model.model_construct(**{name: getattr(query, name) for name in given})


Ctx = Annotated[Context, Depends(_context)]
Key = Annotated[Actor, Depends(_actor)]
File = Annotated[bytes, Depends(read_file)]
Paged = Annotated[Paging, Query()]
BankPath = Annotated[str, Path(description="The bank's id.", examples=["workplace"])]
IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        pattern=r"^[ -~]{1,255}$",
        description="A retry with the same value gets the first answer, and makes nothing new.",
    ),
]
