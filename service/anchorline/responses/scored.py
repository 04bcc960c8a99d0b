"""Applies a bank's keys, booklets and blank rule to raw responses."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from anchorline.bank.blanks import BLANK, NOT_ADMINISTERED, NOT_REACHED, OMITTED, resolve_blanks
from anchorline.bank.document import Bank, BlankRule
from anchorline.bank.layout import BookletLayout, Layout
from anchorline.errors import Fault, Invalid, quoted
from anchorline.irt.arrays import Codes, Flags, Indices, chunks, members, put_columns, take_columns
from anchorline.irt.threads import each_tile
from anchorline.responses.raw import Responses

NO_BOOKLET = -1


@dataclass(frozen=True, eq=False)
class ScoredResponses:
    codes: Codes
    """Persons × the bank's items: a score, OMITTED, NOT_REACHED or NOT_ADMINISTERED."""
    booklet: Indices
    """Each person's index into `Layout.booklets`; NO_BOOKLET for adaptive data and faults."""
    responded: Flags
    """Whether the person gave any answer at all."""
    faults: dict[int, Fault]
    """By row index from 0, the persons who cannot be scored. Nothing counts as given to them."""


@dataclass(frozen=True, eq=False)
class ResponseCounts:
    answered: int
    omitted: int
    not_reached: int
    faults: dict[int, Fault]
    """As in `ScoredResponses`. These persons add nothing to the counts."""


def score_responses(
    bank: Bank,
    layout: Layout,
    responses: Responses,
    rule: BlankRule,
    unordered_rule: BlankRule | None = None,
) -> ScoredResponses:
    """Item scores for every person. Columns of items that the bank does not have are ignored.

    `unordered_rule` replaces `rule` in booklets that have no order of presentation.
    """
    scorer = _Scorer(bank, layout, responses)
    codes = np.empty((len(responses), len(bank.items)), np.int8)
    responded = np.zeros(len(responses), bool)

    def keep(rows: Indices, booklet: BookletLayout, given: Codes) -> None:
        widened = np.full((len(rows), len(bank.items)), NOT_ADMINISTERED, np.int8)
        put_columns(widened, booklet.items, given)
        codes[rows] = widened
        responded[rows] = given.max(axis=1, initial=OMITTED) >= 0

    scorer.each_part(keep, rule, unordered_rule)
    codes[scorer.faulty] = NOT_ADMINISTERED
    scorer.booklet[scorer.faulty] = NO_BOOKLET
    return ScoredResponses(codes, scorer.booklet, responded, dict(sorted(scorer.faults.items())))


def count_responses(
    bank: Bank, layout: Layout, responses: Responses, rule: BlankRule
) -> ResponseCounts:
    """The totals of `score_responses`, without the room and time that its matrix takes."""

    def count(_rows: Indices, _booklet: BookletLayout, given: Codes) -> list[int]:
        kinds = given >= 0, given == OMITTED, given == NOT_REACHED
        return [int(np.count_nonzero(kind)) for kind in kinds]

    scorer = _Scorer(bank, layout, responses)
    counts = scorer.each_part(count, rule)
    answered, omitted, not_reached = map(sum, zip((0, 0, 0), *counts, strict=True))
    return ResponseCounts(answered, omitted, not_reached, dict(sorted(scorer.faults.items())))


