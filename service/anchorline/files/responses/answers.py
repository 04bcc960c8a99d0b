"""What each text in an item's column means: an answer, a kind of missing, or a fault."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import numpy as np

from anchorline.bank.blanks import BLANK, NOT_ADMINISTERED, NOT_REACHED, OMITTED
from anchorline.bank.items import MAX_ANSWERS, Item, plain
from anchorline.errors import Fault, Invalid, quoted
from anchorline.files.options import ReadOptions
from anchorline.files.responses.cells import EMPTY, ItemCells, too_many_answers
from anchorline.files.source import BLANK_WORDS, refusal
from anchorline.irt.arrays import Codes

MISSING_KINDS = {
    "omitted": OMITTED,
    "not_reached": NOT_REACHED,
    "not_administered": NOT_ADMINISTERED,
    "blank": BLANK,
}
_DECLARE = "with the option 'omitted', 'not_reached', 'not_administered' or 'blank'"
_DECIMAL = re.compile(r"-?[0-9]{0,15}[.,][0-9]{1,20}(e[-+][0-9]{1,2})?|-?[0-9]e[-+][0-9]{2}")


@dataclass(frozen=True)
class Refused:
    """A text that an item cannot take."""

    text: int
    """Its index in the item's texts."""
    fault: Fault
    whole_file: bool
    """It is no slip of one person: the file cannot be understood without an option."""


@dataclass(eq=False)
class ItemAnswers:
    cells: ItemCells
    counts: dict[int, int]
    """How often each text occurs, by its index."""
    meanings: dict[int, int] = field(default_factory=dict)
    """For each of them, an index into `answers` or a missing code."""
    answers: list[str] = field(default_factory=list)
    refused: list[Refused] = field(default_factory=list)

    def codes(self) -> Codes:
        """The codes of `Responses`. They take the place of the cells' own."""
        if any(text != meaning for text, meaning in self.meanings.items()):
            table = np.full(256, EMPTY, np.uint8)
            table[list(self.meanings)] = np.array(list(self.meanings.values())) % 256
            self.cells.codes[:] = table.take(self.cells.codes)
        return self.cells.codes.view(np.int8)


