"""Draws responses from item models."""

from collections.abc import Sequence

import numpy as np

from anchorline.irt.arrays import Codes, Floats, chunks
from anchorline.irt.item import ItemModel
from anchorline.irt.item_set import ItemSet


def draw_scores(models: Sequence[ItemModel], theta: Floats, rng: np.random.Generator) -> Codes:
    """Persons × items: a score on every item for each ability in `theta`."""
    items = ItemSet.of(models)
    codes = np.empty((len(theta), len(items)), np.int8)
    for part in chunks(len(theta), int(items.first_row[-1]), 1 << 18):
        p = np.exp(items.log_probabilities(theta[part]))
        for batch in items.batches:
            at_most = p[batch.rows[:, :-1]].cumsum(axis=1)
            chance = rng.random((len(batch.items), 1, p.shape[1]))
            codes[part, batch.items] = (chance > at_most).sum(axis=1).T
    return codes


def skewed_abilities(persons: int, mean: float, sd: float, rng: np.random.Generator) -> Floats:
    """Abilities with a long lower tail (skewness −0.71), as adult literacy has."""
    shape = 8
    return mean - sd * (rng.gamma(shape, size=persons) - shape) / np.sqrt(shape)
