"""Banks and their versions."""

from typing import Annotated

from fastapi import APIRouter, Body, Query, Response

from anchorline.api import examples
from anchorline.api.inputs import BankPath, Ctx, Key, Paged, part_of
from anchorline.api.outputs import json_answer
from anchorline.bank.document import Bank
from anchorline.operations import banks
from anchorline.operations.banks import BankSummary, VersionNumber, VersionSummary
from anchorline.operations.paging import Page
from anchorline.schema import Document

router = APIRouter(prefix="/v1/banks", tags=["Banks"])


class BankVersion(Bank):
    version: VersionNumber | None = None
    """Set by the service. In a request it is passed over, so a document can be posted back."""


class Active(Document):
    version: VersionNumber


Posted = Annotated[BankVersion, Body(examples=[examples.BANK])]


def _answer(bank: Bank, version: int, status: int) -> Response:
    return json_answer(banks.bank_document(bank) | {"version": version}, status)


@router.post("", status_code=201, response_model=BankVersion)
def create_bank(context: Ctx, key: Key, document: Posted) -> Response:
    """Create a bank, as version 1."""
    bank = part_of(document, Bank)
    return _answer(bank, banks.create_bank(context, key, bank), 201)


@router.get("")
def list_banks(context: Ctx, key: Key, paging: Paged) -> Page[BankSummary]:
    return banks.list_banks(context, key, paging)


@router.get("/{bank}", response_model=BankVersion)
def get_bank(
    context: Ctx, key: Key, bank: BankPath, version: VersionNumber | None = None
) -> Response:
    """The document of a version; by default the active one."""
    return _answer(*banks.get_bank(context, key, bank, version), 200)


@router.post("/{bank}/versions", status_code=201, response_model=BankVersion)
def add_version(
    context: Ctx,
    key: Key,
    bank: BankPath,
    document: Posted,
    activate: bool = True,
    base: Annotated[
        VersionNumber | None, Query(description="Refuse unless this is still the active version.")
    ] = None,
) -> Response:
    """Store an edited document as the next version."""
    edited = part_of(document, Bank)
    return _answer(edited, banks.add_version(context, key, bank, edited, activate, base), 201)


@router.get("/{bank}/versions")
def list_versions(context: Ctx, key: Key, bank: BankPath, paging: Paged) -> Page[VersionSummary]:
    return banks.list_versions(context, key, bank, paging)


@router.put("/{bank}/active")
def activate_version(context: Ctx, key: Key, bank: BankPath, active: Active) -> Active:
    """Roll back, or forward. Every API process follows within a second."""
    banks.activate_version(context, key, bank, active.version)
    return active
