"""How precisely a bank measures along the reported scale."""

import numpy as np

from anchorline.bank.document import Bank
from anchorline.bank.layout import Layout
from anchorline.bank.scales import Scale
from anchorline.irt.arrays import Floats
from anchorline.irt.item_set import ItemSet
from anchorline.schema import Document

POINTS = 81
MAX_BOOKLETS = 200


class Precision(Document):
    items: int
    information: list[float]
    """Fisher information about θ."""
    se: list[float | None]
    """In reported points: slope / √information. None where there is next to no information."""


class Information(Document):
    theta: list[float]
    score: list[float]
    bank: Precision
    """All operational items together."""
    booklets: dict[str, Precision]
    """The first 200 booklets that hold items of the scale."""


def scale_information(bank: Bank, layout: Layout, scale: Scale) -> Information:
    """Over the scale's range, or else four SDs either side of its prior's mean."""
    if scale.range:
        theta = (np.linspace(*scale.range, POINTS) - scale.intercept) / scale.slope
    else:
        theta = scale.prior.mean + scale.prior.sd * np.linspace(-4, 4, POINTS)
    counts = np.array(
        [i.scale == scale.id and i.calibrated and i.use == "operational" for i in bank.items]
    )
    table = np.zeros((len(counts), POINTS))
    if counts.any():
        models = [bank.items[j].item_model(scale.D) for j in np.flatnonzero(counts)]
        table[counts] = ItemSet.of(models).information(theta)
    held = [(b.id, b.items[counts[b.items]]) for b in layout.booklets if b.id is not None]
    held = [(name, items) for name, items in held if len(items)][:MAX_BOOKLETS]
    return Information(
        theta=theta.tolist(),
        score=(scale.slope * theta + scale.intercept).tolist(),
        bank=_precision(table[counts], scale),
        booklets={name: _precision(table[items], scale) for name, items in held},
    )


def _precision(table: Floats, scale: Scale) -> Precision:
    total = table.sum(axis=0).tolist()
    se = [scale.slope / value**0.5 if value > 1e-12 else None for value in total]
    return Precision(items=len(table), information=total, se=se)
