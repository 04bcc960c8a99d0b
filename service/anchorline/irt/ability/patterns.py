"""Sums of table rows over response patterns: for one person, or for a tile of them."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

import numpy as np

from anchorline.irt.arrays import Floats, Indices
from anchorline.irt.item_set import ItemSet
from anchorline.irt.tiles import Tile, add_outer, categories_above_zero


@dataclass(frozen=True, eq=False)
class Table:
    """log P, or one of its derivatives in θ, as categories × nodes."""

    values: Floats
    per_point: Floats
    """By node, what a unit of slope·x adds for items with a sufficient statistic."""


class Patterns(Protocol):
    @property
    def form(self) -> Indices:
        """Each person's row of `by_form`."""

    def by_form(self, by_item: Floats) -> Floats:
        """Forms × nodes: an items × nodes table summed over the items given."""

    def by_person(self, table: Table, offset: Floats) -> Floats:
        """Persons × nodes: the rows of the scores given, plus `offset` (by node, or by form too).

        For log P the result may be off by a constant for each person.
        """


class OnePattern:
    form = np.zeros(1, np.intp)

    def __init__(self, items: Indices, rows: Indices) -> None:
        self.items, self.rows = items, rows

    def by_form(self, by_item: Floats) -> Floats:
        return _ones(len(self.items)).dot(by_item.take(self.items, axis=0))

    def by_person(self, table: Table, offset: Floats) -> Floats:
        return _ones(len(self.rows)).dot(table.values.take(self.rows, axis=0)) + offset


@lru_cache(256)
def _ones(length: int) -> Floats:
    """A product with these sums rows in half the time of `sum`."""
    return np.ones((1, length))


class TilePatterns:
    """Starts from the pattern of all zeros, which a form shares, and adds what each score gains."""

    def __init__(self, items: ItemSet, tile: Tile) -> None:
        self.tile, self.form = tile, tile.form
        self.zero_rows = items.first_row[tile.items]
        sufficient = items.sufficient[tile.items]
        self.columns, self.scores = categories_above_zero(
            items.max_scores[tile.items] * ~sufficient
        )
        self.statistic = None
        if sufficient.any():
            self.statistic = tile.scores() @ (items.slopes[tile.items] * sufficient)

    def by_form(self, by_item: Floats) -> Floats:
        return self.tile.given @ by_item[self.tile.items]

    def by_person(self, table: Table, offset: Floats) -> Floats:
        zeros = table.values[self.zero_rows]
        by_form = self.tile.given @ zeros
        by_form += offset
        if len(self.columns):
            gains = table.values[self.zero_rows[self.columns] + self.scores] - zeros[self.columns]
            totals = self.tile.indicators(self.columns, self.scores) @ gains
            totals += by_form if len(by_form) == 1 else self._spread(by_form)
        else:
            totals = self._spread(by_form)
        if self.statistic is not None:
            add_outer(totals, self.statistic, table.per_point)
        return totals

    def _spread(self, by_form: Floats) -> Floats:
        return by_form if len(by_form) == len(self.form) else by_form.take(self.form, axis=0)
