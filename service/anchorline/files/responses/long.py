"""Files with one row a response."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from anchorline.bank.document import Bank
from anchorline.errors import MAX_FAULTS, Fault, Invalid, quoted
from anchorline.files import limits
from anchorline.files.responses.cells import EMPTY, MAX_TEXTS, Cells, ItemCells, too_many_answers
from anchorline.files.responses.columns import Columns, ItemNames
from anchorline.files.source import ROW, Source, refusal, tidy
from anchorline.irt.arrays import chunks

_PASSES = 20
_NO_ANSWER = 2**32 - 1


def collect_long(source: Source, columns: Columns, bank: Bank) -> Cells:
    assert columns.long is not None
    people, answers = _People(columns), pl.Categories.random()
    rows = _read(source, columns, people, answers)
    spellings, unknown = _item_spellings(rows["item"], bank)
    limits.check(people.table.height * len(spellings), limits.MAX_CELLS, "persons × items")
    persons = people.table[people.person]
    numbers = persons.to_physical().to_numpy()
    index = np.zeros(numbers.max() + 1, np.intp)
    index[numbers] = np.arange(len(persons))
    heading, missing = source.header[columns.long[1]], source.missing.get(columns.long[1])
    items, repeats = [], list[Fault]()
    for item, part in _by_item(rows, spellings):
        distinct = np.unique(given := part["answer_number"].to_numpy())
        found = [None if n == _NO_ANSWER else str(answers[n]) for n in distinct.tolist()]
        texts = sorted(filter(None, found))
        if len(texts) > MAX_TEXTS:
            raise too_many_answers(item, heading, texts)
        table = np.array([texts.index(text) if text else EMPTY for text in found], np.uint8)
        takers = index[part["person_number"].to_numpy()]
        codes = np.full(len(persons), EMPTY, np.uint8)
        codes[takers] = table[distinct.searchsorted(given)]
        items.append(ItemCells(item, heading, texts, codes, missing))
        if len(repeats) < MAX_FAULTS and np.bincount(takers).max() > 1:
            repeats += _repeats(item, part)
    if repeats:
        raise Invalid.of(sorted(repeats, key=lambda fault: fault.row or 0))

    def row_of(person: int, item: str) -> int:
        own = rows.filter(pl.col("person").to_physical() == numbers[person])
        return own.filter(pl.col("item").is_in(spellings[item]))[ROW][0]

    varying = quoted(people.varying)
    warnings = [f"Columns that vary within a person are not kept: {varying}."] if varying else []
    return Cells(people.table.cast({people.person: pl.String}), items, row_of, unknown, warnings)


class _People:
    """The persons in order of appearance, with the columns that are constant within each."""

    def __init__(self, columns: Columns) -> None:
        self.person, self.booklet, self.others = (
            str(columns.person),
            str(columns.booklet),
            columns.others,
        )
        self.traits = [str(c) for c in (columns.booklet, *columns.others) if c is not None]
        self.varying: list[str] = []
        self.table = pl.DataFrame()
        self.waiting: list[pl.DataFrame] = []

    def add(self, batch: pl.DataFrame) -> None:
        self.waiting.append(batch.select(self.person, ROW, *self.traits))
        # Merging after every batch would take time in proportion to batches × persons.
        if sum(map(len, self.waiting)) >= self.table.height:
            self.merge()

    def merge(self) -> None:
        seen = pl.concat([self.table, *self.waiting], how="diagonal")
        table = seen.group_by(self.person, maintain_order=True).agg(
            pl.col(ROW).first(),
            *(pl.col(c).min() for c in self.traits),
            *(pl.col(c).max().alias(f"last {c}") for c in self.traits),
        )
        varying = [c for c in self.traits if (table[c] != table[f"last {c}"]).any()]
        if self.booklet in varying:
            raise _two_booklets(seen, self.person, self.booklet)
        self.varying += [self.others[int(c)] or f"column {int(c) + 1}" for c in varying]
        self.traits = [c for c in self.traits if c not in varying]
        self.table, self.waiting = table.select(self.person, ROW, *self.traits), []
        limits.check(table.height, limits.MAX_PERSONS, "persons")
        limits.check(table.height * len(self.traits), limits.MAX_KEPT_CELLS, "cells about persons")


def _read(
    source: Source, columns: Columns, people: _People, answers: pl.Categories
) -> pl.DataFrame:
    """ROW, `person`, `item` and `response`, at four bytes each."""
    assert columns.long is not None
    person, item, response = map(str, (columns.person, *columns.long))
    kinds = {person: pl.Categories.random(), item: pl.Categories.random(), response: answers}
    coding = [pl.col(c).cast(pl.Categorical(categories)) for c, categories in kinds.items()]
    parts, count = [], 0
    for raw in source.batches({}):
        batch = _identified(raw.with_columns(tidy(pl.exclude(ROW))), source, person, item)
        batch = batch.with_columns(coding)
        count += batch.height
        limits.check(count, limits.MAX_ROWS, "rows", "Send it with one row a person.")
        parts.append(
            batch.select(pl.col(ROW).cast(pl.UInt32), person=person, item=item, response=response)
        )
        people.add(batch)
    if not count:
        raise refusal("no_persons", "The file has headings but no responses.")
    people.merge()
    return pl.concat(parts, rechunk=False)


def _item_spellings(named: pl.Series, bank: Bank) -> tuple[dict[str, list[str]], list[str]]:
    """How the file spells each item of the bank that it has, and the names that are no item."""
    distinct = named.unique()
    limits.check(len(distinct), limits.MAX_COLUMNS, "items", "Is the item column right?")
    names = ItemNames(bank)
    found: dict[str | None, list[str]] = {}
    for name in distinct.cast(pl.String).sort():
        found.setdefault(names.find(name), []).append(name)
    spellings = {item.id: found[item.id] for item in bank.items if item.id in found}
    if not spellings:
        detail = (
            f"No row names an item of the bank. The file has {quoted(found[None], 6)}, and the "
            f"bank has {quoted((item.id for item in bank.items), 6)}."
        )
        raise refusal("no_item_columns", detail)
    return spellings, found.get(None, [])


def _by_item(
    rows: pl.DataFrame, spellings: dict[str, list[str]]
) -> Iterator[tuple[str, pl.DataFrame]]:
    """The rows of each item, taken out in a few passes so that they are never all held twice."""
    items = list(spellings)
    for some in chunks(len(items), 1, len(items) // _PASSES + 1):
        names = [name for item in items[some] for name in spellings[item]]
        parts = (
            rows.filter(pl.col("item").is_in(names))
            .with_columns(
                person_number=pl.col("person").to_physical(),
                answer_number=pl.col("response").to_physical().fill_null(_NO_ANSWER),
            )
            .partition_by("item", as_dict=True)
        )
        for item in items[some]:
            yield item, pl.concat(parts[name,] for name in spellings[item])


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


def _repeats(item: str, part: pl.DataFrame) -> Iterator[Fault]:
    rows = part.select(ROW, "person", first=pl.col(ROW).min().over("person"))
    for row, person, first in rows.filter(pl.col(ROW) != pl.col("first")).head(MAX_FAULTS).rows():
        detail = (
            f"Rows {first} and {row} both hold the response of person {quoted([person])} to "
            f"item {item!r}. Keep one wave, attempt or rater."
        )
        yield Fault("repeated_response", detail, row, item=item, person=person)
