"""Turns one person's request into item scores, by the bank's keys, booklets and blank rule."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from anchorline.bank.blanks import BLANK, NOT_ADMINISTERED, NOT_REACHED, OMITTED, resolve_blanks
from anchorline.bank.document import Bank
from anchorline.bank.items import Item
from anchorline.bank.layout import BookletLayout, Layout
from anchorline.errors import Fault, Invalid, quoted
from anchorline.irt.arrays import Codes, Indices
from anchorline.scoring.requests import ScoreRequest

_MISSING = {"omitted": OMITTED, "not_reached": NOT_REACHED, "not_administered": NOT_ADMINISTERED}
_PLAIN_TYPES = frozenset({int, str, float, type(None)})
_MOST_SPELLINGS = 256

# The answers that an item has been seen to take, each with its code as an unsigned byte.
Spellings = dict[Any, int]


@dataclass(frozen=True, eq=False)
class _Given:
    """The items put before a person."""

    items: Indices
    ids: Sequence[str]
    position: dict[str, int]
    spellings: Sequence[Spellings]


class RequestReader:
    def __init__(self, bank: Bank, layout: Layout) -> None:
        self.bank, self.layout = bank, layout
        self._spellings: list[list[Spellings]] = [[{} for _ in bank.items] for _ in (False, True)]
        self._booklets: dict[tuple[BookletLayout, bool], _Given] = {}

    def read(self, request: ScoreRequest) -> tuple[Indices, Codes]:
        """The items given (indices into the bank), and for each a score or what its blank means."""
        if request.adaptive:
            return self._read_adaptive(request)
        booklet = self.layout.booklets[self.layout.find(request.booklet)]
        given = self._booklet(booklet, request.scored)
        self._check_inside(request, booklet, given)
        codes = self._codes(request, given)
        if request.order is not None:
            sequence = self._sequence(request.order, booklet, given)
            presented = codes[sequence]
            resolve_blanks(presented[None], replace(booklet, ordered=True), self.bank.blanks)
            codes[sequence] = presented
        elif BLANK % 256 in codes.tobytes():
            resolve_blanks(codes[None], booklet, self.bank.blanks)
        return given.items, codes

    def _read_adaptive(self, request: ScoreRequest) -> tuple[Indices, Codes]:
        if isinstance(request.responses, list):
            _refuse("item_ids_required", "With 'adaptive', 'responses' is an object by item id.")
        named = {**request.responses, **(request.missing or {})}
        self._check_known(named)
        if request.booklet is not None:
            booklet = self.layout.booklets[self.layout.find(request.booklet)]
            self._check_inside(request, booklet, self._booklet(booklet, request.scored))
        if request.order is not None:
            _check_order(request.order, named, "the items named")
        given = self._given([self.layout.column[name] for name in named], request.scored)
        codes = self._codes(request, given)
        codes[codes == BLANK] = OMITTED
        return given.items, codes

    def _booklet(self, booklet: BookletLayout, scored: bool) -> _Given:
        if (booklet, scored) not in self._booklets:
            self._booklets[booklet, scored] = self._given(booklet.items.tolist(), scored)
        return self._booklets[booklet, scored]

    def _given(self, items: list[int], scored: bool) -> _Given:
        ids = [self.bank.items[j].id for j in items]
        position = {name: k for k, name in enumerate(ids)}
        spellings = [self._spellings[scored][j] for j in items]
        return _Given(np.array(items, np.intp), ids, position, spellings)

    def _check_known(self, names: Iterable[str]) -> None:
        if unknown := [name for name in names if name not in self.layout.column]:
            _refuse("unknown_item", f"The bank has no item {quoted(unknown)}.", unknown[0][:200])

    def _check_inside(self, request: ScoreRequest, booklet: BookletLayout, given: _Given) -> None:
        """Outside the booklet, an item may only be blank or declared not administered."""
        responses, missing = request.responses, request.missing or {}
        if isinstance(responses, list):
            if len(responses) != len(given.ids):
                detail = (
                    f"'responses' lists {len(responses)} answers, but {_name(booklet)} has "
                    f"{len(given.ids)} items. Send null for a blank."
                )
                _refuse("wrong_length", detail, booklet=booklet.id)
            responses = {}
        if not missing and responses.keys() <= given.position.keys():
            return
        outside = [name for name in {**responses, **missing} if name not in given.position]
        self._check_known(outside)
        if strays := [
            name
            for name in outside
            if not _is_blank(responses.get(name)) or missing.get(name) in ("omitted", "not_reached")
        ]:
            detail = f"There is a response to {quoted(strays)}, outside {_name(booklet)}."
            _refuse("item_not_in_booklet", detail, strays[0], booklet.id)

    def _codes(self, request: ScoreRequest, given: _Given) -> Codes:
        answers = request.responses
        if isinstance(answers, dict):
            answers = list(map(answers.get, given.ids))
        codes = np.frombuffer(self._encode(answers, given, request.scored), np.int8)
        for name, meaning in (request.missing or {}).items():
            if (k := given.position.get(name)) is None:
                continue
            if codes[k] >= 0:
                detail = f"Item {name!r} has an answer, but 'missing' says it is {meaning}."
                _refuse("answered_and_missing", detail, name)
            codes[k] = _MISSING[meaning]
        return codes

    def _encode(self, answers: list[Any], given: _Given, scored: bool) -> bytearray:
        if _PLAIN_TYPES.issuperset(map(type, answers)):  # As a key, True would pass for 1.
            try:
                return bytearray(map(dict.__getitem__, given.spellings, answers, strict=True))
            except KeyError:
                pass
        return bytearray(
            _learn(self.bank.items[j], answer, scored, spellings)
            for j, answer, spellings in zip(given.items, answers, given.spellings, strict=True)
        )

    def _sequence(self, order: list[str], booklet: BookletLayout, given: _Given) -> Indices:
        """The booklet's positions as presented; under the `block` rule, block by block."""
        _check_order(order, given.position, f"the items of {_name(booklet)}")
        sequence = np.array([given.position[name] for name in order])
        if self.bank.blanks != "block":
            return sequence
        block = np.searchsorted(booklet.block_ends, sequence, side="right")
        return sequence[np.argsort(block, kind="stable")]


