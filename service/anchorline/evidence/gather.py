"""All the evidence of one calibration."""

from collections.abc import Mapping, Sequence

import numpy as np

from anchorline.bank.document import Bank
from anchorline.bank.layout import Layout
from anchorline.bank.scales import Scale
from anchorline.evidence import classical
from anchorline.evidence.dependence import Dependence, dependence_findings, local_dependence
from anchorline.evidence.dimensions import Dimensionality, dimension_findings, second_dimension
from anchorline.evidence.distractors import distractor_tables, key_findings
from anchorline.evidence.fitted import FittedScale
from anchorline.evidence.information import Information, scale_information
from anchorline.evidence.item_map import ItemMap, item_map
from anchorline.evidence.position import (
    PositionEffect,
    block_scores,
    position_effects,
    position_findings,
)
from anchorline.evidence.residuals import residual_pairs
from anchorline.evidence.sittings import sittings
from anchorline.irt.arrays import Flags, Floats, Progress, no_progress
from anchorline.responses.raw import Responses
from anchorline.responses.scored import ScoredResponses
from anchorline.schema import Document, Finding
from anchorline.scoring.attainable import AttainableRange, attainable_ranges


class ScaleEvidence(Document):
    dependence: Dependence | None
    """None where too few persons share any pair of items."""
    dimensionality: Dimensionality | None
    item_map: ItemMap
    information: Information
    attainable: list[AttainableRange]


class Evidence(Document):
    findings: list[Finding]
    items: dict[str, classical.ItemStatistics]
    blocks: dict[str, classical.BlockStatistics]
    booklets: dict[str, classical.BookletStatistics]
    position: list[PositionEffect]
    """Empty unless booklets present blocks in a known order."""
    scales: dict[str, ScaleEvidence]


def gather_evidence(
    bank: Bank,
    layout: Layout,
    datasets: Sequence[Responses],
    scored: ScoredResponses,
    weights: Floats,
    scales: Mapping[str, FittedScale],
    position_alpha: float,
    position_size: float,
    progress: Progress = no_progress,
) -> Evidence:
    """`bank` is as it would be after publishing, and `scored` has the datasets stacked.

    `weights` is 0 for persons who are left out, and sums to the effective sample size.
    """
    sat = list(sittings(layout, scored, weights))
    tally = classical.tally_responses(bank, sat)
    progress(0.1)
    item_rest = classical.item_rest_correlations(bank, sat, tally)
    progress(0.2)
    options = distractor_tables(bank, layout, datasets, scored, weights, scales)
    progress(0.3)
    calibrated, anchor_blocks = _roles(bank, layout, scales)
    taken = block_scores(bank, sat, weights, calibrated, tally.proportions)
    del sat  # As large as the responses.
    position = (
        position_effects(*taken, anchor_blocks, position_alpha, position_size) if taken else []
    )
    findings = position_findings(position, position_size) + key_findings(bank, options, scales)
    ranges = attainable_ranges(bank)
    by_scale: dict[str, ScaleEvidence] = {}
    for scale in (scale for scale in bank.scales if scale.id in scales):
        progress(0.5 + 0.5 * len(by_scale) / len(scales))
        found = _scale_evidence(bank, layout, scale, scales[scale.id], weights, ranges)
        by_scale[scale.id] = found
        findings += dependence_findings(scale.id, found.dependence)
        findings += dimension_findings(scale.id, found.dimensionality, found.dependence)
    return Evidence(
        findings=findings,
        items=classical.item_statistics(bank, tally, item_rest, options),
        blocks=classical.block_statistics(bank, layout, tally),
        booklets=tally.booklets,
        position=position,
        scales=by_scale,
    )


def _roles(bank: Bank, layout: Layout, scales: Mapping[str, FittedScale]) -> tuple[Flags, Flags]:
    """Which items were calibrated, and in which blocks most of those are anchors."""
    vote = np.zeros(len(bank.items), int)
    for fitted in scales.values():
        vote[fitted.columns] = np.where(fitted.anchors, 1, -1)
    votes = [sum(vote[layout.column[name]] for name in block.items) for block in bank.blocks]
    return vote != 0, np.array(votes) > 0


def _scale_evidence(
    bank: Bank,
    layout: Layout,
    scale: Scale,
    fitted: FittedScale,
    weights: Floats,
    ranges: list[AttainableRange],
) -> ScaleEvidence:
    pairs = residual_pairs(fitted, weights[fitted.rows])
    names = [bank.items[j].id for j in fitted.columns[pairs.items]]
    return ScaleEvidence(
        dependence=local_dependence(pairs, names, fitted),
        dimensionality=second_dimension(pairs, names, fitted, weights[fitted.rows]),
        item_map=item_map(bank, scale),
        information=scale_information(bank, layout, scale),
        attainable=[each for each in ranges if each.scale == scale.id],
    )
