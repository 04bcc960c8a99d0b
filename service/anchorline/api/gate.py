"""Checks the key before anything is read or routed, so that a new route is closed by default."""

import re
from collections.abc import Callable

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from anchorline.api.problems import refusal
from anchorline.errors import AnchorlineError, NotFound, Unauthorized
from anchorline.operations.access import Actor, digest_of
from anchorline.operations.context import Context
from anchorline.operations.keys import authenticate, recognise

OPEN_BODY_BYTES = 2**20
KEYED_BODY_BYTES = 32 * 2**20

_FOR_ANY_KEY = re.compile(r"/v1/banks/[^/]+/scores(/[^/]+)?|/metrics")


def header(scope: Scope, name: bytes) -> str:
    for key, value in scope["headers"]:
        if key == name:
            return value.decode("latin-1")
    return ""


class Gate:
    """Sets `scope["actor"]`, and holds the body to `scope["body_limit"]`, which a route may set."""

    def __init__(self, app: ASGIApp, context: Context, is_open: Callable[[str], bool]) -> None:
        self._app = app
        self._context = context
        self._is_open = is_open

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        try:
            if self._is_open(scope["path"]):
                scope["body_limit"] = OPEN_BODY_BYTES
            else:
                scope["actor"] = await self._admit(scope)
                scope["body_limit"] = KEYED_BODY_BYTES
            if not scope["path"].isprintable():
                raise NotFound("not_found", "No path holds a control character.")
        except AnchorlineError as error:
            await refusal(error)(scope, receive, send)
        else:
            await self._app(scope, _limited(scope, receive), send)

    async def _admit(self, scope: Scope) -> Actor:
        scheme, _, secret = header(scope, b"authorization").partition(" ")
        if scheme.lower() != "bearer" or not secret:
            raise Unauthorized("missing_key", "Send a key, as 'Authorization: Bearer KEY'.")
        digest = digest_of(secret.strip())
        actor = recognise(self._context, digest) or await run_in_threadpool(
            authenticate, self._context, digest
        )
        if actor.role != "admin" and not _FOR_ANY_KEY.fullmatch(scope["path"]):
            actor.require_admin()
        return actor


def _limited(scope: Scope, receive: Receive) -> Receive:
    declared = int(header(scope, b"content-length") or 0)
    received = 0

    async def receive_within_limit() -> Message:
        nonlocal received
        limit = scope["body_limit"]
        if declared <= limit:
            message = await receive()
            received += len(message.get("body", b""))
            if received <= limit:
                return message
        raise HTTPException(413, f"The body is larger than this route's {limit:,} bytes.")

    return receive_within_limit
