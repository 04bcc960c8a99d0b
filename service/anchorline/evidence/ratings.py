"""Reads raters' scores from a file: one row a score, or one row a person and rater."""

from typing import Any, Self

import polars as pl
from pydantic import model_validator

from anchorline.bank.document import Bank
from anchorline.errors import MAX_FAULTS, Fault, Invalid, quoted
from anchorline.files.options import MissingCodes, TableOptions
from anchorline.files.source import BLANK_WORDS, fold, refusal
from anchorline.files.tables import Table, read_table
from anchorline.schema import Text


class RatingOptions(TableOptions):
    person: Text = "person"
    """The column of person ids."""
    rater: Text = "rater"
    item: Text = "item"
    """The column of item ids. A file without it has one column of scores for each item."""
    score: Text = "score"
    blank: MissingCodes | None = None
    """Codes that stand for no score."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.items and not self.layout:
            raise ValueError("'items' goes with 'layout'; item columns are known by their headings")
        return self


def read_ratings(data: bytes, bank: Bank, options: RatingOptions) -> tuple[pl.DataFrame, list[str]]:
    """The ratings as `rater_agreement` takes them, and warnings about the file."""
    table = read_table(data, [options.person, options.rater, options.item, options.score], options)
    cells, ignored = _one_row_a_score(table, bank, options)
    blanks = [*BLANK_WORDS, *(code.lower() for code in options.blank or [])]
    cells = cells.filter(~pl.col("score").str.to_lowercase().is_in(blanks))
    unnamed = pl.any_horizontal(pl.col("person", "item", "rater").is_null())
    for row in cells.filter(unnamed)["row"].head(1):
        raise refusal("missing_id", f"Row {row} has a score but no person, item or rater.", row)
    ratings = cells.join(_scores(cells, bank), on=["item", "score"], maintain_order="left")
    person, rater = (
        pl.col(name).cast(pl.Categorical(pl.Categories.random())) for name in ("person", "rater")
    )
    again = ~pl.struct(person.to_physical(), "index", rater.to_physical()).is_first_distinct()
    if faults := [_repeated(row) for row in ratings.filter(again).head(MAX_FAULTS).to_dicts()]:
        raise Invalid.of(faults)
    warnings = [f"These columns name no item and are ignored: {quoted(ignored)}."] * bool(ignored)
    return ratings.select("person", "rater", item="index", score="value"), table.warnings + warnings


def _one_row_a_score(
    table: Table, bank: Bank, options: RatingOptions
) -> tuple[pl.DataFrame, list[str]]:
    """Columns row, person, rater, item and score; and the headings that were not used."""
    cells = table.cells.with_columns(row=pl.Series(table.rows, dtype=pl.Int64))
    long = fold(options.item) in map(fold, table.header)
    roles = ("person", "rater", "item", "score")[: 4 if long else 2]
    columns = {role: _column(table, role, getattr(options, role)) for role in roles}
    if long:
        return cells.select("row", **columns), []
    known = {fold(item.id) for item in bank.items}
    others = {str(c): name for c, name in enumerate(table.header) if str(c) not in columns.values()}
    items = {c: name for c, name in others.items() if fold(name) in known}
    if not items:
        detail = (
            f"The file has no column {options.item!r}, and none of {quoted(table.header)} "
            "is an item of the bank."
        )
        raise refusal("no_item_columns", detail)
    named = pl.concat(
        cells.select("row", score=c, item=pl.lit(name), **columns).drop_nulls("score")
        for c, name in items.items()
    )
    return named, [name for c, name in others.items() if c not in items]


def _column(table: Table, role: str, heading: str) -> str:
    found = [c for c, name in enumerate(table.header) if fold(name) == fold(heading)]
    if len(found) > 1:
        raise refusal("repeated_column", f"The file repeats {quoted([heading])}.", column=heading)
    if not found:
        detail = (
            f"The file has no column {quoted([heading])}, only {quoted(table.header)}. "
            f"Name the right one with the option {role!r}."
        )
        raise refusal("missing_column", detail, column=heading)
    return str(found[0])


def _scores(cells: pl.DataFrame, bank: Bank) -> pl.DataFrame:
    """For each distinct item and score as typed, the item's `index` and the score's `value`."""
    exact = {item.id: j for j, item in enumerate(bank.items)}
    alike: dict[str, int | None] = {}
    for name, j in exact.items():
        alike[fold(name)] = None if fold(name) in alike else j
    found, faults = [], []
    distinct = cells.group_by("item", "score").agg(pl.col("row").min()).sort("row", "item")
    for name, score, row in distinct.iter_rows():
        try:
            if (index := exact.get(name, alike.get(fold(name)))) is None:
                raise Invalid("unknown_item", f"Item {quoted([name])} is not in the bank.")
            found.append((name, score, index, bank.items[index].score_of(score, scored=True)))
        except Invalid as error:
            faults.append(Fault(error.code, f"Row {row}: {error.detail}", row, item=name[:200]))
            if len(faults) == MAX_FAULTS:
                break
    if faults:
        raise Invalid.of(faults)
    schema = {"item": pl.String, "score": pl.String, "index": pl.Int64, "value": pl.Int64}
    return pl.DataFrame(found, schema, orient="row")


def _repeated(rating: dict[str, Any]) -> Fault:
    detail = (
        f"Row {rating['row']}: rater {quoted([rating['rater']])} has already scored item "
        f"{quoted([rating['item']])} for person {quoted([rating['person']])}. To compare a rater's "
        "two occasions, give each its own rater id."
    )
    return Fault("repeated_rating", detail, rating["row"], item=rating["item"])
