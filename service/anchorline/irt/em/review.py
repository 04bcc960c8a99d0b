"""Anchor review: releases anchors that misfit, and splits items that misfit in one group."""

from dataclasses import dataclass, replace

import numpy as np

from anchorline.irt.arrays import Flags, Floats
from anchorline.irt.em.deviations import Deviations, deviations
from anchorline.irt.em.drift import ScoreTests, anchor_tests, group_tests
from anchorline.irt.em.expectation import observed_counts
from anchorline.irt.em.fit import refit, standardised
from anchorline.irt.em.information import observed_information
from anchorline.irt.em.posteriors import Pulse
from anchorline.irt.em.start import on_rating_scales
from anchorline.irt.em.state import Fit
from anchorline.irt.em.uncertainty import Uncertainty
from anchorline.irt.item_set import ItemSet


@dataclass(frozen=True)
class Rule:
    """An item misfits if its RMSD or its displacement is large, and its score test significant."""

    rmsd: float = 0.08
    displacement: float = 0.15
    alpha: float = 0.001
    max_share: float = 1 / 3
    max_releases: int = 0
    split: bool = False


@dataclass(frozen=True)
class Misfit:
    """The evidence on one column's parameters, in one group or (None) in all."""

    column: int
    group: int | None
    rmsd: float
    md: float
    displacement: float
    statistic: float
    df: int
    p: float


@dataclass(frozen=True)
class Change:
    misfit: Misfit
    shift: float
    """How far the pooled mean then moved. Splits that were made together share it equally."""


@dataclass(frozen=True, eq=False)
class Assessment:
    """A fit with its standard errors, item fit and tests."""

    fit: Fit
    uncertainty: Uncertainty
    overall: Deviations
    by_group: Deviations
    anchor_tests: ScoreTests
    mean_moves: Floats
    """By item: how far the pooled mean would move if that anchor were freed."""
    group_tests: ScoreTests

    @classmethod
    def of(cls, fit: Fit, pulse: Pulse, information: Floats | None = None) -> Assessment:
        """`information` may be that of a nearby fit of the same items, to save computing it."""
        fit = standardised(fit)
        if information is None:
            information = observed_information(fit, pulse)
        uncertainty = Uncertainty.of(fit, information)
        counts, mass = observed_counts(fit.sample, fit.items, fit.population, pulse)
        overall, by_group = deviations(fit, counts, mass)
        tests, moves = anchor_tests(uncertainty, counts)
        return cls(fit, uncertainty, overall, by_group, tests, moves, group_tests(fit, counts))

    def misfit(self, column: int, group: int | None = None) -> Misfit:
        sizes, tests = self.overall, self.anchor_tests
        if group is not None:
            sizes, tests = self.by_group, self.group_tests
        at = (column,) if group is None else (group, column)
        return Misfit(
            column,
            group,
            rmsd=float(sizes.takers_rmsd[at]),
            md=float(sizes.takers_md[at]),
            displacement=float(tests.displacement[at]),
            statistic=float(tests.statistic[at]),
            df=int(tests.df[at]),
            p=float(tests.p[at]),
        )

    def misfits(self, rule: Rule) -> tuple[Flags, Flags]:
        """The anchors that misfit throughout; and by group, the other columns that misfit there."""
        sample = self.fit.sample
        groups, columns = sample.item_of.shape

        def large(sizes: Deviations, tests: ScoreTests) -> Flags:
            moved = np.abs(tests.displacement[..., :columns]) > rule.displacement
            return moved | (sizes.takers_rmsd > rule.rmsd)

        sharing = (sample.item_of < columns) & sample.counts.any(axis=2)
        large_here = large(self.by_group, self.group_tests) & sharing
        local = large_here & (self.group_tests.p[:, :columns] < rule.alpha / groups)
        anchors = large(self.overall, self.anchor_tests) & (
            self.anchor_tests.p[:columns] < rule.alpha
        )
        if rule.split:
            anchors &= ~local.any(axis=0) | (2 * large_here.sum(axis=0) > sharing.sum(axis=0))
        return anchors, local & ~anchors


