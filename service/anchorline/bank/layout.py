"""The booklets of a bank as index arrays, in order of presentation."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from anchorline.bank.document import Bank
from anchorline.bank.items import plain
from anchorline.errors import Fault, Invalid, quoted
from anchorline.irt.arrays import Indices


@dataclass(frozen=True, eq=False)
class BookletLayout:
    id: str | None
    """None for the one booklet of a bank that declares none."""
    items: Indices
    """Indices into the bank's items, in order of presentation."""
    blocks: tuple[str | None, ...]
    """The id of each run of items; None for a run that is no declared block."""
    block_ends: Indices
    """The position just past each block's last item."""
    ordered: bool = True


class Layout:
    """Where each item of a bank is presented."""

    def __init__(self, bank: Bank) -> None:
        self.column = {item.id: j for j, item in enumerate(bank.items)}
        block_items = {block.id: block.items for block in bank.blocks}
        self.booklets = tuple(
            self._booklet(
                booklet.id,
                [(name, block_items[name]) for name in booklet.blocks or []]
                or [(None, booklet.items or [])],
                booklet.ordered,
            )
            for booklet in bank.booklets
        ) or (self._whole_bank(bank),)
        self._index = {booklet.id: b for b, booklet in enumerate(bank.booklets)}
        self._plain_index: dict[str, list[int]] = {}
        for name, b in self._index.items():
            self._plain_index.setdefault(plain(name), []).append(b)

    def _booklet(
        self, name: str | None, runs: Sequence[tuple[str | None, Sequence[str]]], ordered: bool
    ) -> BookletLayout:
        return BookletLayout(
            id=name,
            items=np.array([self.column[item] for _, items in runs for item in items], np.intp),
            blocks=tuple(block for block, _ in runs),
            block_ends=np.cumsum([len(items) for _, items in runs]),
            ordered=ordered,
        )

    def _whole_bank(self, bank: Bank) -> BookletLayout:
        block_of = {item: block.id for block in reversed(bank.blocks) for item in block.items}
        runs = [(block, list(items)) for block, items in groupby(self.column, block_of.get)]
        return self._booklet(None, runs, ordered=True)

    def find(self, name: str | None) -> int:
        """The index of a booklet, by its id as typed or as a spreadsheet respells it."""
        if name is None:
            if len(self.booklets) == 1:
                return 0
            detail = f"No booklet is named, and the bank has several: {quoted(self._index)}."
            raise Invalid.of([Fault("booklet_required", detail)])
        if name in self._index:
            return self._index[name]
        alike = self._plain_index.get(plain(name), [])
        if len(alike) == 1:
            return alike[0]
        known = quoted(self._index) or "no booklets"
        detail = f"Booklet {quoted([name])} is not in the bank, which has {known}."
        raise Invalid.of([Fault("unknown_booklet", detail, booklet=name[:200])])
