"""Scoring one person: the route that examinees wait for. It touches only memory."""

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive, Scope, Send

from anchorline.api import examples
from anchorline.api.inputs import BankPath, unknown_option
from anchorline.api.openapi import body_of, json_content
from anchorline.api.outputs import json_answer
from anchorline.api.problems import invalid_request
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


class _DirectRoute(APIRoute):
    """Calls its endpoint without FastAPI's dependency solving, which costs more than a score."""

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] == "POST":
            response = await self.endpoint(Request(scope, receive), **scope["path_params"])
            await response(scope, receive, send)
        else:
            await super().handle(scope, receive, send)


def single_score_route() -> APIRoute:
    return _DirectRoute(
        "/v1/banks/{bank}/scores",
        score,
        methods=["POST"],
        tags=["Scoring"],
        operation_id="score",
        response_model=ScoreAnswer,
        openapi_extra=body_of(json_content("ScoreRequest", examples.SCORE)),
    )
