"""Files with one row a response."""

import numpy as np
import polars as pl

from anchorline.bank.document import Bank
from anchorline.errors import MAX_FAULTS, Fault, Invalid, quoted
from anchorline.files import limits
from anchorline.files.responses.cells import EMPTY, MAX_TEXTS, Cells, ItemCells, too_many_answers
from anchorline.files.responses.columns import Columns, ItemNames
from anchorline.files.source import ROW, Source, refusal, tidy


def collect_long(source: Source, columns: Columns, bank: Bank) -> Cells:
    assert columns.long is not None
    names = ItemNames(bank)
    rows, people, varying = _read(source, columns)
    limits.check(rows["item"].n_unique(), limits.MAX_COLUMNS, "items", "Is the item column right?")
    given = {name: names.find(name) for name in rows["item"].unique().cast(pl.String).sort()}
    known = {name: item for name, item in given.items() if item}
    if not known:
        detail = (
            f"No row names an item of the bank. The file has {quoted(given, 6)}, and the bank has "
            f"{quoted((item.id for item in bank.items), 6)}."
        )
        raise refusal("no_item_columns", detail)
    limits.check(people.height * len(known), limits.MAX_CELLS, "persons × items")
    numbers = people[str(columns.person)].to_physical().to_numpy()
    index = np.zeros(numbers.max() + 1, np.uint32)
    index[numbers] = np.arange(people.height)
    rows = rows.with_columns(person=index[rows["person"].to_physical().to_numpy()])
    parts: dict[str, pl.DataFrame] = {}
    for (name,), part in rows.partition_by("item", as_dict=True, include_key=False).items():
        if item := known.get(name):
            parts[item] = pl.concat([parts[item], part]).sort(ROW) if item in parts else part
    people = people.cast({str(columns.person): pl.String})
    heading = source.header[columns.long[1]]
    _refuse_repeats(parts, people[str(columns.person)])
    items = []
    for item in (item.id for item in bank.items if item.id in parts):
        answers = parts[item]["response"].cast(pl.String)
        texts = answers.drop_nulls().unique().sort()
        if len(texts) > MAX_TEXTS:
            raise too_many_answers(item, heading, texts)
        codes = np.full(people.height, EMPTY, np.uint8)
        coded = answers.cast(pl.Enum(texts)).to_physical().fill_null(EMPTY)
        codes[parts[item]["person"].to_numpy()] = coded.to_numpy()
        items.append(
            ItemCells(item, heading, texts.to_list(), codes, source.missing.get(columns.long[1]))
        )

    def row_of(person: int, item: str) -> int:
        return parts[item][ROW][int(np.argmax(parts[item]["person"].to_numpy() == person))]

    warnings = [f"{quoted(varying)} vary within a person, and are not kept."] if varying else []
    return Cells(people, items, row_of, [name for name in given if name not in known], warnings)


def _read(source: Source, columns: Columns) -> tuple[pl.DataFrame, pl.DataFrame, list[str]]:
    """The responses, the persons in order of appearance, and the headings of what varies in one."""
    assert columns.long is not None
    person, item, response = map(str, (columns.person, *columns.long))
    traits = [str(c) for c in (columns.booklet, *columns.others) if c is not None]
    coded = {c: pl.Categorical(pl.Categories.random()) for c in (person, item, response)}
    parts, people, varying, count = [], None, [], 0
    for raw in source.batches({}):
        batch = _identified(raw.with_columns(tidy(pl.exclude(ROW))), source, person, item)
        batch = batch.cast(coded)  # type: ignore[arg-type]
        count += batch.height
        limits.check(count, limits.MAX_ROWS, "rows", "Send it with one row a person.")
        parts.append(
            batch.select(pl.col(ROW).cast(pl.UInt32), person=person, item=item, response=response)
        )
        seen = batch.select(person, ROW, *traits)
        if people is not None:
            seen = pl.concat([people.select(seen.columns), seen])
        people, differing = _persons(seen, person, traits)
        if str(columns.booklet) in differing:
            raise _two_booklets(seen, person, str(columns.booklet))
        varying += [columns.others[int(c)] for c in differing]
        traits = [c for c in traits if c not in differing]
        limits.check(people.height, limits.MAX_PERSONS, "persons")
        limits.check(people.height * len(traits), limits.MAX_KEPT_CELLS, "cells about persons")
    if people is None or not count:
        raise refusal("no_persons", "The file has headings but no responses.")
    return pl.concat(parts), people, varying


def _identified(batch: pl.DataFrame, source: Source, person: str, item: str) -> pl.DataFrame:
    """The batch without empty rows. Every other row must name its person and item."""
    if not batch[person].has_nulls() and not batch[item].has_nulls():
        return batch
    batch = batch.filter(pl.any_horizontal(pl.exclude(ROW).is_not_null()))
    faults = [
        Fault(f"missing_{role}", f"Row {row} names no {role}.", row, source.header[int(c)])
        for role, c in (("person", person), ("item", item))
        for row in batch.filter(pl.col(c).is_null())[ROW].head(MAX_FAULTS)
    ]
    if faults:
        raise Invalid.of(faults)
    return batch


def _persons(rows: pl.DataFrame, person: str, traits: list[str]) -> tuple[pl.DataFrame, list[str]]:
    """One row a person, without the columns that vary within a person, and their names."""
    people = rows.group_by(person, maintain_order=True).agg(
        pl.col(ROW).first(),
        *(pl.col(c).min() for c in traits),
        *((pl.col(c).min() != pl.col(c).max()).alias(f"{c} varies") for c in traits),
    )
    varying = [c for c in traits if people[f"{c} varies"].any()]
    return people.select(person, ROW, *(c for c in traits if c not in varying)), varying


def _two_booklets(rows: pl.DataFrame, person: str, booklet: str) -> Invalid:
    first = pl.col(booklet).drop_nulls().first().over(person)
    changes = rows.select(ROW, person, booklet, first=first).filter(
        pl.col(booklet) != pl.col("first")
    )
    return Invalid.of(
        [
            Fault(
                "two_booklets",
                f"Row {row} gives person {quoted([name])} the booklets {quoted([earlier, later])}.",
                row,
                person=name,
            )
            for row, name, later, earlier in changes.head(MAX_FAULTS).rows()
        ]
    )


def _refuse_repeats(parts: dict[str, pl.DataFrame], persons: pl.Series) -> None:
    faults: list[Fault] = []
    for item, part in parts.items():
        if len(faults) >= MAX_FAULTS or part["person"].n_unique() == part.height:
            continue
        rows = part.select(ROW, "person", first=pl.col(ROW).first().over("person"))
        for row, person, first in (
            rows.filter(pl.col(ROW) != pl.col("first")).head(MAX_FAULTS).rows()
        ):
            detail = (
                f"Rows {first} and {row} both hold the response of person "
                f"{quoted([persons[person]])} to item {item!r}. Keep one wave, attempt or rater."
            )
            faults.append(
                Fault("repeated_response", detail, row, None, item, None, persons[person])
            )
    if faults:
        raise Invalid.of(sorted(faults, key=lambda fault: fault.row or 0))
