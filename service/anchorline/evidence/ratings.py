"""Reads raters' scores from a file: one row a score, or one row a person and rater."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from pydantic import model_validator

from anchorline.bank.document import Bank
from anchorline.errors import MAX_FAULTS, Fault, Invalid, quoted
from anchorline.files.options import MissingCodes, TableOptions
from anchorline.files.source import BLANK_WORDS, fold, refusal
from anchorline.files.tables import Table, read_table
from anchorline.irt.arrays import Codes, Indices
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


@dataclass(frozen=True, eq=False)
class Ratings:
    """One entry a score, sorted by item, person and rater."""

    item: Indices
    """Indices into the bank's items."""
    person: Indices
    rater: Indices
    """Indices into `raters`."""
    score: Codes
    raters: list[str]
    """Sorted ids, among which may be some without a score."""


def read_ratings(data: bytes, bank: Bank, options: RatingOptions) -> tuple[Ratings, list[str]]:
    """The ratings, and warnings about the file."""
    table = read_table(data, [options.person, options.rater, options.item, options.score], options)
    persons, raters = (
        _sorted_enum(table.cells[_column(table, role, getattr(options, role))])
        for role in ("person", "rater")
    )
    cells, ignored = _one_row_a_score(table, bank, options)
    blanks = [*BLANK_WORDS, *(code.lower() for code in options.blank or [])]
    typed = cells["score"].unique()
    scores = typed.filter(~typed.cast(pl.String).str.to_lowercase().is_in(blanks))
    cells = cells.filter(pl.col("score").is_in(scores.implode()))
    cells = cells.with_columns(person=persons[cells["place"]], rater=raters[cells["place"]])
    unnamed = pl.any_horizontal(pl.col("person", "item", "rater").is_null())
    for place in cells.filter(unnamed)["place"].head(1):
        row = table.rows[place]
        raise refusal("missing_id", f"Row {row} has a score but no person, item or rater.", row)
    item, score = _scores(cells, table, bank)
    person, rater = (cells[role].to_physical().to_numpy() for role in ("person", "rater"))
    key = (item * len(persons) + person) * len(raters) + rater
    order = np.argsort(key, kind="stable")
    again = np.sort(order[1:][np.diff(key[order]) == 0])[:MAX_FAULTS]
    if faults := [_repeated(table, cell) for cell in cells[again].to_dicts()]:
        raise Invalid.of(faults)
    names = raters.drop_nulls().unique().sort().to_list()
    ratings = Ratings(item[order], person[order], rater[order], score[order], names)
    warnings = [f"These columns name no item and are ignored: {quoted(ignored)}."] * bool(ignored)
    return ratings, table.warnings + warnings


def _sorted_enum(ids: pl.Series) -> pl.Series:
    return ids.cast(pl.Enum(ids.drop_nulls().unique().sort()))


def _one_row_a_score(
    table: Table, bank: Bank, options: RatingOptions
) -> tuple[pl.DataFrame, list[str]]:
    """Columns item, score and the place among the table's rows; and the unused headings."""
    text, place = pl.Categorical(pl.Categories.random()), pl.row_index("place")
    if fold(options.item) in map(fold, table.header):
        roles = {role: _column(table, role, getattr(options, role)) for role in ("item", "score")}
        return table.cells.select(place, **roles).cast(dict.fromkeys(roles, text)), []
    known = {fold(item.id) for item in bank.items}
    ids = fold(options.person), fold(options.rater)
    others = {str(c): name for c, name in enumerate(table.header) if fold(name) not in ids}
    items = {c: name for c, name in others.items() if fold(name) in known}
    if not items:
        detail = (
            f"The file has no column {options.item!r}, and none of {quoted(table.header)} "
            "is an item of the bank."
        )
        raise refusal("no_item_columns", detail)
    named = pl.concat(
        table.cells[[c]]
        .lazy()
        .select(place, score=c)
        .drop_nulls()
        .select("place", item=pl.lit(name, text), score=pl.col("score").cast(text))
        for c, name in items.items()
    ).collect(engine="in-memory")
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


def _scores(cells: pl.DataFrame, table: Table, bank: Bank) -> tuple[Indices, Codes]:
    """Each cell's item in the bank, and its score. What was typed alike is looked up once."""
    exact = {item.id: j for j, item in enumerate(bank.items)}
    alike: dict[str, int | None] = {}
    for name, j in exact.items():
        alike[fold(name)] = None if fold(name) in alike else j
    found, faults = [], []
    item, score = (pl.col(role).to_physical().cast(pl.UInt64) for role in ("item", "score"))
    cells = cells.select("place", "item", "score", typed=item * 2**32 + score)
    distinct = (
        cells.group_by("typed")
        .agg(pl.min("place"), pl.first("item", "score"))
        .sort("place", "item")
    )
    for typed, place, name, text in distinct.iter_rows():
        row = table.rows[place]
        try:
            if (index := exact.get(name, alike.get(fold(name)))) is None:
                raise Invalid("unknown_item", f"Item {quoted([name])} is not in the bank.")
            found.append((typed, index, bank.items[index].score_of(text, scored=True)))
        except Invalid as error:
            faults.append(Fault(error.code, f"Row {row}: {error.detail}", row, item=name[:200]))
            if len(faults) == MAX_FAULTS:
                break
    if faults:
        raise Invalid.of(faults)
    schema = {"typed": pl.UInt64, "item": pl.Int64, "score": pl.Int8}
    meanings = pl.DataFrame(found, schema, orient="row")
    read = cells.select("typed").join(meanings, on="typed", maintain_order="left")
    return read["item"].to_numpy(), read["score"].to_numpy()


def _repeated(table: Table, rating: dict[str, Any]) -> Fault:
    row = table.rows[rating["place"]]
    detail = (
        f"Row {row}: rater {quoted([rating['rater']])} has already scored item "
        f"{quoted([rating['item']])} for person {quoted([rating['person']])}. To compare a rater's "
        "two occasions, give each its own rater id."
    )
    return Fault("repeated_rating", detail, row, item=rating["item"])