def _learn(item: Item, answer: Any, scored: bool, spellings: Spellings) -> int:
    """The code of an answer as an unsigned byte, noted in `spellings` for the next time."""
    if isinstance(answer, bool):
        return item.score_of(str(answer).lower(), scored)
    if type(answer) not in _PLAIN_TYPES:
        detail = f"The answer to item {item.id!r} must be text, a number or null."
        _refuse("invalid_answer", detail, item.id)
    if answer in spellings:
        return spellings[answer]
    code = BLANK % 256 if _is_blank(answer) else item.score_of(str(answer), scored)
    if len(spellings) < _MOST_SPELLINGS and len(str(answer)) <= 200:
        spellings[answer] = code
    return code


def _is_blank(answer: Any) -> bool:
    return answer is None or (isinstance(answer, str) and not answer.strip())


def _check_order(order: list[str], items: dict[str, Any], described: str) -> None:
    if len(order) == len(items) and items.keys() == set(order):
        return
    odd = sorted(items.keys() ^ set(order))
    fault = f"it differs in {quoted(odd)}" if odd else "it repeats an item"
    _refuse("invalid_order", f"'order' must list {described} once each, but {fault}.")


def _name(booklet: BookletLayout) -> str:
    return "the bank" if booklet.id is None else f"booklet {booklet.id!r}"


def _refuse(
    code: str, detail: str, item: str | None = None, booklet: str | None = None
) -> NoReturn:
    raise Invalid.of([Fault(code, detail, item=item, booklet=booklet)])
