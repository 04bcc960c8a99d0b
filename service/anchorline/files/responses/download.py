"""Stored responses as a table."""

import numpy as np
import polars as pl

from anchorline.files.responses.answers import MISSING_KINDS
from anchorline.responses.raw import Responses


def to_frame(responses: Responses) -> pl.DataFrame:
    """The plain wide layout. A declared missing code is spelt as its option, such as `omitted`."""
    columns = {"person": responses.persons}
    if responses.booklets.null_count() < len(responses):
        columns["booklet"] = responses.booklets
    words = {code: kind for kind, code in MISSING_KINDS.items() if kind != "blank"}
    answers = {}
    for j, item in enumerate(responses.items):
        texts = dict(enumerate(responses.answers[j])) | words
        table = pl.Series([texts.get(code) for code in np.arange(256).astype(np.int8).tolist()])
        coded = table.cast(pl.Enum(list(dict.fromkeys(texts.values()))))
        answers[item] = coded.gather(responses.codes[:, j].view(np.uint8))
    for name, cells in (answers | responses.columns.to_dict()).items():
        while name in columns:
            name += " (file)"
        columns[name] = cells
    return pl.DataFrame(columns)
