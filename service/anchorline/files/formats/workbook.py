"""Excel workbooks, read by calamine."""

import io
import re
import struct
import zipfile
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any

import polars as pl
lazy import fastexcel
lazy from xlsxwriter.utility import xl_rowcol_to_cell

from anchorline.errors import Invalid, quoted
from anchorline.files import limits
from anchorline.files.source import (
    HEADER_SEARCH_ROWS,
    ROW,
    Source,
    as_batch,
    find_header,
    fold,
    headings,
    parsing,
    read_ahead,
    refusal,
)

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

# Programs that cannot calculate save a formula with no value; XlsxWriter saves it with 0, and asks
# for a calculation on opening. An empty text is a value, but its cell has a type, t="str".
_XLSXWRITER = b'<calcPr calcId="124519" fullCalcOnLoad="1"/>'
_FORMULA = r'<c r="([A-Z]+\d+)"(?: s="\d+")?(?: t="n")?><f[^<>]*(?:/>|>[^<>]*</f>)'
_NO_VALUE = r"(?:<v\s*/>|<v></v>|</c>)"
_NO_VALUE_OR_ZERO = rf"(?:{_NO_VALUE}|<v>0</v>)"
# In .xls, xlwt saves every formula with the result "", which is a true result in other files.
_XLWT = b"\x5c\x00\x70\x00None    "  # Its record of the author.
_XLWT_FORMULA = re.compile(rb"\x06\x00..(....)..\x03\x00{5}\xff\xff.\x00{5}", re.DOTALL)


def open_sheets(data: bytes, only: str | None = None) -> dict[str, pl.DataFrame]:
    """Each sheet that has cells, or the one named, as a single batch."""
    with parsing("an Excel workbook"):
        if data.startswith(b"PK"):
            _check_parts(data)
        else:
            _check_xls_formulas(data)
        book = fastexcel.read_excel(data)
        names = [name for name in book.sheet_names if only is None or fold(name) == fold(only)]
        if not names:
            detail = f"The workbook has no sheet {only!r}, only {quoted(book.sheet_names)}."
            raise refusal("unknown_sheet", detail)
        sheets = {}
        for name in names:
            load = partial(
                book.load_sheet, name, header_row=None, skip_rows=0, schema_sample_rows=1
            )
            sheet = load(dtypes="string")
            limits.check_shape(sheet.height, sheet.width)
            if sheet.width and (only or sheet.visible == "visible"):
                sheets[name] = _unrounded(_cells(sheet), load)
    if not sheets:
        raise refusal("empty_file", "The workbook is empty.")
    return sheets


def _cells(sheet: Any) -> pl.DataFrame:
    """A failed formula reads as `#ERROR`, so that it is not taken for a blank."""
    columns, errors = sheet.to_arrow_with_errors()
    failed: dict[int, list[int]] = {}
    for error in errors.errors if errors else ():
        if "Error(NA)" not in error.detail and "Error(Null)" not in error.detail:
            row, column = error.offset_position
            failed.setdefault(column, []).append(row)
    cells = pl.DataFrame(columns)
    for column, rows in failed.items():
        cells.replace_column(column, cells[:, column].scatter(rows, "#ERROR"))
    return as_batch(cells, 1)


def _unrounded(cells: pl.DataFrame, load: Callable[..., Any]) -> pl.DataFrame:
    """As text, numbers come cut to nine decimals, so a sheet with fractions is read again."""
    fractions = cells.drop(ROW).select(pl.all().str.contains(r"^-?\d+\.\d+$").any()).row(0)
    if not any(fractions):
        return cells
    numbers = load(dtypes="float").to_polars()
    return cells.with_columns(
        pl.when(pl.nth(c).cast(pl.Float64, strict=False) != numbers[:, c])
        .then(numbers[:, c].cast(pl.String))
        .otherwise(pl.nth(c))
        .alias(str(c))
        for c, found in enumerate(fractions)
        if found
    )


