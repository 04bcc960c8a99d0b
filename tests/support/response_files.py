"""A small bank, and ways to read and write response files for it."""

import gzip
import io

import polars as pl
import pytest

from anchorline.bank.document import Bank
from anchorline.errors import AnchorlineError
from anchorline.files.options import ReadOptions
from anchorline.files.output import to_xlsx
from anchorline.files.responses import read_responses, to_frame

ITEMS = [
    {"id": "q1"},
    {"id": "q2", "key": {"A": 0, "B": 1, "C": 0}},
    {"id": "q3", "model": "pcm", "max_score": 3},
]
BOOKLETS = [{"id": "1", "items": ["q1", "q2"]}, {"id": "2", "items": ["q2", "q3"]}]


def bank_of(items=ITEMS, **fields):
    items = [{"scale": "s", "model": "2pl"} | item for item in items]
    document = {"id": "b", "scales": [{"id": "s", "D": 1}], "items": items, "blanks": "block"}
    return Bank.model_validate(document | fields)


def read(data, bank=None, purpose="dataset", **options):
    data = data.encode() if isinstance(data, str) else data
    return read_responses(data, bank or bank_of(), ReadOptions(**options), purpose)


def rows(*args, **options):
    return to_frame(read(*args, **options).responses).rows()


def refusal(*args, **options):
    with pytest.raises(AnchorlineError) as caught:
        read(*args, **options)
    return caught.value


def parquet(frame):
    file = io.BytesIO()
    frame.write_parquet(file)
    return file.getvalue()


def spss(frame, folder, **metadata):
    import pyreadstat

    pyreadstat.write_sav(frame, folder / "data.sav", row_compress=True, **metadata)
    return (folder / "data.sav").read_bytes()


def _csv(encoding="utf-8", **style):
    return lambda frame: frame.write_csv(**style).encode(encoding)


WRITERS = {
    "csv": _csv(),
    "semicolons": _csv(separator=";", decimal_comma=True, line_terminator="\r\n"),
    "tabs in UTF-16": _csv("utf-16", separator="\t"),
    "UTF-16 without a mark": _csv("utf-16-be"),
    "byte-order mark": _csv("utf-8-sig"),
    "all quoted": _csv(quote_style="always"),
    "old Mac lines": _csv(line_terminator="\r"),
    "title": lambda frame: b'Spring "A" sitting\n\n' + frame.write_csv().encode() + b"\n\n",
    "row names": lambda frame: frame.with_row_index("", 1).write_csv().encode(),
    "gzip": lambda frame: gzip.compress(frame.write_csv().encode()),
    "excel": lambda frame: to_xlsx({"Notes": pl.DataFrame({"About": ["x"]}), "Data": frame}),
    "parquet": parquet,
    "json": lambda frame: frame.write_json().encode(),
    "json lines": lambda frame: frame.write_ndjson().encode(),
}
