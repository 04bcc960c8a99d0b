"""Starting, following and cancelling calibrations, and reading what they made."""

from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import Annotated, Literal

import polars as pl
from pydantic import Field
from sqlalchemy import Connection, insert, select

from anchorline.bank.document import Bank
from anchorline.calibration.options import CalibrationOptions
from anchorline.calibration.result import CalibrationResult
from anchorline.calibration.run import prepare
from anchorline.calibration.study import Study
from anchorline.errors import Conflict, Fault, Invalid, NotFound, quoted
from anchorline.operations import jobs
from anchorline.operations.access import Actor
from anchorline.operations.audit import record
from anchorline.operations.banks import active_version, get_bank, load_version, lock_bank
from anchorline.operations.context import Context
from anchorline.operations.datasets import dataset_row, load_responses
from anchorline.operations.idempotency import Receipt
from anchorline.operations.offload import offload
from anchorline.operations.paging import Page, Paging, read_page
from anchorline.schema import Document, Name
from anchorline.store.blobs import get_blob
from anchorline.store.tables import core
from anchorline.store.tables.core import calibrations


class CalibrationRequest(CalibrationOptions):
    dataset: Name | Annotated[list[Name], Field(min_length=1, max_length=100)]
    """A dataset of the bank, or several to calibrate together."""


class JobError(Document):
    code: str
    detail: str
    faults: list[Fault] = Field(default_factory=list)


class CalibrationInfo(Document):
    id: str
    status: jobs.Status
    progress: float
    """From 0 to 1."""
    error: JobError | None
    bank: str
    bank_version: int
    """The version that was active at submission, and that the job uses."""
    datasets: list[str]
    options: CalibrationOptions
    attempts: int
    published_version: int | None
    created_by: str
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


_INFO = select(
    calibrations,
    *core.jobs.c["status", "progress", "error", "bank", "created_at", "started_at", "finished_at"],
    core.jobs.c.attempt.label("attempts"),
).join_from(calibrations, core.jobs)
# The pages of one calibration ask for its result several times.
_parse_result = lru_cache(1)(CalibrationResult.model_validate_json)


def submit_calibration(
    context: Context,
    actor: Actor,
    bank_id: str,
    request: CalibrationRequest,
    idempotency_key: str | None = None,
) -> CalibrationInfo:
    """Queue a job, unless it can be seen now that it cannot run."""
    bank, version = get_bank(context, actor, bank_id)
    dataset_ids = [request.dataset] if isinstance(request.dataset, str) else request.dataset
    options = CalibrationOptions(**request.model_dump(exclude={"dataset"}, exclude_unset=True))
    receipt = Receipt(actor, idempotency_key, CalibrationInfo, (bank_id, request.model_dump_json()))

    def submit() -> CalibrationInfo:
        with context.read() as connection:
            persons = _check_datasets(connection, bank_id, dataset_ids)
        # Scoring a stored cell takes about a fifth of the time of reading a byte of a file.
        size = persons * len(bank.items) // 5
        offload(_check_study, size, context, bank, dataset_ids, options)
        with context.write() as transaction:
            connection = transaction.connection
            lock_bank(transaction, bank_id)
            _check_datasets(connection, bank_id, dataset_ids)  # One may have been deleted since.
            job_id = jobs.enqueue(transaction, "calibration", bank_id, {})
            connection.execute(
                insert(calibrations).values(
                    id=job_id,
                    bank_version=version,
                    datasets=dataset_ids,
                    options=options.model_dump(mode="json", exclude_unset=True),
                    created_by=actor.name,
                )
            )
            details = {"calibration": job_id, "datasets": dataset_ids}
            record(transaction, actor, "calibration.submitted", bank_id, **details)
            return receipt.keep(transaction, job_id, load_calibration(connection, job_id))

    return receipt.once(context, submit)


def get_calibration(context: Context, actor: Actor, calibration_id: str) -> CalibrationInfo:
    actor.require_admin()
    with context.read() as connection:
        info = load_calibration(connection, calibration_id)
    actor.require_bank(info.bank)
    return info


