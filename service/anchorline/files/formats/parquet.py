"""Parquet files."""

import io
from collections.abc import Iterator
from typing import Any

import polars as pl
import polars.selectors as cs
lazy import pyarrow.parquet

from anchorline.files import limits
from anchorline.files.source import Source, as_batch, headings, parsing, refusal, total


def open_parquet(data: bytes) -> Source:
    with parsing("Parquet"):
        # Polars does not tell the sizes that the footer states.
        footer = pyarrow.parquet.read_metadata(io.BytesIO(data))
        limits.check_shape(footer.num_rows, footer.num_columns)
        limits.check(footer.num_rows, limits.MAX_ROWS, "rows")
        groups = [footer.row_group(g) for g in range(footer.num_row_groups)]
        limits.check(
            sum(group.total_byte_size for group in groups), limits.MAX_BYTES, limits.UNPACKED
        )
        _check_prefixed_texts(data, groups)
        schema = pl.read_parquet_schema(data)
    for name, dtype in schema.items():
        if dtype.is_nested():
            detail = f"Column {name!r} holds lists or records. Give each value its own column."
            raise refusal("nested_column", detail, column=name)

    def batches(_: object) -> Iterator[pl.DataFrame]:
        step, size = max(1, limits.BATCH_CELLS // max(1, len(schema))), 0
        for start in range(0, footer.num_rows, step):
            with parsing("Parquet"):
                frame = pl.scan_parquet(data).slice(start, step).collect()
                # Categories take their full room only as text, so they are measured first.
                spelt = total(frame, (cs.categorical() | cs.enum()).cat.len_bytes())
                limits.check(size + spelt, limits.MAX_BYTES, limits.UNPACKED)
                batch = as_batch(frame, start + 1)
            # A text is stored once however often it occurs, so the footer does not count it all.
            size += total(batch, cs.string().str.len_bytes())
            limits.check(size, limits.MAX_BYTES, limits.UNPACKED)
            yield batch

    return Source("parquet", headings(list(schema)), batches)


def _check_prefixed_texts(data: bytes, groups: list[Any]) -> None:
    """Texts stored as changes to the one before are spelt out on reading: measure a few a time."""
    parts = (group.column(c) for group in groups for c in range(group.num_columns))
    names = {part.path_in_schema for part in parts if "DELTA_BYTE_ARRAY" in part.encodings}
    size = 0
    for name in names:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
        for piece in file.iter_batches(2000, columns=[name], use_threads=False):
            size += piece.nbytes - 4 * len(piece)  # Without the offsets.
            limits.check(size, limits.MAX_BYTES, limits.UNPACKED)
