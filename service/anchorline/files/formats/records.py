"""JSON: a list of records, JSON Lines, an object of columns, or a pandas frame."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import polars as pl

from anchorline.errors import quoted
from anchorline.files import limits
from anchorline.files.source import Source, as_batch, fold, headings, parsing, refusal

START = re.compile(rb'\s*(\{\s*["}]|\[\s*[\[\]{])')
_SPACE = re.compile(r"\s*")

Record = dict[str, Any]


def open_records(data: bytes, expected: Collection[str]) -> Source:
    limits.check(len(data), limits.MAX_JSON_BYTES, "bytes of JSON", limits.USE_CSV)
    values = sum(map(data.count, (b",", b"{", b"[")))
    limits.check(values, limits.MAX_JSON_VALUES, "JSON values", limits.USE_CSV)
    with parsing("JSON"):
        found = _records(list(_documents(data)), expected)
        records = [_flat(record, row) for row, record in enumerate(found, 1)]
        names: Record = {}
        for record in records:
            names.update(record)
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


def _records(documents: list[Any], expected: Collection[str]) -> list[Any]:
    if len(documents) > 1:
        return documents
    (document,) = documents
    if isinstance(document, list):
        return document
    if document.keys() - {"index"} == {"columns", "data"}:
        return _split_frame(document)
    if "responses" not in document and set(map(type, document.values())) == {dict}:
        return _labelled_frame(document, expected)
    lists = [value for value in document.values() if isinstance(value, list)]
    if len(document) == len(lists) == 1 and all(isinstance(entry, dict) for entry in lists[0]):
        return lists[0]
    if len(lists) < len(document):
        return documents
    if len(set(map(len, lists))) > 1:
        raise refusal("unreadable_file", "The columns of the JSON object differ in length.")
    return [dict(zip(document, row, strict=True)) for row in zip(*lists, strict=True)]


def _split_frame(frame: Record) -> list[Record]:
    """pandas' orient `split`. Its row labels become a first column with no heading, as in CSV."""
    names, rows = frame["columns"], frame["data"]
    labels = frame.get("index", [None] * len(rows))
    if len(labels) != len(rows) or any(type(r) is not list or len(r) != len(names) for r in rows):
        raise refusal("unreadable_file", "The JSON 'data' does not fit its 'columns' and 'index'.")
    records = [_object(list(zip(names, row, strict=True))) for row in rows]
    return _with_labels(zip(labels, records, strict=True)) if "index" in frame else records


def _labelled_frame(frame: dict[str, Record], expected: Collection[str]) -> list[Record]:
    """pandas' orients `columns` and `index`, which only their headings tell apart."""
    rows: dict[str, Record] = {}
    for name, column in frame.items():
        for label, value in column.items():
            rows.setdefault(label, {})[name] = value
    by_column, by_row = (
        any(fold(key) in expected and not key.isdecimal() for key in keys) for keys in (frame, rows)
    )
    if by_column == by_row:
        detail = (
            f"It is not clear whether the JSON keys {quoted(frame, 3)} are columns or rows. Check "
            "the headings, or save the table as a list of records (in pandas, orient='records')."
        )
        raise refusal("ambiguous_json", detail)
    return _with_labels((rows if by_column else frame).items())


def _with_labels(rows: Iterable[tuple[Any, Record]]) -> list[Record]:
    return [_object([("", label), *record.items()]) for label, record in rows]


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
