"""A quiz export as a wide table of item scores."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from anchorline.bank.document import Bank
from anchorline.bank.items import Item
from anchorline.errors import MAX_FAULTS, Fault, Invalid, quoted
from anchorline.files.banks.rows import Spellings
from anchorline.files.lms.attempts import choose
from anchorline.files.lms.canvas import read_canvas
from anchorline.files.lms.moodle import read_moodle
from anchorline.files.lms.qti import read_qti
from anchorline.files.lms.quiz import Answer, Attempt, Mark, NoMark, Question, Quiz, about
from anchorline.files.options import ReadOptions
from anchorline.files.packing import gunzip

OMITTED = "omitted"
NOT_ADMINISTERED = "not_administered"
SKIP = "-"


@dataclass(frozen=True, eq=False)
class Export:
    frame: pl.DataFrame
    """Text: `person`, what else identifies them, and each item's score or kind of missing."""
    rows: list[int]
    """Each person's row in the file."""
    warnings: list[str]


def read_quiz(data: bytes, options: ReadOptions) -> Quiz:
    if options.format == "qti":
        if options.person:
            detail = "QTI results have no columns, so the option 'person' does not apply."
            raise Invalid("invalid_option", detail)
        quiz = read_qti(gunzip(data), options.attempt)
    else:
        quiz = (read_moodle if options.format == "moodle" else read_canvas)(data, options)
    if not quiz.attempts:
        raise Invalid("no_persons", "The export holds no finished attempt.")
    return quiz


def item_names(quiz: Quiz, told: Sequence[str] | None) -> dict[int, str]:
    """By the question's index, its item's id. Questions that earn no marks have none."""
    graded = [j for j, q in enumerate(quiz.questions) if q.maximum is None or q.maximum > 0]
    if not told:
        names = {j: quiz.questions[j].name for j in graded}
    elif len(told) in (len(graded), len(quiz.questions)):
        columns = graded if len(told) == len(graded) else range(len(told))
        names = {j: n for j, n in zip(columns, told, strict=True) if n != SKIP and j in graded}
    else:
        detail = (
            f"The option 'items' names {len(told)} items, but the export has {len(graded)} "
            f"questions: {quoted(quiz.questions[j].name for j in graded)}. "
            f"Give one id for each, or {SKIP!r} to leave a question out."
        )
        raise Invalid("invalid_option", detail)
    return names


def read_export(data: bytes, bank: Bank, options: ReadOptions) -> Export:
    quiz = read_quiz(data, options)
    attempts = choose(quiz, options.attempt)
    warnings = list(quiz.warnings)
    if len(attempts) < len(quiz.attempts):
        warnings.append(
            f"Of {len(quiz.attempts):,} finished attempts, each person's {options.attempt} counts."
        )
    if options.attempt == "best":
        counted = {attempt.row for attempt in attempts}
        passed_over = [a for a in quiz.attempts if a.row not in counted]
        if waiting := [a.person for a in passed_over if NoMark.UNGRADED in a.marks]:
            warnings.append(f"An attempt that awaits grading may be better: {about(waiting)}.")
    faults: list[Fault] = []
    scores: dict[str, list[str]] = {}
    ungraded: list[str] = []
    for j, item in _match(quiz, bank, options.items, warnings).items():
        cells = _cells(quiz.questions[j], item, attempts, j, faults)
        scores[item.id] = [cells[attempt.marks[j]] or NOT_ADMINISTERED for attempt in attempts]
        ungraded += [attempt.person for attempt in attempts if cells[attempt.marks[j]] is None]
        if len(faults) >= MAX_FAULTS:
            break
    if faults:
        raise Invalid.of(faults)
    if ungraded:
        warnings.append(f"Answers without a final mark were left out: {about(ungraded)}.")
    taken = Spellings(["person", *(item.id for item in bank.items)])
    columns = {
        name: [attempt.columns[name] or None for attempt in attempts]
        for name in attempts[0].columns
        if name and not taken.find(name)
    }
    table = {"person": [attempt.person for attempt in attempts]} | columns | scores
    frame = pl.DataFrame(table, schema=dict.fromkeys(table, pl.String))
    return Export(frame, [attempt.row for attempt in attempts], warnings)


def _match(
    quiz: Quiz, bank: Bank, told: Sequence[str] | None, warnings: list[str]
) -> dict[int, Item]:
    items = {item.id: item for item in bank.items}
    known = Spellings(items)
    names = item_names(quiz, told)
    matched = {j: items[found] for j, name in names.items() if (found := known.find(name))}
    unknown = [name for j, name in names.items() if j not in matched]
    if not matched or (told and unknown):
        detail = (
            f"The bank has no item {quoted(unknown)}. Give the item id of each question, in "
            f"order, with the option 'items', or {SKIP!r} to leave a question out."
        )
        raise Invalid("unknown_item", detail)
    if repeated := [n for n, count in Counter(i.id for i in matched.values()).items() if count > 1]:
        raise Invalid("repeated_column", f"Several questions are the item {quoted(repeated)}.")
    unmarked = [q.name for q in quiz.questions if q.maximum == 0 and known.find(q.name)]
    if unmarked and not told:
        warnings.append(f"Items that are worth no marks were left out: {quoted(unmarked)}.")
    if unknown:
        warnings.append(f"Questions that are no item of the bank were left out: {quoted(unknown)}.")
    return matched


def _cells(
    question: Question, item: Item, attempts: Sequence[Attempt], j: int, faults: list[Fault]
) -> dict[Mark, str | None]:
    """The table's cell for each distinct mark; None for an answer that has not been graded."""
    cells: dict[Mark, str | None] = {}
    for attempt in attempts:
        if (mark := attempt.marks[j]) in cells:
            continue
        cells[mark] = None
        try:
            cells[mark] = _cell(mark, question, item)
        except Invalid as error:
            detail = f"Row {attempt.row} ({quoted([attempt.person])}): {error.detail}"
            where = (attempt.row, question.name, item.id)
            faults.append(Fault(error.code, detail, *where, person=attempt.person))
    return cells


def _cell(mark: Mark, question: Question, item: Item) -> str | None:
    if isinstance(mark, NoMark):
        return {NoMark.OMITTED: OMITTED, NoMark.NOT_PRESENTED: NOT_ADMINISTERED}.get(mark)
    if isinstance(mark, Answer):
        return str(item.score_of(mark.text)) if item.key else None
    score = question.category(mark, item.max_score)
    if score is None:
        raise Invalid(
            "invalid_mark",
            f"the mark {mark:g} of {question.maximum or item.max_score:g} for question "
            f"{quoted([question.name])} is none of the {item.max_score + 1} evenly spaced scores "
            f"of item {item.id!r}. Change its max_score, or put {SKIP!r} for it in 'items'.",
        )
    return str(score)
