"""Local dependence: item pairs that have more in common than ability."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from anchorline.errors import quoted
from anchorline.evidence.fitted import FittedScale
from anchorline.evidence.residuals import ResidualPairs
from anchorline.schema import Document, Finding

ALPHA = 0.01  # For all of a scale's pairs together.
NOTABLE = 0.2
STRONG = 0.3
WIDESPREAD = 0.25  # The share of a scale's items.
MAX_LISTED = 200
RUNAWAY_SLOPE = 7.0  # In logits for one SD of ability.
RUNAWAY_RATIO = 4.0  # Times the scale's median slope.
RUNAWAY_CEILING = 10.0  # A slope that has run away, whatever the others do.
RUNAWAY_PERSONS = 100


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
    runaway: list[str]
    """Items so alike that the fit took them for the ability itself, which leaves Q3 blind."""
    histogram: list[int]
    """Pairs by adjusted Q3, in 80 equal bins from −1 to 1."""


def local_dependence(
    pairs: ResidualPairs, names: Sequence[str], scale: FittedScale
) -> Dependence | None:
    """`names` are the ids of `pairs.items`. None if no pair shares enough persons."""
    tested = np.triu(pairs.persons > 0)
    count, runaway = int(tested.sum()), _runaway(pairs, scale)
    if not count and not runaway:
        return None
    critical = -ndtri(ALPHA / max(count, 1))
    found = np.argwhere(tested & (pairs.z > critical) & (pairs.adjusted > NOTABLE) & (pairs.q3 > 0))
    strength = pairs.adjusted[tuple(found.T)]
    strongest = found[np.argsort(-strength, kind="stable")[:MAX_LISTED]]
    return Dependence(
        pairs_tested=count,
        mean_q3=pairs.q3[tested].sum() / max(count, 1),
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
        items=[names[j] for j in np.unique(found).tolist()],
        strong_share=len(np.unique(found[strength > STRONG])) / len(names),
        runaway=[names[j] for j in runaway],
        histogram=np.histogram(pairs.adjusted[tested], 80, (-1, 1))[0].tolist(),
    )


def _runaway(pairs: ResidualPairs, scale: FittedScale) -> list[int]:
    """Two or more estimated items whose slopes tower over the others', or over any real item's."""
    sd = np.sqrt(scale.theta.var() + np.mean(scale.theta_se**2))
    slopes = sd * np.abs([scale.models[j].slope for j in pairs.items.tolist()])
    steep = slopes > np.clip(RUNAWAY_RATIO * np.median(slopes), RUNAWAY_SLOPE, RUNAWAY_CEILING)
    found = np.flatnonzero(steep & (pairs.takers >= RUNAWAY_PERSONS) & ~scale.anchors[pairs.items])
    return found.tolist() if len(found) > 1 else []


def dependence_findings(scale: str, dependence: Dependence | None) -> list[Finding]:
    if dependence and dependence.runaway:
        message = (
            f"The slopes of {quoted(dependence.runaway)} have run away, as happens when items are "
            f"answered almost alike. Scale {scale!r} would measure little but these items. Exclude "
            "all but one of them, or score them as one partial-credit item."
        )
        return [_finding(scale, message, dependence.runaway, blocks=True)]
    if dependence is None or not dependence.flagged:
        return []
    worst = dependence.flagged[0]
    message = (
        f"Answers depend on each other beyond ability in {dependence.pairs_flagged:,} of "
        f"{dependence.pairs_tested:,} item pairs of scale {scale!r}, most of all in "
        f"{quoted(worst.items)} (adjusted Q3 {worst.adjusted:.2f}). That inflates slopes and "
        "reliability. Exclude one item of each pair, or score them as one partial-credit item."
    )
    return [_finding(scale, message, dependence.items, dependence.strong_share >= WIDESPREAD)]


def _finding(scale: str, message: str, items: list[str], blocks: bool) -> Finding:
    return Finding(
        code="local_dependence", message=message, blocks_publishing=blocks, scale=scale, items=items
    )
