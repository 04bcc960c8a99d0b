"""Each item's entry in the result."""

from typing import Any

import numpy as np

from anchorline.bank.items import MAX_LOCATION, MAX_SLOPE, Item, parameter_values
from anchorline.calibration.design import REASONS, ScaleStudy
from anchorline.calibration.estimate import Estimate
from anchorline.calibration.result import (
    ChiSquare,
    Curve,
    Drift,
    GroupFit,
    GroupParameters,
    Interval,
    ItemResult,
    Values,
)
from anchorline.irt.arrays import Floats, members
from anchorline.irt.em.curves import ItemCurve, item_curves
from anchorline.irt.em.deviations import deviations
from anchorline.irt.em.expectation import observed_counts
from anchorline.irt.em.posteriors import Pulse
from anchorline.irt.em.review import Misfit, Review, Rule
from anchorline.irt.item import EQUAL_SLOPE_MODELS, ItemModel

# An estimated item is too poorly measured to score with below these numbers of persons…
LEAST_PERSONS = {"rasch": 20, "pcm": 20, "rsm": 20, "2pl": 100, "gpcm": 100, "grm": 100, "3pl": 200}
# …or above these standard errors, in logits.
_MOST_THRESHOLD_ERROR = 1.25
_MOST_SLOPE_ERROR = 0.75  # Per population SD; for a steep item, half the slope.
# A slope has run away above this many logits per population SD, and times the median slope.
_STEEPEST, _STEEPEST_RATIO = 8.0, 3.0
_FALLING = -2.0  # The z statistic of scores that fall with ability.


def drift_of(misfit: Misfit) -> Drift:
    test = ChiSquare(statistic=misfit.statistic, df=misfit.df, p=misfit.p)
    return Drift(rmsd=misfit.rmsd, md=misfit.md, displacement=misfit.displacement, test=test)