def choose_sheet(
    sheets: dict[str, pl.DataFrame], expected: Collection[str], has_header: bool
) -> Source:
    """The sheet with the expected headings. Several such sheets are a choice for the user."""
    hits = {name: find_header(_top(cells), expected)[1] for name, cells in sheets.items()}
    best = max(hits, key=hits.__getitem__)
    rivals = [name for name, count in hits.items() if count > 1 and 2 * count > hits[best]]
    if len(rivals) > 1:
        detail = (
            f"The sheets {quoted(rivals)} could each be meant. Name one with the option 'sheet'."
        )
        raise refusal("sheet_required", detail)
    source = sheet_source(sheets[best], expected, has_header)
    if others := [name for name in sheets if name != best]:
        source.warnings.append(f"Sheet {best!r} was read, and not {quoted(others)}.")
    return source


def sheet_source(cells: pl.DataFrame, expected: Collection[str], has_header: bool) -> Source:
    header, header_row = [""] * (cells.width - 1), None
    if has_header:
        top = _top(cells)
        index, _ = find_header(top, expected)
        header, header_row = headings(top[index]), index + 1

    def batches(_: object) -> Iterator[pl.DataFrame]:
        return cells[header_row:].iter_slices(max(1, limits.BATCH_CELLS // cells.width))

    return Source("excel", header, batches, header_row)


def _top(cells: pl.DataFrame) -> list[tuple[str | None, ...]]:
    return cells.head(HEADER_SEARCH_ROWS).drop(ROW).rows()


def _check_xls_formulas(data: bytes) -> None:
    if _XLWT in data[:1024] and (formula := _XLWT_FORMULA.search(data)):
        raise _uncalculated(xl_rowcol_to_cell(*struct.unpack("<HH", formula[1])))


def _uncalculated(cell: str) -> Invalid:
    detail = (
        f"Cell {cell} holds a formula that was saved without its result. "
        "Open the workbook in a spreadsheet program, recalculate it, and save it."
    )
    return refusal("uncalculated_formula", detail)


def _check_parts(data: bytes) -> None:
    """Refuse what calamine would hold at a cost of gigabytes, or would read as a blank."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            detail = (
                "The file is a zip archive, but neither an .xlsx workbook nor an archive of one "
                "file. Send one table, as .xlsx or CSV."
            )
            raise refusal("unreadable_file", detail)
        size = sum(member.file_size for member in archive.infolist())
        limits.check(size, limits.MAX_WORKBOOK_BYTES, limits.UNPACKED, limits.USE_CSV)
        with archive.open("xl/workbook.xml") as part:
            stale = _XLSXWRITER in part.read(1 << 20)
        unsaved = _FORMULA + (_NO_VALUE_OR_ZERO if stale else _NO_VALUE)
        cells = 0
        for member in archive.infolist():
            # zipfile stops at the stated size and calamine does not, so look one byte further.
            member.file_size += 1
            with archive.open(member) as part:
                cells += _extent(_cell_tags(iter(partial(part.read, 8 << 20), b""), unsaved))
                if part.tell() == member.file_size:
                    raise zipfile.BadZipFile("a part is larger than stated")
            limits.check(cells, limits.MAX_WORKBOOK_CELLS, "cells in its sheets", limits.USE_CSV)


def _cell_tags(pieces: Iterator[bytes], unsaved: str) -> Iterator[pl.Series]:
    """The opening tags of the cells with content. Refuses a formula that matches `unsaved`."""
    cell = r"""<(?:\w+:)?c\s(?:[^<>]*\s)?r\s*=\s*["']([A-Za-z]+)(\d+)["'](?:[^<>]*[^<>/])?>"""
    rest = b""
    for piece in pieces:
        xml = pl.Series([(rest + piece).decode("latin-1")])
        rest = piece[-10_000:]
        if place := xml.str.extract(unsaved).item():
            raise _uncalculated(place[:20])
        if len(tags := xml.str.extract_all(cell).explode().drop_nulls()):
            yield tags


def _extent(cell_tags: Iterator[pl.Series]) -> int:
    """Rows × columns up to the furthest cell with content: calamine holds that whole rectangle."""
    height = width = 0
    for tags in read_ahead(cell_tags):
        places = tags.str.extract(r"""\sr\s*=\s*["'](\w+)""").str.to_uppercase()
        rows = places.str.strip_chars_start("ABCDEFGHIJKLMNOPQRSTUVWXYZ").cast(pl.Int64)
        letters = places.str.strip_chars_end("0123456789").unique()
        height = max(height, int(rows.to_numpy().max()))
        width = max(width, *map(_column_number, letters))
    return height * width


def _column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(letters[:8][::-1]))