@dataclass(frozen=True, eq=False)
class Review:
    assessment: Assessment
    changes: tuple[Change, ...]


def review(fit: Fit, rule: Rule, pulse: Pulse) -> Review:
    """Mend the worst misfit and refit, until none is left or the rule's limits are reached."""
    assessment, fresh = Assessment.of(fit, pulse), True
    changes: list[Change] = []
    while True:
        misfits = _next_misfits(assessment, rule, changes) if fit.converged else []
        if not misfits and fresh:
            return Review(assessment, tuple(changes))
        if not fresh and not (misfits and assessment.uncertainty.definite):
            assessment, fresh = Assessment.of(fit, pulse), True
            continue
        before = assessment.fit.pooled_moments[0]
        splits = misfits[0].group is not None
        fit = refit(_split(fit, misfits) if splits else _release(fit, misfits[0].column), pulse)
        fresh = splits or not fit.converged
        assessment = Assessment.of(
            fit, pulse, None if fresh else assessment.uncertainty.information
        )
        shift = float(assessment.fit.pooled_moments[0] - before) / len(misfits)
        changes += [Change(misfit, shift) for misfit in misfits]


def _next_misfits(assessment: Assessment, rule: Rule, changes: list[Change]) -> list[Misfit]:
    """The worst anchor; failing that, the worst few items of each group."""
    anchors, local = assessment.misfits(rule)
    released = sum(change.misfit.group is None for change in changes)
    if anchors.any() and released < rule.max_releases:
        statistics = assessment.anchor_tests.statistic[: len(anchors)]
        return [assessment.misfit(int(np.argmax(statistics * anchors)))]
    if not rule.split:
        return []
    room, fixed = _room_for_splits(assessment.fit, rule), assessment.fit.specification.fixed
    local &= (room[:, :1] >= 1) & ((room[:, 1:] >= 1) | ~fixed[: len(anchors)])
    statistics = assessment.group_tests.statistic[:, : len(anchors)] * local
    # Where the test cannot tell two groups apart, the one further from the curve is split off.
    distance = assessment.by_group.takers_rmsd * local
    chosen: dict[int, Misfit] = {}
    statistics *= distance == distance.max(axis=0)
    statistics *= statistics >= statistics.max(axis=1, keepdims=True) / 2
    for group, column in sorted(np.argwhere(statistics).tolist(), key=lambda at: -statistics[*at]):
        kinds = [0, 1] if fixed[column] else [0]
        if column not in chosen and room[group, kinds].min() >= 1:
            chosen[column] = assessment.misfit(column, group)
            room[group, kinds] -= 1
    return list(chosen.values())


def _room_for_splits(fit: Fit, rule: Rule) -> Floats:
    """Groups × (items, anchors): how many more of each a group may stop sharing."""
    columns = fit.sample.item_of.shape[1]
    took, own = fit.sample.counts.any(axis=2), fit.sample.item_of >= columns
    kinds = np.array([np.ones(columns), fit.specification.fixed[:columns]]).T
    return np.floor(rule.max_share * (took @ kinds) + 1e-9) - own @ kinds


def _release(fit: Fit, column: int) -> Fit:
    fixed = fit.specification.fixed.copy()
    fixed[column] = False
    return _with_items(fit, fit.items, fixed)


def _split(fit: Fit, misfits: list[Misfit]) -> Fit:
    models, item_of = fit.items.item_models(), fit.sample.item_of.copy()
    for misfit in misfits:
        item_of[misfit.group, misfit.column] = len(models)
        models.append(models[misfit.column])
    fixed = np.pad(fit.specification.fixed, (0, len(misfits)))
    return _with_items(
        replace(fit, sample=fit.sample.with_items(item_of)), ItemSet.of(models), fixed
    )


def _with_items(fit: Fit, items: ItemSet, fixed: Flags) -> Fit:
    items = ItemSet.of(on_rating_scales(items.item_models(), fixed))
    return replace(fit, items=items, specification=replace(fit.specification, fixed=fixed))
