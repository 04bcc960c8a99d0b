"""Whether a block is harder when it comes late in the booklet."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from anchorline.bank.document import Bank
from anchorline.evidence.anova import Anova, BlockScores, position_anova
from anchorline.evidence.sittings import Sitting
from anchorline.irt.arrays import Flags, Floats
from anchorline.schema import Document, Finding

Blocks = Literal["all", "anchor", "new"]
LAST_POSITION = 12  # Later ones count as this.


class PositionMean(Document):
    position: int
    proportion_correct: float
    blocks_taken: int


class PositionEffect(Document):
    blocks: Blocks
    """An anchor block is one in which most calibrated items are anchors."""
    positions: list[PositionMean]
    test: Anova | None
    """None where the design cannot tell position from block."""
    significant: bool
    large: bool


def block_scores(
    bank: Bank,
    sittings: Sequence[Sitting],
    weights: Floats,
    calibrated: Flags,
    proportions: Floats,
) -> tuple[BlockScores, Floats] | None:
    """Scores on the calibrated items of each block, and the plain proportions correct.

    A score is the proportion correct less that of all persons on the same items, so that leaving
    a block's hard end unreached does not look like doing well. None without ordered blocks.
    """
    if not any(booklet.ordered and len(booklet.blocks or []) > 1 for booklet in bank.booklets):
        return None
    index = {block.id: k for k, block in enumerate(bank.blocks)}
    max_scores = np.array([item.max_score for item in bank.items], np.float32)
    parts = []
    for sitting in sittings:
        booklet, items = sitting.booklet, sitting.items
        if booklet is None or not booklet.ordered or None in booklet.blocks:
            continue
        places = np.arange(len(booklet.blocks))
        place = places.repeat(np.diff(booklet.block_ends, prepend=0))
        inside = ((place[:, None] == places) & calibrated[items, None]).astype(np.float32)
        attempted = sitting.attempted()
        counts = attempted @ inside
        taken = person, position = np.nonzero(counts)
        correct = (sitting.scores() @ (inside / max_scores[items, None]))[taken]
        usual = (attempted @ (inside * proportions[items, None].astype(np.float32)))[taken]
        rows, count = sitting.rows[person], counts[taken].astype(float)
        block = np.array([index[str(name)] for name in booklet.blocks])[position]
        number = np.minimum(position + 1, LAST_POSITION)
        score = (correct - usual) / count
        parts.append((rows, block, number, weights[rows] * count, score, correct / count))
    if not parts:
        return None
    *columns, plain = map(np.concatenate, zip(*parts, strict=True))
    return BlockScores(*columns), plain


def position_effects(
    scores: BlockScores, proportions: Floats, anchor_blocks: Flags, alpha: float, size: float
) -> list[PositionEffect]:
    anchor = anchor_blocks[scores.block]
    subsets = {"all": np.ones_like(anchor)}
    if anchor.any() and not anchor.all():
        subsets |= {"anchor": anchor, "new": ~anchor}
    effects = []
    for name, chosen in subsets.items():
        part = scores.only(chosen)
        test = position_anova(part)
        effect = PositionEffect(
            blocks=name,
            positions=_position_means(part, proportions[chosen]),
            test=test,
            significant=test is not None and test.p < alpha,
            large=test is not None and abs(test.gap) > size,
        )
        effects.append(effect)
    return effects


def _position_means(scores: BlockScores, proportions: Floats) -> list[PositionMean]:
    taken, weight, correct = (
        np.bincount(scores.position, values)
        for values in (None, scores.weight, scores.weight * proportions)
    )
    return [
        PositionMean(position=k, proportion_correct=correct[k] / weight[k], blocks_taken=taken[k])
        for k in np.flatnonzero(taken).tolist()
    ]


def position_findings(effects: list[PositionEffect], size: float) -> list[Finding]:
    for effect in effects:
        if (test := effect.test) and effect.significant and effect.large:
            blocks = "Blocks" if effect.blocks == "all" else f"The {effect.blocks} blocks"
            p = "< 0.001" if test.p < 0.001 else f"= {test.p:.3f}"
            message = (
                f"{blocks} are {'harder' if test.gap < 0 else 'easier'} late in a booklet: the "
                f"proportion correct differs by {abs(test.gap):.3f} between positions "
                f"(F({test.df}, {test.df_error}) = {test.F:.1f}, p {p}). The model assumes that "
                f"position does not matter. {_remedy(effects, size)}"
            )
            return [Finding(code="position_effect", message=message, blocks_publishing=True)]
    return []


def _remedy(effects: list[PositionEffect], size: float) -> str:
    """Names the last position up to which no test has a gap wider than `size`."""
    known = [e.test.effects for e in effects if e.significant and e.test and e.test.effects]

    def gap_up_to(last: int) -> float:
        early = [[value for k, value in each.items() if k <= last] for each in known]
        return max((max(values) - min(values) for values in early if values), default=0)

    last = next((k for k in range(1, LAST_POSITION) if gap_up_to(k + 1) > size), None)
    if last is None:
        return "Calibrate again on the early positions alone, with the option 'max_position'."
    if any(e.blocks == "anchor" and e.positions[0].position > last for e in effects):
        return (
            f"It shows from position {last + 1} on, and no anchor block comes earlier, so the "
            "option 'max_position' cannot remove it."
        )
    left = f", which leaves a gap of {gap_up_to(last):.3f}" if last > 1 else ""
    return f"Calibrate again with 'max_position' set to {last}{left}."
