"""Answers that are not validated again on their way out."""

from typing import Any

import orjson
import polars as pl
from fastapi import Response

from anchorline.files.output import to_csv


class CsvResponse(Response):
    media_type = "text/csv"


def csv_file(frame: pl.DataFrame, name: str) -> Response:
    """`name` is made of ids that the service has checked."""
    disposition = f'attachment; filename="{name}.csv"'
    return CsvResponse(to_csv(frame), headers={"Content-Disposition": disposition})


def json_answer(document: Any, status: int = 200) -> Response:
    return Response(orjson.dumps(document), status, media_type="application/json")
