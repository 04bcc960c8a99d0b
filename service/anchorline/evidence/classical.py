"""Classical statistics of items, blocks and booklets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from anchorline.bank.blanks import NOT_REACHED, OMITTED
from anchorline.bank.document import Bank
from anchorline.bank.layout import Layout
from anchorline.evidence.distractors import Option
from anchorline.evidence.sittings import Sitting
from anchorline.irt.arrays import Floats
from anchorline.schema import Document


class Rates(Document):
    """Weighted shares; None where there is nothing to divide by."""

    proportion_correct: float | None
    """Correct / (correct + wrong + omitted), with a partial score as a share of the maximum."""
    omitted: float | None
    """Of those to whom it was presented."""
    not_reached: float | None


class ItemStatistics(Rates):
    presented: int
    attempted: int
    """Persons who answered or omitted the item."""
    item_rest: float | None
    """The correlation with the person's other items of the scale. None on adaptive data."""
    options: list[Option] | None = None
    """The distractor table of an item with a key."""


class BlockStatistics(Rates):
    items: int
    persons: int


class BookletStatistics(Rates):
    persons: int


@dataclass(frozen=True, eq=False)
class Tally:
    """Sums over persons, for each item of the bank."""

    presented: Floats
    attempted: Floats
    weighted: Floats
    """4 × items, the weighted sums of: attempted, share of the maximum, omitted, not reached."""
    booklets: dict[str, BookletStatistics]

    @property
    def proportions(self) -> Floats:
        """Each item's proportion correct; 0 where nobody attempted it."""
        return self.weighted[1] / np.maximum(self.weighted[0], 1e-300)


def tally_responses(bank: Bank, sittings: Sequence[Sitting]) -> Tally:
    max_scores = np.array([item.max_score for item in bank.items])
    counts, weighted = np.zeros((2, len(max_scores))), np.zeros((4, len(max_scores)))
    by_booklet: dict[str, Floats] = {}
    for sitting in sittings:
        both = np.stack([np.ones_like(sitting.weights), sitting.weights])
        attempted = both @ sitting.attempted()
        not_reached = both @ (sitting.codes == NOT_REACHED).astype(np.float32)
        omitted = sitting.weights @ (sitting.codes == OMITTED).astype(np.float32)
        shares = sitting.weights @ sitting.scores() / max_scores[sitting.items]
        sums = np.stack([attempted[1], shares, omitted, not_reached[1]])
        counts[:, sitting.items] += [attempted[0] + not_reached[0], attempted[0]]
        weighted[:, sitting.items] += sums
        if sitting.booklet and sitting.booklet.id is not None:
            total = by_booklet.setdefault(sitting.booklet.id, np.zeros(5))
            total += [len(sitting.rows), *sums.sum(axis=1)]
    booklets = {
        name: BookletStatistics(persons=int(total[0]), **_rates(total[1:]))
        for name, total in by_booklet.items()
    }
    return Tally(counts[0], counts[1], weighted, booklets)


def _rates(sums: Floats) -> dict[str, float | None]:
    attempted, score, omitted, not_reached = sums.tolist()
    presented = attempted + not_reached
    return {
        "proportion_correct": min(score / attempted, 1.0) if attempted else None,
        "omitted": omitted / presented if presented else None,
        "not_reached": not_reached / presented if presented else None,
    }


def item_rest_correlations(bank: Bank, sittings: Sequence[Sitting], tally: Tally) -> Floats:
    """For each item of the bank; NaN where there is none.

    The rest score is the person's points on the scale's other items less those items' mean
    points, as a share of the points attainable. That makes booklets of unequal length and
    difficulty comparable, and on complete data it gives the usual correlation.
    """
    scale_index = {scale.id: s for s, scale in enumerate(bank.scales)}
    scale = np.array([scale_index[item.scale] for item in bank.items])
    points = np.array([item.max_score * (item.use != "retired") for item in bank.items], np.float32)
    means = (tally.proportions * [item.max_score for item in bank.items]).astype(np.float32)
    sums = np.zeros((6, len(scale)))
    for sitting in sittings:
        if sitting.booklet is None:
            continue
        items, attempted = sitting.items, sitting.attempted()
        on_scale = (scale[items, None] == np.unique(scale[items])).astype(np.float32)
        centred = sitting.scores() - attempted * means[items]
        counted, attainable = centred * (points[items] > 0), attempted * points[items]
        others = attainable @ on_scale @ on_scale.T - attainable
        attempted *= others > 0
        centred *= attempted
        rest = (counted @ on_scale @ on_scale.T - counted) * attempted / np.maximum(others, 1)
        terms = (attempted, centred, rest, centred**2, rest**2, centred * rest)
        sums[:, items] += [sitting.weights @ term for term in terms]
    x, y, xx, yy, xy = sums[1:] / np.maximum(sums[0], 1e-300)
    varies = (xx - x**2 > 1e-5 * xx + 1e-10) & (yy - y**2 > 1e-5 * yy + 1e-10)
    spread = np.sqrt(np.where(varies, (xx - x**2) * (yy - y**2), np.nan))
    return np.clip((xy - x * y) / spread, -1, 1)


def item_statistics(
    bank: Bank, tally: Tally, item_rest: Floats, options: dict[str, list[Option]]
) -> dict[str, ItemStatistics]:
    """For every item that was presented to anyone."""
    return {
        item.id: ItemStatistics(
            presented=int(tally.presented[j]),
            attempted=int(tally.attempted[j]),
            item_rest=None if np.isnan(item_rest[j]) else item_rest[j],
            options=options.get(item.id),
            **_rates(tally.weighted[:, j]),
        )
        for j, item in enumerate(bank.items)
        if tally.presented[j]
    }


def block_statistics(bank: Bank, layout: Layout, tally: Tally) -> dict[str, BlockStatistics]:
    statistics = {}
    for block in bank.blocks:
        items = [layout.column[name] for name in block.items]
        if persons := int(tally.presented[items].max()):
            rates = _rates(tally.weighted[:, items].sum(axis=1))
            statistics[block.id] = BlockStatistics(items=len(items), persons=persons, **rates)
    return statistics
