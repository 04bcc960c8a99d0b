"""Calibration by EM, with the review of anchors that every method starts from."""

import numpy as np

from anchorline.calibration.design import ScaleStudy
from anchorline.calibration.estimate import Estimate, Moments
from anchorline.calibration.options import CalibrationOptions, NormalPrior
from anchorline.calibration.rasch_family import refuse_sampling_options
from anchorline.calibration.study import Study
from anchorline.irt.arrays import Flags, Indices, Progress
from anchorline.irt.em.fit import fit_em
from anchorline.irt.em.priors import ItemPriors
from anchorline.irt.em.review import Review, Rule, review
from anchorline.irt.em.sample import Sample
from anchorline.irt.em.specification import PopulationModel, Specification
from anchorline.irt.em.state import Fit
from anchorline.irt.item import ItemModel
from anchorline.irt.item_set import ItemSet
from anchorline.schema import Finding

_PROGRESS_PASSES = 30  # Passes over the data at which a fit is shown as half done.
_LOGITS_PER_UNIT = (0.7, 2.5)  # The span of usual slopes, per SD of a population.


def check(study: Study) -> None:
    """EM suits every model and design."""
    refuse_sampling_options(study.options)


def fit_and_review(study: ScaleStudy, options: CalibrationOptions, progress: Progress) -> Review:
    scale = study.scale
    models = [item.item_model(scale.D) for item in study.items]
    sample = Sample.of(study.codes, ItemSet.of(models, known=False), study.weights, study.group)
    fixed = held_anchors(study, options)
    item_of, versions = _group_versions(study, fixed)
    centre, unit = metric(study, options)
    specification = Specification(
        fixed=np.pad(fixed, (0, len(versions)), constant_values=True),
        population=population_model(study, options),
        centre=centre,
        unit=unit,
        priors=_priors(study, options),
        max_iterations=options.max_iterations,
    )
    passes = 0.0

    def pulse() -> None:
        nonlocal passes
        passes += 1 / len(sample.parts)
        progress(passes / (passes + _PROGRESS_PASSES))

    fit = fit_em(
        sample.with_items(item_of), ItemSet.of(models + versions, known=False), specification, pulse
    )
    return review(fit, review_rule(study, options), pulse)


def held_anchors(study: ScaleStudy, options: CalibrationOptions) -> Flags:
    """The anchors that are not released on request."""
    requested = options.release if isinstance(options.release, list) else []
    return study.anchors & np.array([item.id not in requested for item in study.items])


def metric(study: ScaleStudy, options: CalibrationOptions) -> tuple[float, float]:
    """Roughly the centre and the unit of θ in the fit, on which priors and sizes are laid out.

    The scale's prior gives them only as far as the anchors agree: it may have been made wide on
    purpose, or left at its default on a scale that is scored without it.
    """
    prior, fixed = study.scale.prior, np.flatnonzero(held_anchors(study, options))
    if options.population == "fixed":
        return prior.mean, prior.sd
    if not len(fixed):
        return 0.0, 1.0
    anchors = [study.items[j].item_model(study.scale.D) for j in fixed]
    slope = np.median([abs(item.slope) for item in anchors])
    location = np.median([step for item in anchors for step in item.thresholds or ()])
    unit = np.clip(prior.sd, _LOGITS_PER_UNIT[0] / slope, _LOGITS_PER_UNIT[1] / slope)
    return prior.mean if abs(prior.mean - location) < 2 * unit else float(location), float(unit)


def population_model(study: ScaleStudy, options: CalibrationOptions) -> PopulationModel:
    anchored_em = options.method == "em" and study.anchors.any()
    return options.population or ("histogram" if anchored_em else "normal")


def review_rule(study: ScaleStudy, options: CalibrationOptions) -> Rule:
    rule, anchors = options.review, int(study.anchors.sum())
    # Two anchors that disagree cannot say which of them moved.
    most = min(int(rule.max_released_share * anchors + 1e-9), anchors - 2)
    auto = options.release == "auto"
    return Rule(
        rmsd=rule.rmsd,
        displacement=rule.displacement * metric(study, options)[1],
        alpha=rule.alpha,
        max_share=rule.max_released_share,
        max_releases=most if auto else 0,
        split=auto and rule.split_groups and options.method == "em",
    )


def _group_versions(study: ScaleStudy, fixed: Flags) -> tuple[Indices, list[ItemModel]]:
    """Anchors keep the parameters that the bank gives them for a group, as further items."""
    item_of = np.tile(np.arange(len(study.items)), (len(study.group_names) or 1, 1))
    versions: list[ItemModel] = []
    for j in np.flatnonzero(fixed):
        for g, name in enumerate(study.group_names):
            if study.items[j].parameters_for(name) is not study.items[j]:
                item_of[g, j] = len(study.items) + len(versions)
                versions.append(study.items[j].item_model(study.scale.D, name))
    return item_of, versions


def _priors(study: ScaleStudy, options: CalibrationOptions) -> ItemPriors | None:
    if options.priors == "none":
        return None
    if options.priors == "weak":
        return ItemPriors.weak(*metric(study, options))

    def normal(prior: NormalPrior | None, factor: float) -> tuple[float, float] | None:
        return (prior.mean * factor, prior.sd * factor) if prior else None

    guess = options.priors.c
    return ItemPriors(
        slope=normal(options.priors.a, study.scale.D),
        threshold=normal(options.priors.b, 1.0),
        guess=(guess.alpha, guess.beta) if guess else None,
    )


def estimate(
    study: ScaleStudy, options: CalibrationOptions, reviewed: Review, progress: Progress
) -> Estimate:
    fit, uncertainty = reviewed.assessment.fit, reviewed.assessment.uncertainty
    persons = fit.sample.persons
    groups = [
        Moments(*moments, *uncertainty.moment_errors(alone).tolist())
        for moments, alone in zip(
            fit.population.moments.tolist(), np.eye(len(persons), dtype=np.intp), strict=True
        )
    ]
    return Estimate(
        fit=fit,
        errors=uncertainty.item_errors(),
        converged=fit.converged,
        iterations=fit.iterations,
        # Reported for weights that sum to the number of persons.
        log_likelihood=float(fit.log_likelihood @ (persons / fit.sample.totals)),
        pooled=Moments(*fit.pooled_moments.tolist(), *uncertainty.moment_errors(persons).tolist()),
        groups=groups,
        findings=[] if fit.converged else [_not_converged(study, fit)],
    )


def _not_converged(study: ScaleStudy, fit: Fit) -> Finding:
    columns = np.flatnonzero((fit.sample.item_of == fit.moving).any(axis=0))
    items = [study.items[j].id for j in columns]
    moving = f"item {items[0]!r} was" if items else "the population was"
    return Finding(
        code="not_converged",
        message=(
            f"The fit stopped after {fit.iterations} iterations, while {moving} still moving. "
            "Raise 'max_iterations', use priors, add anchors or persons, or exclude the item."
        ),
        blocks_publishing=True,
        scale=study.scale.id,
        items=items,
    )
