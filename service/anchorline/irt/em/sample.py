"""Weighted responses in groups, arranged for repeated E-steps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from anchorline.irt.arrays import Codes, Floats, Indices, members, take_columns
from anchorline.irt.distinct import distinct_patterns
from anchorline.irt.item_set import ItemSet
from anchorline.irt.tiles import Matrix, Tile, categories_above_zero, make_tiles


@dataclass(frozen=True, eq=False)
class Part:
    """A tile of persons from one group. On a short test, one stands for all with that pattern."""

    tile: Tile
    group: int
    weights: Floats
    squared_weights: Floats
    """Both are sums over those that a person stands for."""
    items: Indices
    """The item of each column of the tile: the group's own version, where it has one."""
    scores: Matrix
    """Persons × columns: the scores on items with a sufficient statistic, otherwise 0."""
    indicators: Matrix
    """Persons × the categories above 0 of the other items."""
    indicated_columns: Indices
    indicated_scores: Indices

    @property
    def sparse(self) -> bool:
        return bool(sparse.issparse(self.tile.given))


@dataclass(frozen=True, eq=False)
class Stack:
    """Parts of one group that are small enough to share each pass over persons × nodes."""

    group: int
    places: tuple[tuple[int, slice, slice], ...]
    """Each part's number in the sample, and where its persons and its forms lie here."""
    weights: Floats
    form: Indices
    by_form: Matrix
    """Forms × persons, sparse: room for the factor of each person, which every E-step rewrites."""

    @classmethod
    def of(cls, parts: Sequence[Part], numbers: Sequence[int]) -> Stack:
        places, weights, form, persons, forms = [], [], [], slice(0, 0), slice(0, 0)
        for number in numbers:
            part = parts[number]
            persons = slice(persons.stop, persons.stop + len(part.weights))
            forms = slice(forms.stop, forms.stop + len(part.tile.form_starts))
            places.append((number, persons, forms))
            weights.append(part.weights)
            form.append(part.tile.form + forms.start)
        joined = np.concatenate(form)
        starts = joined.searchsorted(np.arange(forms.stop + 1))
        by_form = sparse.csr_array(
            (np.ones(persons.stop), np.arange(persons.stop), starts), (forms.stop, persons.stop)
        )
        return cls(part.group, tuple(places), np.concatenate(weights), joined, by_form)


@dataclass(frozen=True, eq=False)
class Sample:
    parts: tuple[Part, ...]
    stacks: tuple[Stack, ...]
    item_of: Indices
    """Groups × columns of the response matrix: the item whose parameters apply."""
    persons: Indices
    """By group."""
    counts: Floats
    """Groups × columns × scores: the weighted number of persons with that score."""
    row_of: Indices
    """For each person, the entry of `Tile.persons` that stands for them."""

    @classmethod
    def of(
        cls,
        codes: Codes,
        items: ItemSet,
        weights: Floats | None = None,
        group: Indices | None = None,
    ) -> Sample:
        """`group` numbers the groups from 0, leaving none out. Only the items' models are read."""
        weights = np.ones(len(codes)) if weights is None else weights
        group = np.zeros(len(codes), np.intp) if group is None else group
        persons, squares, row_of = np.bincount(group), weights**2, np.arange(len(codes))
        if distinct := distinct_patterns(codes, items.max_scores, group):
            codes, group = codes[distinct.examples], group[distinct.examples]
            row_of = distinct.pattern
            weights, squares = (np.bincount(row_of, w).astype(float) for w in (weights, squares))
        parts = tuple(
            _part(tile, g, weights[tile.persons], squares[tile.persons], items)
            for g, rows in members(group)
            for tile in make_tiles(codes, rows)
        )
        counts = np.zeros((len(persons), len(items), items.max_scores.max() + 1))
        for part in parts:
            own = _counts(part, int(items.max_scores[part.items].max(initial=0)))
            counts[part.group, part.items, : own.shape[1]] += own
        item_of = np.arange(len(items))[None].repeat(len(persons), axis=0)
        return cls(parts, tuple(_stacks(parts)), item_of, persons, counts, row_of)

    @property
    def rows(self) -> int:
        """The number of persons in the tiles."""
        return sum(len(stack.weights) for stack in self.stacks)

    @property
    def totals(self) -> Floats:
        """The sum of the weights in each group."""
        sums = [stack.weights.sum() for stack in self.stacks]
        return np.bincount([stack.group for stack in self.stacks], sums).astype(float)

    def with_items(self, item_of: Indices) -> Sample:
        parts = (replace(part, items=item_of[part.group, part.tile.items]) for part in self.parts)
        return replace(self, parts=tuple(parts), item_of=item_of)

    def category_counts(self, items: ItemSet) -> Floats:
        """Groups × categories: `counts` as tables by category."""
        by_item = np.zeros((len(self.persons), len(items), self.counts.shape[2]))
        by_item[np.arange(len(self.persons))[:, None], self.item_of] = self.counts
        return by_item[:, items.row_items, items.row_scores]


def widened(matrix: Matrix) -> Matrix:
    """Dense parts stay bytes: widening one in the cache is as fast as fetching floats."""
    return matrix.astype(np.float64, copy=False)


def _stacks(parts: Sequence[Part]) -> Iterator[Stack]:
    start, load = 0, 0.0
    for number, part in enumerate(parts):
        load += part.tile.load
        if number > start and (load > 1 or part.group != parts[start].group):
            yield Stack.of(parts, range(start, number))
            start, load = number, part.tile.load
    yield Stack.of(parts, range(start, len(parts)))


def _counts(part: Part, max_score: int) -> Floats:
    """Columns × scores: the weighted number of persons with that score."""
    tile, counts = part.tile, np.empty((len(part.items), max_score + 1))
    for score in range(1, max_score + 1):
        counts[:, score] = part.weights @ tile.matrix(tile.codes == score)
    takers = np.add.reduceat(part.weights, tile.form_starts) @ tile.given
    rest = takers - counts[:, 1:].sum(axis=1)
    # A score that nobody has must count exactly 0, and so does a weight too small to show here.
    counts[:, 0] = rest * (rest > 1e-12 * takers)
    return counts


def _part(tile: Tile, group: int, weights: Floats, squares: Floats, items: ItemSet) -> Part:
    sufficient = items.sufficient[tile.items]
    columns, values = categories_above_zero(items.max_scores[tile.items] * ~sufficient)
    scores = tile.codes * (tile.codes > 0)
    scores[:, ~sufficient] = 0
    indicators = take_columns(tile.codes, columns) == values.astype(np.int8)
    if sparse.issparse(tile.given):
        scores, indicators = tile.matrix(scores), tile.matrix(indicators)
    return Part(tile, group, weights, squares, tile.items, scores, indicators, columns, values)
