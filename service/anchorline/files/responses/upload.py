"""From the bytes of a file to checked responses."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress
from typing import Literal

import numpy as np
import polars as pl

from anchorline.bank.document import MAX_BOOKLETS, Bank
from anchorline.bank.items import Item
from anchorline.bank.layout import Layout
from anchorline.errors import MAX_FAULTS, Fault, Invalid, quoted
from anchorline.files import limits
from anchorline.files.options import ReadOptions
from anchorline.files.responses import checks
from anchorline.files.responses.answers import Interpreter, ItemAnswers
from anchorline.files.responses.cells import Cells
from anchorline.files.responses.columns import (
    Columns,
    expected_headings,
    find_columns,
    nearest_items,
    with_row_names,
)
from anchorline.files.responses.design import design_faults
from anchorline.files.responses.kept import kept_columns
from anchorline.files.responses.long import collect_long
from anchorline.files.responses.summary import UnusedColumn, UploadSummary
from anchorline.files.responses.wide import collect_wide
from anchorline.files.source import BLANK_WORDS, ROW, Source, as_batch, refusal
from anchorline.files.tables import open_table
from anchorline.irt.arrays import Codes, chunks
from anchorline.irt.threads import each_tile
from anchorline.responses.raw import Responses
lazy from anchorline.files.lms import read_export

Purpose = Literal["dataset", "scoring"]


@dataclass(frozen=True, eq=False)
class Upload:
    responses: Responses
    summary: UploadSummary


def read_responses(data: bytes, bank: Bank, options: ReadOptions, purpose: Purpose) -> Upload:
    """Read a response file, or raise Invalid with its first faults.

    In a file to score, a fault of one person is left for scoring to report beside the others.
    """
    if options.format:
        source, options = _open_export(data, bank, options)
    else:
        if options.layout and not options.items:
            options = options.model_copy(update={"items": [item.id for item in bank.items]})
        source = open_table(data, expected_headings(bank, options), options)
    columns = find_columns(source, bank, options)
    if columns.long:
        cells = collect_long(source, columns, bank)
    else:
        cells = collect_wide(source, columns, bank, options.scored)
    if not cells.people.height:
        raise refusal("no_persons", "The file has headings but no persons.")
    limits.check(cells.people.height * len(bank.items), limits.MAX_CELLS, "persons × bank items")
    columns = with_row_names(columns, source, cells.people)
    return _Reading(bank, options, purpose, source, columns, cells).upload()


def _open_export(data: bytes, bank: Bank, options: ReadOptions) -> tuple[Source, ReadOptions]:
    export = read_export(data, bank, options)
    batch = as_batch(export.frame, 1).with_columns(pl.Series(ROW, export.rows, pl.Int64))
    source = Source(
        str(options.format), export.frame.columns, lambda _: iter([batch]), warnings=export.warnings
    )
    return source, ReadOptions(
        person="person",
        booklet=options.booklet,
        scored=True,
        adaptive=options.adaptive or (len(bank.booklets) > 1 and not options.booklet),
    )


@dataclass
class _Reading:
    bank: Bank
    options: ReadOptions
    purpose: Purpose
    source: Source
    columns: Columns
    cells: Cells

    def __post_init__(self) -> None:
        self.layout = Layout(self.bank)
        self.warnings = [*self.source.warnings, *self.cells.warnings]
        self.matched = {cells.item for cells in self.cells.items}
        self.faults: list[Fault] = []

    def upload(self) -> Upload:
        responses = self._responses(self._answers())
        sizes = checks.booklet_sizes(self.layout, responses)
        given = {j for b in sizes for j in self.layout.booklets[b].items.tolist()}
        also = self.matched if self.purpose == "dataset" else ()
        expected = [i for j, i in enumerate(self.bank.items) if j in given or i.id in also]
        unused = self._unused(responses)
        self.faults[:0] = self._file_faults(responses, expected, unused)
        if len(self.faults) >= MAX_FAULTS:
            raise Invalid.of(self.faults)
        total = checks.tally(
            self.bank, self.layout, responses, self.cells, self.purpose == "dataset"
        )
        if faults := self.faults + total.faults:
            raise Invalid.of(faults)
        answered = set(compress(responses.items, responses.answers))
        summary = UploadSummary(
            persons=len(responses),
            format=self.source.format,
            shape="long" if self.columns.long else "wide",
            header_row=self.source.header_row,
            person_column=self._heading(self.columns.person),
            booklet_column=self._heading(self.columns.booklet),
            items=len(answered),
            unanswered_items=[item.id for item in expected if item.id not in answered],
            columns=responses.columns.columns,
            unused_columns=unused,
            booklets={
                name: sizes[b] for b in sorted(sizes) if (name := self.layout.booklets[b].id)
            },
            answered=total.answered,
            omitted=total.omitted,
            not_reached=total.not_reached,
            blank_persons=int((responses.codes.max(axis=1, initial=-1) < 0).sum()),
            warnings=[],
        )
        about_ids = checks.person_remarks(responses.persons, long=bool(self.columns.long))
        warnings = [*self.warnings, *about_ids, *self._remarks(summary, total)]
        return Upload(responses, summary.model_copy(update={"warnings": warnings}))

    def _unused(self, responses: Responses) -> list[UnusedColumn]:
        names = [*responses.columns.columns, *self.cells.unknown_items]
        nearest = nearest_items(names, (i for i in self.layout.column if i not in self.matched))
        return [UnusedColumn(column=name, nearest_item=nearest.get(name)) for name in names]

    def _heading(self, column: int | None) -> str | None:
        return None if column is None else self.source.header[column]

    def _answers(self) -> list[ItemAnswers]:
        items = [self.bank.items[self.layout.column[cells.item]] for cells in self.cells.items]
        interpreter = Interpreter(self.options, items)
        read = [
            (item, interpreter.interpret(item, cells))
            for item, cells in zip(items, self.cells.items, strict=True)
        ]
        scores = [(item, column) for item, column in read if interpreter.holds_scores(item)]
        columns = [column for _, column in read]
        self.faults += checks.offset_faults(self.cells, scores, self.options.offset)
        shifted = {fault.item for fault in self.faults}
        others = [column for column in columns if column.cells.item not in shifted]
        understood = any(len(column.answers) > len(column.refused) for column in columns)
        every = self.purpose == "dataset" or not (understood or self.cells.people.height == 1)
        self.faults += checks.answer_faults(self.cells, others, every)
        if interpreter.overruled:
            self.warnings.append(
                f"The keys list {quoted(sorted(interpreter.overruled))} as wrong answers, but they "
                "are read as the missing codes that the options declare."
            )
        if self.purpose == "dataset":
            return [column for column in columns if column.answers]
        return columns

    def _booklet_ids(self, named: pl.Series) -> pl.Series:
        """Each booklet as the bank spells it. What the bank lacks stays as typed."""
        spelling: dict[str, str | None] = {}
        for name in named.drop_nulls().unique().head(MAX_BOOKLETS):
            try:
                spelling[name] = self.layout.booklets[self.layout.find(name)].id
            except Invalid:
                spelling[name] = None if name.casefold() in BLANK_WORDS else name
        return named.replace(spelling)

    def _responses(self, answers: list[ItemAnswers]) -> Responses:
        people, columns = self.cells.people, self.columns
        kept, warnings = kept_columns(people, columns.others, self.source, self.options)
        self.warnings += warnings
        persons = pl.int_range(1, people.height + 1, eager=True).cast(pl.String)
        booklets = pl.repeat(None, people.height, dtype=pl.String, eager=True)
        if columns.person is not None:
            persons = people[str(columns.person)]
        if columns.booklet is not None:
            booklets = self._booklet_ids(people[str(columns.booklet)])
        return Responses(
            persons=persons.alias("person"),
            booklets=booklets.alias("booklet"),
            items=tuple(column.cells.item for column in answers),
            codes=_side_by_side([column.codes() for column in answers], people.height),
            answers=tuple(tuple(column.answers) for column in answers),
            columns=kept,
            scored=self.options.scored,
            adaptive=self.options.adaptive,
        )

    def _file_faults(
        self, responses: Responses, expected: list[Item], unused: list[UnusedColumn]
    ) -> Iterator[Fault]:
        if self.columns.booklet is None and len(self.bank.booklets) > 1 and not responses.adaptive:
            detail = (
                f"The bank has {len(self.bank.booklets)} booklets, but the file has no column "
                "'booklet'. Name its column with the option 'booklet', or give adaptive=true to "
                "count blanks as not given."
            )
            raise Invalid.of([Fault("booklet_required", detail), *self.faults])
        heading = self._heading(self.columns.person) or ""
        yield from checks.person_faults(responses.persons, self.cells.people[ROW], heading)
        if self.purpose == "scoring":
            needed = [i.id for i in expected if i.use == "operational" and i.id not in self.matched]
            yield from checks.column_faults(
                needed, unused, "rows" if self.columns.long else "column"
            )
        if not self.options.all_given:
            yield from design_faults(self.bank, self.layout, responses, self.warnings)

    def _remarks(self, summary: UploadSummary, total: checks.Tally) -> Iterator[str]:
        if self.columns.person is None:
            yield (
                "The file has no column 'person', so its rows are numbered from 1. The option "
                "'person' names another column of ids."
            )
        for unused in [c for c in summary.unused_columns if c.nearest_item][:10]:
            yield f"{unused.column!r} is not an item of the bank. Is {unused.nearest_item!r} meant?"
        if self.cells.unknown_items:
            yield f"Rows are left out, since the bank lacks {quoted(self.cells.unknown_items)}."
        if summary.unanswered_items:
            effect = ", so they count as not administered" if self.purpose == "dataset" else ""
            yield f"Nobody answered the items {quoted(summary.unanswered_items)}{effect}."
        if summary.blank_persons:
            yield f"Persons without any answer: {summary.blank_persons:,}. They get no score."
        if total.unordered:
            yield (
                f"The booklets {quoted(sorted(total.unordered))} have no order, so the blank rule "
                f"{self.bank.blanks!r} cannot decide their blanks. Calibrate with 'blanks' set to "
                "'ignore', or declare codes for omitted and not reached."
            )


def _side_by_side(columns: list[Codes], persons: int) -> Codes:
    """Persons × items, transposed in pieces that stay in the cache."""
    codes = np.empty((persons, len(columns)), np.int8)

    def fill(rows: slice) -> None:
        codes[rows] = np.stack([column[rows] for column in columns]).T

    if columns:
        list(each_tile(fill, chunks(persons, 1, 8000), persons))
    return codes
