"""Starting values, from the proportions in each category."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from anchorline.irt.arrays import Flags, Floats
from anchorline.irt.constraints import rating_scales
from anchorline.irt.em.sample import Sample
from anchorline.irt.em.specification import Specification
from anchorline.irt.item import EQUAL_SLOPE_MODELS, ItemModel, ModelName
from anchorline.irt.item_set import ItemSet


def placeholders(models: Sequence[ItemModel]) -> ItemSet:
    """The items, with arbitrary parameters where they have none."""
    return ItemSet.of(
        [
            item if item.thresholds else _placeholder(item.model, item.max_score, item.slope)
            for item in models
        ]
    )


@lru_cache(maxsize=64)
def _placeholder(model: ModelName, max_score: int, slope: float) -> ItemModel:
    return ItemModel(model, max_score, slope, tuple(range(max_score)))


def starting_values(
    sample: Sample, items: ItemSet, specification: Specification
) -> tuple[ItemSet, float]:
    """The items with a start for the free ones, and a start for the population mean."""
    fixed, unit = specification.fixed, specification.unit
    counts = sample.category_counts(items).sum(axis=0)
    mean, slope = specification.centre, 1.2 / unit
    if fixed.any():
        slope = float(np.median(np.abs(items.slopes[fixed])))
        if specification.population != "fixed":
            mean = _mean_from_anchors(items, specification, counts)
    models = list(items.models)
    for j in np.flatnonzero(~fixed).tolist():
        item = models[j]
        own_slope = item.slope if item.model in EQUAL_SLOPE_MODELS else slope
        guess = 0.15 if item.model == "3pl" else 0.0
        logits = _step_logits(
            item, counts[items.first_row[j] : items.first_row[j + 1]].tolist(), guess
        )
        spread = (1 + (own_slope * unit / 1.7) ** 2) ** 0.5 / own_slope
        thresholds = tuple(mean - spread * logit for logit in logits)
        models[j] = ItemModel(item.model, item.max_score, own_slope, thresholds, guess)
    return ItemSet.of(on_rating_scales(models, fixed)), mean


def on_rating_scales(models: Sequence[ItemModel], fixed: Flags) -> list[ItemModel]:
    """The items, with each free `rsm` item's thresholds moved to the offsets that it shares."""
    models = list(models)
    for scale in rating_scales(models, fixed):
        steps = np.array([models[j].thresholds for j in scale.items])
        offsets = steps.mean(axis=0) - steps.mean() if scale.offsets is None else scale.offsets
        for j, location in zip(scale.items, steps.mean(axis=1), strict=True):
            models[j] = replace(models[j], thresholds=tuple((location + offsets).tolist()))
    return models


def _step_logits(item: ItemModel, counts: list[float], guess: float) -> list[float]:
    counts = [count + 0.3 for count in counts]
    total = sum(counts)
    shares = [sum(counts[k:]) / total for k in range(1, len(counts))]
    if guess:
        shares = [max(0.05, (shares[0] - guess) / (1 - guess))]
    shrink = 1.0 if item.model == "grm" or item.max_score == 1 else 0.6
    return [shrink * math.log(share / (1 - share)) for share in shares]


def _mean_from_anchors(items: ItemSet, specification: Specification, counts: Floats) -> float:
    """The mean at which the anchors' expected scores come nearest to the observed ones."""
    fixed = np.flatnonzero(specification.fixed)
    anchors = ItemSet.of([items.models[j] for j in fixed])
    theta = specification.centre + specification.unit * np.linspace(-8, 8, 65)
    bell = np.exp(-0.5 * np.subtract.outer(theta, theta) ** 2 / specification.unit**2)
    marginal = np.exp(anchors.log_probabilities(theta)) @ (bell / bell.sum(axis=0))
    observed = counts[specification.fixed[items.row_items]]
    fit = observed @ np.log(marginal + 1e-12)
    return float(theta[8:-8][fit[8:-8].argmax()])
