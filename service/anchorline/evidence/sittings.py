"""Walks over scored responses one booklet at a time, in pieces that stay small."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from anchorline.bank.blanks import NOT_ADMINISTERED, OMITTED
from anchorline.bank.layout import BookletLayout, Layout
from anchorline.irt.arrays import Codes, Floats, Indices, chunks, members, take_columns
from anchorline.responses.scored import NO_BOOKLET, ScoredResponses

Singles = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Sitting:
    """Some persons who took one booklet, or who were tested adaptively."""

    booklet: BookletLayout | None
    rows: Indices
    weights: Singles
    items: Indices
    """Indices into the bank's items; for a booklet, in order of presentation."""
    codes: Codes

    def attempted(self) -> Singles:
        """Persons × items: 1 for an answer or an omission."""
        return ((self.codes >= 0) | (self.codes == OMITTED)).astype(np.float32)

    def scores(self) -> Singles:
        """Persons × items, with 0 where there is no answer."""
        return (self.codes * (self.codes > 0)).astype(np.float32)


def sittings(layout: Layout, scored: ScoredResponses, weights: Floats) -> Iterator[Sitting]:
    """Every person of positive weight, once."""
    counted = np.flatnonzero(weights > 0)
    for b, takers in members(scored.booklet[counted]):
        booklet = None if b == NO_BOOKLET else layout.booklets[b]
        for part in chunks(len(takers), scored.codes.shape[1], 1 << 19):
            rows = counted[takers[part]]
            codes = scored.codes[rows]
            if booklet:
                items = booklet.items
            else:
                items = np.flatnonzero((codes != NOT_ADMINISTERED).any(axis=0))
            single = weights[rows].astype(np.float32)
            yield Sitting(booklet, rows, single, items, take_columns(codes, items))
