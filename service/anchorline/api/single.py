"""Scoring one person: the route that examinees wait for. It touches only memory."""

from collections.abc import Callable

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from anchorline.api import examples
from anchorline.api.inputs import BankPath, unknown_option
from anchorline.api.openapi import body_of, json_content
from anchorline.api.outputs import json_answer
from anchorline.api.problems import http_problem, invalid_request, refusal
from anchorline.errors import AnchorlineError
from anchorline.operations.scoring import get_scorer, scorer_in_memory
from anchorline.scoring.answers import ScoreAnswer
from anchorline.scoring.requests import ScoreRequest

MAX_BODY_BYTES = 2**20


async def score(request: Request, bank: BankPath) -> Response:
    """Score one person's responses on each scale. Stores nothing."""
    scope = request.scope
    context, actor = scope["app"].state.context, scope["actor"]
    actor.require_bank(bank)
    if scope["query_string"]:
        raise unknown_option(next(iter(request.query_params), ""))
    scope["body_limit"] = MAX_BODY_BYTES
    try:
        asked = ScoreRequest.model_validate_json(await request.body())
    except ValidationError as error:
        raise invalid_request(error.errors()) from None
    scorer = scorer_in_memory(context, actor, bank, asked.version) or await run_in_threadpool(
        get_scorer, context, actor, bank, asked.version
    )
    return json_answer(scorer.score(asked))


class ShortCut:
    """Calls the endpoint ahead of FastAPI's middleware and routing, which cost more than it."""

    def __init__(
        self, app: ASGIApp, route: APIRoute, guarded: Callable[[ASGIApp], ASGIApp]
    ) -> None:
        """`guarded` puts an app behind the key check and all else that every route is behind."""
        self._app, self._route, self._endpoint = app, route, guarded(_endpoint)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "POST" and (found := self._route.path_regex.match(scope["path"])):
            scope["route"], scope["path_params"] = self._route, found.groupdict()
            await self._endpoint(scope, receive, send)
        else:
            await self._app(scope, receive, send)


async def _endpoint(scope: Scope, receive: Receive, send: Send) -> None:
    try:
        response = await score(Request(scope, receive), scope["path_params"]["bank"])
    except AnchorlineError as error:
        response = refusal(error)
    except HTTPException as error:
        response = http_problem(error)
    await response(scope, receive, send)


def single_score_route() -> APIRoute:
    return APIRoute(
        "/v1/banks/{bank}/scores",
        score,
        methods=["POST"],
        tags=["Scoring"],
        operation_id="score",
        response_model=ScoreAnswer,
        openapi_extra=body_of(json_content("ScoreRequest", examples.SCORE)),
    )