class ItemResults:
    def __init__(
        self, study: ScaleStudy, reviewed: Review, rule: Rule, estimate: Estimate, pulse: Pulse
    ) -> None:
        fit, assessment = estimate.fit, reviewed.assessment
        self.study, self.rule, self.estimate, self.assessment = study, rule, estimate, assessment
        self.models = fit.items.item_models()
        self.median_slope = float(np.median(np.abs(fit.items.slopes)))
        self.fixed, self.item_of = fit.specification.fixed, fit.sample.item_of
        self.overall, self.by_group = assessment.overall, assessment.by_group
        if fit is not assessment.fit:
            counts, mass = observed_counts(fit.sample, fit.items, fit.population, pulse)
            self.overall, self.by_group = deviations(fit, counts, mass)
        self.curves = item_curves(fit, pulse)
        self.drifting, self.differing = assessment.misfits(rule)
        self.released = {
            c.misfit.column: c.misfit for c in reviewed.changes if c.misfit.group is None
        }
        self.group_takers = (
            [(study.codes[rows] >= 0).sum(axis=0) for _, rows in members(study.group)]
            if study.group_names
            else []
        )

    def by_id(self) -> dict[str, ItemResult]:
        """Every item of the scale, in the bank's order."""
        results = {item.id: self._calibrated(j, item) for j, item in enumerate(self.study.items)}
        for name, flag in self.study.left_out.items():
            n = self.study.takers[name]
            results[name] = ItemResult(status="excluded", reason=REASONS[flag], n=n, flags=[flag])
        return {name: results[name] for name in self.study.takers}

    def _calibrated(self, j: int, item: Item) -> ItemResult:
        known = item.model_dump(include=set(item.given))
        fields: dict[str, Any]
        if self.fixed[j]:
            fields = known | {"status": "anchor", "drift": drift_of(self.assessment.misfit(j))}
        else:
            fields = self._estimated(j, item) | {
                "status": "released" if self.study.anchors[j] else "estimated",
                "previous": Values(**known) if known else None,
                "drift": drift_of(self.released[j]) if j in self.released else None,
                "interval": self._interval(j, item),
            }
        curve = self.curves[j]
        test = ChiSquare(statistic=curve.statistic, df=curve.df, p=curve.p) if curve.df else None
        return ItemResult(
            **fields,
            n=self.study.takers[item.id],
            rmsd=self.overall.rmsd[j],
            md=self.overall.md[j],
            infit=self.overall.infit[j],
            outfit=self.overall.outfit[j],
            chi_square=test,
            curve=_curve(curve),
            group_fit=self._group_fit(j),
            groups=self._group_parameters(j, item),
            unused_categories=self._unused_categories(j, item) or None,
            flags=self._flags(j, item),
        )

    def _values(self, item: Item, row: Floats) -> Values:
        """From (slope, thresholds…, guess)."""
        slope, *rest = row.tolist()
        steps = item.max_score
        model = ItemModel(item.model, steps, slope, tuple(rest[:steps]), *rest[steps:])
        return Values.model_validate(parameter_values(model, self.study.scale.D))

    def _estimated(self, version: int, item: Item) -> dict[str, Any]:
        values = parameter_values(self.models[version], self.study.scale.D)
        return {**values, "se": self._values(item, self.estimate.errors[version])}

    def _interval(self, j: int, item: Item) -> Interval | None:
        if self.estimate.intervals is None:
            return None
        lower, upper = self.estimate.intervals[j]
        return Interval(lower=self._values(item, lower), upper=self._values(item, upper))

    def _group_fit(self, j: int) -> dict[str, GroupFit] | None:
        return {
            name: GroupFit(n=n, rmsd=self.by_group.rmsd[g, j], md=self.by_group.md[g, j])
            for g, name in enumerate(self.study.group_names)
            if (n := int(self.group_takers[g][j]))
        } or None

    def _group_parameters(self, j: int, item: Item) -> dict[str, GroupParameters] | None:
        groups = {}
        for g, name in enumerate(self.study.group_names):
            version = self.item_of[g, j]
            if version != j and self.fixed[version]:
                groups[name] = GroupParameters(**item.parameters_for(name).model_dump())
            elif version != j:
                flags = self._quality(version, item, int(self.group_takers[g][j]))
                groups[name] = GroupParameters(**self._estimated(version, item), flags=flags)
        return groups or None

    def _unused_categories(self, j: int, item: Item) -> list[int]:
        counts = self.estimate.fit.sample.counts[:, j, : item.max_score + 1].sum(axis=0)
        return np.flatnonzero(counts == 0).tolist()

    def _flags(self, j: int, item: Item) -> list[str]:
        curve = self.curves[j]
        misfits = curve.df and curve.p < self.rule.alpha
        raised = {
            "unused_category": self._unused_categories(j, item),
            "misfit": misfits and self.overall.takers_rmsd[j] > self.rule.rmsd,
            "drift": self.drifting[j],
            "group_misfit": self.differing[:, j].any(),
        }
        quality = [] if self.fixed[j] else self._quality(j, item, self.study.takers[item.id])
        if not quality and abs(self.models[j].slope) < 2 * self.estimate.errors[j][0]:
            quality = ["no_discrimination"]
        return quality + [flag for flag, present in raised.items() if present]

    def _quality(self, version: int, item: Item, persons: int) -> list[str]:
        """The flags that keep new parameters from being published."""
        model, errors = self.models[version], self.estimate.errors[version]
        assert model.thresholds
        sd, slope = self.estimate.pooled.sd, abs(model.slope)
        poor = (
            persons < LEAST_PERSONS[item.model]
            or errors[1 : item.max_score + 1].max() * slope > _MOST_THRESHOLD_ERROR
            or errors[0] > max(_MOST_SLOPE_ERROR / sd, slope / 2)
            or slope > max(_STEEPEST / sd, _STEEPEST_RATIO * self.median_slope)
            or slope > MAX_SLOPE * self.study.scale.D
            or max(map(abs, model.thresholds)) > MAX_LOCATION
        )
        negative = model.slope < 0
        if item.model in EQUAL_SLOPE_MODELS and version < len(self.curves):
            negative = self.curves[version].trend < _FALLING  # Its own slope cannot show it.
        return ["negative_slope"] * negative + ["poorly_measured"] * bool(poor)


def _curve(curve: ItemCurve) -> Curve:
    return Curve(
        theta=curve.theta.round(4).tolist(),
        observed=curve.observed.round(4).tolist(),
        expected=curve.expected.round(4).tolist(),
        persons=curve.persons.round(1).tolist(),
    )
