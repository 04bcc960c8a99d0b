"""Which of a bank's tables the files hold."""

import json
from collections.abc import Mapping
from typing import Any, get_args

from anchorline.errors import Invalid, quoted
from anchorline.files import limits, tables
from anchorline.files.banks.cells import MISSING
from anchorline.files.banks.options import BankOptions
from anchorline.files.banks.programs import aligned_cells, flexmirt_rows, winsteps_rows
from anchorline.files.banks.rows import Line, Row, Sheet, field_name, lines_of
from anchorline.files.banks.writing import TableName
from anchorline.files.formats.workbook import SIGNATURES
from anchorline.files.options import TableOptions
from anchorline.files.packing import unpack
from anchorline.files.source import parsing
from anchorline.files.text import read_text

MAX_BYTES = 64 << 20
TABLES: tuple[str, ...] = get_args(TableName)

_TABLE_OF = {name.removesuffix("s"): name for name in TABLES} | {"design": "booklets"}
_HEADINGS = (
    *("id", "item", "item id", "item name", "scale", "model", "max score", "key", "label"),
    *("a1", "b1", "d1", "slope", "block", "position", "booklet", "bookid", "group", "blanks"),
)
_SPACE_AND_MARKS = b"\0\xff\xfe\xef\xbb\xbf \t\r\n"


def unpacked(data: bytes | Mapping[str, bytes]) -> dict[str, bytes]:
    files = {"items": data} if isinstance(data, bytes) else data
    if unknown := [name for name in files if name not in TABLES]:
        raise Invalid("unknown_table", f"A bank has no table {quoted(unknown)}: {quoted(TABLES)}.")
    contents = {}
    for name, content in files.items():
        contents[name] = unpack(content)
        limits.check(len(contents[name]), MAX_BYTES, "bytes", "A bank is far smaller.")
    return contents


def json_document(files: Mapping[str, bytes], options: BankOptions) -> dict[str, Any] | None:
    """The bank document, if that is what the one file holds."""
    data = files.get("items", b"")
    if len(files) > 1 or not data[:1000].lstrip(_SPACE_AND_MARKS).startswith(b"{"):
        return None
    told = options.model_dump(exclude_defaults=True).keys() - {"id", "title", "blanks", "encoding"}
    if told:
        detail = f"The option {quoted(sorted(told))} applies to tables, not to a JSON document."
        raise Invalid("invalid_option", detail)
    with parsing("JSON"):
        document = json.loads(read_text(data, options.encoding))
    document.pop("version", None)  # The service adds it to the documents that it gives out.
    return document


def program_rows(data: bytes, options: BankOptions, warnings: list[str]) -> list[Row]:
    if options.form == "flexmirt":
        return flexmirt_rows(_all_lines(data, options), warnings)
    aligned = not data.startswith(SIGNATURES) and aligned_cells(read_text(data, options.encoding))
    return winsteps_rows(aligned or _all_lines(data, options), warnings)


def _all_lines(data: bytes, options: BankOptions) -> list[Line]:
    layout = TableOptions(sheet=options.sheet, encoding=options.encoding)
    return lines_of(tables.read_table(data, ("measure", "name"), layout, has_header=False))


def read_sheets(
    files: Mapping[str, bytes], options: BankOptions, warnings: list[str]
) -> dict[str, Sheet]:
    """A file of its own takes the place of the workbook's sheet for the same table."""
    expected = [*_HEADINGS, *(entry.partition(":")[2] for entry in options.columns)]
    found: dict[str, tables.Table] = {}
    for name in sorted(files, key=TABLES.index):
        if name == "items" and files[name].startswith(SIGNATURES):
            found |= _workbook(tables.read_sheets(files[name], expected), options.sheet, warnings)
        else:
            sheet = options.sheet if name == "items" else None
            layout = TableOptions(sheet=sheet, encoding=options.encoding)
            found[name] = tables.read_table(files[name], expected, layout)
    warnings += [warning for table in found.values() for warning in table.warnings]
    return {name: _sheet(name, table) for name, table in found.items()}


def _workbook(
    sheets: Mapping[str, tables.Table], item_sheet: str | None, warnings: list[str]
) -> dict[str, tables.Table]:
    names = {_TABLE_OF.get(field_name(name).removesuffix("s")): name for name in sheets}
    others = [name for name in sheets if name not in names.values() or name == names.get(None)]
    if item_sheet or ("items" not in names and others):
        meant = [n for n in sheets if field_name(n) == field_name(item_sheet or "")]
        meant = meant if item_sheet else others
        if len(meant) != 1:
            detail = f"Name the sheet of items with the option 'sheet', among {quoted(sheets)}."
            raise Invalid("sheet_required", detail)
        names["items"] = meant[0]
    used = {table: name for table, name in names.items() if table}
    if unused := [name for name in sheets if name not in used.values()]:
        warnings.append(f"Sheets that were not used: {quoted(unused)}.")
    return {table: sheets[name] for table, name in used.items()}


def _sheet(name: str, table: tables.Table) -> Sheet:
    """The table without its wholly empty columns, and with words such as NA as blanks."""
    columns = [c for c, h in enumerate(table.header) if h or table.cells[str(c)].count()]
    if not columns:
        raise Invalid("empty_file", f"The {name} table is empty.")
    rows = [
        (number, ["" if cells[c].casefold() in MISSING else cells[c] for c in columns])
        for number, cells in lines_of(table)
        if len(columns) == 1 or tuple(cells) != table.header  # Pasted tables repeat their headings.
    ]
    return Sheet(name, [table.header[c] for c in columns], [row for row in rows if any(row[1])])
