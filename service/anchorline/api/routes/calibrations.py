"""Calibrations, their results and publishing."""

from typing import Annotated

from fastapi import APIRouter, Body, Query, Response
from fastapi.responses import HTMLResponse

from anchorline.api.inputs import BankPath, Ctx, IdempotencyKey, Key, Paged
from anchorline.api.outputs import CsvResponse, csv_file, json_answer
from anchorline.calibration.result import CalibrationResult
from anchorline.operations import calibrations, publishing, reports
from anchorline.operations.calibrations import CalibrationInfo, CalibrationRequest
from anchorline.operations.paging import Page
from anchorline.operations.publishing import Codes, Preview, Published, PublishRequest
from anchorline.report.tables import item_table

router = APIRouter(prefix="/v1", tags=["Calibrations"])

_REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


@router.post("/banks/{bank}/calibrations", status_code=202)
def submit_calibration(
    context: Ctx,
    key: Key,
    bank: BankPath,
    request: Annotated[CalibrationRequest, Body(examples=[{"dataset": "the id of an upload"}])],
    retry: IdempotencyKey = None,
) -> CalibrationInfo:
    """Queue a calibration on the active version. Until it is published it changes no score."""
    return calibrations.submit_calibration(context, key, bank, request, retry)


@router.get("/banks/{bank}/calibrations")
def list_calibrations(
    context: Ctx, key: Key, bank: BankPath, paging: Paged
) -> Page[CalibrationInfo]:
    return calibrations.list_calibrations(context, key, bank, paging)


@router.get("/calibrations")
def list_all_calibrations(context: Ctx, key: Key, paging: Paged) -> Page[CalibrationInfo]:
    return calibrations.list_calibrations(context, key, None, paging)


@router.get("/calibrations/{calibration}")
def get_calibration(context: Ctx, key: Key, calibration: str) -> CalibrationInfo:
    return calibrations.get_calibration(context, key, calibration)


@router.post("/calibrations/{calibration}/cancel")
def cancel_calibration(context: Ctx, key: Key, calibration: str) -> CalibrationInfo:
    return calibrations.cancel_calibration(context, key, calibration)


@router.get("/calibrations/{calibration}/result", response_model=CalibrationResult)
def get_result(context: Ctx, key: Key, calibration: str) -> Response:
    """Parameters in each scale's own D, with fit, the link and the evidence."""
    result = calibrations.get_result(context, key, calibration)
    # An item shows only the parameters that its model has.
    scales = result.model_dump(mode="json", include={"scales"}, exclude_none=True)
    return json_answer(scales | result.model_dump(mode="json", exclude={"scales"}))


@router.get("/calibrations/{calibration}/report", response_class=HTMLResponse)
def get_report(context: Ctx, key: Key, calibration: str) -> Response:
    """The result as one self-contained page."""
    page = reports.get_report(context, key, calibration)
    return HTMLResponse(page, headers={"Content-Security-Policy": _REPORT_POLICY})


@router.get("/calibrations/{calibration}/items.csv", response_class=CsvResponse)
def get_item_table(context: Ctx, key: Key, calibration: str) -> Response:
    """One row an item: parameters, standard errors and fit."""
    table = item_table(*calibrations.get_bank_and_result(context, key, calibration))
    return csv_file(table, f"{calibration}-items")


@router.get("/calibrations/{calibration}/abilities", response_class=CsvResponse)
def get_abilities(context: Ctx, key: Key, calibration: str) -> Response:
    """The proficiency of each person in the sample, by scale."""
    table = calibrations.get_attachment(context, key, calibration, "abilities")
    return csv_file(table, f"{calibration}-abilities")


@router.get("/calibrations/{calibration}/draws", response_class=CsvResponse)
def get_draws(context: Ctx, key: Key, calibration: str) -> Response:
    """The posterior draws of an MCMC calibration."""
    table = calibrations.get_attachment(context, key, calibration, "draws")
    return csv_file(table, f"{calibration}-draws")


@router.get("/calibrations/{calibration}/preview")
def preview_publishing(
    context: Ctx, key: Key, calibration: str, accept: Annotated[Codes, Query(default_factory=list)]
) -> Preview:
    """What publishing would change in the active version, and what would stop it."""
    return publishing.preview(context, key, calibration, accept)


@router.post("/calibrations/{calibration}/publish", status_code=201)
def publish(
    context: Ctx,
    key: Key,
    calibration: str,
    request: Annotated[PublishRequest | None, Body(examples=[{"activate": True}])] = None,
    retry: IdempotencyKey = None,
) -> Published:
    """Make the next version of the bank. A 409 lists the obstacles under `faults`."""
    return publishing.publish(context, key, calibration, request or PublishRequest(), retry)
