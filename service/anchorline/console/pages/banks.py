"""The list of banks, a bank's overview, and its versions."""

import orjson
from fastapi import APIRouter, Response

from anchorline.bank.layout import Layout
from anchorline.console.rendering import download, go_to
from anchorline.console.visits import Paged, Posted, SignedIn
from anchorline.evidence.information import scale_information
from anchorline.files.banks import BankOptions, write_workbook
from anchorline.operations import banks, calibrations, datasets
from anchorline.operations.banks import VersionNumber
from anchorline.operations.paging import Paging
from anchorline.report import plots

router = APIRouter()


@router.get("/")
def list_banks(visit: SignedIn, paging: Paged) -> Response:
    return visit.page("banks.html", banks=banks.list_banks(*visit.acting, paging))


@router.get("/banks/{bank_id}")
def overview(visit: SignedIn, bank_id: str) -> Response:
    bank, version = banks.get_bank(*visit.acting, bank_id)
    layout, newest = Layout(bank), Paging(limit=1)
    return visit.page(
        "bank.html",
        bank=bank,
        version=version,
        dataset=datasets.list_datasets(*visit.acting, bank_id, newest).items,
        calibration=calibrations.list_calibrations(*visit.acting, bank_id, newest).items,
        precision={
            scale.id: plots.precision(scale_information(bank, layout, scale), scale)
            for scale in bank.scales
        },
    )


@router.get("/banks/{bank_id}/versions")
def list_versions(visit: SignedIn, bank_id: str, paging: Paged) -> Response:
    bank, version = banks.get_bank(*visit.acting, bank_id)
    versions = banks.list_versions(*visit.acting, bank_id, paging)
    return visit.page(
        "versions.html", bank=bank, version=version, versions=versions, model=BankOptions
    )


@router.post("/banks/{bank_id}/versions/{version}/activate")
def activate(visit: SignedIn, _: Posted, bank_id: str, version: VersionNumber) -> Response:
    banks.activate_version(*visit.acting, bank_id, version)
    return go_to("banks", bank_id, "versions")


@router.get("/banks/{bank_id}/versions/{version}/json")
def download_document(visit: SignedIn, bank_id: str, version: VersionNumber) -> Response:
    bank, _ = banks.get_bank(*visit.acting, bank_id, version)
    content = orjson.dumps(banks.bank_document(bank), option=orjson.OPT_INDENT_2)
    return download(content, f"{bank.id}-{version}.json")


@router.get("/banks/{bank_id}/versions/{version}/xlsx")
def download_workbook(visit: SignedIn, bank_id: str, version: VersionNumber) -> Response:
    bank, _ = banks.get_bank(*visit.acting, bank_id, version)
    return download(write_workbook(bank), f"{bank.id}-{version}.xlsx")
