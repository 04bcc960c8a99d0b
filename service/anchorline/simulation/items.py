"""Items with parameters such as educational tests have."""

from collections.abc import Collection

import numpy as np

from anchorline.bank.document import Bank
from anchorline.bank.items import PARAMETERS, Item, parameter_values
from anchorline.bank.scales import Scale
from anchorline.irt.item import ItemModel, ModelName


def draw_item(
    name: str,
    scale: Scale,
    model: ModelName,
    rng: np.random.Generator,
    centre: float = 0.0,
    categories: int = 4,
) -> Item:
    """An item whose difficulty lies around `centre`; `categories` applies to polytomous models."""
    max_score = 1 if "b" in PARAMETERS[model] else categories - 1
    steps = np.arange(max_score) - (max_score - 1) / 2
    if max_score > 1 and model != "rsm":
        steps += rng.uniform(-0.3, 0.3, max_score)
    location = centre + np.clip(rng.normal(0, 0.9), -2.2, 2.2)
    slope = np.clip(rng.lognormal(np.log(1.4), 0.28), 0.6, 2.8)
    drawn = ItemModel(model, max_score, slope, tuple(location + 0.8 * steps), rng.beta(10, 40))
    values = {key: np.round(v, 3).tolist() for key, v in parameter_values(drawn, scale.D).items()}
    return Item(id=name, scale=scale.id, model=model, max_score=max_score, **values)


def with_anchors(truth: Bank, anchors: Collection[str]) -> Bank:
    """The bank in which only the anchors have parameters."""
    items = [
        item if item.id in anchors else item.model_copy(update=dict.fromkeys(item.given))
        for item in truth.items
    ]
    return truth.model_copy(update={"items": items})


def with_drift(bank: Bank, drifted: Collection[str], shift: float) -> Bank:
    """The bank with these items harder by `shift` on the θ scale."""

    def moved(item: Item) -> Item:
        if item.b is not None:
            return item.model_copy(update={"b": item.b + shift})
        return item.model_copy(update={"thresholds": [t + shift for t in item.thresholds or []]})

    items = [moved(item) if item.id in drifted else item for item in bank.items]
    return bank.model_copy(update={"items": items})
