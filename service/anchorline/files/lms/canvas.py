"""The Student Analysis report of a Canvas classic quiz, in any language."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from anchorline.errors import Fault, Invalid, quoted
from anchorline.files.banks.rows import Line
from anchorline.files.lms.attempts import read_times
from anchorline.files.lms.quiz import (
    Attempt,
    Mark,
    NoMark,
    Question,
    Quiz,
    check_size,
    read_mark,
)
from anchorline.files.lms.report import Report, read_report
from anchorline.files.options import ReadOptions

_QUESTION = re.compile(r"([0-9]{1,20}):(.*)", re.DOTALL)
_DATE = re.compile(r"\d:\d\d")
_EXPECTED = (
    "the Student Analysis report of a Canvas classic quiz, which has two columns for each "
    "question, headed by its id and text and by its points"
)


def read_canvas(data: bytes, options: ReadOptions) -> Quiz:
    report = read_report(data, options, _question_columns, _EXPECTED)
    columns = _question_columns(report.headings)
    check_size(len(report.lines), len(columns))
    _refuse_stray_points(report.headings, columns)
    leading = columns[0]
    submitted = report.first_where(range(leading), _DATE.search)
    # An anonymous survey has only its sections before the date, and no name and id.
    user_id = report.find("id")
    if user_id is None and submitted is not None and submitted > 3:
        user_id = 1
    who = report.person_column(options.person, user_id, leading)
    numbered = submitted == leading - 2  # Only the attempt's number can follow the date.
    when = leading - 1 if numbered else submitted
    questions = [_question(report.headings, c) for c in columns]
    marks = [_marks(report.headings, line, columns) for line in report.lines]
    if not options.graded:
        _find_ungraded(report, questions, marks, columns[-1] + 2)
    attempts = [
        Attempt(
            row,
            cells[who],
            _identity(report.headings[:leading], cells, user_id),
            own,
            "" if when is None else cells[when],
        )
        for (row, cells), own in zip(report.lines, marks, strict=True)
    ]
    clocks = _read_numbers if numbered else read_times
    return Quiz(questions, attempts[::-1], clocks, list(report.warnings))


def _question_columns(headings: Sequence[str]) -> list[int]:
    """The first column of each pair. Text that is no question may have no points."""
    return [
        c
        for c, heading in enumerate(headings[:-1])
        if _QUESTION.fullmatch(heading) and read_mark(headings[c + 1] or "0") is not None
    ]


def _refuse_stray_points(headings: Sequence[str], columns: Sequence[int]) -> None:
    """Half a pair of headings would otherwise lose its question without a word."""
    paired = {*columns, *(c + 1 for c in columns)}
    for c, heading in enumerate(headings):
        if c not in paired and (_QUESTION.fullmatch(heading) or read_mark(heading) is not None):
            detail = (
                f"Column {c + 1}, {quoted([heading])}, is not one of a pair of columns headed by "
                "a question's id and text, and by its points."
            )
            raise Invalid.of([Fault("invalid_heading", detail, column=heading[:200])])


def _question(headings: Sequence[str], column: int) -> Question:
    name, _, text = headings[column].partition(":")
    label = " ".join(text.replace("\0", "").split())[:200]
    return Question(name, read_mark(headings[column + 1] or "0"), label or None)


def _identity(headings: Sequence[str], cells: Sequence[str], user_id: int | None) -> dict[str, str]:
    columns = dict(zip(headings, cells, strict=False))
    if user_id is not None:
        columns["lms_id"] = columns.pop(headings[user_id])
        columns["name"] = columns.pop(headings[0], "")
    return columns


def _marks(headings: Sequence[str], line: Line, columns: Sequence[int]) -> list[Mark]:
    row, cells = line
    marks: list[Mark] = []
    for c in columns:
        answer, points = cells[c], cells[c + 1]
        if not points:
            marks.append(NoMark.UNGRADED if answer else NoMark.NOT_PRESENTED)
        elif (mark := read_mark(points)) is not None:
            marks.append(mark if mark or answer else NoMark.OMITTED)
        else:
            heading = headings[c][:80]
            detail = f"Row {row}, question {heading!r}: {quoted([points])} is not a mark."
            raise Invalid.of([Fault("invalid_mark", detail, row, heading)])
    return marks


def _find_ungraded(
    report: Report, questions: Sequence[Question], marks: list[list[Mark]], n_correct: int
) -> None:
    """Replace, in place, the zeros of questions that nobody has graded, or refuse if in doubt.

    Canvas writes 0 for an answer that awaits grading, as for one graded 0 by hand, but counts
    both under `n correct`. A count above the answers that earned points gives them away.
    """
    if n_correct >= len(report.headings):
        return
    surplus = [
        (read_mark(cells[n_correct]) or 0)
        - sum(map(_counts_as_correct, questions, own, strict=True))
        for (_, cells), own in zip(report.lines, marks, strict=True)
    ]
    if any(
        extra > own.count(0) + own.count(NoMark.OMITTED)
        for extra, own in zip(surplus, marks, strict=True)
    ):
        return  # The counts are not Canvas's own.
    zeros = {
        j: [i for i, own in enumerate(marks) if own[j] == 0]
        for j, question in enumerate(questions)
        if question.maximum
    }
    untouched = [j for j in zeros if not any(_earned(own[j]) for own in marks)]
    doubtful = []
    for j in sorted(zeros, key=lambda j: j not in untouched):
        if zeros[j] and all(surplus[i] > 0 for i in zeros[j]):
            if j not in untouched:
                doubtful.append(questions[j].name)
                continue
            for i in zeros[j]:
                marks[i][j] = NoMark.UNGRADED
                surplus[i] -= 1
    if doubtful:
        raise Invalid(
            "ungraded_answers",
            f"Some zeros on question {quoted(doubtful)} may await grading: Canvas writes the same "
            "0 for those as for answers graded 0 by hand. When grading is done, export again and "
            "say graded=true.",
        )


def _earned(mark: Mark) -> bool:
    return isinstance(mark, float) and mark > 0


def _counts_as_correct(question: Question, mark: Mark) -> bool:
    return _earned(mark) if question.maximum else mark is not NoMark.NOT_PRESENTED


def _read_numbers(texts: set[str]) -> list[Mapping[str, Any]]:
    numbers = {text: read_mark(text) for text in texts}
    if unread := [text for text, number in numbers.items() if number is None]:
        raise Invalid("invalid_attempt", f"The attempt number {quoted(unread)} is not a number.")
    return [numbers]
