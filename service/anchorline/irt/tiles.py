"""Responses arranged so that a likelihood costs little.

For items with a sufficient statistic, log L(θ) = θ·Σ slope·x + Σ log P(0 | θ) + a constant. The
second sum depends only on the set of items given, the *form*. Persons are therefore sorted by
form and cut into tiles that fit the processor's cache, each with only the items that it needs.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg.blas import dger

from anchorline.irt.arrays import Codes, Floats, Indices, chunks, take_columns

# A dense array, or a sparse one where few cells are filled. Both multiply with `@`.
Matrix = Any

_TILE_PERSONS = 4096
_TILE_CELLS = 1 << 19
_SMALL_CELLS = 1 << 14  # Up to this size a tile takes any form: NumPy's overhead outweighs waste.
_FORMS_TO_A_PARENT = 2000  # A form that contains a smaller share of the others is no booklet.
_MANY_FORMS = 20_000  # With more, and hardly any shared, looking for runs costs more than it saves.
_SPARSE_BELOW = 0.08


@dataclass(frozen=True, eq=False)
class Tile:
    persons: Indices
    """Rows of the response matrix, sorted by form."""
    items: Indices
    """The items that any of them was given."""
    codes: Codes
    """Persons × items."""
    form: Indices
    """Each person's row of `given`."""
    form_starts: Indices
    """The first person of each form."""
    given: Matrix
    """Forms × items: 1 where the form holds the item."""

    @property
    def load(self) -> float:
        """Its size, as a share of a full tile's."""
        return max(len(self.persons) / _TILE_PERSONS, self.codes.size / _TILE_CELLS)

    def matrix(self, values: Any) -> Matrix:
        """`values` (persons × anything) as floats, sparse if this tile is."""
        if sparse.issparse(self.given):
            return _sparse(values)
        return values.astype(np.float64)

    def scores(self) -> Matrix:
        """Persons × items, with 0 where an item was left out."""
        return self.matrix(self.codes * (self.codes > 0))

    def indicators(self, columns: Indices, scores: Indices) -> Matrix:
        """Persons × len(columns): 1 where the person has that score in that column."""
        return self.matrix(take_columns(self.codes, columns) == scores.astype(np.int8))


def categories_above_zero(max_scores: Indices) -> tuple[Indices, Indices]:
    """The column and the score of each category above 0, by score so that columns come in runs."""
    below, columns = (np.arange(max_scores.max(initial=0))[:, None] < max_scores).nonzero()
    return columns, below + 1


def add_outer(table: Floats, by_row: Floats, by_column: Floats) -> None:
    """BLAS adds the outer product in place, where NumPy would first write it out."""
    dger(1.0, by_column, by_row, a=table.T, overwrite_a=True)


def make_tiles(codes: Codes, persons: Indices | None = None) -> Iterator[Tile]:
    """Tiles that cover the rows `persons` of `codes`: by default, all."""
    if persons is None:
        persons = np.arange(len(codes))
    if not len(persons):
        return
    codes = np.ascontiguousarray(codes)  # Otherwise each `take` would copy the whole matrix.
    everyone = len(persons) == len(codes) and (np.diff(persons) == 1).all()
    if everyone and codes[0].min(initial=0) >= 0 and codes.min(initial=0) >= 0:
        forms, starts = np.packbits(codes[:1] >= 0, axis=1), np.zeros(1, np.intp)
    else:
        masks = [
            np.packbits((codes[part] if everyone else codes[persons[part]]) >= 0, axis=1)
            for part in chunks(len(persons), codes.shape[1])
        ]
        order, starts, forms = _by_form(np.concatenate(masks))
        persons = persons[order]
    bounds = np.append(starts, len(persons))
    form = np.arange(len(starts)).repeat(bounds[1:] - starts)
    for span in _spans(forms, bounds):
        for part in chunks(span.stop - span.start, 1, _tile_rows(forms, form[span])):
            yield _tile(codes, persons[span][part], forms, form[span][part])


def _by_form(masks: Any) -> tuple[Indices, Indices, Any]:
    """An order of the persons, where each form starts in it, and the mask of each form."""
    order, starts, words = _sort_by_form(masks)
    if len(starts) > max(_MANY_FORMS, 0.9 * len(order)):  # So few share a form that none need to.
        order = starts = np.arange(len(order))
    else:
        order, starts = _reordered(order, starts, _rank_forms(words))
    return order, starts, masks.take(order[starts], axis=0)


