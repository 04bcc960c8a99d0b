"""Questions about a bank's scores: its tables, its booklets' reach, and what a change would do."""

from typing import Self

from pydantic import Field, model_validator

from anchorline.bank.document import Bank
from anchorline.bank.scales import ScoringMethod
from anchorline.calibration.publishing import propose
from anchorline.errors import Invalid
from anchorline.operations.access import Actor
from anchorline.operations.banks import get_bank
from anchorline.operations.calibrations import get_bank_and_result
from anchorline.operations.context import Context
from anchorline.operations.datasets import get_dataset, load_responses
from anchorline.operations.publishing import Codes
from anchorline.operations.scoring import get_scorer
from anchorline.schema import Document
from anchorline.scoring.attainable import AttainableRange, attainable_ranges
from anchorline.scoring.impact import Impact, Rescoring
from anchorline.scoring.requests import Label, Options, ScoringOptions, Version
from anchorline.scoring.score_table import ScoreTable, score_table


class TableQuery(Options):
    booklet: Label | None = None
    """May be left out if the bank has one booklet or none."""


class AttainableRanges(Document):
    bank: str
    version: int
    ranges: list[AttainableRange]


class ImpactQuery(Document):
    before: Version | None = None
    """By default, the active version."""
    after: Version | None = None
    """By default, the active version."""
    calibration: Label | None = None
    """In place of `after`: the bank that publishing this calibration would make now."""
    accept: Codes = Field(default_factory=list)
    """The findings that publishing would overrule."""
    method: ScoringMethod | None = None
    group: Label | None = None
    group_column: Label | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.before is None and self.after is None and self.calibration is None:
            raise ValueError("name what to compare: 'before', 'after' or 'calibration'")
        if self.after is not None and self.calibration is not None:
            raise ValueError("give either 'after' or 'calibration', not both")
        if self.accept and self.calibration is None:
            raise ValueError("'accept' applies only to a 'calibration'")
        return self


class Compared(Document):
    bank: str
    dataset: str
    before: int
    after: int | None
    """Null for a calibration."""
    calibration: str | None


class DatasetImpact(Impact, Compared):
    pass


def get_score_table(context: Context, actor: Actor, bank_id: str, query: TableQuery) -> ScoreTable:
    actor.require_admin(bank_id)
    scorer = get_scorer(context, actor, bank_id, query.version)
    return score_table(scorer, query.booklet, query.method, query.group)


def get_attainable_ranges(
    context: Context, actor: Actor, bank_id: str, query: Options
) -> AttainableRanges:
    bank, version = get_bank(context, actor, bank_id, query.version)
    ranges = attainable_ranges(bank, query.method, query.group)
    return AttainableRanges(bank=bank_id, version=version, ranges=ranges)


def get_impact(
    context: Context, actor: Actor, dataset_id: str, query: ImpactQuery
) -> DatasetImpact:
    compared, rescoring = rescore(context, actor, dataset_id, query)
    return DatasetImpact(**dict(compared), **dict(rescoring.impact()))


def rescore(
    context: Context, actor: Actor, dataset_id: str, query: ImpactQuery
) -> tuple[Compared, Rescoring]:
    """A stored dataset, scored under both banks. Stores nothing."""
    bank_id = get_dataset(context, actor, dataset_id).bank
    old, before = get_bank(context, actor, bank_id, query.before)
    new, after = get_bank(context, actor, bank_id, query.after)
    if query.calibration is not None:
        new = _as_published(context, actor, new, query.calibration, query.accept)
    options = ScoringOptions(**query.model_dump(include={*ScoringOptions.model_fields}))
    compared = Compared(
        bank=bank_id,
        dataset=dataset_id,
        before=before,
        after=after if query.calibration is None else None,
        calibration=query.calibration,
    )
    return compared, Rescoring.of(old, new, load_responses(context, dataset_id), options)


def _as_published(
    context: Context, actor: Actor, active: Bank, calibration_id: str, accept: list[str]
) -> Bank:
    started, result = get_bank_and_result(context, actor, calibration_id)
    if started.id != active.id:
        raise Invalid("wrong_bank", f"Calibration {calibration_id!r} belongs to another bank.")
    return propose(active, result, accept).bank
