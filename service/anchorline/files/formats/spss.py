"""SPSS system files, with their user-defined missing values."""

import io
from collections.abc import Iterator
from typing import Any

import polars as pl
lazy import pyreadstat

from anchorline.bank.items import plain
from anchorline.files import limits
from anchorline.files.source import DeclaredMissing, Source, as_batch, parsing

SIGNATURES = (b"$FL2", b"$FL3")


class _Yielding(io.BytesIO):
    """ReadStat holds the interpreter lock; reading through Python lets other threads run."""

    def read(self, size: int | None = -1, /) -> bytes:
        return super().read(size)


def open_spss(data: bytes, encoding: str | None) -> Source:

    def read(**options: Any) -> tuple[pl.DataFrame, Any]:
        with parsing("an SPSS file"):
            return pyreadstat.read_sav(
                _Yielding(data),
                user_missing=True,
                encoding=encoding,
                output_format="polars",
                **options,
            )

    _, meta = read(metadataonly=True)
    names, rows = meta.column_names, meta.number_rows or 0
    limits.check_shape(rows, len(names))
    text_width = sum(width for width in meta.variable_storage_width.values() if width > 8)
    limits.check(rows * text_width, limits.MAX_BYTES, limits.UNPACKED)

    def batches(_: object) -> Iterator[pl.DataFrame]:
        step, start = max(1, limits.BATCH_CELLS // len(names)), 0
        while (frame := read(row_offset=start, row_limit=step)[0]).height:
            yield as_batch(frame, start + 1)
            start += frame.height
            limits.check_shape(start, len(names))
            if frame.height < step:
                break

    missing = {
        c: _declared(meta.missing_ranges[name], meta.variable_value_labels.get(name, {}))
        for c, name in enumerate(names)
        if name in meta.missing_ranges
    }
    return Source("spss", names, batches, missing=missing)


def _declared(ranges: list[dict[str, Any]], labels: dict[Any, str]) -> DeclaredMissing:
    return DeclaredMissing(
        ranges=[(r["lo"], r["hi"]) for r in ranges if not isinstance(r["lo"], str)],
        texts={r["lo"].strip() for r in ranges if isinstance(r["lo"], str)},
        labels={plain(str(value)): label for value, label in labels.items()},
    )
