"""Scoring many persons at once."""

import re
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import ValidationError

from anchorline.api import examples
from anchorline.api.inputs import BankPath, Ctx, File, Key, part_of
from anchorline.api.openapi import FILE_CONTENT, body_of, json_content
from anchorline.api.outputs import csv_file
from anchorline.api.problems import invalid_request
from anchorline.errors import Invalid, quoted
from anchorline.files import limits
from anchorline.files.options import ReadOptions
from anchorline.headers import WARNINGS, encode_warnings
from anchorline.operations.access import Actor
from anchorline.operations.context import Context
from anchorline.operations.offload import offload
from anchorline.operations.scoring import get_scorer, score_file
from anchorline.scoring.answers import BatchAnswer
from anchorline.scoring.requests import BatchRequest, ScoringOptions
from anchorline.scoring.sheet import ScoreSheet

router = APIRouter(prefix="/v1/banks", tags=["Scoring"])

_OBJECT = re.compile(rb"\s*\{")
_WARNINGS = {
    "description": "What may have been misread in a file: one warning a line, percent-encoded.",
    "schema": {"type": "string"},
}


class FileQuery(ScoringOptions, ReadOptions):
    pass


@router.post(
    "/{bank}/scores/batch",
    response_model=BatchAnswer,
    responses={200: {"content": {"text/csv": {}}, "headers": {WARNINGS: _WARNINGS}}},
    openapi_extra=body_of(json_content("BatchRequest", examples.BATCH) | FILE_CONTENT),
)
def score_batch(
    request: Request,
    context: Ctx,
    key: Key,
    bank: BankPath,
    query: Annotated[FileQuery, Query()],
    data: File,
) -> Response:
    """Score a list of persons, or a file with the query options. `Accept: text/csv` gives CSV."""
    if _is_batch_request(request, data):
        if request.query_params:
            detail = f"Query options are for files. Put {quoted(request.query_params)} in the body."
            raise Invalid("unknown_option", detail)
        limits.check(len(data), limits.MAX_JSON_BYTES, "bytes of JSON", limits.USE_CSV)
        # The body names the version, and in an outage only this process can supply it.
        size = 0 if context.directory.cut_off else len(data)
        sheet = offload(_score_persons, size, context, key, bank, data)
    else:
        reading, scoring = part_of(query, ReadOptions), part_of(query, ScoringOptions)
        sheet = score_file(context, key, bank, data, reading, scoring)
    if "text/csv" in request.headers.get("accept", ""):
        answer = csv_file(sheet.to_frame(), f"{bank}-scores")
    else:
        answer = StreamingResponse(sheet.json_parts(), media_type="application/json")
    if sheet.warnings:
        answer.headers[WARNINGS] = encode_warnings(sheet.warnings)
    return answer


def _is_batch_request(request: Request, data: bytes) -> bool:
    """A JSON object is a request, unless it comes as a file and has no `persons`."""
    media_type = request.headers.get("content-type", "").partition(";")[0]
    declared = media_type.strip().lower() == "application/json"
    return bool(_OBJECT.match(data)) and (declared or b'"persons"' in data[:1000])


def _score_persons(context: Context, actor: Actor, bank: str, data: bytes) -> ScoreSheet:
    try:
        asked = BatchRequest.model_validate_json(data)
    except ValidationError as error:
        raise invalid_request(error.errors()) from None
    return get_scorer(context, actor, bank, asked.version).score_batch(asked)
