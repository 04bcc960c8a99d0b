"""Where each item stands on the reported scale."""

from collections.abc import Sequence

import numpy as np

from anchorline.bank.document import Bank
from anchorline.bank.scales import Scale
from anchorline.irt.arrays import Floats
from anchorline.irt.item import ItemModel
from anchorline.irt.item_set import ItemSet
from anchorline.schema import Document


class Place(Document):
    item: str
    item_score: int
    """The place is where this score or more has the response probability."""
    theta: float | None
    """None if there is no such place: the slope is negative, or guessing alone does as well."""
    score: float | None
    """On the reported scale, and not held within its range."""
    level: str | None


class ItemMap(Document):
    response_probability: float
    places: list[Place]
    """From easy to hard."""


def item_map(bank: Bank, scale: Scale, response_probability: float | None = None) -> ItemMap:
    """The scale's items that have parameters and are not retired."""
    probability = response_probability or scale.response_probability
    items = [i for i in bank.items if i.scale == scale.id and i.calibrated and i.use != "retired"]
    found = locate([item.item_model(scale.D) for item in items], probability)
    places = [
        _place(scale, item.id, k, theta)
        for item, thetas in zip(items, found, strict=True)
        for k, theta in enumerate(thetas.tolist(), 1)
    ]
    places.sort(key=lambda place: np.inf if place.theta is None else place.theta)
    return ItemMap(response_probability=probability, places=places)


def _place(scale: Scale, item: str, item_score: int, theta: float) -> Place:
    if np.isnan(theta):
        return Place(item=item, item_score=item_score, theta=None, score=None, level=None)
    score = scale.slope * theta + scale.intercept
    reached = [level.name for level in scale.levels if level.start is None or level.start <= score]
    level = reached[-1] if reached else None
    return Place(item=item, item_score=item_score, theta=theta, score=score, level=level)


def locate(models: Sequence[ItemModel], probability: float) -> list[Floats]:
    """For each item and each k from 1, the θ at which P(score ≥ k) = `probability`, or NaN."""
    items = ItemSet.of(models)
    found: dict[int, Floats] = {}
    for batch in items.batches:
        steps = batch.rows.shape[1] - 1
        parameters = items.parameters[batch.slots].repeat(steps, axis=0)
        wanted = np.tile(np.arange(steps + 1) > np.arange(steps)[:, None], (len(batch.items), 1))
        thresholds = batch.family.unpack(parameters)[:, 1 : steps + 1]
        margin = 50 / np.abs(parameters[:, 0])
        low, high = thresholds.min(axis=1) - margin, thresholds.max(axis=1) + margin
        for _ in range(50):
            middle, moved = (low + high) / 2, parameters.copy()
            logit = parameters[:, :1] * middle[:, None]
            moved[:, 1 : steps + 1] += logit * batch.family.step_multiples(steps)
            chances = np.exp(batch.family.log_probabilities(moved, np.zeros(1))[:, :, 0])
            above = (chances * wanted).sum(axis=1) > probability
            low, high = np.where(above, low, middle), np.where(above, middle, high)
        found |= dict(zip(batch.items.tolist(), low.reshape(-1, steps), strict=True))
    return [
        found[j] if model.slope > 0 and model.guess < probability else found[j] * np.nan
        for j, model in enumerate(models)
    ]
