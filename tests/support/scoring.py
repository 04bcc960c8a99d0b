"""Small banks and requests for the tests of scoring."""

import numpy as np
import orjson
import polars as pl

from anchorline.bank.blanks import BLANK
from anchorline.bank.document import Bank
from anchorline.responses.raw import Responses
from anchorline.scoring.requests import BatchRequest, ScoreRequest
from anchorline.scoring.scorer import Scorer

LEVELS = [{"name": "low"}, {"name": "middle", "from": 450}, {"name": "high", "from": 550}]


def item(number, **fields):
    defaults = {"id": f"i{number}", "scale": "s", "model": "2pl"}
    return defaults | {"a": 0.8 + number % 3 / 4, "b": number % 7 / 2 - 1.5} | fields


def document(items=12, scale=(), **fields):
    reported = {"id": "s", "D": 1.7, "slope": 100, "intercept": 500, "levels": LEVELS}
    items = [item(j) for j in range(items)] if isinstance(items, int) else items
    return {
        "id": "b",
        "scales": [reported | dict(scale)],
        "items": items,
        "blanks": "block",
    } | fields


def scorer(*args, **fields):
    return Scorer(Bank.model_validate(document(*args, **fields)), 3)


def two_booklets(**fields):
    """Booklet 1 is i0–i5 and i6–i11; booklet 2 is i6–i11 and i12–i17."""
    blocks = [{"id": f"B{k}", "items": [f"i{6 * k + j}" for j in range(6)]} for k in range(3)]
    booklets = [{"id": "1", "blocks": ["B0", "B1"]}, {"id": "2", "blocks": ["B1", "B2"]}]
    return scorer(fields.pop("items", 18), blocks=blocks, booklets=booklets, **fields)


def score(scorer, responses, **options):
    return scorer.score(ScoreRequest(responses=responses, **options))["scores"]["s"]


def batch(scorer, persons, **options):
    sheet = scorer.score_batch(BatchRequest(persons=persons, **options))
    return orjson.loads(sheet.to_json())["persons"]


def as_file(scorer, rows, booklets=None, columns=None, **flags):
    """`Responses` from rows of answers by item id."""
    items = tuple(item.id for item in scorer.bank.items)
    cells = [[None if row.get(name) is None else str(row[name]) for row in rows] for name in items]
    answers = tuple(tuple(sorted(set(column) - {None})) for column in cells)
    codes = [
        [BLANK if cell is None else known.index(cell) for cell in column]
        for column, known in zip(cells, answers, strict=True)
    ]
    return Responses(
        persons=pl.Series([f"{i:05}" for i in range(len(rows))], dtype=pl.String),
        booklets=pl.Series(booklets or [None] * len(rows), dtype=pl.String),
        items=items,
        codes=np.array(codes, np.int8).T,
        answers=answers,
        columns=pl.DataFrame(columns),
        **flags,
    )
