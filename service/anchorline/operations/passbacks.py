"""A dataset's scores on their way into the gradebook of an LTI platform."""

import hashlib
import json
from datetime import datetime, timedelta
from typing import Literal

import polars as pl
from sqlalchemy import Connection, func, insert, select

from anchorline.errors import Invalid, TooLarge, quoted
from anchorline.files.lms.gradebook import GradeOptions, graded_scale, grades_of
from anchorline.lms.registration import CourseId
from anchorline.lms.roster import comparable
from anchorline.operations.access import Actor
from anchorline.operations.audit import record
from anchorline.operations.banks import lock_bank
from anchorline.operations.context import Context
from anchorline.operations.datasets import dataset_row, get_dataset, load_responses
from anchorline.operations.deliveries import Delivery, Outcome, queue_delivery, read_delivery
from anchorline.operations.idempotency import Receipt
from anchorline.operations.paging import Page, Paging, read_page
from anchorline.operations.platforms import platform_for
from anchorline.operations.scoring import get_scorer
from anchorline.responses.raw import Responses
from anchorline.schema import Document, Name
from anchorline.scoring.requests import ScoringOptions
from anchorline.store.columns import now
from anchorline.store.tables.deliveries import grades, passbacks

MAX_PERSONS = 100_000

# Where the readers of LMS exports keep each kind of identity.
_USUAL_COLUMNS = {
    "email": ["email"],
    "sourced_id": ["sis_id", "ID number"],
    "user_id": [],
    "canvas_id": ["lms_id"],
}


class PassbackRequest(GradeOptions, ScoringOptions):
    platform: Name
    course: CourseId
    """The course's id on the platform."""
    match_by: Literal["email", "sourced_id", "user_id", "canvas_id"] = "email"
    """What the `match` column holds. Canvas takes its own ids without a look at the roster."""


class PersonOutcome(Document):
    person: str
    identity: str | None
    """What the person was looked up by."""
    user_id: str | None
    grade: float | None
    outcome: Outcome
    detail: str | None
    """The platform's words, where it did not take the grade."""
    settled_at: datetime | None


class OutcomeQuery(Paging):
    outcome: Outcome | None = None
    person: Name | None = None


def submit_passback(
    context: Context,
    actor: Actor,
    dataset_id: str,
    request: PassbackRequest,
    idempotency_key: str | None = None,
) -> Delivery:
    """Fix every grade now, so that all tries send the same whatever is published meanwhile."""
    dataset = get_dataset(context, actor, dataset_id)
    receipt = Receipt(actor, idempotency_key, Delivery, (dataset_id, request.model_dump_json()))

    def submit() -> Delivery:
        with context.read() as connection:
            platform = platform_for(connection, request.platform, dataset.bank)
        if request.match_by == "canvas_id" and not platform.is_canvas:
            detail = "match_by=canvas_id is for Canvas only: elsewhere the ids are other people's."
            raise Invalid("invalid_option", detail)
        if dataset.persons > MAX_PERSONS:
            raise TooLarge("too_many_persons", f"A passback takes up to {MAX_PERSONS:,} persons.")
        settled, people = _grade(context, actor, dataset.bank, dataset_id, request)
        details = {"dataset": dataset_id} | settled.model_dump(mode="json", exclude_none=True)
        with context.write() as transaction:
            connection = transaction.connection
            lock_bank(transaction, dataset.bank)
            dataset_row(connection, dataset_id)
            new = queue_delivery(transaction, "passback", dataset.bank, request.platform, details)
            _store(connection, new, dataset_id, _resource(dataset.bank, settled), people)
            record(transaction, actor, "passback.submitted", dataset.bank, delivery=new, **details)
            return receipt.keep(transaction, dataset_id, read_delivery(connection, actor, new))

    return receipt.once(context, submit)


def list_outcomes(
    context: Context, actor: Actor, delivery_id: str, query: OutcomeQuery
) -> Page[PersonOutcome]:
    filters = query.model_dump(include={"outcome", "person"}, exclude_none=True)
    wanted = select(grades).filter_by(passback=delivery_id, **filters)
    with context.read() as connection:
        read_delivery(connection, actor, delivery_id)
        return read_page(
            connection,
            wanted,
            grades.c.row,
            query,
            lambda row: PersonOutcome(**{name: row[name] for name in PersonOutcome.model_fields}),
            descending=False,
        )


def _grade(
    context: Context, actor: Actor, bank_id: str, dataset_id: str, request: PassbackRequest
) -> tuple[PassbackRequest, pl.DataFrame]:
    """The request with its defaults filled in, and a row of `grades` for each person."""
    scorer = get_scorer(context, actor, bank_id, request.version)
    scale = graded_scale(scorer.bank, request)
    responses = load_responses(context, dataset_id)
    identities = _identities(responses, request)
    scores = scorer.score_file(responses, request).fields(scale.id)
    marks, points = grades_of(scores, scale, request)
    people = pl.DataFrame({"person": responses.persons, "identity": identities, "grade": marks})
    outcome = (
        pl.when(pl.col("grade").is_null())
        .then(pl.lit("no_score"))
        .when(pl.col("identity").is_null())
        .then(pl.lit("no_identity"))
        .when(pl.col("identity").is_duplicated())
        .then(pl.lit("repeated_person"))
        .otherwise(pl.lit("pending"))
    )
    title = request.title or f"{bank_id} {scale.id}"
    defaults = {"scale": scale.id, "title": title, "points": points, "version": scorer.version}
    return request.model_copy(update=defaults), people.with_columns(outcome=outcome)


def _identities(responses: Responses, request: PassbackRequest) -> pl.Series:
    columns = {"person": responses.persons} | responses.columns.to_dict()
    name = request.match or _usual_column(responses, request.match_by)
    if name not in columns:
        detail = f"The dataset has no column {name!r}, only {quoted(columns)}."
        raise Invalid("unknown_column", detail)
    given = columns[name].cast(str)
    identities = [comparable(text or "", request.match_by) or None for text in given]
    return pl.Series(identities, dtype=pl.String)


def _usual_column(responses: Responses, match_by: str) -> str:
    for name in _USUAL_COLUMNS[match_by]:
        if name in responses.columns:
            return name
    # The number of a row, or a number from another system, may be some other student's id.
    if match_by == "canvas_id" or responses.persons.str.contains(r"^\d+$").any():
        names = quoted(["person", *responses.columns.columns])
        detail = f"Say with 'match' which column holds each person's {match_by}: {names}."
        raise Invalid("match_required", detail)
    return "person"


def _resource(bank_id: str, request: PassbackRequest) -> str:
    """The same for every passback that means the same column."""
    column = json.dumps([bank_id, request.scale, request.course, request.title])
    return f"anchorline-{hashlib.sha256(column.encode()).hexdigest()[:32]}"


def _store(
    connection: Connection, delivery_id: str, dataset_id: str, resource: str, people: pl.DataFrame
) -> None:
    # Moodle compares whole seconds, and would take a quick correction for a repeat.
    last = connection.scalar(select(func.max(passbacks.c.timestamp)).filter_by(resource=resource))
    timestamp = max(now(), last + timedelta(seconds=1)) if last else now()
    row = {"id": delivery_id, "dataset": dataset_id, "resource": resource, "timestamp": timestamp}
    connection.execute(insert(passbacks), row)
    rows = people.with_row_index("row").with_columns(passback=pl.lit(delivery_id), tries=0)
    connection.execute(insert(grades), rows.to_dicts())
