"""Addresses that are told when a job ends or a version is published."""

from datetime import datetime
from typing import Annotated, Any, Literal, get_args

from pydantic import Field
from sqlalchemy import Connection, RowMapping, delete, insert, select

from anchorline.errors import NotFound, quoted
from anchorline.lms.addresses import check_registered, parse_url
from anchorline.lms.registration import Banks, Url
from anchorline.lms.webhooks import new_secret
from anchorline.operations.access import Actor
from anchorline.operations.audit import record
from anchorline.operations.context import Context, Transaction
from anchorline.operations.deliveries import (
    Delivery,
    cancel_deliveries_to,
    queue_delivery,
    read_delivery,
)
from anchorline.operations.paging import Page, Paging, read_page
from anchorline.schema import Document
from anchorline.store.columns import new_id, now
from anchorline.store.tables.deliveries import webhooks

Event = Literal[
    "bank.published",
    "calibration.succeeded",
    "calibration.failed",
    "calibration.cancelled",
    "passback.succeeded",
    "passback.failed",
    "passback.cancelled",
]
EVENTS: tuple[Event, ...] = get_args(Event)


class Subscription(Document):
    url: Url
    events: Annotated[list[Event], Field(min_length=1, max_length=100)] | None = None
    """By default, all."""
    banks: Banks | None = None
    """By default, all."""

    def wants(self, event: str, bank: str | None) -> bool:
        return event in (self.events or EVENTS) and (self.banks is None or bank in self.banks)


class Webhook(Subscription):
    id: str
    created_at: datetime


class NewWebhook(Webhook):
    secret: str
    """What the receiver checks signatures with. It cannot be shown again."""


def create_webhook(context: Context, actor: Actor, subscription: Subscription) -> NewWebhook:
    actor.require_full_admin()
    check_registered(subscription.url, context.settings.private_networks)
    fields = subscription.model_dump()
    new = NewWebhook(**fields, id=new_id("hook"), created_at=now(), secret=new_secret())
    row = new.model_dump(include={"id", "created_at", "secret"}) | {"subscription": fields}
    with context.write() as transaction:
        transaction.connection.execute(insert(webhooks), row)
        host = parse_url(new.url).host  # The rest of the address may be a secret.
        record(transaction, actor, "webhook.created", None, webhook=new.id, host=host)
    return new


def list_webhooks(context: Context, actor: Actor, paging: Paging) -> Page[Webhook]:
    actor.require_full_admin()
    with context.read() as connection:
        return read_page(connection, select(webhooks), webhooks.c.id, paging, _webhook)


def get_webhook(context: Context, actor: Actor, webhook_id: str) -> Webhook:
    actor.require_full_admin()
    with context.read() as connection:
        return _read_webhook(connection, webhook_id)


def delete_webhook(context: Context, actor: Actor, webhook_id: str) -> None:
    actor.require_full_admin()
    with context.write() as transaction:
        _read_webhook(transaction.connection, webhook_id)
        cancel_deliveries_to(transaction, webhook_id)
        transaction.connection.execute(delete(webhooks).filter_by(id=webhook_id))
        record(transaction, actor, "webhook.deleted", None, webhook=webhook_id)


def ping_webhook(context: Context, actor: Actor, webhook_id: str) -> Delivery:
    """Send a message that means nothing, to try the receiver out."""
    actor.require_full_admin()
    with context.write() as transaction:
        _read_webhook(transaction.connection, webhook_id)
        delivery_id = _queue(transaction, webhook_id, "webhook.ping", None, {})
        return read_delivery(transaction.connection, actor, delivery_id)


def tell_subscribers(
    transaction: Transaction, event: str, bank: str | None, data: dict[str, Any]
) -> None:
    """The end of a webhook's own job is no `Event`, so one message never causes another."""
    for row in transaction.connection.execute(select(webhooks)).mappings().all():
        if _webhook(row).wants(event, bank):
            _queue(transaction, row["id"], event, bank, {"bank": bank} | data)


def _queue(
    transaction: Transaction, webhook_id: str, event: str, bank: str | None, data: dict[str, Any]
) -> str:
    message = {"type": event, "timestamp": now().isoformat(), "data": data}
    return queue_delivery(transaction, "webhook", bank, webhook_id, message)


def _read_webhook(connection: Connection, webhook_id: str) -> Webhook:
    row = connection.execute(select(webhooks).filter_by(id=webhook_id)).mappings().first()
    if row is None:
        raise NotFound("webhook_not_found", f"There is no webhook {quoted([webhook_id])}.")
    return _webhook(row)


def _webhook(row: RowMapping) -> Webhook:
    return Webhook(id=row["id"], created_at=row["created_at"], **row["subscription"])
