"""Banks from and to spreadsheets, and drafts from quiz exports."""

from typing import Annotated, Any, get_args

from fastapi import APIRouter, Depends, Query, Request, Response
from starlette.datastructures import UploadFile

from anchorline.api.inputs import BankPath, Ctx, File, Key, part_of
from anchorline.api.openapi import body_of
from anchorline.api.outputs import csv_file, json_answer
from anchorline.bank.document import Bank
from anchorline.errors import Invalid, NotFound
from anchorline.files.banks import BankOptions, TableName, bank_tables, write_workbook
from anchorline.files.lms.drafts import DraftOptions
from anchorline.operations import bank_files
from anchorline.operations.bank_files import BankImport
from anchorline.operations.banks import VersionNumber, bank_document, get_bank
from anchorline.schema import Document

router = APIRouter(prefix="/v1/banks", tags=["Banks"])

XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"

_BINARY = {"type": "string", "format": "binary"}
_ONE_FILE: dict[str, Any] = {"application/octet-stream": {"schema": _BINARY}}
_PARTS = {"type": "object", "properties": dict.fromkeys(get_args(TableName), _BINARY)}
_TABLES = body_of(_ONE_FILE | {"multipart/form-data": {"schema": _PARTS}})


class Imported(Document):
    id: str
    version: int | None
    """Null after a dry run."""
    warnings: list[str]
    bank: Bank
    """What was understood."""


class _Trial(Document):
    dry_run: bool = False
    """Say what was understood, but store nothing."""


class ImportQuery(BankOptions, _Trial):
    pass


class VersionQuery(ImportQuery):
    activate: bool = True


class DraftQuery(DraftOptions, _Trial):
    pass


async def _read_tables(request: Request) -> bytes | dict[str, bytes]:
    """The body, or multipart fields named for their tables. `file` stands for `items`."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return await request.body()
    files: dict[str, bytes] = {}
    async with request.form() as form:
        for field, part in form.multi_items():
            if (name := "items" if field == "file" else field) in files:
                raise Invalid("invalid_upload", "Each table may be sent only once.")
            files[name] = await part.read() if isinstance(part, UploadFile) else part.encode()
    return files


Tables = Annotated[bytes | dict[str, bytes], Depends(_read_tables)]
_CREATES: dict[str, Any] = {
    "status_code": 201,
    "response_model": Imported,
    "responses": {200: {"model": Imported, "description": "A dry run."}},
}


def _answer(done: BankImport) -> Response:
    summary = {"id": done.bank.id, "version": done.version, "warnings": done.warnings}
    return json_answer(summary | {"bank": bank_document(done.bank)}, 201 if done.version else 200)


@router.post("/import", **_CREATES, openapi_extra=_TABLES)
def import_bank(
    context: Ctx, key: Key, query: Annotated[ImportQuery, Query()], files: Tables
) -> Response:
    """Create a bank from an item table or a workbook, or from one multipart field a table."""
    options = part_of(query, BankOptions)
    return _answer(bank_files.import_bank(context, key, files, options, query.dry_run))


@router.post("/draft", **_CREATES, openapi_extra=body_of(_ONE_FILE))
def draft_bank(
    context: Ctx, key: Key, query: Annotated[DraftQuery, Query()], data: File
) -> Response:
    """Create a bank of Rasch and partial credit items from a Moodle, Canvas or QTI export."""
    options = part_of(query, DraftOptions)
    return _answer(bank_files.draft_from_export(context, key, data, options, query.dry_run))


@router.post("/{bank}/versions/import", **_CREATES, openapi_extra=_TABLES)
def import_version(
    context: Ctx, key: Key, bank: BankPath, query: Annotated[VersionQuery, Query()], files: Tables
) -> Response:
    """Update the active version from tables. What they do not mention stays as it is."""
    options = part_of(query, BankOptions)
    return _answer(
        bank_files.import_version(context, key, bank, files, options, query.activate, query.dry_run)
    )


@router.get(
    "/{bank}/export",
    response_class=Response,
    responses={200: {"content": {XLSX: {"schema": _BINARY}, "text/csv": {}}}},
)
def export_bank(
    context: Ctx,
    key: Key,
    bank: BankPath,
    version: VersionNumber | None = None,
    table: TableName | None = None,
) -> Response:
    """A version as a workbook with a sheet for each table, or one `table` as CSV."""
    document, number = get_bank(context, key, bank, version)
    name = f"{document.id}-{number}"
    if table is None:
        headers = {"Content-Disposition": f'attachment; filename="{name}.xlsx"'}
        return Response(write_workbook(document), media_type=XLSX, headers=headers)
    if (frame := bank_tables(document).get(table)) is None:
        raise NotFound("table_not_found", f"Bank {document.id!r} has no {table}.")
    return csv_file(frame, f"{name}-{table}")
