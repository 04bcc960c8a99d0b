"""Items of any mix of models, evaluated together."""

from collections.abc import Sequence
from dataclasses import dataclass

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
    """Items and their parameters.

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
    def of(cls, models: Sequence[ItemModel], known: bool = True) -> ItemSet:
        """Unless `known`, items may lack thresholds, and get arbitrary ones to be replaced."""
        if known and any(item.thresholds is None for item in models):
            raise ValueError("every item needs thresholds")
        alike: dict[tuple[Family, int], list[int]] = {}
        for j, item in enumerate(models):
            alike.setdefault((FAMILIES[item.model], item.max_score), []).append(j)
        sizes, sufficient = np.zeros((2, len(models) + 1), np.intp), np.zeros(len(models), bool)
        packed = []
        for (family, max_score), members in alike.items():
            items = np.array(members)
            values = family.pack(np.array([_values(models[j]) for j in members], float))
            sizes[:, items + 1] = [max_score + 1], [values.shape[1]]
            sufficient[items] = family.sufficient
            packed.append((family, items, max_score + 1, values))
        first_row, first_slot = sizes.cumsum(axis=1)
        parameters, batches = np.empty(first_slot[-1]), []
        for family, items, categories, values in packed:
            slots = first_slot[items, None] + np.arange(values.shape[1])
            parameters[slots] = values
            batches.append(
                Batch(family, items, first_row[items, None] + np.arange(categories), slots)
            )
        return cls(tuple(models), parameters, tuple(batches), first_row, first_slot, sufficient)

    def __len__(self) -> int:
        return len(self.models)

    def with_parameters(self, parameters: Floats) -> ItemSet:
        layout = self.batches, self.first_row, self.first_slot, self.sufficient
        return ItemSet(self.models, parameters, *layout)

    def moved_towards(self, wanted: Floats) -> ItemSet:
        """With these parameters, but ordered intercepts close at most nine tenths of each gap."""
        parameters = wanted.copy()
        for batch in self.batches:
            if batch.family.ordered:
                present = self.parameters[batch.slots]
                move = wanted[batch.slots] - present
                closed = np.diff(move[:, 1:]) / np.maximum(-np.diff(present[:, 1:]), 1e-100)
                excess = closed.max(axis=1, initial=0, keepdims=True) / 0.9
                parameters[batch.slots] = present + move / np.maximum(excess, 1)
        return self.with_parameters(parameters)

    def rescaled(self, origin: float, unit: float) -> ItemSet:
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
        return self.first_row[1:] - self.first_row[:-1] - 1

    @property
    def row_items(self) -> Indices:
        """The item of each row of a table by category."""
        return np.arange(len(self)).repeat(self.max_scores + 1)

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
        sums = np.empty((len(self), *table.shape[1:]), table.dtype)
        for batch in self.batches:
            sums[batch.items] = table.take(batch.rows.T, axis=0).sum(axis=0)
        return sums

    def expected_scores(self, theta: Floats) -> Floats:
        """Items × nodes."""
        return self.by_item(np.exp(self.log_probabilities(theta)) * self.row_scores[:, None])

    def information(self, theta: Floats) -> Floats:
        """Fisher information about θ, items × nodes."""
        table = np.empty((len(self), len(theta)))
        for batch in self.batches:
            table[batch.items] = batch.family.information(self.parameters[batch.slots], theta)
        return table


def _values(item: ItemModel) -> tuple[float, ...]:
    thresholds = range(item.max_score) if item.thresholds is None else item.thresholds
    return item.slope, *thresholds, item.guess
