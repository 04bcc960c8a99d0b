"""The range of scores that each booklet can give."""

from math import inf

import numpy as np

from anchorline.bank.document import Bank
from anchorline.bank.layout import BookletLayout
from anchorline.bank.scales import ScoringMethod
from anchorline.irt.arrays import Indices
from anchorline.schema import Document
from anchorline.scoring.scale_scorer import ScaleScorer
from anchorline.scoring.scorer import Scorer


class AttainableRange(Document):
    booklet: str | None
    scale: str
    method: ScoringMethod
    items: int
    lowest: float | None
    """The score of the worst complete pattern; under ML, of that pattern but for one point.

    Null where that has no finite estimate either.
    """
    highest: float | None
    unreachable_levels: list[str]
    """The levels that lie wholly below `lowest` or above `highest`."""


def attainable_ranges(
    bank: Bank, method: ScoringMethod | None = None, group: str | None = None
) -> list[AttainableRange]:
    """For each booklet, and each scale on which it has items that count."""
    scorer = Scorer(bank, version=0)
    number = scorer.groups.find(group)
    return [
        _range(scale, booklet, places, method or scale.scale.method)
        for booklet in scorer.layout.booklets
        for scale in scorer.scales.values()
        if len(places := scale.counted(booklet, number))
    ]


def _range(
    scorer: ScaleScorer, booklet: BookletLayout, places: Indices, method: ScoringMethod
) -> AttainableRange:
    lowest, highest = (_extreme(scorer, places, method, side) for side in (-1, 1))
    ends = np.array([-inf if lowest is None else lowest, inf if highest is None else highest])
    first, last = scorer.reporting.level_numbers(ends)
    levels = enumerate(scorer.scale.levels, 1)
    return AttainableRange(
        booklet=booklet.id,
        scale=scorer.scale.id,
        method=method,
        items=len(places),
        lowest=lowest,
        highest=highest,
        unreachable_levels=[level.name for number, level in levels if not first <= number <= last],
    )


def _extreme(
    scorer: ScaleScorer, places: Indices, method: ScoringMethod, side: int
) -> float | None:
    items = scorer.estimator.items
    slopes = items.slopes[places]
    scores = (items.max_scores[places] * (slopes * side > 0)).astype(np.int8)
    if method == "ml":
        weakest = np.abs(slopes).argmin()
        scores[weakest] += -1 if scores[weakest] else 1
    return scorer.reporting.report(*scorer.estimator.of_pattern(places, scores, method))["score"]
