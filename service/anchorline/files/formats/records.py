"""JSON: a list of records, JSON Lines, or an object of columns."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import polars as pl

from anchorline.errors import quoted
from anchorline.files import limits
from anchorline.files.source import Source, as_batch, headings, parsing, refusal

START = re.compile(rb'\s*(\{\s*["}]|\[\s*[\[\]{])')
_SPACE = re.compile(r"\s*")

Record = dict[str, Any]


def open_records(data: bytes) -> Source:
    limits.check(len(data), limits.MAX_JSON_BYTES, "bytes of JSON", limits.USE_CSV)
    values = sum(map(data.count, (b",", b"{", b"[")))
    limits.check(values, limits.MAX_JSON_VALUES, "JSON values", limits.USE_CSV)
    with parsing("JSON"):
        records = [_flat(r, row) for row, r in enumerate(_records(list(_documents(data))), 1)]
        names = list({name: None for record in records for name in record})
        limits.check_shape(len(records), len(names))
        header = headings(names)

    def batches(_: object) -> Iterator[pl.DataFrame]:
        step = max(1, limits.BATCH_CELLS // max(1, len(names)))
        for start in range(0, len(records), step):
            with parsing("JSON"):
                part = records[start : start + step]
                frame = pl.from_dicts(part, schema=dict.fromkeys(names, pl.String))
            yield as_batch(frame, start + 1)

    return Source("json", header, batches)


def _documents(data: bytes) -> Iterator[Any]:
    """Each JSON value of the file, with numbers kept as they were typed."""
    decoder = json.JSONDecoder(
        object_pairs_hook=_object, parse_int=str, parse_float=str, parse_constant=str
    )
    text, position = data.decode().strip(), 0
    while position < len(text):
        document, position = decoder.raw_decode(text, position)
        yield document
        position = space.end() if (space := _SPACE.match(text, position)) else position


def _object(pairs: list[tuple[str, Any]]) -> Record:
    record = dict(pairs)
    if len(record) < len(pairs):
        repeated = [name for name, n in Counter(name for name, _ in pairs).items() if n > 1]
        raise refusal("repeated_column", f"A JSON object repeats {quoted(repeated)}.")
    return record


def _records(documents: list[Any]) -> list[Any]:
    if len(documents) > 1:
        return documents
    (document,) = documents
    if isinstance(document, list):
        return document
    lists = [value for value in document.values() if isinstance(value, list)]
    if len(document) == len(lists) == 1 and all(isinstance(entry, dict) for entry in lists[0]):
        return lists[0]
    if len(lists) < len(document):
        return documents
    if len(set(map(len, lists))) > 1:
        raise refusal("unreadable_file", "The columns of the JSON object differ in length.")
    return [dict(zip(document, row, strict=True)) for row in zip(*lists, strict=True)]


def _flat(record: Any, row: int) -> Record:
    """The record with the entries of its `responses` object as columns."""
    if not isinstance(record, dict):
        raise refusal("unreadable_file", f"Record {row} is not a JSON object.", row)
    if isinstance(record.get("responses"), dict):
        answers = record.pop("responses")
        record = _object([*record.items(), *answers.items()])
    if set(map(type, record.values())) <= {str, type(None)}:
        return record
    for name, value in record.items():
        if isinstance(value, list | dict):
            detail = f"Record {row} has a list or an object under {name!r}, in place of one value."
            raise refusal("nested_column", detail, row, name)
    return {k: json.dumps(v) if isinstance(v, bool) else v for k, v in record.items()}
