"""The faults of a file, each with its row and what would mend it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np
import polars as pl

from anchorline.bank.document import Bank
from anchorline.bank.items import Item
from anchorline.bank.layout import Layout
from anchorline.errors import MAX_FAULTS, Fault, Invalid, quoted
from anchorline.files.responses.answers import ItemAnswers
from anchorline.files.responses.cells import Cells
from anchorline.files.responses.summary import UnusedColumn
from anchorline.files.source import ROW, SUMMARIES
from anchorline.irt.arrays import chunks
from anchorline.responses.raw import Responses
from anchorline.responses.scored import count_responses

_ADVICE = {
    "booklet_required": " Fill in its booklet, or give adaptive=true.",
    "item_not_in_booklet": " If it marks an item not given, declare it with 'not_administered'.",
}
_ANSWER_FAULTS = ("unknown_answer", "invalid_score")
_NO_PERSONS = {*SUMMARIES, "key", "answer key"}


def person_faults(persons: pl.Series, rows: pl.Series, heading: str) -> Iterator[Fault]:
    for row in rows.filter(persons.is_null()).head(MAX_FAULTS):
        yield Fault("missing_person", f"Row {row} has no id in column {heading!r}.", row, heading)
    if persons.n_unique() == len(persons):
        return
    people = pl.DataFrame({ROW: rows, "id": persons}).drop_nulls()
    people = people.with_columns(first=pl.col(ROW).first().over("id"))
    for row, name, first in people.filter(pl.col(ROW) != pl.col("first")).head(MAX_FAULTS).rows():
        detail = (
            f"Rows {first} and {row} both have the person {quoted([name])}. Keep one, or name "
            "another column of ids with the option 'person'."
        )
        yield Fault("repeated_person", detail, row, heading, person=name)


def person_remarks(persons: pl.Series, long: bool) -> Iterator[str]:
    """Ids that are read as typed, but may not be what they seem."""
    ends = pl.concat([persons.head(3), persons.tail(5)]).unique(maintain_order=True)
    if odd := [name for name in ends if name.casefold() in _NO_PERSONS]:
        yield f"The rows {quoted(odd)} were read as persons. Remove them if they are not."
    if len(cut := persons.filter(persons.str.contains(r"^\d[.,]\d+E\+\d\d$"))):
        yield f"Ids such as {cut[0]!r} have lost digits in a spreadsheet. Save the ids as text."
    if long:
        simple = persons.str.to_lowercase().str.strip_suffix(".0")
        if simple.n_unique() < len(simple):
            alike = persons.filter(simple.is_duplicated()).head(MAX_FAULTS)
            yield f"Ids that differ only in spelling are different persons: {quoted(alike)}."


def column_faults(items: list[str], unused: list[UnusedColumn], lacking: str) -> Iterator[Fault]:
    slips = {entry.nearest_item: f" Is {entry.column!r} meant?" for entry in unused}
    for item in items[:MAX_FAULTS]:
        detail = (
            f"Item {item!r} is in a booklet of the file, but has no {lacking}.{slips.get(item, '')}"
            " Add it, or give adaptive=true to count only the answers given."
        )
        yield Fault("missing_column", detail, item=item)


def answer_faults(cells: Cells, columns: list[ItemAnswers], every: bool) -> list[Fault]:
    """The first cells that cannot be read; unless `every`, only those that fail the whole file."""
    found = []
    for column in columns:
        refused = {r.text: r.fault for r in column.refused if every or r.whole_file}
        if refused:
            persons = np.flatnonzero(np.isin(column.cells.codes, list(refused)))[:MAX_FAULTS]
            found += [(p, column.cells, refused[column.cells.codes[p]]) for p in persons.tolist()]
    return [
        _located(fault, cells.row_of(person, item.item), item.heading, item.item)
        for person, item, fault in sorted(found, key=lambda entry: entry[0])[:MAX_FAULTS]
    ]


def _located(fault: Fault, row: int, heading: str, item: str) -> Fault:
    detail = f"Row {row}, column {heading!r}: {fault.detail}"
    return replace(fault, detail=detail, row=row, column=heading, item=item)


def offset_faults(
    cells: Cells, scores: list[tuple[Item, ItemAnswers]], offset: int
) -> Iterator[Fault]:
    """Columns of scores that run from 1. One stray cell, or a few persons, do not show that."""
    shifted = []
    for item, column in scores:
        if (top := str(item.max_score + 1)) in column.answers and "0" not in column.answers:
            code = column.answers.index(top)
            texts = [t for t, meaning in column.meanings.items() if meaning == code]
            shifted.append((item, column, texts, sum(column.counts[t] for t in texts)))
    no_zeros = not any("0" in column.answers for _, column in scores)
    throughout = no_zeros and sum(count for *_, count in shifted) > 1
    for item, column, texts, count in shifted[:MAX_FAULTS]:
        if throughout or count >= 5:
            detail = (
                f"The scores run from {offset + 1} to {item.max_score + offset + 1}, but item "
                f"{item.id!r} has 0 to {item.max_score}. Give the option offset={offset + 1} to "
                "shift all scores, or give the item a key."
            )
            row = cells.row_of(int(np.isin(column.cells.codes, texts).argmax()), item.id)
            yield _located(Fault("invalid_score", detail), row, column.cells.heading, item.id)


@dataclass
class Tally:
    """What scoring the file under the bank's rules comes to."""

    answered: int = 0
    omitted: int = 0
    not_reached: int = 0
    unordered: set[str] = field(default_factory=set)
    faults: list[Fault] = field(default_factory=list)
    """Of booklets; those of answers come from `answer_faults`."""


def tally(bank: Bank, layout: Layout, responses: Responses, cells: Cells, strict: bool) -> Tally:
    """If `strict`, the faults of persons are collected, and counting stops when they suffice."""
    total = Tally()
    for rows in chunks(len(responses), len(bank.items), 1 << 25):
        part = replace(
            responses,
            persons=responses.persons[rows],
            booklets=responses.booklets[rows],
            codes=responses.codes[rows],
        )
        counts = count_responses(bank, layout, part, bank.blanks)
        if unordered := {
            f.booklet or "" for f in counts.faults.values() if f.code == "order_required"
        }:
            total.unordered |= unordered
            counts = count_responses(bank, layout, part, "ignore")
        total.answered += counts.answered
        total.omitted += counts.omitted
        total.not_reached += counts.not_reached
        if strict:
            faults = (
                (rows.start + i, f)
                for i, f in counts.faults.items()
                if f.code not in _ANSWER_FAULTS
            )
            total.faults += [_in_row(cells, *found) for found in islice(faults, MAX_FAULTS)]
            if len(total.faults) >= MAX_FAULTS:
                break
    return total


def _in_row(cells: Cells, person: int, fault: Fault) -> Fault:
    row = cells.row_of(person, fault.item) if fault.item else cells.people[ROW][person]
    return replace(fault, detail=f"Row {row}: {fault.detail}{_ADVICE.get(fault.code, '')}", row=row)


def booklet_sizes(layout: Layout, responses: Responses) -> Counter[int]:
    """The number of persons by index into the layout's booklets, for those who have one."""
    sizes: Counter[int] = Counter()
    if not responses.adaptive:
        for name, count in responses.booklets.value_counts().rows():
            try:
                sizes[layout.find(name)] += count
            except Invalid:
                continue
    return sizes
