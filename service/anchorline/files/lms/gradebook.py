"""Scores as a CSV file that the gradebook of Moodle or Canvas imports."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal

import polars as pl
from pydantic import Field

from anchorline.bank.document import Bank
from anchorline.bank.scales import Scale
from anchorline.errors import Invalid, quoted
from anchorline.files.output import to_csv
from anchorline.schema import Document, Name

USUAL_POINTS = 100  # Also the most that Moodle's import takes, unless the site allows more.

_CANVAS_COLUMNS = ("Student", "ID", "SIS User ID", "SIS Login ID", "Section")
_CANVAS_IGNORES = re.compile(r"(Current|Final) (Score|Points|Grade)|Override (Score|Grade)")
_POINTS_ROW = "Points Possible"


class GradeOptions(Document):
    scale: Name | None = None
    """May be left out when the bank has one scale."""
    title: Name | None = None
    """The heading of the grade column; by default the ids of the bank and scale."""
    points: Annotated[float, Field(gt=0, le=1e6)] | None = None
    """The column's maximum, onto which the scale's range is mapped. Unset: scores as they are."""
    match: Name | None = None
    """The dataset's column by which the LMS knows a person; by default the person's id."""


class GradebookOptions(GradeOptions):
    format: Literal["moodle", "canvas"]


@dataclass(frozen=True)
class Gradebook:
    csv: bytes
    left_out: int
    """Persons who have no row, so that the import leaves their grades as they are."""


def graded_scale(bank: Bank, options: GradeOptions) -> Scale:
    scales = [scale for scale in bank.scales if options.scale in (None, scale.id)]
    if len(scales) != 1:
        names = quoted(scale.id for scale in bank.scales)
        raise Invalid("scale_required", f"Name one of the scales {names} with the option 'scale'.")
    return scales[0]


def write_gradebook(
    bank: Bank,
    persons: pl.Series,
    columns: pl.DataFrame,
    scores: pl.DataFrame,
    options: GradebookOptions,
) -> Gradebook:
    """`columns` are the dataset's own, and `scores` has each person's `score` and `status`."""
    scale = graded_scale(bank, options)
    if options.match not in (None, "person", *columns.columns):
        detail = f"The dataset has no column {options.match!r}, only {quoted(columns.columns)}."
        raise Invalid("unknown_column", detail)
    nobody = persons.clear(len(persons))
    known = {name: columns.get_column(name, default=nobody) for name in ("name", "email", "lms_id")}
    key = columns.get_column(options.match, default=persons) if options.match else persons
    people = pl.DataFrame({"key": key} | known, schema=dict.fromkeys(["key", *known], pl.String))
    usual = USUAL_POINTS if options.format == "moodle" else None
    grades, points = grades_of(scores, scale, options, usual)
    # A blank grade would clear the one that is there, so a person without a grade has no row.
    graded = people.with_columns(grade=grades).drop_nulls("grade")
    _check_persons(graded)
    title = options.title or f"{bank.id} {scale.id}"
    if options.format == "moodle":
        frame = _moodle(graded, title, options.match)
    else:
        frame = _canvas(graded, title, options.match, points)
    return Gradebook(to_csv(frame), len(persons) - len(graded))


def _check_persons(graded: pl.DataFrame) -> None:
    if graded["key"].has_nulls():
        raise Invalid("missing_person", "The column to match on is empty for some persons.")
    # Under attempt=all, the attempts of one person are `id#1`, `id#2` and so on.
    keys = graded["key"]
    twice = keys.is_duplicated() | keys.str.contains(r".#\d+$")
    if repeated := keys.filter(twice).unique(maintain_order=True).to_list():
        detail = (
            f"There are several scores for {quoted(repeated)}. "
            "Upload the export with attempt=first, last or best."
        )
        raise Invalid("repeated_person", detail)


def grades_of(
    sheet: pl.DataFrame, scale: Scale, options: GradeOptions, default_points: float | None = None
) -> tuple[pl.Series, float]:
    """Each person's grade, cut to two decimals so that none is rounded up, and their maximum.

    One who stopped early under the survey rule, and may score far too high, has no grade.
    """
    scores = sheet.select(pl.when(pl.col("status") != "incomplete").then("score")).to_series()
    if not scores.count():
        detail = "Nobody in the dataset has a score on this scale. Is its calibration published?"
        raise Invalid("no_scores", detail)
    points = options.points or default_points or (scale.range[1] if scale.range else USUAL_POINTS)
    if options.points and scale.range:
        low, high = scale.range
        scores = (scores - low) / (high - low) * points
    # By its range where it has one, so that the unit never depends on who took the test.
    lowest, highest = scale.range if scale.range and not options.points else (0, 0)
    outside = lowest < 0 or highest > points or not scores.round(9).is_between(0, points).all()
    if outside or (options.points and not scale.range):
        remedy = "Give" if scale.range else "Give the scale a 'range', and if need be"
        detail = (
            f"The scores of scale {scale.id!r} do not fit a grade from 0 to {points:g}. "
            f"{remedy} the column's maximum as 'points', onto which the range is mapped."
        )
        raise Invalid("grade_out_of_range", detail)
    return ((scores * 100 + 1e-9).floor() / 100).round(2), points


def _moodle(graded: pl.DataFrame, title: str, match: str | None) -> pl.DataFrame:
    by_email = not match and graded["key"].str.contains("@").all()
    heading = "Email address" if by_email else match or "Person"
    _check_title(title, title in (heading, "Full name"))
    # Moodle may compare addresses by case, so they go back as it wrote them.
    key = graded["email"].fill_null(graded["key"]) if by_email else graded["key"]
    names = {} if heading == "Full name" else {"Full name": graded["name"]}
    return pl.DataFrame({heading: key} | names | {title: graded["grade"]})


def _canvas(graded: pl.DataFrame, title: str, match: str | None, points: float) -> pl.DataFrame:
    _check_title(title, title in _CANVAS_COLUMNS or bool(_CANVAS_IGNORES.search(title)))
    # Only an id that Canvas gave goes under ID: another number would be some other student's.
    own = pl.col("lms_id").is_not_null() & (match is None)
    login = pl.col("key").str.contains("@")
    students = graded.select(
        pl.col("name").str.replace_all(_POINTS_ROW, "").fill_null(pl.col("key")),
        pl.when(own).then("lms_id"),
        pl.when(~own & ~login).then("key").alias("sis"),
        pl.when(~own & login).then("key").alias("login"),
        pl.lit(None, pl.String),
        "grade",
    )
    first = pl.DataFrame(
        [(_POINTS_ROW, None, None, None, None, points)], students.schema, orient="row"
    )
    frame = pl.concat([first, students])
    frame.columns = [*_CANVAS_COLUMNS, title]
    return frame


def _check_title(title: str, reserved: bool) -> None:
    if reserved:
        detail = f"The gradebook does not import a column named {title!r}. Give another 'title'."
        raise Invalid("invalid_option", detail)
