"""The shape of scoring's answers."""

from typing import Literal

from pydantic import Field

from anchorline.schema import Document

Status = Literal["ok", "few_responses", "incomplete", "no_finite_estimate", "no_responses"]


class ScaleScore(Document):
    status: Status
    score: float | None
    """slope × θ + intercept, held within the scale's range and not rounded."""
    se: float | None
    level: str | None
    theta: float | None
    theta_se: float | None
    answered: int
    omitted: int
    """Blanks that count as wrong."""
    not_reached: int
    """Blanks that are left out."""
    unscored: int
    """Answers to pretest and retired items, and to items without parameters."""


class ScoreAnswer(Document):
    bank: str
    version: int
    scores: dict[str, ScaleScore]


class PersonError(Document):
    code: str
    detail: str
    item: str | None = None
    booklet: str | None = None


class ScoredPerson(Document):
    id: str | int | None
    scores: dict[str, ScaleScore]


class FaultyPerson(Document):
    id: str | int | None
    error: PersonError


class BatchAnswer(Document):
    bank: str
    version: int
    warnings: list[str] = Field(default_factory=list)
    """What may have been misread in a file."""
    persons: list[ScoredPerson | FaultyPerson]
    """In the order of the request."""