class _Scorer:
    _REFUSED = 127  # In the place of a score, for an answer that the item cannot take.

    def __init__(self, bank: Bank, layout: Layout, responses: Responses) -> None:
        self.layout, self.responses = layout, responses
        self.booklet = np.full(len(responses), NO_BOOKLET, np.intp)
        self.faulty = np.zeros(len(responses), bool)
        self.faults: dict[int, Fault] = {}
        self.refusals: dict[tuple[int, int], Fault] = {}
        # The column of `responses` for each item of the bank, and the score of each code in it.
        self.source = np.full(len(bank.items), -1)
        self.table = np.tile(np.arange(256).astype(np.int8), (len(responses.items), 1))
        for c, name in enumerate(responses.items):
            if (j := layout.column.get(name)) is None:
                continue
            self.source[j] = c
            for code, answer in enumerate(responses.answers[c]):
                try:
                    self.table[c, code] = bank.items[j].score_of(answer, responses.scored)
                except Invalid as error:
                    self.table[c, code] = self._REFUSED
                    self.refusals[c, code] = error.faults[0]
        self.in_bank = np.isin(np.arange(len(responses.items)), self.source)
        self.recodes = (self.table != np.arange(256).astype(np.int8)).any()

    def each_part[T](
        self,
        use: Callable[[Indices, BookletLayout, Codes], T],
        rule: BlankRule,
        unordered_rule: BlankRule | None = None,
    ) -> list[T]:
        """Calls `use`, in threads, with some rows that share a booklet, and with their scores."""
        width = len(self.source)
        if self.responses.adaptive:
            whole_bank = BookletLayout(None, np.arange(width), (None,), np.array([width]))
            takers = [(whole_bank, np.arange(len(self.responses)))]
            rule, unordered_rule = "ignore", None
        else:
            self.find_booklets()
            booklets = self.layout.booklets
            takers = [(booklets[b], rows) for b, rows in members(self.booklet) if b != NO_BOOKLET]

        def work(part: tuple[BookletLayout, Indices]) -> T:
            booklet, rows = part
            own_rule = rule if booklet.ordered else unordered_rule or rule
            return use(rows, booklet, self.score(rows, booklet, own_rule))

        parts = ((b, rows[some]) for b, rows in takers for some in chunks(len(rows), width))
        return list(each_tile(work, parts, len(self.responses)))

    def refuse(self, row: int, fault: Fault) -> None:
        if row not in self.faults:
            self.faulty[row] = True
            self.faults[row] = replace(fault, person=self.responses.persons[row])

    def find_booklets(self) -> None:
        named = pl.DataFrame({"id": self.responses.booklets}).with_row_index("row")
        for (name,), part in named.partition_by("id", as_dict=True).items():
            rows = part["row"].to_numpy()
            try:
                self.booklet[rows] = self.layout.find(name)
            except Invalid as error:
                for row in rows.tolist():
                    self.refuse(row, error.faults[0])

    def score(self, rows: Indices, booklet: BookletLayout, rule: BlankRule) -> Codes:
        """Rows × the booklet's positions. Touches only these rows, so threads can share them."""
        present = np.flatnonzero(self.source[booklet.items] >= 0)
        columns = self.source[booklet.items[present]]
        raw = self.responses.codes[rows]
        self._refuse_strays(rows, raw, columns, booklet)
        given = np.full((len(rows), len(booklet.items)), NOT_ADMINISTERED, np.int8)
        put_columns(given, present, self._apply_keys(rows, take_columns(raw, columns), columns))
        try:
            resolve_blanks(given, booklet, rule)
        except Invalid as error:
            for row in rows[(given == BLANK).any(axis=1)].tolist():
                self.refuse(row, error.faults[0])
        given[self.faulty[rows]] = NOT_ADMINISTERED
        return given

    def _apply_keys(self, rows: Indices, raw: Codes, columns: Indices) -> Codes:
        if not self.recodes:
            return raw
        scores = self.table.take(raw.view(np.uint8) + 256 * columns.astype(np.int32))
        if self.refusals:
            refused = scores == self._REFUSED
            for i in np.flatnonzero(refused.any(axis=1)):
                c = refused[i].argmax()
                self.refuse(int(rows[i]), self.refusals[columns[c], raw[i, c]])
        return scores

    def _refuse_strays(
        self, rows: Indices, raw: Codes, inside: Indices, booklet: BookletLayout
    ) -> None:
        stray = (raw.max(axis=0) >= 0) & self.in_bank
        stray[inside] = False
        if not len(outside := np.flatnonzero(stray)):
            return
        answered = raw[:, outside] >= 0
        for i in np.flatnonzero(answered.any(axis=1)):
            items = [self.responses.items[c] for c in outside[answered[i]]]
            detail = f"There is an answer to {quoted(items)}, outside booklet {booklet.id!r}."
            fault = Fault("item_not_in_booklet", detail, item=items[0], booklet=booklet.id)
            self.refuse(int(rows[i]), fault)
