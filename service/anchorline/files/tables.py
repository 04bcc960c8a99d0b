"""Any supported file as a table of text cells."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import polars as pl

from anchorline.files import limits
from anchorline.files.formats import records, spss, workbook
from anchorline.files.formats.delimited import open_delimited
from anchorline.files.formats.fixed_width import open_fixed_width
from anchorline.files.formats.parquet import open_parquet
from anchorline.files.options import TableOptions
from anchorline.files.packing import unpack
from anchorline.files.source import ROW, Source, fold, refusal, tidy
from anchorline.files.text import to_utf8

_DEFAULTS = TableOptions()


@dataclass(frozen=True, eq=False)
class Table:
    header: tuple[str, ...]
    """Trimmed headings, which may repeat; empty text for a column without one."""
    cells: pl.DataFrame
    """Trimmed text in columns `0`, `1`, …; null for an empty cell. Empty rows are left out."""
    rows: list[int]
    """The number that the user sees beside each row."""
    warnings: list[str]


def read_table(
    data: bytes,
    expected: Iterable[str] = (),
    options: TableOptions = _DEFAULTS,
    *,
    has_header: bool = True,
) -> Table:
    """A whole file. The `expected` headings tell the header from a title, and pick the sheet."""
    return _whole(open_table(data, expected, options, has_header=has_header))


def read_sheets(
    data: bytes, expected: Iterable[str] = (), *, has_header: bool = True
) -> dict[str, Table]:
    """Every sheet of a workbook by name; any other file as one table under the empty name."""
    data = unpack(data)
    if not data.startswith(workbook.SIGNATURES):
        return {"": read_table(data, expected, has_header=has_header)}
    known = set(map(fold, expected))
    return {
        name: _whole(workbook.sheet_source(cells, known, has_header))
        for name, cells in workbook.open_sheets(data).items()
    }


def open_table(
    data: bytes, expected: Iterable[str], options: TableOptions, *, has_header: bool = True
) -> Source:
    """A file of any size, to be read in batches. Its format is known by its content."""
    source = _open(
        unpack(data), set(map(fold, expected)), options, has_header and not options.columns
    )
    if not source.header:
        raise refusal("empty_file", "The file is empty.")
    if options.sheet and source.format != "excel":
        raise refusal("unknown_sheet", "The option 'sheet' is given, but the file is no workbook.")
    if not options.columns:
        return source
    if len(options.columns) != len(source.header):
        detail = (
            f"The option 'columns' has {len(options.columns)} headings, "
            f"but the file has {len(source.header)} columns."
        )
        raise refusal("wrong_column_count", detail)
    return replace(source, header=options.columns)


def _open(data: bytes, known: Collection[str], options: TableOptions, has_header: bool) -> Source:
    if data.startswith(workbook.SIGNATURES):
        sheets = workbook.open_sheets(data, options.sheet)
        return workbook.choose_sheet(sheets, known, has_header)
    if data.startswith(b"PAR1") and b"\0" in data:
        return open_parquet(data)
    if data.startswith(spss.SIGNATURES):
        return spss.open_spss(data, options.encoding)
    text, warnings = to_utf8(data, options.encoding)
    if options.layout:
        source = open_fixed_width(text, options.layout, options.items or [])
    elif records.START.match(text):
        source = records.open_records(text, known)
    else:
        source = open_delimited(text, known, has_header)
    source.warnings.extend(warnings)
    return source


def _whole(source: Source) -> Table:
    columns = [str(c) for c in range(len(source.header))]
    parts = [pl.DataFrame(schema={**dict.fromkeys(columns, pl.String()), ROW: pl.Int64()})]
    count = 0
    for batch in source.batches({}):
        count += batch.height * len(columns)
        limits.check(count, limits.MAX_TABLE_CELLS, "cells")
        tidied = batch.with_columns(tidy(pl.col(columns)))
        parts.append(tidied.filter(pl.any_horizontal(pl.col(columns).is_not_null())))
    frame = pl.concat(parts)
    return Table(tuple(source.header), frame.drop(ROW), frame[ROW].to_list(), source.warnings)
