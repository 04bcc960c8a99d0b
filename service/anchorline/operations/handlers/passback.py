"""Post a passback's pending grades. Each outcome is committed before the next grade is sent."""

import random
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Row, select, update

from anchorline.errors import AnchorlineError, Conflict, quoted
from anchorline.lms.course import Course, Score
from anchorline.lms.messages import Member
from anchorline.lms.roster import Roster
from anchorline.lms.site import TryLater
from anchorline.operations.context import Context
from anchorline.operations.deliveries import Outcome, backing_off, count_outcomes, forget_failures
from anchorline.operations.jobs import Job, RunAgain, holds
from anchorline.operations.platforms import platform_for, signing_key
from anchorline.store.columns import now
from anchorline.store.tables.core import jobs
from anchorline.store.tables.deliveries import grades, passbacks

Person = Row[*tuple[Any, ...]]


def run(context: Context, job: Job, progress: Callable[[float], None]) -> None:
    with context.read() as connection:
        stored = connection.execute(select(passbacks).filter_by(id=job.id)).first()
        if stored is None:
            raise _dataset_deleted()
        _wait_for_column(connection, job, stored.resource)
        platform = platform_for(connection, job.payload["platform"], job.bank)
        key = signing_key(connection)
    course = Course(platform, job.payload["course"], key, context.settings.private_networks)
    with closing(course), backing_off(context, job):
        passback = Passback(context, job, course, stored.timestamp)
        find = passback.finder()
        column = course.column(stored.resource, job.payload["title"], job.payload["points"])
        if column != stored.column_url:
            passback.begin(column)
        pending = passback.pending()
        for done, person in enumerate(pending):
            if not holds(context, job):
                return
            passback.deliver(column, person, find(person.identity))
            progress(done / len(pending))
    with context.read() as connection:
        outcomes = count_outcomes(connection, job.id)
    if not outcomes.keys() & {"delivered", "superseded"}:
        detail = f"No grade reached the gradebook. The persons' outcomes are {quoted(outcomes)}."
        raise AnchorlineError("nothing_delivered", detail)


@dataclass(frozen=True)
class Passback:
    context: Context
    job: Job
    course: Course
    timestamp: datetime

    def finder(self) -> Callable[[str], Member | Outcome]:
        field = self.job.payload["match_by"]
        if field == "canvas_id":
            return lambda identity: Member.model_construct(user_id=identity)  # Canvas judges it.
        return Roster(self.course.members(), field).find

    def begin(self, column: str) -> None:
        """Start on a column. If it replaces one that was deleted, the grades went with that."""
        lost = grades.c.outcome.in_(["delivered", "superseded"])
        with self.context.write() as transaction:
            connection = transaction.connection
            connection.execute(
                update(passbacks).filter_by(id=self.job.id).values(column_url=column)
            )
            again = update(grades).filter_by(passback=self.job.id).where(lost)
            connection.execute(again.values(outcome="pending", detail=None, settled_at=None))

    def pending(self) -> list[Person]:
        """Least tried first, so that a person who upsets the platform holds nobody up."""
        query = select(grades).filter_by(passback=self.job.id, outcome="pending")
        with self.context.read() as connection:
            return list(connection.execute(query.order_by(grades.c.tries, grades.c.row)))

    def deliver(self, column: str, person: Person, found: Member | Outcome) -> None:
        if not isinstance(found, Member):
            self._note(person, outcome=found, detail=None, settled_at=now())
            return
        score = Score(found.user_id, person.grade, self.job.payload["points"], self.timestamp)
        try:
            outcome, said = self.course.post_score(column, score)
        except TryLater as failure:
            self._note(person, tries=grades.c.tries + 1, detail=failure.detail)
            raise
        self._note(person, outcome=outcome, detail=said, user_id=found.user_id, settled_at=now())

    def _note(self, person: Person, **values: Any) -> None:
        change = update(grades).filter_by(passback=self.job.id, row=person.row).values(values)
        with self.context.write() as transaction:
            if not transaction.connection.execute(change).rowcount:
                raise _dataset_deleted()
            if "outcome" in values:
                forget_failures(transaction, self.job.id)


def _wait_for_column(connection: Connection, job: Job, resource: str) -> None:
    """Two passbacks that looked for a new column at once would both make it.

    Each was marked as running before it looks here, so at least one of them sees the other.
    """
    running = select(jobs.c.id).where(jobs.c.status == "running", jobs.c.id != job.id)
    rivals = select(passbacks.c.id).filter_by(resource=resource).where(passbacks.c.id.in_(running))
    if rival := connection.scalar(rivals.limit(1)):
        reason = Conflict("column_busy", f"Delivery {rival!r} is writing to the same column.")
        raise RunAgain(random.uniform(1, 5), reason)


def _dataset_deleted() -> Conflict:
    return Conflict("dataset_deleted", "The dataset was deleted, and its grades with it.")
