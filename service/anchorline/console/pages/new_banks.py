"""Making a bank, or its next version, from files."""

from fastapi import APIRouter, Response

from anchorline.bank.scales import PRESETS
from anchorline.console.rendering import go_to
from anchorline.console.visits import Form, Posted, SignedIn, Visit
from anchorline.errors import Invalid
from anchorline.files.banks import BankOptions
from anchorline.files.lms.drafts import DraftOptions
from anchorline.operations import bank_files

router = APIRouter()


@router.get("/new-bank")
def new_bank(visit: SignedIn) -> Response:
    return visit.page("new_bank.html", tables=BankOptions, draft=DraftOptions, presets=PRESETS)


@router.post("/new-bank/file")
def from_files(visit: SignedIn, form: Posted) -> Response:
    made = bank_files.import_bank(*visit.acting, _tables(form), form.options(BankOptions))
    return _saved(visit, made)


@router.post("/new-bank/preset")
def from_preset(visit: SignedIn, form: Posted) -> Response:
    scale = form.text("preset").removeprefix("ials-")
    options = form.options(BankOptions, scale=scale, model="2pl", form="ab", D=1.7)
    mark = "\t" if "\t" in form.text("lines") else ","
    lines = mark.join(["id", "a", "b"]), *form.text("lines").splitlines()
    table = "\n".join(line + mark * (2 - line.count(mark)) for line in lines)
    return _saved(visit, bank_files.import_bank(*visit.acting, table.encode(), options))


@router.post("/new-bank/export")
def from_export(visit: SignedIn, form: Posted) -> Response:
    made = bank_files.draft_from_export(*visit.acting, form.file(), form.options(DraftOptions))
    return _saved(visit, made)


@router.post("/banks/{bank_id}/versions")
def next_version(visit: SignedIn, form: Posted, bank_id: str) -> Response:
    options = form.options(BankOptions)
    return _saved(visit, bank_files.import_version(*visit.acting, bank_id, _tables(form), options))


def _tables(form: Form) -> bytes | dict[str, bytes]:
    tables = {name: form.file(name) for name in form.files()}
    if not tables:
        raise Invalid("file_required", "Choose a file.")
    return tables["items"] if list(tables) == ["items"] else tables


def _saved(visit: Visit, made: bank_files.BankImport) -> Response:
    if made.warnings:
        return visit.page("imported.html", bank_id=made.bank.id, warnings=made.warnings)
    return go_to("banks", made.bank.id)
