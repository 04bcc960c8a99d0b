"""Items of any mix of models, evaluated together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from anchorline.irt.arrays import Flags, Floats, Indices
from anchorline.irt.item import ItemModel
from anchorline.irt.models import FAMILIES
from anchorline.irt.models.family import Family


@dataclass(frozen=True, eq=False)
class Batch:
    """The items of one family and one number of categories."""

    family: Family
    items: Indices
    rows: Indices
    """Items × categories: their rows in a table by category."""
    slots: Indices
    """Items × P: their places in the parameter vector."""


@dataclass(frozen=True, eq=False)
class ItemSet:
    """Items with known parameters.

    A table by category has one row for each category of each item: score x of item j is row
    `first_row[j] + x`. Likewise the parameters of item j start at `first_slot[j]`. Both arrays
    end with the total.
    """

    models: tuple[ItemModel, ...]
    """The items as given. After `with_parameters`, `item_models()` has the current values."""
    parameters: Floats
    batches: tuple[Batch, ...]
    first_row: Indices
    first_slot: Indices
    sufficient: Flags
    """The items for which Σ slope·x is sufficient."""

    @classmethod
    def of(cls, models: Sequence[ItemModel]) -> "ItemSet":
        families = [FAMILIES[item.model] for item in models]
        packed = [family.pack(item) for family, item in zip(families, models, strict=True)]
        first_row = np.cumsum([0, *(item.max_score + 1 for item in models)])
        first_slot = np.cumsum([0, *map(len, packed)])
        alike: dict[tuple[Family, int], list[int]] = {}
        for j, item in enumerate(models):
            alike.setdefault((families[j], item.max_score), []).append(j)
        batches = tuple(
            Batch(
                family,
                np.array(items),
                first_row[items, None] + np.arange(max_score + 1),
                first_slot[items, None] + np.arange(len(packed[items[0]])),
            )
            for (family, max_score), items in alike.items()
        )
        parameters = np.array([value for row in packed for value in row], float)
        sufficient = np.array([family.sufficient for family in families], bool)
        return cls(tuple(models), parameters, batches, first_row, first_slot, sufficient)

    def __len__(self) -> int:
        return len(self.models)

    def with_parameters(self, parameters: Floats) -> "ItemSet":
        return replace(self, parameters=parameters)

    def rescaled(self, origin: float, unit: float) -> "ItemSet":
        """The same curves on the metric (θ − origin) / unit."""
        parameters = self.parameters.copy()
        for batch in self.batches:
            slopes, max_score = self.parameters[batch.slots[:, :1]], batch.rows.shape[1] - 1
            parameters[batch.slots[:, :1]] = slopes * unit
            multiples = batch.family.step_multiples(max_score)
            parameters[batch.slots[:, 1 : max_score + 1]] += slopes * origin * multiples
        return self.with_parameters(parameters)

    @property
    def slopes(self) -> Floats:
        return self.parameters[self.first_slot[:-1]]

    @property
    def max_scores(self) -> Indices:
        return np.diff(self.first_row) - 1

    @property
    def row_items(self) -> Indices:
        """The item of each row of a table by category."""
        return np.repeat(np.arange(len(self)), np.diff(self.first_row))

    @property
    def row_scores(self) -> Indices:
        """The score of each row of a table by category."""
        return np.arange(self.first_row[-1]) - self.first_row[self.row_items]

    def item_models(self) -> list[ItemModel]:
        models = list(self.models)
        for batch in self.batches:
            unpacked = batch.family.unpack(self.parameters[batch.slots]).tolist()
            steps = batch.rows.shape[1]
            for j, row in zip(batch.items.tolist(), unpacked, strict=True):
                name = models[j].model
                models[j] = ItemModel(name, steps - 1, row[0], tuple(row[1:steps]), *row[steps:])
        return models

    def log_probabilities(self, theta: Floats) -> Floats:
        """Categories × nodes."""
        table = np.empty((self.first_row[-1], len(theta)))
        for batch in self.batches:
            table[batch.rows] = batch.family.log_probabilities(self.parameters[batch.slots], theta)
        return table

    def theta_derivatives(self, theta: Floats) -> tuple[Floats, Floats]:
        """The first and second derivatives of log P in θ, each categories × nodes."""
        first, second = np.empty((2, self.first_row[-1], len(theta)))
        for batch in self.batches:
            derivatives = batch.family.theta_derivatives(self.parameters[batch.slots], theta)
            first[batch.rows], second[batch.rows] = derivatives
        return first, second

    def by_item(self, table: Floats) -> Floats:
        """A table by category, summed over each item's categories."""
        return np.add.reduceat(table, self.first_row[:-1], axis=0)

    def expected_scores(self, theta: Floats) -> Floats:
        """Items × nodes."""
        return self.by_item(np.exp(self.log_probabilities(theta)) * self.row_scores[:, None])

    def information(self, theta: Floats) -> Floats:
        """Fisher information about θ, items × nodes."""
        first, _ = self.theta_derivatives(theta)
        return self.by_item(np.exp(self.log_probabilities(theta)) * first**2)
