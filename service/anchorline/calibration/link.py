"""How firmly a calibration is tied to its scale."""

import numpy as np
from scipy.special import chdtrc

from anchorline.calibration.design import ScaleStudy
from anchorline.calibration.em import held_anchors, review_rule
from anchorline.calibration.item_results import drift_of
from anchorline.calibration.options import CalibrationOptions
from anchorline.calibration.result import Link, Release
from anchorline.errors import quoted
from anchorline.irt.arrays import Flags, Floats, members
from anchorline.irt.em.drift import linking_error
from anchorline.irt.em.review import Review
from anchorline.responses.scored import NO_BOOKLET
from anchorline.schema import Finding

# Booklets "differ clearly" when the SD of their mean abilities is above this share of the
# persons' SD, and significantly so.
_BOOKLET_SPREAD = 0.2
_BOOKLET_ALPHA = 0.001


def list_releases(study: ScaleStudy, options: CalibrationOptions, review: Review) -> list[Release]:
    requested = study.anchors & ~held_anchors(study, options)
    return [Release(item=name, requested=True) for name in _ids(study, requested)] + [
        Release(
            item=study.items[change.misfit.column].id,
            group=None if change.misfit.group is None else study.group_names[change.misfit.group],
            evidence=drift_of(change.misfit),
            shift=change.shift * study.scale.slope,
        )
        for change in review.changes
    ]


def describe_link(
    study: ScaleStudy, options: CalibrationOptions, review: Review
) -> tuple[Link | None, list[Finding]]:
    if not study.anchors.any():
        return None, []
    assessment, points = review.assessment, study.scale.slope
    retained = assessment.fit.specification.fixed[: len(study.items)]
    weaknesses = _weaknesses(study, options, review, retained)
    measurable = retained.sum() > 1 and assessment.uncertainty.definite
    moves = assessment.mean_moves[np.flatnonzero(retained)]
    link = Link(
        retained=int(retained.sum()),
        estimated=int((study.anchors & ~retained).sum()),
        total=int(study.anchors.sum()),
        weak=bool(weaknesses),
        error=linking_error(moves) * points if measurable else None,
        shift=sum(change.shift for change in review.changes) * points,
    )
    findings = [
        Finding(
            code="weak_link",
            message=f"The link is weak: {weakness}.",
            blocks_publishing=True,
            scale=study.scale.id,
            items=items,
        )
        for weakness, items in weaknesses
    ]
    if released := _ids(study, study.anchors & ~retained):
        message = (
            f"{link.estimated} of {link.total} anchors were released and got new parameters: "
            f"{quoted(released)}. The review moved the link by {link.shift:+.3g} reported points."
        )
        findings.append(
            Finding(code="anchors_released", message=message, scale=study.scale.id, items=released)
        )
    return link, findings


def _weaknesses(
    study: ScaleStudy, options: CalibrationOptions, review: Review, retained: Flags
) -> list[tuple[str, list[str]]]:
    found, limits, total = [], options.review, study.anchors.sum()
    if retained.sum() < limits.min_anchors:
        kept = _ids(study, retained)
        found.append((f"it rests on {quoted(kept)}, fewer than {limits.min_anchors} anchors", kept))
    released = _ids(study, study.anchors & ~retained)
    if len(released) > limits.max_released_share * total + 1e-9:
        found.append((f"{len(released)} of {total} anchors were released", released))
    if options.release == "auto":
        drifting, differing = review.assessment.misfits(review_rule(study, options))
        if still := _ids(study, drifting):
            after = f"{len(released)} of {total} anchors were released, which is the limit"
            found.append((f"{after}, and {quoted(still)} still misfit", still))
        for name, flags in zip(study.group_names, differing & retained, strict=False):
            if still := _ids(study, flags):
                found.append(
                    (f"in group {name!r}, the anchors {quoted(still)} still misfit", still)
                )
    return found


def booklet_findings(study: ScaleStudy, theta: Floats) -> list[Finding]:
    """One population is assumed for all booklets of a group: they are randomly equivalent.

    If so, the mean EAP is the same in every booklet, whatever its difficulty.
    """
    statistic, df, between, within = 0.0, 0, 0.0, 0.0
    for _, rows in members(study.group):
        rows = rows[study.booklet[rows] != NO_BOOKLET]
        _, booklet = np.unique(study.booklet[rows], return_inverse=True)
        if not booklet.any():
            continue
        weights = study.weights[rows]
        centred = theta[rows] - np.average(theta[rows], weights=weights)
        variance = np.average(centred**2, weights=weights) + 1e-12
        totals, sums = np.bincount(booklet, weights), np.bincount(booklet, weights * centred)
        squares = np.bincount(booklet, weights**2)
        statistic += (sums**2 / squares).sum() / variance
        df += len(totals) - 1
        between += (sums**2 / totals).sum() - variance * (squares / totals).sum()
        within += variance * weights.sum()
    if not df or chdtrc(df, statistic) >= _BOOKLET_ALPHA or between < _BOOKLET_SPREAD**2 * within:
        return []
    message = (
        "The calibration assumes that all booklets went to equivalent samples, but they differ "
        f"clearly in ability: their means have {np.sqrt(between / within):.2f} times the SD of "
        "persons. Set 'group' to the column that tells the samples apart, or to 'booklet'."
    )
    return [
        Finding(
            code="booklets_not_equivalent",
            message=message,
            blocks_publishing=True,
            scale=study.scale.id,
        )
    ]


def _ids(study: ScaleStudy, flags: Flags) -> list[str]:
    return [study.items[j].id for j in np.flatnonzero(flags)]
