"""Banks and their immutable versions."""

from datetime import datetime
from functools import lru_cache
from typing import Annotated, Any

import orjson
from pydantic import Field
from sqlalchemy import Connection, RowMapping, exc, insert, select, update

from anchorline.bank.document import Bank
from anchorline.errors import Conflict, Invalid, NotFound, quoted
from anchorline.operations.access import Actor
from anchorline.operations.audit import record
from anchorline.operations.context import Context, Transaction
from anchorline.operations.paging import Page, Paging, read_page
from anchorline.schema import Document
from anchorline.store.columns import now
from anchorline.store.tables.core import bank_versions, banks

VersionNumber = Annotated[int, Field(ge=1, lt=2**31)]


class BankSummary(Document):
    id: str
    title: str | None
    item_count: int
    active_version: int
    latest_version: int
    created_at: datetime


class VersionSummary(Document):
    version: int
    active: bool
    item_count: int
    calibration: str | None
    """The calibration whose publishing made this version."""
    created_by: str
    created_at: datetime


def create_bank(context: Context, actor: Actor, bank: Bank) -> int:
    actor.require_admin(bank.id)
    try:
        with context.write() as transaction:
            transaction.connection.execute(
                insert(banks).values(
                    id=bank.id, active_version=0, latest_version=0, created_at=now()
                )
            )
            version = store_version(transaction, actor, bank, activate=True)
            record(transaction, actor, "bank.created", bank.id, version=version)
    except exc.IntegrityError:
        detail = f"Bank {bank.id!r} exists already. To change it, post a new version."
        raise Conflict("bank_exists", detail) from None
    return version


def add_version(
    context: Context,
    actor: Actor,
    bank_id: str,
    bank: Bank,
    activate: bool = True,
    base: int | None = None,
) -> int:
    """Store an edited document. With `base`, only if that is still the active version."""
    actor.require_admin(bank_id)
    with context.write() as transaction:
        active = lock_bank(transaction, bank_id)
        if bank.id != bank_id:
            raise Invalid("wrong_bank", f"The document is of bank {bank.id!r}, not {bank_id!r}.")
        if base not in (None, active):
            raise Conflict("bank_changed", f"The active version is now {active}, not {base}.")
        version = store_version(transaction, actor, bank, activate)
        record(transaction, actor, "bank.edited", bank_id, version=version, active=activate)
    return version


def activate_version(context: Context, actor: Actor, bank_id: str, version: int) -> None:
    """Roll back, or forward."""
    actor.require_admin(bank_id)
    with context.write() as transaction:
        previous = lock_bank(transaction, bank_id)
        connection = transaction.connection
        if not 1 <= version <= _bank_row(connection, bank_id)["latest_version"]:
            raise no_such_version(bank_id, version)
        connection.execute(update(banks).filter_by(id=bank_id).values(active_version=version))
        transaction.revise()
        record(transaction, actor, "bank.activated", bank_id, version=version, previous=previous)


def get_bank(
    context: Context, actor: Actor, bank_id: str, version: int | None = None
) -> tuple[Bank, int]:
    """A version's document and number; by default the active one."""
    actor.require_admin(bank_id)
    with context.read() as connection:
        active = active_version(connection, bank_id)
        return load_version(connection, bank_id, version or active), version or active


def list_banks(context: Context, actor: Actor, paging: Paging) -> Page[BankSummary]:
    query = (
        select(banks, bank_versions.c.title, bank_versions.c.item_count)
        .join_from(banks, bank_versions)
        .where(bank_versions.c.version == banks.c.active_version, actor.administers(banks.c.id))
    )
    with context.read() as connection:
        build = BankSummary.model_validate
        return read_page(connection, query, banks.c.id, paging, build, descending=False)


def list_versions(
    context: Context, actor: Actor, bank_id: str, paging: Paging
) -> Page[VersionSummary]:
    actor.require_admin(bank_id)
    with context.read() as connection:
        version = bank_versions.c.version
        query = select(
            *bank_versions.c["version", "item_count", "calibration", "created_by", "created_at"],
            (version == active_version(connection, bank_id)).label("active"),
        ).where(bank_versions.c.bank == bank_id)
        return read_page(connection, query, version, paging, VersionSummary.model_validate)


def bank_document(bank: Bank) -> dict[str, Any]:
    """A bank as JSON, with its defaults spelt out so that no later release can change them."""
    document = bank.model_dump(mode="json", exclude_none=True)
    for scale in document["scales"]:
        if "preset" in scale:
            scale.setdefault("range", None)  # Or the preset would fill in a range that was removed.
    return document


def active_version(connection: Connection, bank_id: str) -> int:
    return _bank_row(connection, bank_id)["active_version"]


def load_version(connection: Connection, bank_id: str, version: int) -> Bank:
    query = select(bank_versions.c.document).filter_by(bank=bank_id, version=version)
    if (document := connection.scalar(query)) is None:
        raise no_such_version(bank_id, version)
    return _parse_bank(document)


@lru_cache(2)
def _parse_bank(document: bytes) -> Bank:
    """One page may ask for a version several times."""
    return Bank.model_validate_json(document)


def lock_bank(transaction: Transaction, bank_id: str) -> int:
    """Make other changes to this bank wait for the commit. Returns the active version."""
    query = select(banks.c.active_version).filter_by(id=bank_id).with_for_update(key_share=True)
    if (active := transaction.connection.scalar(query)) is None:
        raise no_such_bank(bank_id)
    return active


def store_version(
    transaction: Transaction,
    actor: Actor,
    bank: Bank,
    activate: bool,
    calibration: str | None = None,
) -> int:
    following = banks.c.latest_version + 1
    version = transaction.connection.execute(
        update(banks)
        .filter_by(id=bank.id)
        .values(latest_version=following)
        .values(active_version=following if activate else banks.c.active_version)
        .returning(banks.c.latest_version)
    ).scalar_one()
    transaction.connection.execute(
        insert(bank_versions).values(
            bank=bank.id,
            version=version,
            document=orjson.dumps(bank_document(bank)),
            title=bank.title,
            item_count=len(bank.items),
            calibration=calibration,
            created_by=actor.name,
            created_at=now(),
        )
    )
    transaction.revise()
    return version


def no_such_bank(bank_id: str) -> NotFound:
    return NotFound("bank_not_found", f"There is no bank {quoted([bank_id])}.")


def no_such_version(bank_id: str, version: int) -> NotFound:
    return NotFound("version_not_found", f"Bank {bank_id!r} has no version {version}.")


def _bank_row(connection: Connection, bank_id: str) -> RowMapping:
    row = connection.execute(select(banks).filter_by(id=bank_id)).mappings().first()
    if row is None:
        raise no_such_bank(bank_id)
    return row
