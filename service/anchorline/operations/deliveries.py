"""What is sent to a platform or a webhook. Each delivery is a job, tried until it gets through."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Connection, RowMapping, Select, delete, func, insert, select, update

from anchorline.errors import AnchorlineError, Conflict, NotFound, quoted
from anchorline.lms.site import TryLater
from anchorline.operations import jobs
from anchorline.operations.access import Actor
from anchorline.operations.audit import record
from anchorline.operations.context import Context, Transaction
from anchorline.operations.paging import Page, Paging, read_page
from anchorline.schema import Document, Name
from anchorline.store.columns import now
from anchorline.store.tables import core
from anchorline.store.tables.deliveries import deliveries, grades

Kind = Literal["passback", "webhook"]
Outcome = Literal[
    "pending",
    "delivered",
    "superseded",
    "refused",
    "not_on_roster",
    "not_a_learner",
    "ambiguous",
    "no_score",
    "no_identity",
    "repeated_person",
]
MAY_CHANGE = ("refused", "not_on_roster", "not_a_learner", "ambiguous")
"""Outcomes that someone can put right on the platform, and that a retry tries again."""

LONGEST_BACKOFF = 6 * 3600
LONGEST_RETRY_AFTER = 7 * 24 * 3600

_UNFINISHED = ("queued", "running")
_DELIVERIES = select(core.jobs, deliveries.c.target).join(deliveries)


class Delivery(Document):
    id: str
    kind: Kind
    bank: str | None
    target: str
    """The id of the platform or webhook."""
    details: dict[str, Any]
    """What is sent: a passback's course and column, or a webhook's message."""
    status: jobs.Status
    progress: float
    attempts: int
    error: dict[str, Any] | None
    """Why it failed or, while it is queued, why it waits."""
    next_attempt_at: datetime | None
    outcomes: dict[Outcome, int]
    """How many persons of a passback have each outcome."""
    created_at: datetime
    finished_at: datetime | None


class DeliveryQuery(Paging):
    kind: Kind | None = None
    status: jobs.Status | None = None
    bank: Name | None = None
    target: Name | None = None


def queue_delivery(
    transaction: Transaction, kind: Kind, bank: str | None, target: str, details: dict[str, Any]
) -> str:
    delivery_id = jobs.enqueue(transaction, kind, bank, details)
    row = {"id": delivery_id, "target": target, "failures": 0}
    transaction.connection.execute(insert(deliveries), row)
    return delivery_id


def list_deliveries(context: Context, actor: Actor, query: DeliveryQuery) -> Page[Delivery]:
    actor.require_admin(query.bank)
    wanted = _visible_to(actor)
    for name, value in query.model_dump(exclude={"limit", "after"}, exclude_none=True).items():
        wanted = wanted.where(wanted.selected_columns[name] == value)
    with context.read() as connection:
        return read_page(
            connection, wanted, core.jobs.c.id, query, lambda row: _describe(connection, row)
        )


def get_delivery(context: Context, actor: Actor, delivery_id: str) -> Delivery:
    with context.database.snapshot() as connection:
        return read_delivery(connection, actor, delivery_id)


def read_delivery(connection: Connection, actor: Actor, delivery_id: str) -> Delivery:
    query = _visible_to(actor).where(core.jobs.c.id == delivery_id)
    if (row := connection.execute(query).mappings().first()) is None:
        raise NotFound("delivery_not_found", f"There is no delivery {quoted([delivery_id])}.")
    return _describe(connection, row)


def retry_delivery(context: Context, actor: Actor, delivery_id: str) -> Delivery:
    """Try again at once, with the same content. Grades that were delivered are not sent again."""
    with context.write() as transaction:
        connection = transaction.connection
        bank = read_delivery(connection, actor, delivery_id).bank
        if not connection.scalar(
            update(core.jobs)
            .where(core.jobs.c.id == delivery_id, core.jobs.c.status != "running")
            .values(status="queued", progress=0.0, error=None, crashes=0, finished_at=None)
            .values(run_after=now(), dispatched_at=now())
            .returning(core.jobs.c.id)
        ):
            raise Conflict("delivery_running", "The delivery is being tried right now.")
        transaction.queued.append(delivery_id)
        forget_failures(transaction, delivery_id)
        connection.execute(
            update(grades)
            .where(grades.c.passback == delivery_id, grades.c.outcome.in_(MAY_CHANGE))
            .values(outcome="pending", detail=None, user_id=None, settled_at=None)
        )
        record(transaction, actor, "delivery.retried", bank, delivery=delivery_id)
        return read_delivery(connection, actor, delivery_id)


def cancel_delivery(context: Context, actor: Actor, delivery_id: str) -> Delivery:
    with context.write() as transaction:
        bank = read_delivery(transaction.connection, actor, delivery_id).bank
        if not jobs.cancel(transaction, delivery_id):
            raise Conflict("delivery_ended", "The delivery has ended already.")
        record(transaction, actor, "delivery.cancelled", bank, delivery=delivery_id)
        return read_delivery(transaction.connection, actor, delivery_id)


def delete_delivery(context: Context, actor: Actor, delivery_id: str) -> None:
    """Stop it, and remove it with its persons. What the other side has received stays there."""
    with context.write() as transaction:
        connection = transaction.connection
        bank = read_delivery(connection, actor, delivery_id).bank
        jobs.cancel(transaction, delivery_id)
        connection.execute(delete(deliveries).filter_by(id=delivery_id))
        connection.execute(delete(core.jobs).filter_by(id=delivery_id))
        record(transaction, actor, "delivery.deleted", bank, delivery=delivery_id)


def cancel_deliveries_to(transaction: Transaction, target: str) -> None:
    unfinished = _DELIVERIES.where(
        deliveries.c.target == target, core.jobs.c.status.in_(_UNFINISHED)
    )
    for delivery_id in transaction.connection.scalars(unfinished).all():
        jobs.cancel(transaction, delivery_id, target_deleted())


def target_deleted() -> Conflict:
    return Conflict("target_deleted", "The platform or webhook was deleted.")


def forget_failures(transaction: Transaction, delivery_id: str) -> None:
    transaction.connection.execute(update(deliveries).filter_by(id=delivery_id).values(failures=0))


@contextmanager
def backing_off(context: Context, job: jobs.Job) -> Iterator[None]:
    """Turn a failure that may pass into a later try, or into the end once the tries are used."""
    try:
        yield
    except TryLater as failure:
        count = update(deliveries).filter_by(id=job.id).values(failures=deliveries.c.failures + 1)
        with context.write() as transaction:
            failures = transaction.connection.scalar(count.returning(deliveries.c.failures)) or 1
        if failures >= context.settings.delivery_attempts:
            detail = f"Given up after {failures} tries in a row. The last time, {failure.detail}"
            raise AnchorlineError("gave_up", detail) from None
        seconds = pause(failures, context.settings.delivery_retry_seconds, failure.retry_after)
        raise jobs.RunAgain(seconds, failure) from None


def pause(failures: int, first: float, retry_after: float) -> float:
    """Seconds that double with each failure, spread so that deliveries do not return together."""
    backoff = min(first * 2 ** min(failures - 1, 40), LONGEST_BACKOFF)
    return max(backoff * random.uniform(1, 1.2), min(retry_after, LONGEST_RETRY_AFTER))


def count_outcomes(connection: Connection, delivery_id: str) -> dict[Outcome, int]:
    counts = select(grades.c.outcome, func.count()).filter_by(passback=delivery_id)
    return dict(connection.execute(counts.group_by(grades.c.outcome)).all())


def _visible_to(actor: Actor) -> Select[*tuple[Any, ...]]:
    """A key that may not manage webhooks may not stop or repeat their messages either."""
    own = _DELIVERIES.where(actor.administers(core.jobs.c.bank))
    return own if actor.banks is None else own.where(core.jobs.c.kind == "passback")


def _describe(connection: Connection, row: RowMapping) -> Delivery:
    return Delivery(
        **{name: row[name] for name in Delivery.model_fields if name in row},
        details=row["payload"],
        attempts=row["attempt"],
        next_attempt_at=row["run_after"] if row["status"] == "queued" else None,
        outcomes=count_outcomes(connection, row["id"]),
    )
