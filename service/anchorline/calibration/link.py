"""How firmly a calibration is tied to its scale."""

import numpy as np
from scipy.special import chdtrc

from anchorline.calibration.design import ScaleStudy
from anchorline.calibration.em import held_anchors, review_rule
from anchorline.calibration.item_results import drift_of
from anchorline.calibration.options import CalibrationOptions
from anchorline.calibration.result import Link, Release
from anchorline.errors import quoted
from anchorline.irt.arrays import Flags, Floats, Indices, chunks, members
from anchorline.irt.em.drift import linking_error
from anchorline.irt.em.review import Review
from anchorline.responses.scored import NO_BOOKLET
from anchorline.schema import Finding

# Booklets "differ clearly" when the SD of their mean abilities is above this share of the
# persons' SD, and significantly so.
_BOOKLET_SPREAD = 0.2
_BOOKLET_ALPHA = 0.001
_LEAST_TAKERS = 20  # For an item to carry the link from some persons to others.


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
    estimated = assessment.fit.specification.population != "fixed"
    measurable = estimated and retained.sum() > 1 and assessment.uncertainty.definite
    moves = assessment.mean_moves[np.flatnonzero(retained)]
    link = Link(
        retained=int(retained.sum()),
        estimated=int((study.anchors & ~retained).sum()),
        total=int(study.anchors.sum()),
        weak=bool(weaknesses),
        error=linking_error(moves) * points if measurable else None,
        displacement_limit=review_rule(study, options).displacement,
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
    if released := [r.item for r in list_releases(study, options, review) if r.group is None]:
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
    elif loose := _ids(study, _loosely_tied(study, retained, limits.min_anchors)):
        through = f"fewer than {limits.min_anchors} common items, or through very few persons"
        found.append((f"{quoted(loose)} are tied to the anchors through {through}", loose))
    released = _ids(study, study.anchors & ~retained)
    if len(released) > limits.max_released_share * total + 1e-9:
        found.append((f"{len(released)} of {total} anchors were released", released))
    if options.release == "auto" and review.assessment.fit.converged:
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


def _loosely_tied(study: ScaleStudy, retained: Flags, min_anchors: int) -> Flags:
    """Each group needs `min_anchors` items on the scale. Its booklets share its population, so
    one item is enough for each of them."""
    by_group = _beyond_the_chain(study, study.group, retained, min_anchors)
    return by_group | _beyond_the_chain(study, study.booklet, retained, 1)


def _beyond_the_chain(study: ScaleStudy, sample: Indices, retained: Flags, needed: int) -> Flags:
    """The items left over when the scale is passed on from the anchors, sample by sample.

    A sample is reached when it took `needed` items that are on the scale, and more than a stray
    few of its persons did. Its other items are then on the scale too.
    """
    samples = [rows for _, rows in members(sample)]
    takers = np.zeros((len(samples), len(retained)), np.intp)
    for own, rows in zip(takers, samples, strict=True):
        for part in chunks(len(rows), 1, 255):  # Bytes are by far the quickest to add.
            own += (study.codes[rows[part]] >= 0).view(np.uint8).sum(axis=0, dtype=np.uint8)
    least_responses = np.minimum([len(rows) / 2 for rows in samples], needed * _LEAST_TAKERS)
    on_scale = retained
    while True:
        common = takers[:, on_scale]
        reached = ((common > 0).sum(axis=1) >= needed) & (common.sum(axis=1) >= least_responses)
        extended = retained | (takers[reached].sum(axis=0) >= _LEAST_TAKERS)
        if reached.all() or (extended == on_scale).all():
            return ~extended & (takers[~reached].sum(axis=0) >= _LEAST_TAKERS)
        on_scale = extended


def split_findings(study: ScaleStudy, review: Review) -> list[Finding]:
    findings = []
    for g, name in enumerate(study.group_names):
        if own := [study.items[c.misfit.column].id for c in review.changes if c.misfit.group == g]:
            message = f"These misfit in group {name!r} and got parameters for it: {quoted(own)}."
            findings.append(
                Finding(code="group_parameters", message=message, scale=study.scale.id, items=own)
            )
    return findings


def booklet_findings(study: ScaleStudy, theta: Floats) -> list[Finding]:
    """One population is assumed for all booklets of a group: they are randomly equivalent.

    If so, the mean EAP is the same in every booklet, whatever its difficulty.
    """
    df, between, within = 0, 0.0, 0.0
    by_booklet = np.zeros(len(study.booklet_ids))
    for _, rows in members(study.group):
        rows = rows[study.booklet[rows] != NO_BOOKLET]
        present, booklet = np.unique(study.booklet[rows], return_inverse=True)
        if not booklet.any():
            continue
        weights = study.weights[rows]
        centred = theta[rows] - np.average(theta[rows], weights=weights)
        variance = np.average(centred**2, weights=weights) + 1e-12
        totals, sums = np.bincount(booklet, weights), np.bincount(booklet, weights * centred)
        squares = np.bincount(booklet, weights**2)
        by_booklet[present] += sums**2 / squares / variance
        df += len(totals) - 1
        between += (sums**2 / totals).sum() - variance * (squares / totals).sum()
        within += variance * weights.sum()
    significant = df and chdtrc(df, by_booklet.sum()) < _BOOKLET_ALPHA
    if not significant or between < _BOOKLET_SPREAD**2 * within:
        return []
    message = (
        "The calibration assumes that all booklets went to equivalent samples, but they differ "
        f"clearly in ability: their means have {np.sqrt(between / within):.2f} times the SD of "
        f"persons, and booklet {study.booklet_ids[by_booklet.argmax()]!r} stands out most. Set "
        "'group' to the column that tells the samples apart, or to 'booklet'."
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
