"""Local dependence: item pairs that have more in common than ability."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from anchorline.errors import quoted
from anchorline.evidence.residuals import ResidualPairs
from anchorline.schema import Document, Finding

ALPHA = 0.01  # For all of a scale's pairs together.
NOTABLE = 0.2
STRONG = 0.3
WIDESPREAD = 0.25  # The share of a scale's items.
MAX_LISTED = 200


class ItemPair(Document):
    items: tuple[str, str]
    persons: int
    q3: float
    adjusted: float
    """Q3 less its expectation under the model, which is negative."""
    z: float


class Dependence(Document):
    pairs_tested: int
    mean_q3: float
    critical_z: float
    pairs_flagged: int
    flagged: list[ItemPair]
    """The strongest of the pairs that are both significant and notable."""
    items: list[str]
    """The items of all flagged pairs."""
    strong_share: float
    """The share of the items that are in a strongly dependent pair."""
    histogram: list[int]
    """Pairs by adjusted Q3, in 80 equal bins from −1 to 1."""


def local_dependence(pairs: ResidualPairs, names: Sequence[str]) -> Dependence | None:
    """`names` are the ids of `pairs.items`. None if no pair shares enough persons."""
    tested = np.triu(pairs.persons > 0)
    if not (count := int(tested.sum())):
        return None
    critical = -ndtri(ALPHA / count)
    found = np.argwhere(tested & (pairs.z > critical) & (pairs.adjusted > NOTABLE))
    strength = pairs.adjusted[tuple(found.T)]
    strongest = found[np.argsort(-strength, kind="stable")[:MAX_LISTED]]
    return Dependence(
        pairs_tested=count,
        mean_q3=pairs.q3[tested].mean(),
        critical_z=critical,
        pairs_flagged=len(found),
        flagged=[
            ItemPair(
                items=(names[j], names[k]),
                persons=round(pairs.persons[j, k]),
                q3=pairs.q3[j, k],
                adjusted=pairs.adjusted[j, k],
                z=pairs.z[j, k],
            )
            for j, k in strongest
        ],
        items=[names[j] for j in np.unique(found)],
        strong_share=len(np.unique(found[strength > STRONG])) / len(names),
        histogram=np.histogram(pairs.adjusted[tested].clip(-1, 1), 80, (-1, 1))[0].tolist(),
    )


def dependence_findings(scale: str, dependence: Dependence | None) -> list[Finding]:
    if dependence is None or not dependence.flagged:
        return []
    worst = dependence.flagged[0]
    message = (
        f"Answers depend on each other beyond ability in {dependence.pairs_flagged:,} of "
        f"{dependence.pairs_tested:,} item pairs of scale {scale!r}, most of all in "
        f"{quoted(worst.items)} (adjusted Q3 {worst.adjusted:.2f}). That inflates slopes and "
        "reliability. Exclude one item of each pair, or score them as one partial-credit item."
    )
    finding = Finding(
        code="local_dependence",
        message=message,
        blocks_publishing=dependence.strong_share >= WIDESPREAD,
        scale=scale,
        items=dependence.items,
    )
    return [finding]