def _sort_by_form(masks: Any) -> tuple[Indices, Indices, Any]:
    """An order that brings equal masks together, where each run starts, and its mask in words."""
    padded = np.zeros((len(masks), -(-masks.shape[1] // 8) * 8 or 8), np.uint8)
    padded[:, : masks.shape[1]] = masks
    words = padded.view(">u8").astype(np.uint64)
    key = np.zeros(len(words), np.uint64)
    for column in words.T:
        key = (key ^ (key >> np.uint64(31)) ^ column) * np.uint64(0x9E3779B97F4A7C15)
    order = np.argsort(key)
    ranked = words.take(order, axis=0)
    # Runs are cut where the masks differ, so keys that collide cost only an extra form.
    differs = np.zeros(len(order), bool)
    differs[0] = True
    for column in ranked.T:
        differs[1:] |= column[1:] != column[:-1]
    starts = differs.nonzero()[0]
    return order, starts, ranked.take(starts, axis=0)


def _reordered(order: Indices, starts: Indices, ranks: Indices) -> tuple[Indices, Indices]:
    """The same runs, by rank, each with its persons in rising order."""
    run = np.empty(len(order), np.intp)
    run[order] = np.repeat(ranks, np.diff(starts, append=len(order)))
    order = np.argsort(run.astype(np.min_scalar_type(len(starts))), kind="stable")
    return order, np.flatnonzero(np.diff(run[order], prepend=-1))


def _rank_forms(words: Any) -> Indices:
    """Ranks that put each form beside the commonest kind of form that contains it."""
    sizes = np.bitwise_count(words).sum(axis=1)
    parent = np.full(len(words), len(words))
    open_forms = np.argsort(-sizes.astype(np.intp), kind="stable")
    for number in range(min(len(words), 200)):
        inside = ~(words.take(open_forms, axis=0) & ~words[open_forms[0]]).any(axis=1)
        parent[open_forms[inside]] = number
        open_forms = open_forms[~inside]
        if not len(open_forms) or len(open_forms) > _FORMS_TO_A_PARENT * inside.sum():
            break
    ranks = np.empty(len(words), np.intp)
    by_items = words.T[::-1] if len(words) < _MANY_FORMS else ()
    ranks[np.lexsort((*by_items, -sizes.astype(np.intp), parent))] = np.arange(len(words))
    return ranks


def _spans(forms: Any, bounds: Indices) -> Iterator[slice]:
    """Runs of persons whose forms are alike enough to share their columns."""
    if len(forms) > max(_MANY_FORMS, bounds[-1] // 2):
        yield slice(0, int(bounds[-1]))
        return
    packed, size = forms.tobytes(), forms.shape[1]
    bits = [int.from_bytes(packed[f * size : (f + 1) * size]) for f in range(len(forms))]
    edges = bounds.tolist()
    start, union = 0, bits[0]
    for f in range(1, len(bits)):
        if (widened := union | bits[f]) == union:
            continue
        width = widened.bit_count()
        waste = (edges[f] - start) * (width - union.bit_count())
        waste += (edges[f + 1] - edges[f]) * (width - bits[f].bit_count())
        if waste > _SMALL_CELLS:
            yield slice(start, edges[f])
            start, widened = edges[f], bits[f]
        union = widened
    yield slice(start, edges[-1])


def _tile_rows(forms: Any, form: Indices) -> int:
    width = np.bitwise_count(np.bitwise_or.reduce(forms[form[0] : form[-1] + 1])).sum()
    most = min(max(_TILE_CELLS // max(1, int(width)), 256), _TILE_PERSONS)
    return -(-len(form) // -(-len(form) // most))


def _tile(codes: Codes, persons: Indices, forms: Any, form: Indices) -> Tile:
    masks = forms[form[0] : form[-1] + 1]
    given = np.unpackbits(masks, axis=1, count=codes.shape[1])
    items = np.unpackbits(np.bitwise_or.reduce(masks)).nonzero()[0]
    own = codes.take(persons, axis=0)
    if len(items) < codes.shape[1]:
        given, own = given.take(items, axis=1), take_columns(own, items)
    thin = given.size > _SMALL_CELLS and np.count_nonzero(given) < _SPARSE_BELOW * given.size
    return Tile(
        persons=persons,
        items=items,
        codes=own,
        form=form - form[0],
        form_starts=form.searchsorted(np.arange(form[0], form[-1] + 1)),
        given=_sparse(given) if thin else given.astype(np.float64),
    )


def _sparse(values: Any) -> Matrix:
    rows, width = values.shape
    cells = np.flatnonzero(values != 0)
    data: Floats = values.ravel()[cells].astype(np.float64)
    starts = np.searchsorted(cells, np.arange(rows + 1) * width)
    return sparse.csr_array((data, cells % max(1, width), starts), shape=values.shape)
