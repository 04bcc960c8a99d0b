"""A first bank for a quiz, made from its export."""

from typing import Any, Literal

from pydantic import ValidationError

from anchorline.bank.document import Bank, BankId
from anchorline.errors import Fault, Invalid, quoted
from anchorline.files.banks.reading import ImportedBank, invalid_bank
from anchorline.files.lms.exports import SKIP, item_names, read_quiz
from anchorline.files.lms.quiz import Question
from anchorline.files.options import Headings, ReadOptions
from anchorline.schema import Document, Name

MAX_STEPS = 12

# Scores of 50 + 10θ, from 0 to 100, fit a gradebook column as both Moodle and Canvas make it.
_SCALE = {"D": 1, "slope": 10, "intercept": 50, "range": [0, 100]}


class DraftOptions(Document):
    id: BankId
    """The id of the new bank."""
    format: Literal["moodle", "canvas", "qti"]
    scale: Name = "quiz"
    items: Headings | None = None
    """The item id of each question, in order; `-` leaves one out."""
    person: Name | None = None
    """The column that identifies persons, if it is not the usual one."""
    graded: bool = False
    """Every answer in a Canvas export has been graded, so each 0 is meant."""
    sheet: Name | None = None
    encoding: Name | None = None


def draft_bank(data: bytes, options: DraftOptions) -> ImportedBank:
    """Rasch items, and partial credit items with the fewest categories that fit their marks."""
    reading = options.model_dump(exclude={"id", "scale"}, exclude_defaults=True)
    quiz = read_quiz(data, ReadOptions(**reading, attempt="last"))
    items: list[dict[str, Any]] = []
    faults = []
    for j, name in item_names(quiz, options.items).items():
        question = quiz.questions[j]
        marks = {mark for a in quiz.attempts if isinstance(mark := a.marks[j], float)}
        if max_score := _max_score(question, marks):
            model = "rasch" if max_score == 1 else "pcm"
            item = {"id": name, "scale": options.scale, "model": model, "max_score": max_score}
            items.append(item | {"label": question.label})
        else:
            detail = (
                f"The marks of question {quoted([question.name])} "
                f"({quoted(f'{mark:g}' for mark in sorted(marks))}) are not up to {MAX_STEPS} "
                f"equal steps from 0 to its maximum. Put {SKIP!r} for it in 'items'."
            )
            faults.append(Fault("invalid_mark", detail, column=question.name))
    if faults:
        raise Invalid.of(faults)
    scales = [{"id": options.scale} | _SCALE]
    document = {"id": options.id, "scales": scales, "items": items, "blanks": "wrong"}
    try:
        return ImportedBank(Bank.model_validate(document), quiz.warnings)
    except ValidationError as error:
        raise invalid_bank(error) from None


def _max_score(question: Question, marks: set[float]) -> int | None:
    if not any(marks) and question.maximum in range(1, MAX_STEPS + 1):
        return int(question.maximum or 1)  # With nothing to go by, every point is a score.
    fitting = (
        steps
        for steps in range(1, MAX_STEPS + 1)
        if all(question.category(mark, steps) is not None for mark in marks)
    )
    return next(fitting, None)
