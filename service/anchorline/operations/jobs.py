"""The life of a job. The database owns it, and every change is one conditional UPDATE."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal

import structlog
from sqlalchemy import ColumnElement, func, insert, or_, select, update

from anchorline.errors import AnchorlineError
from anchorline.operations.context import Context, Transaction
from anchorline.operations.events import announce
from anchorline.store.columns import new_id, now
from anchorline.store.tables.core import jobs

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Save = Callable[[Transaction], None]
"""Writes what a job made, in the transaction that marks it as succeeded."""

OFFER_AGAIN_AFTER_SWEEPS = 5
MOST_OFFERED = 100

log = structlog.get_logger()


@dataclass(frozen=True)
class Job:
    """One attempt at a job."""

    id: str
    kind: str
    bank: str | None
    payload: dict[str, Any]
    attempt: int
    """Counts every start, from 1."""
    crashes: int


class RunAgain(Exception):
    """Raised by a handler that wants another turn later. It does not count as a crash."""

    def __init__(self, seconds: float, reason: AnchorlineError) -> None:
        super().__init__(seconds, reason)
        self.seconds = seconds
        self.reason = reason


def enqueue(transaction: Transaction, kind: str, bank: str | None, payload: dict[str, Any]) -> str:
    """Add a job for the module of `operations.handlers` that is named `kind`."""
    job_id, moment = new_id(kind[:3]), now()
    transaction.connection.execute(
        insert(jobs).values(
            id=job_id,
            kind=kind,
            bank=bank,
            payload=payload,
            status="queued",
            progress=0.0,
            attempt=0,
            crashes=0,
            run_after=moment,
            dispatched_at=moment,
            created_at=moment,
        )
    )
    transaction.queued.append(job_id)
    return job_id


def cancel(transaction: Transaction, job_id: str, reason: AnchorlineError | None = None) -> bool:
    """False if the job has ended. A worker that runs it finds it gone, and stops."""
    unfinished = (jobs.c.id == job_id) & jobs.c.status.in_(["queued", "running"])
    return _end(transaction, unfinished, "cancelled", reason)


def next_due(context: Context) -> str | None:
    with context.read() as connection:
        return connection.scalar(
            select(jobs.c.id).where(_due()).order_by(jobs.c.run_after).limit(1)
        )


def claim(context: Context, job_id: str) -> Job | None:
    """Take the job and a lease on it. None if it is not waiting, as for a repeated message."""
    with context.write() as transaction:
        row = transaction.connection.execute(
            update(jobs)
            .where(jobs.c.id == job_id, _due())
            .values(status="running", attempt=jobs.c.attempt + 1, started_at=now())
            .values(_lease(context, 0.0))
            .returning(*_JOB)
        ).first()
    return Job(*row) if row else None


def holds(context: Context, job: Job) -> bool:
    with context.read() as connection:
        return connection.scalar(select(jobs.c.id).where(_held(job))) is not None


def heartbeat(context: Context, job: Job, progress: float) -> None:
    with context.write() as transaction:
        renewal = update(jobs).where(_held(job)).values(_lease(context, progress))
        transaction.connection.execute(renewal)


def succeed(context: Context, job: Job, save: Save | None) -> None:
    """Commit the result and the status together, and only if the attempt still holds the job."""
    with context.write() as transaction:
        if _end(transaction, _held(job), "succeeded", None) and save:
            save(transaction)


def fail(context: Context, job: Job, reason: AnchorlineError) -> None:
    with context.write() as transaction:
        _end(transaction, _held(job), "failed", reason)


def postpone(
    context: Context, job: Job, seconds: float = 0, reason: AnchorlineError | None = None
) -> None:
    with context.write() as transaction:
        _requeue(transaction, job, job.crashes, seconds, reason)


def crashed(context: Context, job: Job, cause: str) -> None:
    with context.write() as transaction:
        _count_crash(context, transaction, job, cause)


def sweep(context: Context) -> None:
    """Recover the jobs of workers that went silent."""
    expired = select(*_JOB).where(jobs.c.status == "running", jobs.c.lease_until < now())
    with context.read() as connection:
        any_expired = connection.execute(expired.limit(1)).first()
    if any_expired:
        with context.write() as transaction:
            for row in transaction.connection.execute(
                expired.with_for_update(skip_locked=True)
            ).all():
                _count_crash(context, transaction, Job(*row), "its worker stopped answering")


def offer_again(context: Context) -> None:
    """Tell the broker, if there is one, about the jobs that no worker has taken."""
    if context.broker:
        context.broker.send(_unclaimed(context))


def census(context: Context) -> tuple[dict[tuple[str, str], int], float]:
    """The number of jobs by kind and status, and the longest that one has been due, in seconds."""
    counts = select(jobs.c.kind, jobs.c.status, func.count()).group_by(jobs.c.kind, jobs.c.status)
    with context.read() as connection:
        found = {(kind, status): count for kind, status, count in connection.execute(counts)}
        oldest = connection.scalar(select(func.min(jobs.c.run_after)).where(_due()))
    return found, (now() - oldest).total_seconds() if oldest else 0.0


_JOB = (jobs.c.id, jobs.c.kind, jobs.c.bank, jobs.c.payload, jobs.c.attempt, jobs.c.crashes)


def _due() -> ColumnElement[bool]:
    return (jobs.c.status == "queued") & (jobs.c.run_after <= now())


def _held(job: Job) -> ColumnElement[bool]:
    return (jobs.c.id == job.id) & (jobs.c.status == "running") & (jobs.c.attempt == job.attempt)


def _lease(context: Context, progress: float) -> dict[str, Any]:
    until = now() + timedelta(seconds=context.settings.lease_seconds)
    return {"lease_until": until, "progress": progress}


def _end(
    transaction: Transaction,
    which: ColumnElement[bool],
    status: Status,
    reason: AnchorlineError | None,
) -> bool:
    error = reason.as_dict() if reason else None
    ended = transaction.connection.execute(
        update(jobs)
        .where(which)
        .values(status=status, error=error, finished_at=now(), lease_until=None)
        .values(progress=1.0 if status == "succeeded" else jobs.c.progress)
        .returning(jobs.c.id, jobs.c.kind, jobs.c.bank)
    ).first()
    if ended:
        code = reason.code if reason else None
        log.info("job_ended", job=ended.id, status=status, code=code)
        data = {"id": ended.id, "status": status, "code": code}
        announce(transaction, f"{ended.kind}.{status}", ended.bank, data)
    return ended is not None


def _requeue(
    transaction: Transaction, job: Job, crashes: int, seconds: float, reason: AnchorlineError | None
) -> None:
    transaction.connection.execute(
        update(jobs)
        .where(_held(job))
        .values(status="queued", crashes=crashes, progress=0.0)
        .values(error=reason.as_dict() if reason else None)
        .values(run_after=now() + timedelta(seconds=seconds), lease_until=None, dispatched_at=None)
    )


def _count_crash(context: Context, transaction: Transaction, job: Job, cause: str) -> None:
    crashes = job.crashes + 1
    if crashes < context.settings.job_attempts:
        _requeue(transaction, job, crashes, 0, None)
    else:
        detail = f"The job was given up after {crashes} attempts. The last time, {cause}."
        _end(transaction, _held(job), "failed", AnchorlineError("job_crashed", detail))


def _unclaimed(context: Context) -> list[str]:
    """Jobs whose message was never sent or may be lost, now marked as offered."""
    gap = timedelta(seconds=OFFER_AGAIN_AFTER_SWEEPS * context.settings.sweep_seconds)
    overdue = or_(jobs.c.dispatched_at.is_(None), jobs.c.dispatched_at < now() - gap)
    query = select(jobs.c.id).where(_due(), overdue).order_by(jobs.c.run_after).limit(MOST_OFFERED)
    with context.write() as transaction:
        connection = transaction.connection
        found = list(connection.scalars(query.with_for_update(skip_locked=True)))
        connection.execute(update(jobs).where(jobs.c.id.in_(found)).values(dispatched_at=now()))
    return found
