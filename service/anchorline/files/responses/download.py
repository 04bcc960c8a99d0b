"""Stored responses as a table."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from anchorline.files.responses.answers import MISSING_KINDS
from anchorline.irt.arrays import Codes, chunks
from anchorline.responses.raw import Responses


def to_frame(responses: Responses) -> pl.DataFrame:
    """The plain wide layout. A declared missing code is spelt as its option, such as `omitted`."""
    columns = {"person": responses.persons}
    if responses.booklets.null_count() < len(responses):
        columns["booklet"] = responses.booklets
    spellings = {own: _spellings(own) for own in set(responses.answers)}
    answers = {
        item: spellings[own][codes.view(np.uint8).astype(np.uint32)]
        for item, own, codes in zip(
            responses.items, responses.answers, _columns(responses.codes), strict=True
        )
    }
    for name, cells in (answers | responses.columns.to_dict()).items():
        while name in columns:
            name += " (file)"
        columns[name] = cells
    return pl.DataFrame(columns)


def _spellings(answers: tuple[str, ...]) -> pl.Series:
    """The text of each code, taken as an unsigned byte."""
    words = {code: kind for kind, code in MISSING_KINDS.items() if kind != "blank"}
    texts = dict(enumerate(answers)) | words
    table = pl.Series([texts.get(code) for code in np.arange(256).astype(np.int8).tolist()])
    return table.cast(pl.Enum(list(dict.fromkeys(texts.values()))))


def _columns(codes: Codes) -> Iterator[Codes]:
    """Copied a few at a time, or each would draw the whole matrix through the cache."""
    for some in chunks(codes.shape[1], 1, 32):
        yield from codes[:, some].copy().T
