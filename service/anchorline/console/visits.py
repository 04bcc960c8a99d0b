"""Who is signed in, and what their forms hold."""

import secrets
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Query, Request, Response
from pydantic import BaseModel, ValidationError
from starlette.datastructures import FormData, UploadFile

from anchorline.bank.document import MAX_ITEMS
from anchorline.console.rendering import page
from anchorline.errors import Fault, Forbidden, Invalid
from anchorline.files.limits import MAX_BYTES
from anchorline.operations.access import Actor, digest_of
from anchorline.operations.context import Context
from anchorline.operations.paging import Paging
from anchorline.operations.sessions import session_actor
from anchorline.options import nested, options_of
from anchorline.store.database import storage_full

COOKIE = "anchorline_session"


@dataclass(frozen=True)
class Visit:
    request: Request
    context: Context
    actor: Actor
    token: str

    @property
    def acting(self) -> tuple[Context, Actor]:
        """The first two arguments of every operation."""
        return self.context, self.actor

    @property
    def csrf(self) -> str:
        """Only a page of this session can know it."""
        return digest_of(f"csrf {self.token}")

    def page(self, template: str, **values: Any) -> Response:
        return page(self.request, template, **values)


@dataclass(frozen=True)
class Form:
    data: FormData

    def text(self, name: str) -> str:
        """The last value wins, so that a ticked box overrules the hidden field before it."""
        value = self.data.get(name)
        return value.strip() if isinstance(value, str) else ""

    def texts(self, name: str) -> list[str]:
        return [value for value in self.data.getlist(name) if isinstance(value, str)]

    def files(self) -> dict[str, UploadFile]:
        return {
            name: value
            for name, value in self.data.items()
            if isinstance(value, UploadFile) and value.filename
        }

    def file(self, name: str = "file") -> bytes:
        if name not in self.files():
            raise Invalid("file_required", "Choose a file.")
        return self.files()[name].file.read()

    def options[Model: BaseModel](self, model: type[Model], /, **fixed: Any) -> Model:
        """The model from the fields that `options_of` names. An empty field keeps its default."""
        given = []
        for option in options_of(model):
            if text := self.text(name := ".".join(option.path)):
                try:
                    given.append((option, option.parse(text)))
                except ValueError as error:
                    raise Invalid("invalid_json", f"{name}: this is not JSON: {error}.") from None
        return validated(model, nested(given) | fixed)


def validated[Model: BaseModel](model: type[Model], values: dict[str, Any]) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        faults = []
        for fault in error.errors():
            parts = *map(str, fault["loc"][:1]), fault["msg"].removeprefix("Value error, ")
            faults.append(Fault("invalid_request", ": ".join(parts) + "."))
        raise Invalid.of(faults) from None


def _visit(request: Request) -> Visit:
    context, token = request.app.state.context, request.cookies.get(COOKIE, "")
    request.state.visit = Visit(request, context, session_actor(context, token), token)
    return request.state.visit


SignedIn = Annotated[Visit, Depends(_visit)]


async def _form(visit: SignedIn) -> AsyncIterator[Form]:
    visit.request.scope["body_limit"] = MAX_BYTES
    try:
        data = await visit.request.form(max_files=10, max_fields=MAX_ITEMS + 100)
    except OSError as error:  # Large parts are spooled to disk.
        raise storage_full() from error
    try:
        form = Form(data)
        if not secrets.compare_digest(form.text("csrf").encode(), visit.csrf.encode()):
            raise Forbidden("stale_form", "This form is not from this session. Reload its page.")
        yield form
    finally:
        await data.close()


Posted = Annotated[Form, Depends(_form)]
Paged = Annotated[Paging, Query()]