class Interpreter:
    def __init__(self, options: ReadOptions, items: list[Item]) -> None:
        self.options, self.items = options, items
        self.overruled: set[str] = set()
        """Codes that keys list with no points, and that were read as declared."""
        self.declared: dict[str, list[tuple[str, str]]] = {}
        for kind in MISSING_KINDS:
            for entry in getattr(options, kind):
                code, _, pattern = entry.partition("@")
                if pattern and not any(_matches(item.id, pattern) for item in items):
                    detail = f"In {kind}={entry}, no item of the file matches {pattern!r}."
                    raise refusal("unknown_item", detail)
                self.declared.setdefault(_by_value(code or entry), []).append((kind, pattern))

    def interpret(self, item: Item, cells: ItemCells) -> ItemAnswers:
        counts = {t: int(np.count_nonzero(cells.codes == t)) for t in range(len(cells.texts))}
        column = ItemAnswers(cells, {t: count for t, count in counts.items() if count})
        for t in column.counts:
            text = cells.texts[t].strip()
            try:
                missing = self._missing(item, cells, text)
            except Invalid as error:
                column.refused.append(Refused(t, error.faults[0], whole_file=True))
                missing = BLANK
            column.meanings[t] = missing or self._answer(item, column, t, text)
        if len(column.answers) > MAX_ANSWERS:
            raise too_many_answers(item.id, cells.heading, column.answers)
        return column

    def holds_scores(self, item: Item) -> bool:
        return self.options.scored or not item.key

    def _spelling(self, item: Item, text: str) -> str:
        """One spelling for `b` and `B`, or `1.0` and `1`: the key's own, where it has one."""
        simple = _by_value(text)
        if self.holds_scores(item):
            if item.max_score == 1 and simple in ("true", "false"):
                return "1" if simple == "true" else "0"
            whole = len(simple) < 9 and simple.removeprefix("-").isdecimal()
            return str(int(simple) - self.options.offset) if whole else text
        alike = [answer for answer in item.key or () if _by_value(answer) == simple]
        return alike[0] if len(alike) == 1 else text

    def _score(self, item: Item, text: str) -> int | None:
        try:
            return item.score_of(self._spelling(item, text), self.options.scored)
        except Invalid:
            return None

    def _answer(self, item: Item, column: ItemAnswers, t: int, text: str) -> int:
        answer = self._spelling(item, text)
        try:
            item.score_of(answer, self.options.scored)
        except Invalid as error:
            detail = error.detail + "".join(self._advice(item, text, answer))
            column.refused.append(Refused(t, Fault(error.code, detail), whole_file=False))
        if answer not in column.answers:
            column.answers.append(answer)
        return column.answers.index(answer)

    def _advice(self, item: Item, text: str, answer: str) -> Iterator[str]:
        if self.options.offset and answer != text:
            yield f" The cell holds {quoted([text])}, before the offset."
        if not self.holds_scores(item) and plain(text) in map(str, range(item.max_score + 1)):
            yield " If the file holds scores, give the option scored=true."
        yield f" If {quoted([text])} marks a missing answer, declare it {_DECLARE}."

    def _missing(self, item: Item, cells: ItemCells, text: str) -> int | None:
        if not text:
            return BLANK
        if text in MISSING_KINDS and self._score(item, text) is None:
            return MISSING_KINDS[text]  # As a download spells it.
        marked = cells.missing is not None and cells.missing.covers(text)
        kind, for_item = self._declaration(item, text)
        if kind:
            stands = for_item or marked or self._declaration_stands(item, text, kind)
            return MISSING_KINDS[kind] if stands else None
        if cells.missing and marked:
            label = cells.missing.labels.get(plain(text))
            named = quoted([text]) + (f" ({quoted([label])})" if label else "")
            detail = f"The file marks {named} as missing. Say which kind it is, {_DECLARE}."
            raise refusal("undeclared_missing_code", detail)
        if text.casefold() not in BLANK_WORDS:
            return None
        if self._score(item, text) is None:
            return BLANK
        if text == "NA" and text not in (item.key or ()):
            raise _ambiguous(item, text, "blank")
        return None

    def _declaration(self, item: Item, text: str) -> tuple[str | None, bool]:
        """The kind of missing that the options make of a text, and if they name the item for it."""
        entries = self.declared.get(_by_value(text), [])
        own = {kind for kind, pattern in entries if pattern and _matches(item.id, pattern)}
        kinds = own or {kind for kind, pattern in entries if not pattern}
        if len(kinds) > 1:
            detail = f"The code {quoted([text])} is declared as each of {quoted(sorted(kinds))}."
            raise refusal("ambiguous_code", detail)
        return next(iter(kinds), None), bool(own)

    def _declaration_stands(self, item: Item, text: str, kind: str) -> bool:
        score = self._score(item, text)
        if score is None or self.options.prefer:
            return score is None or self.options.prefer == "missing"
        # Keys often list missing codes with no points. If every key does, or the code counts as
        # wrong anyway, the declaration can mean nothing else.
        if (
            not self.holds_scores(item)
            and not score
            and (
                kind == "omitted"
                or plain(text) in self.overruled
                or all(self._score(other, text) == 0 for other in self.items)
            )
        ):
            if kind != "omitted":
                self.overruled.add(plain(text))
            return True
        raise _ambiguous(item, text, kind)


def _by_value(text: str) -> str:
    """As `plain`, and with one spelling for `0,50` and `0.5`, or for `1` and `1.000e+00`."""
    simple = plain(text)
    return plain(repr(float(simple.replace(",", ".")))) if _DECIMAL.fullmatch(simple) else simple


def _matches(item: str, pattern: str) -> bool:
    return item == pattern or fnmatchcase(item, pattern)


def _ambiguous(item: Item, text: str, kind: str) -> Invalid:
    detail = (
        f"{quoted([text])} is a code for {kind!r}, but also an answer that item {item.id!r} takes. "
        f"Declare it only where it applies, as in {kind}={text[:80]}@{item.id} (* matches several "
        "ids), or declare it for all with prefer=answer or prefer=missing."
    )
    return refusal("ambiguous_code", detail)
