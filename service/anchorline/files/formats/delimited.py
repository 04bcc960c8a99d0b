"""CSV and its relatives, read by Polars a few megabytes at a time."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import polars as pl
from numpy.typing import NDArray

from anchorline.errors import MAX_FAULTS, Fault, Invalid
from anchorline.files import limits
from anchorline.files.output import unguard
from anchorline.files.source import (
    HEADER_SEARCH_ROWS,
    ROW,
    Source,
    Vocabulary,
    find_header,
    headings,
    parsing,
    read_ahead,
    refusal,
    total,
)
from anchorline.irt.arrays import Indices

_SEPARATORS = ",;\t| "
_QUOTE, _NEWLINE, _RETURN = b'"\n\r'
_DIGITS = frozenset("0123456789")
_CHUNK_BYTES = 8 << 20
_CHUNK_ROWS = 50_000
_HEAD_BYTES = 1 << 20

Bytes = NDArray[np.uint8]


@dataclass(frozen=True)
class _Head:
    """The first rows of a file, as one separator splits them."""

    separator: str
    rows: list[list[str]]
    starts: list[int]
    """The offset of each row, and of the end of the last."""
    header: int
    hits: int

    @property
    def merit(self) -> tuple[int, bool, int]:
        width = len(self.rows[self.header])
        alike = sum(len(row) == width for row in self.rows)
        return self.hits, width > 1 and self.separator != " ", alike * width


def open_delimited(data: bytes, expected: Collection[str], has_header: bool) -> Source:
    """UTF-8 text with one of the usual separators."""
    data = data.removesuffix(b"\x1a")  # How DOS programs end a file.
    if b"\0" in data[:_HEAD_BYTES]:
        raise refusal(
            "unreadable_file",
            "The file is not Excel, SPSS or Parquet, and has NUL bytes, which text does not.",
        )
    present = [s for s in _SEPARATORS if s == "," or s.encode() in data[:_HEAD_BYTES]]
    with parsing("CSV"):
        heads = [_head(data, separator, expected) for separator in present]
    if any(head.hits > 0 and head.separator != " " for head in heads):
        heads = [head for head in heads if head.separator != " "]  # Any sentence has spaces.
    head = max(heads, key=lambda head: head.merit)
    if has_header:
        first = head.header + 1
        header = headings(
            pl.select(
                unguard(pl.lit(pl.Series(head.rows[head.header], dtype=pl.String)))
            ).to_series()
        )
        if _has_row_names(data, head):
            header.insert(0, "")
    else:
        first, header = 0, [""] * max(map(len, head.rows))
    limits.check_shape(0, len(header))
    body = _Body(data, head.starts[first], first + 1, head.separator, len(header), has_header)
    return Source(
        "csv",
        header,
        body.batches,
        header_row=first or None,
        decimal_comma=head.separator == ";",
        warnings=body.warnings,
    )


def _head(data: bytes, separator: str, expected: Collection[str]) -> _Head:
    lines = data[:_HEAD_BYTES].splitlines(keepends=True)
    if len(data) > _HEAD_BYTES:
        limits.check(len(lines[0]), _HEAD_BYTES - 1, "bytes in its first row", "Is it a table?")
        lines.pop()
    reader = csv.reader(map(bytes.decode, lines), delimiter=separator, skipinitialspace=True)
    rows, starts = [], [0]
    with suppress(csv.Error):  # A cell too long for `csv`: the rows before it are enough.
        for row in islice(reader, HEADER_SEARCH_ROWS):
            rows.append(row)
            starts.append(sum(map(len, lines[: reader.line_num])))
    header, hits = find_header(rows, expected) if rows or not data else (0, -1)
    return _Head(separator, rows or [[]], starts, header, hits)


def _has_row_names(data: bytes, head: _Head) -> bool:
    """Whether R's write.table wrote it: a quoted name with no heading leads each row."""
    width = len(head.rows[head.header])
    body = [r for r in range(head.header + 1, len(head.rows)) if head.rows[r]]
    return any(head.rows[r][-1] for r in body) and all(
        len(head.rows[r]) == width + 1 and data[head.starts[r]] == _QUOTE for r in body
    )


