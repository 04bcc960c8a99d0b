"""Parquet files."""

import io
from collections.abc import Iterator

import polars as pl
import polars.selectors as cs

from anchorline.files import limits
from anchorline.files.source import Source, as_batch, headings, parsing, refusal


def open_parquet(data: bytes) -> Source:
    import pyarrow.parquet

    with parsing("Parquet"):
        # Polars does not tell the sizes that the footer states.
        footer = pyarrow.parquet.read_metadata(io.BytesIO(data))
        limits.check_shape(footer.num_rows, footer.num_columns)
        size = sum(footer.row_group(g).total_byte_size for g in range(footer.num_row_groups))
        limits.check(size, limits.MAX_BYTES, "bytes after decompression")
        schema = pl.read_parquet_schema(data)
    for name, dtype in schema.items():
        if dtype.is_nested():
            detail = f"Column {name!r} holds lists or records. Give each value its own column."
            raise refusal("nested_column", detail, column=name)

    def batches(_: object) -> Iterator[pl.DataFrame]:
        step, size = max(1, limits.BATCH_CELLS // max(1, len(schema))), 0
        for start in range(0, footer.num_rows, step):
            with parsing("Parquet"):
                batch = as_batch(pl.scan_parquet(data).slice(start, step).collect(), start + 1)
            # A text is stored once however often it occurs, so the footer does not count it all.
            size += sum(batch.select(cs.string().str.len_bytes().cast(pl.Int64).sum()).row(0))
            limits.check(size, limits.MAX_BYTES, "bytes after decompression")
            yield batch

    return Source("parquet", headings(list(schema)), batches)
