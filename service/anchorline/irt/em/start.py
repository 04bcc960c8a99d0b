"""Starting values, from the proportions in each category."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median

import numpy as np

from anchorline.irt.arrays import Flags, Floats
from anchorline.irt.constraints import rating_scales
from anchorline.irt.em.sample import Sample
from anchorline.irt.em.specification import Specification
from anchorline.irt.item import EQUAL_SLOPE_MODELS, ItemModel
from anchorline.irt.item_set import ItemSet
from anchorline.irt.models import FAMILIES
from anchorline.irt.models.family import Family

_MEANS = np.linspace(-8, 8, 65)
_BELLS = np.exp(-0.5 * np.subtract.outer(_MEANS, _MEANS) ** 2)
_BELLS /= _BELLS.sum(axis=0)


def starting_values(
    sample: Sample, items: ItemSet, specification: Specification
) -> tuple[ItemSet, float]:
    """The items with a start for the free ones, and a start for the population mean."""
    fixed, unit = specification.fixed, specification.unit
    counts = sample.category_counts(items).sum(axis=0)
    mean, slope = specification.centre, 1.2 / unit
    if fixed.any():
        slope = median(np.abs(items.slopes[fixed]).tolist())
        if specification.population != "fixed":
            mean = _mean_from_anchors(items, specification, counts)
    parameters = items.parameters.copy()
    own = np.array([item.model in EQUAL_SLOPE_MODELS for item in items.models])
    slopes = np.where(own, items.slopes, slope)[:, None]
    for batch in items.batches:
        free = ~fixed[batch.items]
        logits, guess = _step_logits(batch.family, counts[batch.rows[free]])
        theirs = slopes[batch.items[free]]
        thresholds = mean - logits * np.sqrt(1 + (theirs * unit / 1.7) ** 2) / theirs
        values = np.hstack([theirs, thresholds, np.full_like(theirs, guess)])
        parameters[batch.slots[free]] = batch.family.pack(values)
    items = items.with_parameters(parameters)
    if any(item.model == "rsm" for item in items.models):
        items = ItemSet.of(on_rating_scales(items.item_models(), fixed))
    return items, mean


def on_rating_scales(models: Sequence[ItemModel], fixed: Flags) -> list[ItemModel]:
    """The items, with each free `rsm` item's thresholds moved to the offsets that it shares."""
    models = list(models)
    for scale in rating_scales(models, fixed):
        steps = np.array([models[j].thresholds for j in scale.items])
        offsets = steps.mean(axis=0) - steps.mean() if scale.offsets is None else scale.offsets
        for j, location in zip(scale.items, steps.mean(axis=1), strict=True):
            models[j] = replace(models[j], thresholds=tuple((location + offsets).tolist()))
    return models


def _step_logits(family: Family, counts: Floats) -> tuple[Floats, float]:
    """From items × categories: the logit of passing each step, and the guess that it allows for."""
    at_least = np.cumsum(counts[:, ::-1] + 0.3, axis=1)[:, ::-1]
    shares, guess = at_least[:, 1:] / at_least[:, :1], 0.15 * (family is FAMILIES["3pl"])
    if guess:
        shares = np.maximum(0.05, (shares - guess) / (1 - guess))
    shrink = 0.6 if family.sufficient and shares.shape[1] > 1 else 1.0
    return shrink * np.log(shares / (1 - shares)), guess


def _mean_from_anchors(items: ItemSet, specification: Specification, counts: Floats) -> float:
    """The mean at which the anchors' expected scores come nearest to the observed ones."""
    theta, fit = specification.centre + specification.unit * _MEANS, np.zeros(len(_MEANS))
    for batch in items.batches:
        fixed = specification.fixed[batch.items]
        log_p = batch.family.log_probabilities(items.parameters[batch.slots[fixed]], theta)
        marginal = np.exp(log_p).reshape(-1, len(theta)) @ _BELLS
        fit += counts[batch.rows[fixed]].ravel() @ np.log(marginal + 1e-12)
    return float(theta[8:-8][fit[8:-8].argmax()])