def list_calibrations(
    context: Context, actor: Actor, bank_id: str | None, paging: Paging
) -> Page[CalibrationInfo]:
    """Of one bank, or of all that the key may see."""
    actor.require_admin(bank_id)
    query = _INFO.where(actor.administers(core.jobs.c.bank))
    with context.read() as connection:
        if bank_id is not None:
            active_version(connection, bank_id)
            query = query.where(core.jobs.c.bank == bank_id)
        build = CalibrationInfo.model_validate
        return read_page(connection, query, calibrations.c.id, paging, build)


def cancel_calibration(context: Context, actor: Actor, calibration_id: str) -> CalibrationInfo:
    bank_id = get_calibration(context, actor, calibration_id).bank
    with context.write() as transaction:
        if jobs.cancel(transaction, calibration_id):
            record(transaction, actor, "calibration.cancelled", bank_id, calibration=calibration_id)
        info = load_calibration(transaction.connection, calibration_id)
    if info.status != "cancelled":
        raise Conflict("already_finished", f"The calibration has already {info.status}.")
    return info


def get_result(context: Context, actor: Actor, calibration_id: str) -> CalibrationResult:
    info = _succeeded(context, actor, calibration_id)
    with context.read() as connection:
        stored = get_blob(connection, info.id, "result")
    assert stored, "a job's result commits with its status"
    return _parse_result(stored)


def get_bank_and_result(
    context: Context, actor: Actor, calibration_id: str
) -> tuple[Bank, CalibrationResult]:
    """The result, and the version of the bank that the job used."""
    info = _succeeded(context, actor, calibration_id)
    with context.read() as connection:
        bank = load_version(connection, info.bank, info.bank_version)
    return bank, get_result(context, actor, calibration_id)


def get_attachment(
    context: Context, actor: Actor, calibration_id: str, name: Literal["abilities", "draws"]
) -> pl.DataFrame:
    info = _succeeded(context, actor, calibration_id)
    with context.read() as connection:
        stored = get_blob(connection, info.id, name)
    if stored is None:
        cause = "only MCMC makes them" if name == "draws" else "they were deleted with a dataset"
        raise NotFound(f"no_{name}", f"The calibration has no {name}: {cause}.")
    return pl.read_parquet(stored)


def load_calibration(connection: Connection, calibration_id: str) -> CalibrationInfo:
    row = connection.execute(_INFO.where(calibrations.c.id == calibration_id)).mappings().first()
    if row is None:
        detail = f"There is no calibration {quoted([calibration_id])}."
        raise NotFound("calibration_not_found", detail)
    return CalibrationInfo.model_validate(row)


def load_study(
    context: Context, bank: Bank, dataset_ids: Sequence[str], options: CalibrationOptions
) -> Study:
    responses = [load_responses(context, dataset_id) for dataset_id in dataset_ids]
    return prepare(bank, responses, options, dataset_ids)


def _check_study(
    context: Context, bank: Bank, dataset_ids: Sequence[str], options: CalibrationOptions
) -> None:
    load_study(context, bank, dataset_ids, options)


def _check_datasets(connection: Connection, bank_id: str, dataset_ids: Sequence[str]) -> int:
    """Returns the number of persons in them."""
    persons = 0
    for dataset_id in dataset_ids:
        row = dataset_row(connection, dataset_id)
        persons += row["summary"]["persons"]
        if row["bank"] != bank_id:
            raise Invalid("wrong_bank", f"Dataset {dataset_id!r} belongs to another bank.")
        if dataset_ids.count(dataset_id) > 1:
            raise Invalid("repeated_dataset", f"Dataset {dataset_id!r} is named twice.")
    return persons


def _succeeded(context: Context, actor: Actor, calibration_id: str) -> CalibrationInfo:
    info = get_calibration(context, actor, calibration_id)
    if info.status != "succeeded":
        cause = f" {info.error.detail}" if info.error else ""
        raise Conflict("no_result", f"The calibration's status is {info.status!r}.{cause}")
    return info