def _as_numbers(vocabulary: Vocabulary) -> dict[int, pl.DataType]:
    """The columns that have had only digits: Polars reads numbers in half the time of an Enum.

    There are none if any column has had a longer text, which would be slow to measure.
    """
    texts = {c: enum.categories.to_list() for c, enum in vocabulary.items()}
    if any(len(text.encode()) != 1 for text in set().union(*texts.values())):
        return {}
    return {c: pl.UInt8() for c in texts if _DIGITS.issuperset(texts[c])}


def _has_one_byte_codes(frame: pl.DataFrame, chunk: Bytes, widths: Indices) -> bool:
    """Whether texts, and a byte for each other cell, make up the whole of a chunk without quotes.

    Polars also takes `01`, `+1` and ` 1` for 1, and spaces for no number. Each leaves bytes over.
    """
    marks = np.maximum(widths, 1).sum() + np.count_nonzero(chunk == _RETURN)
    codes = sum(len(cells) - cells.null_count() for cells in frame if cells.dtype != pl.String)
    return bool(marks + codes + total(frame, pl.col(pl.String).str.len_bytes()) == len(chunk))


@dataclass
class _Body:
    data: bytes
    start: int
    first_row: int
    separator: str
    width: int
    has_header: bool
    warnings: list[str] = field(default_factory=list)
    warned: bool = False

    def batches(self, vocabulary: Vocabulary) -> Iterator[pl.DataFrame]:
        row = self.first_row
        for chunk, widths in read_ahead(self._chunks()):
            rows = np.arange(row, row + len(widths))
            row += len(widths)
            limits.check(row, limits.MAX_ROWS, "rows")
            limits.check_shape(row, self.width)
            limits.check_shape(0, int(widths.max()))
            if widths.any():
                frame = self._parse(chunk, widths, vocabulary)
                yield self._fit(frame.hstack([pl.Series(ROW, rows)]), widths)

    def _chunks(self) -> Iterator[tuple[Bytes, Indices]]:
        """Runs of whole rows, with the number of cells in each row: 0 for an empty line."""
        data, start, regular = self.data, self.start, False
        size = _CHUNK_BYTES
        while start < len(data):
            raw, last = np.frombuffer(data, np.uint8)[start:][:size], start + size >= len(data)
            if last and raw[-1] != _NEWLINE:
                raw = np.append(raw, np.uint8(_NEWLINE))
            if not regular and not self._is_regular(raw, last):
                data, start, regular = self._rewritten(data, start), 0, True
                continue
            ends, widths = self._measure(raw)
            if not len(ends):
                limits.check(size, limits.MAX_RECORD_BYTES, "bytes in one row", "Is it a table?")
                size *= 2
                continue
            # Short rows are padded, so a chunk of them can hold far more cells than bytes.
            widest = max(self.width, int(widths.max()))
            most = max(1, min(_CHUNK_ROWS, 2 * _CHUNK_BYTES // widest))
            length = int(ends[:most][-1]) + 1
            yield raw[:length], widths[:most]
            start += length
            size = min(_CHUNK_BYTES, 2 * length)

    def _is_regular(self, raw: Bytes, last: bool) -> bool:
        """Whether quotes stand only around whole cells and lines end in LF, as Polars needs."""
        if self.separator == " ":
            return False
        if _RETURN in raw and (raw[np.flatnonzero(raw[:-1] == _RETURN) + 1] != _NEWLINE).any():
            return False
        if _QUOTE not in raw:
            return True
        edge = np.zeros(256, bool)
        edge[[_QUOTE, _NEWLINE, _RETURN, ord(self.separator)]] = True
        quotes = np.flatnonzero(raw[:-1] == _QUOTE)
        opening, closing = quotes[::2], quotes[1::2]
        return bool(
            edge[raw[opening[opening > 0] - 1]].all()
            and edge[raw[closing + 1]].all()
            and not (last and len(quotes) % 2)
        )

    def _rewritten(self, data: bytes, start: int) -> bytes:
        """The rest of the file with regular quotes and line ends."""
        source = io.BytesIO(data)
        source.seek(start)
        padding = re.compile(f'" +(?={re.escape(self.separator)}|$)')
        lines = (
            padding.sub('"', line.rstrip(" \n") + "\n")
            for line in io.TextIOWrapper(source, "utf-8")
        )
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        target = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="")
        writer = csv.writer(target, delimiter=self.separator, lineterminator="\n")
        row = data.count(b"\n", self.start, start) + self.first_row
        try:
            for cells in reader:
                writer.writerow(cells)
                row += 1
                limits.check_shape(row, self.width)
        except csv.Error as error:
            detail = (
                f"Row {row} has a quotation mark that is not closed at the end of its cell. "
                'Inside a quoted cell, write the mark twice ("").'
            )
            raise refusal("unclosed_quote", detail, row) from error
        return target.detach().getvalue()

    def _measure(self, raw: Bytes) -> tuple[Indices, Indices]:
        if _QUOTE in raw:
            raw = raw * ~np.logical_xor.accumulate(raw == _QUOTE)
        ends = np.flatnonzero(raw == _NEWLINE)
        if not len(ends):
            return ends, ends
        starts = np.concatenate(([0], ends[:-1] + 1))
        separators = raw[: ends[-1] + 1] == ord(self.separator)
        # Counting modulo 256 is several times quicker, and shows whether every row is full.
        counts = np.add.reduceat(separators.view(np.uint8), starts, dtype=np.uint8)
        if (counts == (self.width - 1) % 256).all() and np.count_nonzero(separators) == len(
            ends
        ) * (self.width - 1):
            widths = np.full(len(ends), self.width)
        else:
            widths = np.add.reduceat(separators, starts, dtype=np.int32).astype(np.intp) + 1
        widths[ends - starts == (raw[ends - 1] == _RETURN)] = 0
        return ends, widths

    def _parse(self, chunk: Bytes, widths: Indices, vocabulary: Vocabulary) -> pl.DataFrame:
        names = [str(c) for c in range(max(self.width, int(widths.max())))]
        header = self.separator.join(names).encode() + b"\n"
        text = header + chunk.data

        def read(types: Mapping[int, pl.DataType]) -> pl.DataFrame:
            schema = {name: types.get(c, pl.String()) for c, name in enumerate(names)}
            return pl.read_csv(text, separator=self.separator, schema=schema)

        def read_by_vocabulary() -> pl.DataFrame | None:
            """None if there is a text that it lacks."""
            digits = {} if b'"' in text else _as_numbers(vocabulary)
            try:
                frame = read({**vocabulary, **digits})
            except pl.exceptions.ComputeError:
                return None
            return frame if not digits or _has_one_byte_codes(frame, chunk, widths) else None

        with parsing("CSV"):
            if (frame := read_by_vocabulary()) is None:
                frame = read({})
            return frame.with_columns(unguard(pl.col(pl.String))) if b"'" in text else frame

    def _fit(self, frame: pl.DataFrame, widths: Indices) -> pl.DataFrame:
        """The frame without empty lines and surplus columns, which must be empty."""
        surplus = [str(c) for c in range(self.width, frame.width - 1)]
        if surplus:
            filled = pl.any_horizontal(pl.col(surplus).str.strip_chars() != "")
            if len(rows := frame.filter(filled)[ROW].head(MAX_FAULTS)):
                raise Invalid.of([self._too_long(row) for row in rows])
        short = (widths > 0) & (widths < self.width)
        if self.has_header and short.any() and not self.warned:
            filled = pl.any_horizontal(pl.exclude(ROW).cast(pl.String).str.strip_chars() != "")
            if len(rows := frame.filter(short).filter(filled)[ROW]):
                self._note_short(rows[0])
        frame = frame.drop(surplus) if surplus else frame
        return frame if widths.all() else frame.filter(pl.Series(widths > 0))

    def _note_short(self, row: int) -> None:
        if self.separator == " ":
            detail = (
                f"Row {row} has fewer cells than the header, and spaces do not show which are "
                "blank. Write NA for a blank, or state fixed widths with the option 'layout'."
            )
            raise refusal("too_few_cells", detail, row)
        self.warned = True
        self.warnings.append(
            f"Some rows have fewer cells than the header, first row {row}. "
            "The cells lacking at the end count as blank."
        )

    def _too_long(self, row: int) -> Fault:
        detail = (
            f"Row {row} has more cells than the {self.width} headings. Give each column a heading, "
            f"and put quotes around cells that hold {self.separator!r}, such as decimal commas."
        )
        return Fault("too_many_cells", detail, row=row)
