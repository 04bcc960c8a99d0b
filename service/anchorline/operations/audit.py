"""The record of who changed, published or overruled what."""

from datetime import datetime
from typing import Any

from sqlalchemy import insert, select

from anchorline.operations.access import Actor
from anchorline.operations.context import Context, Transaction
from anchorline.operations.paging import Page, Paging, read_page
from anchorline.schema import Document
from anchorline.store.columns import now
from anchorline.store.tables.core import audit_log


class AuditEntry(Document):
    id: int
    at: datetime
    key_id: str
    key_name: str
    action: str
    bank: str | None
    details: dict[str, Any]


def record(
    transaction: Transaction, actor: Actor, action: str, bank: str | None, **details: Any
) -> None:
    """Write an entry that commits with the change itself."""
    transaction.connection.execute(
        insert(audit_log).values(
            at=now(),
            key_id=actor.id,
            key_name=actor.name,
            action=action,
            bank=bank,
            details=details,
        )
    )


def list_audit(
    context: Context, actor: Actor, paging: Paging, bank: str | None = None
) -> Page[AuditEntry]:
    actor.require_admin(bank)
    query = select(audit_log).where(actor.administers(audit_log.c.bank))
    if bank is not None:
        query = query.filter_by(bank=bank)
    with context.read() as connection:
        return read_page(connection, query, audit_log.c.id, paging, AuditEntry.model_validate)
