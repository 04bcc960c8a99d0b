"""The Grades report of a Moodle quiz, in any language."""

import re
from collections.abc import Sequence
from functools import lru_cache

from anchorline.errors import Fault, Invalid, quoted
from anchorline.files.lms.attempts import read_times
from anchorline.files.lms.quiz import (
    NUMBER,
    Attempt,
    Mark,
    NoMark,
    Question,
    Quiz,
    about,
    check_size,
    read_mark,
)
from anchorline.files.lms.report import Report, read_report
from anchorline.files.options import ReadOptions

# Headings are translated, but keep their shape: `Grade/9.00`, then `Q. 1 /1.00` and so on.
_OUT_OF = re.compile(rf"([^/]{{1,100}})/\s*({NUMBER})")
_DIGITS = re.compile(r"\d+")
_DATE = re.compile(r"\d:\d\d|\s\d\d?(\.| ?h ?)\d\d(?!\d)")  # By its time: 9:05, 9.05 or 9 h 05.
_EXPECTED = (
    "a Moodle Grades report, which has headings such as 'Grade/10.00' and 'Q. 1 /1.00'. "
    "Download it from the quiz's Results, with 'Marks for each question' set to Yes"
)


def read_moodle(data: bytes, options: ReadOptions) -> Quiz:
    report = read_report(data, options, _marked_columns, _EXPECTED)
    total, *columns = _marked_columns(report.headings)
    check_size(len(report.lines), len(columns))
    # A row of averages has its label in the first cell, and nothing else before the grade.
    report = report.where(lambda cells: any(cells[1:total]))
    email = report.find("Email address")
    if email is None:
        email = report.first_where(range(total), lambda cell: "@" in cell)
    usual = report.find("ID number", "Username") if email is None else email

    # Until an attempt is finished its grade is a dash, whatever marks it already has.
    finished = report.where(lambda cells: cells[total] not in ("", "-"))
    who = finished.person_column(options.person, usual, total)
    started = finished.first_where(range(total), lambda c: "@" not in c and _DATE.search(c))
    attempts = [
        Attempt(
            row,
            cells[who].casefold() if who == email else cells[who],
            _identity(report.headings[:total], cells, email),
            [_mark(cells[c]) for c in columns],
            "" if started is None else cells[started],
        )
        for row, cells in finished.lines
    ]
    _refuse_damaged_marks(finished, columns)
    warnings = list(report.warnings)
    if unfinished := [cells[who] for _, cells in report.lines if cells[total] in ("", "-")]:
        warnings.append(f"Unfinished attempts were left out: {about(unfinished)}.")
    later = range(columns[0], len(report.headings))
    if unread := [report.headings[c] for c in later if c not in columns and report.headings[c]]:
        warnings.append(
            f"Columns that are not headed as questions were left out: {quoted(unread)}."
        )
    questions = [_question(report.headings[c]) for c in columns]
    return Quiz(questions, attempts, read_times, warnings)


def _marked_columns(headings: Sequence[str]) -> list[int]:
    """The column of the quiz's grade, and then those of its questions; or none."""
    labels = {c: found[1] for c, h in enumerate(headings) if (found := _OUT_OF.fullmatch(h))}
    totals = [c for c, label in labels.items() if not _DIGITS.search(label)]
    questions = [c for c, label in labels.items() if _DIGITS.search(label)]
    return [totals[0], *questions] if totals and questions else []


def _question(heading: str) -> Question:
    label, maximum = heading.split("/")
    decimals = len(re.split("[.,]", maximum + ".")[1])
    name = f"Q{int(_DIGITS.findall(label)[0])}"
    return Question(name, read_mark(maximum.strip()), rounding=0.1 if decimals == 1 else 0.01)


def _identity(headings: Sequence[str], cells: Sequence[str], email: int | None) -> dict[str, str]:
    columns = dict(zip(headings, cells, strict=False))
    if email is not None:
        columns["email"] = columns.pop(headings[email])
    return {"name": f"{cells[0]}, {cells[1]}"} | columns


@lru_cache(maxsize=1024)
def _mark(cell: str) -> Mark:
    if cell == "-":
        return NoMark.OMITTED
    mark = read_mark(cell)
    return NoMark.UNGRADED if mark is None else mark  # "Requires grading", in any language.


def _refuse_damaged_marks(report: Report, columns: Sequence[int]) -> None:
    """Moodle fills every cell with a mark, a dash or words: anything else is damage."""
    faults = [
        Fault(
            "invalid_mark",
            f"Row {row}, column {report.headings[c]!r}: {quoted([cells[c]])} is not a mark.",
            row,
            report.headings[c],
        )
        for row, cells in report.lines
        for c in columns
        if _mark(cells[c]) is NoMark.UNGRADED and not cells[c][:1].isalpha()
    ]
    if faults:
        raise Invalid.of(faults)
