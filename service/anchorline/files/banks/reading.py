"""A bank from a JSON document or from tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from anchorline.bank.document import Bank, Block
from anchorline.bank.items import Item
from anchorline.errors import Invalid, quoted
from anchorline.files.banks.cells import read_number, read_text
from anchorline.files.banks.design import BookletReader, Run, blocks_of, read_blocks
from anchorline.files.banks.items import ItemReader, item_rows
from anchorline.files.banks.options import BankOptions
from anchorline.files.banks.rows import (
    Faults,
    Row,
    Sheet,
    Spellings,
    explain,
    field_name,
    rows_by_field,
)
from anchorline.files.banks.scales import Scales, given, read_scales
from anchorline.files.banks.sources import json_document, program_rows, read_sheets, unpacked

SETTINGS = ("id", "title", "blanks", "incomplete_share")


@dataclass(frozen=True)
class ImportedBank:
    bank: Bank
    warnings: list[str]


def read_bank(
    data: bytes | Mapping[str, bytes], options: BankOptions, base: Bank | None = None
) -> ImportedBank:
    """The bank in one file, or in several by the name of their table.

    One file is a JSON document, an item table, or a workbook with a sheet for each table.
    With a `base`, tables update that bank: what they do not mention stays as it is.
    """
    files = unpacked(data)
    warnings: list[str] = []
    try:
        document = json_document(files, options)
        if document is None:
            document = _from_tables(files, options, base, warnings)
        document |= options.model_dump(include=set(SETTINGS), exclude_none=True)
        if base and document.setdefault("id", base.id) != base.id:
            detail = (
                f"The file is of bank {quoted([str(document['id'])])}, not {base.id!r}. "
                f"To use it all the same, give the option 'id' as {base.id!r}."
            )
            raise Invalid("wrong_bank", detail)
        if "id" not in document:
            raise Invalid("id_required", "Give the bank an id, with the option 'id'.")
        return ImportedBank(Bank.model_validate(document), warnings)
    except ValidationError as error:
        raise invalid_bank(error) from None


def invalid_bank(error: ValidationError) -> Invalid:
    return Invalid("invalid_bank", f"The bank is not valid: {explain(error)}.")


def _from_tables(
    files: dict[str, bytes], options: BankOptions, base: Bank | None, warnings: list[str]
) -> dict[str, Any]:
    rows: list[Row] = []
    if options.form in ("flexmirt", "winsteps") and "items" in files:
        rows = program_rows(files.pop("items"), options, warnings)
    sheets = read_sheets(files, options, warnings)
    if "items" in sheets:
        rows = item_rows(sheets["items"], options, warnings)
    if not rows and not base:
        raise Invalid("items_required", "There is no item table, or it holds no items.")
    document = dict(base) if base else {}
    if "bank" in sheets:
        document |= _settings(sheets["bank"], warnings)
    if "groups" in sheets:
        document["groups"] = [read_text(cells[0]) for _, cells in sheets["groups"].rows]

    scales = _scales(sheets.get("scales"), options, base, warnings)
    old_items = base.items if base else []
    reader = ItemReader(options, scales, old_items)
    items = _merged(reader.read(rows), old_items, scales, base, warnings)
    rows = [row for row in rows if not row.cells.get("for_group")]
    if "blocks" in sheets:
        document["blocks"] = read_blocks(sheets["blocks"], items, warnings)
    elif placed := [row for row in rows if row.cells.get("block")]:
        stated = blocks_of(placed, reader.id_of, Spellings().first)
        blocks = {block.id: block for block in [*document.get("blocks", []), *stated]}
        document["blocks"] = list(blocks.values())
    if "booklets" in sheets:
        names = [block.id for block in document.get("blocks", [])]
        booklets = BookletReader(items, names, warnings)
        document["booklets"] = booklets.read(sheets["booklets"], options.design)
    if not document.get("booklets") and "blocks" not in sheets:
        order = _presentation(rows, reader, document.get("blocks", []))
        items = {name: items[name] for name in order} | items
    for kind, ids in (("items", items), ("booklets", [b.id for b in document.get("booklets", [])])):
        spellings = Spellings()
        if alike := [name for name in ids if spellings.first(name) != name]:
            warnings.append(f"The {kind} {quoted(alike)} differ from others only in spelling.")
    return document | {"scales": list(scales.by_id.values()), "items": list(items.values())}


def _settings(sheet: Sheet, warnings: list[str]) -> dict[str, Any]:
    names = [field_name(heading) for heading in sheet.headings]
    rows = rows_by_field(sheet, [name if name in SETTINGS else None for name in names], warnings)
    if len(rows) != 1:
        raise Invalid("invalid_bank", f"The bank table must have one row, not {len(rows)}.")
    faults = Faults()
    with faults.at(rows[0]):
        found: dict[str, Any] = {name: rows[0].get(name, read_text) for name in SETTINGS}
        found["incomplete_share"] = rows[0].get("incomplete_share", read_number)
    faults.check()
    return given(found)


def _scales(
    sheet: Sheet | None, options: BankOptions, base: Bank | None, warnings: list[str]
) -> Scales:
    known = {scale.id: scale for scale in base.scales} if base else {}
    known |= {scale.id: scale for scale in (read_scales(sheet, warnings) if sheet else [])}
    # Among declared scales, an unknown name is a slip, unless the options describe a new scale.
    closed = bool(known) and not (options.scale_D or options.preset)
    return Scales(list(known.values()), options, closed=closed)


def _merged(
    read: dict[str, Item],
    old: Sequence[Item],
    scales: Scales,
    base: Bank | None,
    warnings: list[str],
) -> dict[str, Item]:
    """The items that were read, with those of the base that the table left out."""
    kept = [item.id for item in old if item.id not in read]
    if kept and read:
        warnings.append(f"Items that the table does not list stay as they were: {quoted(kept)}.")
    items = {item.id: item for item in old} | read
    old_D = {scale.id: scale.D for scale in base.scales} if base else {}
    for item in old:
        same = all(getattr(item, name) == getattr(items[item.id], name) for name in item.given)
        if item.calibrated and same and old_D[item.scale] != scales.by_id[item.scale].D:
            detail = (
                f"The D of scale {item.scale!r} changes, but the parameters of item {item.id!r} "
                "do not. Import them too, so that they are converted."
            )
            raise Invalid("invalid_bank", detail)
    return items


def _presentation(rows: Sequence[Row], reader: ItemReader, blocks: Sequence[Block]) -> list[str]:
    """Without booklets the bank's order is that of presentation, so positions must set it."""
    if not any(row.cells.get("position") for row in rows):
        return []
    loose, faults = Run("item"), Faults()
    for row in rows:
        if not row.cells.get("block"):
            with faults.at(row):
                loose.add(reader.id_of(row), row.get("position", read_number))
    faults.check()
    return [name for block in blocks for name in block.items] + loose.in_order()
