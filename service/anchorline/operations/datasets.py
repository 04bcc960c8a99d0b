"""Uploaded responses, kept as they were given so that a corrected key applies to them."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import polars as pl
from sqlalchemy import Connection, RowMapping, delete, insert, select

from anchorline.bank.document import Bank
from anchorline.errors import Conflict, Invalid, NotFound, quoted
from anchorline.files.options import ReadOptions
from anchorline.files.responses import UploadSummary, read_responses, to_frame
from anchorline.operations import jobs
from anchorline.operations.access import Actor
from anchorline.operations.audit import record
from anchorline.operations.banks import active_version, get_bank, lock_bank
from anchorline.operations.context import Context
from anchorline.operations.idempotency import Receipt, forget_receipts
from anchorline.operations.offload import offload, presumed_size
from anchorline.operations.paging import Page, Paging, read_page
from anchorline.responses import storage
from anchorline.responses.raw import Responses
from anchorline.store.blobs import delete_blob, get_blob, put_blob
from anchorline.store.columns import new_id, now
from anchorline.store.tables import core
from anchorline.store.tables.core import calibrations, datasets


class DatasetInfo(UploadSummary):
    id: str
    bank: str
    bank_version: int
    """The version that the file was checked against."""
    name: str | None
    created_by: str
    created_at: datetime


def check_file(
    context: Context, actor: Actor, bank_id: str, data: bytes, options: ReadOptions
) -> UploadSummary:
    """What an upload of this file would understand. Stores nothing."""
    bank, _ = get_bank(context, actor, bank_id)
    return offload(_read, presumed_size(data), context, bank, data, options)[0]


def upload_dataset(
    context: Context,
    actor: Actor,
    bank_id: str,
    data: bytes,
    options: ReadOptions,
    name: str | None = None,
    idempotency_key: str | None = None,
) -> DatasetInfo:
    bank, version = get_bank(context, actor, bank_id)
    request = (bank_id, options.model_dump_json(), name or "", data)
    receipt = Receipt(actor, idempotency_key, DatasetInfo, request)

    def upload() -> DatasetInfo:
        summary, stored = offload(_read, presumed_size(data), context, bank, data, options)
        dataset_id = new_id("ds")
        row = {
            "id": dataset_id,
            "bank": bank_id,
            "bank_version": version,
            "name": name,
            "summary": summary.model_dump(mode="json"),
            "created_by": actor.name,
            "created_at": now(),
        }
        with context.write() as transaction:
            transaction.connection.execute(insert(datasets), row)
            put_blob(transaction.connection, dataset_id, "responses", stored)
            record(transaction, actor, "dataset.uploaded", bank_id, dataset=dataset_id)
            return receipt.keep(transaction, dataset_id, _info(row))

    return receipt.once(context, upload)


def list_datasets(
    context: Context, actor: Actor, bank_id: str, paging: Paging
) -> Page[DatasetInfo]:
    actor.require_admin(bank_id)
    with context.read() as connection:
        active_version(connection, bank_id)
        query = select(datasets).filter_by(bank=bank_id)
        return read_page(connection, query, datasets.c.id, paging, _info)


def get_dataset(context: Context, actor: Actor, dataset_id: str) -> DatasetInfo:
    actor.require_admin()
    with context.read() as connection:
        row = dataset_row(connection, dataset_id)
    actor.require_bank(row["bank"])
    return _info(row)


def get_responses(context: Context, actor: Actor, dataset_id: str) -> Responses:
    get_dataset(context, actor, dataset_id)
    return load_responses(context, dataset_id)


def dataset_table(context: Context, actor: Actor, dataset_id: str) -> pl.DataFrame:
    """The responses in the plain layout, one row a person."""
    return to_frame(get_responses(context, actor, dataset_id))


def delete_dataset(context: Context, actor: Actor, dataset_id: str) -> None:
    """Remove the responses and all person-level results. Published versions are untouched."""
    bank_id = get_dataset(context, actor, dataset_id).bank
    reason = Conflict("dataset_deleted", f"Dataset {dataset_id!r} was deleted.")
    uses = select(calibrations).join(core.jobs).where(core.jobs.c.bank == bank_id)
    with context.write() as transaction:
        connection = transaction.connection
        lock_bank(transaction, bank_id)
        dataset_row(connection, dataset_id)
        for calibration in connection.execute(uses).all():
            if dataset_id in calibration.datasets:
                jobs.cancel(transaction, calibration.id, reason)
                delete_blob(connection, calibration.id, "abilities")
        delete_blob(connection, dataset_id, "responses")
        connection.execute(delete(datasets).filter_by(id=dataset_id))
        forget_receipts(transaction, dataset_id)
        record(transaction, actor, "dataset.deleted", bank_id, dataset=dataset_id)


def dataset_row(connection: Connection, dataset_id: str) -> RowMapping:
    row = connection.execute(select(datasets).filter_by(id=dataset_id)).mappings().first()
    if row is None:
        raise _no_such_dataset(dataset_id)
    return row


def load_responses(context: Context, dataset_id: str) -> Responses:
    with context.read() as connection:
        stored = get_blob(connection, dataset_id, "responses")
    if stored is None:
        raise _no_such_dataset(dataset_id)
    return storage.load(stored)


def _read(
    _context: Context, bank: Bank, data: bytes, options: ReadOptions
) -> tuple[UploadSummary, bytes]:
    upload = read_responses(data, bank, options, "dataset")
    if not upload.summary.answered and not options.format:  # An export may await grading.
        raise Invalid("no_answers", "Every cell of the file's item columns is blank or missing.")
    return upload.summary, storage.dump(upload.responses)


def _no_such_dataset(dataset_id: str) -> NotFound:
    return NotFound("dataset_not_found", f"There is no dataset {quoted([dataset_id])}.")


def _info(row: Mapping[Any, Any]) -> DatasetInfo:
    fields = dict(row)
    return DatasetInfo(**fields.pop("summary"), **fields)
