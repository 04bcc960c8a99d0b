"""A quiz export as every LMS reader gives it, and how its marks become item scores."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from anchorline.errors import TooLarge, quoted

MAX_MARKS = 10_000_000

NUMBER = r"-?[0-9]{1,12}(?:[.,][0-9]{1,20})?(?:[eE][-+]?[0-9]{1,2})?"


class NoMark(Enum):
    OMITTED = "omitted"
    NOT_PRESENTED = "not presented"
    UNGRADED = "ungraded"


@dataclass(frozen=True)
class Answer:
    """A response that came without a mark, which an item's key can score."""

    text: str


Mark = float | NoMark | Answer


@dataclass(frozen=True)
class Question:
    name: str
    """The id of its item, unless the caller gives others."""
    maximum: float | None
    """None when the marks are item scores already."""
    label: str | None = None
    rounding: float = 0.01
    """The unit to which the marks and their maximum may have been rounded."""

    def category(self, mark: float, max_score: int) -> int | None:
        """The score from 0 to `max_score` that is the same share of the maximum, if any is."""
        step = 1.0 if self.maximum is None else self.maximum / max_score
        score = round(mark / step)
        # No marks and full marks are exact. Between them, both mark and maximum are rounded.
        slack = min(self.rounding, step / 5) if 0 < score < max_score else 0
        return (
            score if 0 <= score <= max_score and abs(mark - score * step) <= slack + 1e-9 else None
        )


@dataclass(frozen=True)
class Attempt:
    """One finished attempt at the quiz."""

    row: int
    """Its row in a report, or its place in an archive."""
    person: str
    columns: Mapping[str, str]
    """What else identifies or describes the person."""
    marks: Sequence[Mark]
    when: str

    @property
    def total(self) -> float:
        return round(sum(mark for mark in self.marks if isinstance(mark, float)), 6)


@dataclass(frozen=True)
class Quiz:
    questions: Sequence[Question]
    attempts: Sequence[Attempt]
    """In the order that decides between attempts at the same time, oldest first."""
    clocks: Callable[[set[str]], Sequence[Mapping[str, Any]]]
    """For values of `Attempt.when`, a sort key for each way in which they can be read."""
    warnings: list[str] = field(default_factory=list)


def read_mark(text: str) -> float | None:
    text = text.replace("−", "-")
    return float(text.replace(",", ".")) if re.fullmatch(NUMBER, text) else None


def check_size(attempts: int, questions: int) -> None:
    if attempts * questions > MAX_MARKS:
        detail = f"A quiz export may hold {MAX_MARKS:,} marks (attempts × questions) at most."
        raise TooLarge("too_many_cells", detail)


def about(names: Sequence[str]) -> str:
    """Persons for a warning, as in `2 ('ann', 'bo')`."""
    return f"{len(names):,} ({quoted(dict.fromkeys(names), 5)})"
