"""The rating scale model (Andrich 1978) as a linear constraint on partial credit thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from anchorline.irt.arrays import Flags, Floats, Indices
from anchorline.irt.item import ItemModel


@dataclass(frozen=True, eq=False)
class RatingScale:
    """Free `rsm` items of one max_score: each threshold is a location plus a shared offset."""

    items: Indices
    offsets: Floats | None
    """The step offsets, summing to 0, where fixed items of the same kind settle them."""


def rating_scales(models: Sequence[ItemModel], fixed: Flags) -> list[RatingScale]:
    scales = []
    for max_score in sorted({item.max_score for item in models if item.model == "rsm"}):
        alike = np.array([item.model == "rsm" and item.max_score == max_score for item in models])
        known = np.array([models[j].thresholds for j in np.flatnonzero(alike & fixed).tolist()])
        offsets = known.mean(axis=0) - known.mean() if len(known) else None
        if (alike & ~fixed).any():
            scales.append(RatingScale(np.flatnonzero(alike & ~fixed), offsets))
    return scales


def step_constraints(models: Sequence[ItemModel], fixed: Flags) -> tuple[Floats, Floats]:
    """`(offset, basis)` such that all thresholds, item after item, are `offset + basis @ free`."""
    first = np.cumsum([0, *(item.max_score for item in models)])
    offset = np.zeros(first[-1])
    directions: list[tuple[Indices, float | Floats]] = []
    for j, item in enumerate(models):
        steps = np.arange(first[j], first[j + 1])
        if fixed[j]:
            offset[steps] = item.thresholds
        else:
            directions += [(s, 1.0) for s in ([steps] if item.model == "rsm" else steps[:, None])]
    for scale in rating_scales(models, fixed):
        steps = first[scale.items, None] + np.arange(models[scale.items[0]].max_score)
        if scale.offsets is None:
            pairs = [steps[:, k : k + 2] for k in range(steps.shape[1] - 1)]
            directions += [(pair, np.array([1.0, -1.0])) for pair in pairs]
        else:
            offset[steps] = scale.offsets
    basis = np.zeros((first[-1], len(directions)))
    for column, (steps, values) in enumerate(directions):
        basis[steps, column] = values
    return offset, basis
