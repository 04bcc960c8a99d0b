"""Rasch-family items as steps: step k of an item is taken by whoever scores k or more.

Everything here is in logits: a difficulty is D times a threshold, and an ability is D·θ.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from anchorline.irt.arrays import Flags, Floats, Indices, members
from anchorline.irt.constraints import rating_scales
from anchorline.irt.item import ItemModel


@dataclass(frozen=True, eq=False)
class Steps:
    max_scores: Indices
    item: Indices
    score: Indices
    batches: tuple[tuple[Indices, Indices], ...]
    """Items of one max_score, with their steps as max_score × items."""

    @classmethod
    def of(cls, models: Sequence[ItemModel]) -> Steps:
        return cls.up_to(np.array([item.max_score for item in models]))

    @classmethod
    def up_to(cls, max_scores: Indices) -> Steps:
        first = np.cumsum(max_scores) - max_scores
        item = np.repeat(np.arange(len(max_scores)), max_scores)
        batches = tuple(
            (items, first[items] + np.arange(top)[:, None]) for top, items in members(max_scores)
        )
        return cls(max_scores, item, np.arange(len(item)) - first[item] + 1, batches)

    def __len__(self) -> int:
        return len(self.item)

    def by_item(self, values: Floats) -> list[Floats]:
        return np.split(values, np.cumsum(self.max_scores)[:-1])

    def evaluate(self, difficulty: Floats, ability: Any) -> tuple[Any, Any]:
        """Each item's log normaliser, and the chance of taking each step.

        `difficulty` is steps × sets of parameters, and `ability`, which may be complex, is
        sets × nodes. The results are items × sets × nodes and steps × sets × nodes.
        """
        log_normaliser = np.empty((len(self.max_scores), *ability.shape), ability.dtype)
        taken = np.empty((len(self), *ability.shape), ability.dtype)
        for items, steps in self.batches:
            multiples = np.arange(1, len(steps) + 1)[:, None, None, None] * ability
            terms = multiples - difficulty[steps].cumsum(axis=0)[..., None]
            peak = terms.real.max(axis=0, initial=0)
            terms -= peak
            np.exp(terms, out=terms)
            for k in range(len(steps) - 1, 0, -1):
                terms[k - 1] += terms[k]
            total = terms[0] + np.exp(-peak)
            log_normaliser[items] = np.log(total) + peak
            terms /= total
            taken[steps] = terms
        return log_normaliser, taken

    def information(self, difficulty: Floats, ability: Floats) -> Floats:
        """Items × nodes: the variance of the item's score."""
        taken = self.evaluate(difficulty[:, None], ability[None])[1][:, 0]
        first = np.flatnonzero(self.score == 1)
        square = np.add.reduceat(taken * (2 * self.score[:, None] - 1), first)
        return np.maximum(square - np.add.reduceat(taken, first) ** 2, 0)


def with_thresholds(
    models: Sequence[ItemModel], fixed: Flags, thresholds: Floats
) -> tuple[ItemModel, ...]:
    """The items with these thresholds, but for the fixed ones, which stay to the last bit."""
    own = Steps.of(models).by_item(thresholds)
    return tuple(
        item if held else replace(item, thresholds=tuple(values.tolist()))
        for item, held, values in zip(models, fixed, own, strict=True)
    )


def unbounded_steps(models: Sequence[ItemModel], fixed: Flags, counts: Floats) -> Flags:
    """The steps that have no finite estimate because a category (items × scores) is unused."""
    steps, used = Steps.of(models), counts > 0
    for scale in rating_scales(models, fixed):
        top = models[scale.items[0]].max_score
        own = used[scale.items, : top + 1]
        located = np.logical_and(own[:, 1:].any(axis=1), own[:, :-1].any(axis=1))
        shared = own.any(axis=0) | (scale.offsets is not None)
        used[scale.items, : top + 1] = np.outer(located, shared)
    used[fixed] = True
    return ~(used[steps.item, steps.score] & used[steps.item, steps.score - 1])
