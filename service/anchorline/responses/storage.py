"""The lasting form of a dataset.

Version 1 is the 8 bytes `ANCHRSP` and 0x01, then three parts, each led by its length as a
little-endian 64-bit integer:

1. JSON with `items`, `answers`, `columns` (the headings), `scored` and `adaptive`;
2. Parquet with the text columns `0` (person), `1` (booklet) and one for each of `columns`;
3. a Zstandard frame with the codes, one signed byte each, person after person.
"""

import io
import struct
from collections.abc import Iterator
from compression import zstd

import numpy as np
import orjson
import polars as pl

from anchorline.errors import Conflict
from anchorline.responses.raw import Responses

_SIGNATURE = b"ANCHRSP\x01"
_LENGTH = struct.Struct("<Q")
_COMPRESSION: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.checksum_flag: 1,
    # Zstandard may be built without threads.
    zstd.CompressionParameter.nb_workers: min(2, zstd.CompressionParameter.nb_workers.bounds()[1]),
}


def dump(responses: Responses) -> bytes:
    description = {
        "items": responses.items,
        "answers": responses.answers,
        "columns": responses.columns.columns,
        "scored": responses.scored,
        "adaptive": responses.adaptive,
    }
    texts = [responses.persons, responses.booklets, *responses.columns]
    table = io.BytesIO()
    frame = pl.DataFrame({str(c): text.cast(pl.String) for c, text in enumerate(texts)})
    frame.write_parquet(table, compression="zstd", compression_level=1, statistics=False)
    codes = zstd.compress(responses.codes.ravel().data, options=_COMPRESSION)
    parts = (orjson.dumps(description), table.getvalue(), codes)
    return b"".join([_SIGNATURE, *(p for part in parts for p in (_LENGTH.pack(len(part)), part))])


def load(data: bytes) -> Responses:
    if data[: len(_SIGNATURE)] != _SIGNATURE:
        detail = "The dataset is damaged, or was stored by a later release of Anchorline."
        raise Conflict("unknown_dataset_format", detail)
    head, table, packed = _parts(memoryview(data))
    description = orjson.loads(head)
    persons, booklets, *kept = pl.read_parquet(bytes(table))
    codes = np.frombuffer(zstd.decompress(packed), np.int8)
    return Responses(
        persons=persons.alias("person"),
        booklets=booklets.alias("booklet"),
        items=tuple(description["items"]),
        codes=codes.reshape(len(persons), len(description["items"])),
        answers=tuple(map(tuple, description["answers"])),
        columns=pl.DataFrame(dict(zip(description["columns"], kept, strict=True))),
        scored=description["scored"],
        adaptive=description["adaptive"],
    )


def _parts(data: memoryview) -> Iterator[memoryview]:
    end = len(_SIGNATURE)
    while end < len(data):
        start = end + _LENGTH.size
        end = start + _LENGTH.unpack_from(data, end)[0]
        yield data[start:end]
