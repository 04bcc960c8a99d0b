"""Applies a bank's keys, booklets and blank rule to raw responses."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from anchorline.bank.blanks import BLANK, NOT_ADMINISTERED, OMITTED, resolve_blanks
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
    if responses.adaptive:
        everything = np.arange(len(bank.items))
        whole_bank = BookletLayout(None, everything, (None,), np.array([len(everything)]))
        takers, rule, unordered_rule = [(whole_bank, np.arange(len(responses)))], "ignore", None
    else:
        scorer.find_booklets()
        takers = [(layout.booklets[b], r) for b, r in members(scorer.booklet) if b != NO_BOOKLET]

    def score(part: tuple[BookletLayout, Indices]) -> None:
        booklet, rows = part
        scorer.score(rows, booklet, rule if booklet.ordered else unordered_rule or rule)

    parts = ((b, rows[some]) for b, rows in takers for some in chunks(len(rows), len(bank.items)))
    list(each_tile(score, parts, len(responses)))
    faulty = list(scorer.faults)
    scorer.codes[faulty] = NOT_ADMINISTERED
    scorer.booklet[faulty] = NO_BOOKLET
    scorer.responded[faulty] = False
    faults = dict(sorted(scorer.faults.items()))
    return ScoredResponses(scorer.codes, scorer.booklet, scorer.responded, faults)


class _Scorer:
    _REFUSED = 127  # In the place of a score, for an answer that the item cannot take.

    def __init__(self, bank: Bank, layout: Layout, responses: Responses) -> None:
        self.layout, self.responses = layout, responses
        self.codes = np.empty((len(responses), len(bank.items)), np.int8)
        self.booklet = np.full(len(responses), NO_BOOKLET, np.intp)
        self.responded = np.zeros(len(responses), bool)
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

    def refuse(self, row: int, fault: Fault) -> None:
        if row not in self.faults:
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

    def score(self, rows: Indices, booklet: BookletLayout, rule: BlankRule) -> None:
        """Touches only these rows, so that threads can share the persons."""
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
        widened = np.full((len(rows), self.codes.shape[1]), NOT_ADMINISTERED, np.int8)
        put_columns(widened, booklet.items, given)
        self.codes[rows] = widened
        self.responded[rows] = given.max(axis=1, initial=OMITTED) >= 0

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
