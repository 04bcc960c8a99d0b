"""Text in which each field has its own character positions."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from anchorline.files import limits
from anchorline.files.source import ROW, Source, as_batch, refusal

_FIELD = re.compile(r"(.+):\s*([1-9]\d{0,5})(?:\s*-\s*([1-9]\d{0,5}))?")


@dataclass(frozen=True)
class _Field:
    name: str
    start: int
    width: int


def open_fixed_width(data: bytes, layout: Sequence[str], items: Sequence[str]) -> Source:
    """`layout` has entries such as `person:1-5`. A field named `items` is shared out evenly."""
    fields = [field for entry in layout for field in _fields(entry, items)]
    limits.check_shape(0, len(fields))
    for left, right in pairwise(sorted(fields, key=lambda field: field.start)):
        if left.start + left.width > right.start:
            raise refusal("invalid_layout", f"The fields {left.name!r} and {right.name!r} overlap.")

    def batches(_: object) -> Iterator[pl.DataFrame]:
        file, row = io.TextIOWrapper(io.BytesIO(data), "utf-8"), 1
        line = pl.col("line")
        cut = [line.str.slice(f.start, f.width).alias(str(c)) for c, f in enumerate(fields)]
        while lines := file.readlines(1 << 20):
            limits.check_shape(row + len(lines), len(fields))
            text = pl.DataFrame({"line": lines}).select(line.str.strip_chars_end("\n\x1a"))
            for part in text.iter_slices(max(1, limits.BATCH_CELLS // len(fields))):
                batch = as_batch(part.select(cut), row)
                row += part.height
                if (tabbed := part["line"].str.contains("\t", literal=True)).any():
                    first = batch.filter(tabbed)[ROW][0]
                    detail = f"Row {first} holds a tab, so its positions cannot be counted."
                    raise refusal("invalid_layout", detail, first)
                yield batch.filter(part["line"] != "")

    return Source("fixed_width", [field.name for field in fields], batches)


def _fields(entry: str, items: Sequence[str]) -> list[_Field]:
    match = _FIELD.fullmatch(entry)
    if not match or int(match[3] or match[2]) < int(match[2]):
        detail = f"{entry!r} in 'layout' is not a field such as 'person:1-5' or 'q1:12'."
        raise refusal("invalid_layout", detail)
    name, start = match[1].strip(), int(match[2]) - 1
    width = int(match[3] or match[2]) - start
    if name != "items":
        return [_Field(name, start, width)]
    if not items or width % len(items):
        detail = (
            f"The field {entry!r} is {width} wide, which {len(items)} items cannot share evenly. "
            "Correct the positions, or list the file's items with the option 'items'."
        )
        raise refusal("invalid_layout", detail)
    each = width // len(items)
    return [_Field(item, start + j * each, each) for j, item in enumerate(items)]
