"""What a change to a bank does to the scores of the same responses."""

from dataclasses import dataclass

import polars as pl

from anchorline.bank.document import Bank
from anchorline.errors import Invalid
from anchorline.responses.raw import Responses
from anchorline.schema import Document
from anchorline.scoring.requests import ScoringOptions
from anchorline.scoring.scorer import Scorer
from anchorline.scoring.sheet import ScoreSheet

MAX_LISTED = 1_000
_SIDES = ("before", "after")


class Shift(Document):
    """After less before, in reported points, over the persons who have both scores."""

    mean_before: float
    mean_after: float
    mean: float
    sd: float
    mean_absolute: float
    lowest: float
    highest: float


class Transition(Document):
    before: str | None
    after: str | None
    """Null stands for no level."""
    persons: int


class LevelChange(Document):
    person: str | None
    score_before: float | None
    score_after: float | None
    level_before: str | None
    level_after: str | None


class ScaleImpact(Document):
    compared: int
    """The persons who have a score both before and after."""
    gained_score: int
    lost_score: int
    shift: Shift | None
    transitions: list[Transition]
    changed_level: int
    changes: list[LevelChange]
    """The first 1,000 of the persons who change level; the table has them all."""


class Impact(Document):
    persons: int
    faulty_before: int
    """The persons whose responses the bank refuses, say for an answer that its key lacks."""
    faulty_after: int
    scales: dict[str, ScaleImpact]
    """The scales that both banks have."""


@dataclass(frozen=True, eq=False)
class Rescoring:
    """The same responses, scored under two banks."""

    before: ScoreSheet
    after: ScoreSheet

    @classmethod
    def of(
        cls, before: Bank, after: Bank, responses: Responses, options: ScoringOptions
    ) -> Rescoring:
        if {scale.id for scale in before.scales}.isdisjoint(scale.id for scale in after.scales):
            raise Invalid("no_common_scale", "The two versions have no scale in common.")
        return cls(*(Scorer(bank, 0).score_file(responses, options) for bank in (before, after)))

    def impact(self) -> Impact:
        return Impact(
            persons=len(self.before),
            faulty_before=len(self.before.faults),
            faulty_after=len(self.after.faults),
            scales={name: _summarise(self._pairs(name)) for name in self._scales()},
        )

    def to_frame(self) -> pl.DataFrame:
        """One row for each scale and person."""
        return pl.concat([self._pairs(name) for name in self._scales()])

    def _scales(self) -> list[str]:
        return [name for name in self.after.scales if name in self.before.scales]

    def _pairs(self, scale: str) -> pl.DataFrame:
        tables = (self.before.fields(scale), self.after.fields(scale))
        columns = {
            f"{field}_{side}": table[field]
            for field in ("score", "level", "status")
            for side, table in zip(_SIDES, tables, strict=True)
        }
        shift = pl.col("score_after") - pl.col("score_before")
        differs = pl.col("level_before").ne_missing(pl.col("level_after"))
        return pl.DataFrame(columns).select(
            self.before.persons.alias("person"),
            pl.lit(scale).alias("scale"),
            pl.all(),
            shift=shift,
            changed_level=differs & shift.is_not_null(),
        )


def _summarise(pairs: pl.DataFrame) -> ScaleImpact:
    both, changed = pairs.drop_nulls("shift"), pairs.filter("changed_level")
    transitions = (
        pairs.filter(pl.any_horizontal(pl.col("level_before", "level_after").is_not_null()))
        .group_by(before="level_before", after="level_after")
        .agg(_rank("before"), _rank("after"), persons=pl.len())
        .sort([pl.col(f"rank_{side}").min().over(side) for side in _SIDES], nulls_last=True)
        .select(*Transition.model_fields)
    )
    listed = changed.head(MAX_LISTED).select(*LevelChange.model_fields)
    return ScaleImpact(
        compared=len(both),
        gained_score=pairs["score_after"].count() - len(both),
        lost_score=pairs["score_before"].count() - len(both),
        shift=_shift(both) if len(both) else None,
        transitions=[Transition(**row) for row in transitions.to_dicts()],
        changed_level=len(changed),
        changes=[LevelChange(**row) for row in listed.to_dicts()],
    )


def _rank(side: str) -> pl.Expr:
    """A number that puts levels in rising order."""
    return pl.col(f"score_{side}").min().alias(f"rank_{side}")


def _shift(both: pl.DataFrame) -> Shift:
    shift = pl.col("shift")
    summary = both.select(
        mean_before=pl.col("score_before").mean(),
        mean_after=pl.col("score_after").mean(),
        mean=shift.mean(),
        sd=shift.std(ddof=0),
        mean_absolute=shift.abs().mean(),
        lowest=shift.min(),
        highest=shift.max(),
    )
    return Shift(**summary.row(0, named=True))
