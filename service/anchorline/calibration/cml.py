"""Calibration by conditional maximum likelihood."""

import numpy as np
import polars as pl

from anchorline.calibration import rasch_family
from anchorline.calibration.design import ScaleStudy
from anchorline.calibration.em import review_rule
from anchorline.calibration.estimate import Estimate, Moments
from anchorline.calibration.link import booklet_findings
from anchorline.calibration.options import CalibrationOptions, Priors
from anchorline.calibration.study import Study
from anchorline.errors import Invalid
from anchorline.irt.ability import estimate_abilities
from anchorline.irt.arrays import Codes, Progress, stage
from anchorline.irt.cml.fit import ConditionalFit, fit_cml
from anchorline.irt.em.fit import fit_population, posterior_moments, standardised
from anchorline.irt.em.posteriors import Pulse
from anchorline.irt.em.review import Review
from anchorline.irt.em.state import Fit
from anchorline.irt.raw_scores import informative
from anchorline.schema import Finding


def check(study: Study) -> None:
    rasch_family.check_models(study)
    rasch_family.refuse_sampling_options(study.options)
    if isinstance(study.options.priors, Priors):
        raise rasch_family.unused_option(study.options, "priors", "it uses no priors")
    if any(dataset.adaptive for dataset in study.datasets):
        raise Invalid(
            "method_unsuited",
            "Method 'cml' is biased on adaptive data, where earlier responses chose the items "
            "that a person got. Use 'em' or 'mcmc'.",
        )


def estimate(
    study: ScaleStudy, options: CalibrationOptions, reviewed: Review, progress: Progress
) -> Estimate:
    start = reviewed.assessment.fit
    codes, models = rasch_family.codes_by_item(study, start), start.items.item_models()
    fixed = start.specification.fixed
    if not informative(codes, models).any():
        raise Invalid(
            "no_informative_persons",
            f"On scale {study.scale.id!r} everyone has a zero or perfect score, or took a single "
            "item, so the conditional likelihood says nothing about the items.",
        )
    found = fit_cml(
        codes, models, fixed, study.weights, options.max_iterations, stage(progress, 0, 0.8)
    )

    def pulse() -> None:
        progress(0.8)

    fit = standardised(fit_population(start, found.items, pulse))
    origin = 0.0 if fixed.any() else _variance_of_mean(study, fit, pulse)
    findings = rasch_family.unbounded_findings(study, fit, found.unbounded)
    if reviewed.changes or reviewed.assessment.misfits(review_rule(study, options))[0].any():
        # Unlike the thresholds, the review of anchors assumes that booklets are equivalent.
        findings += booklet_findings(study, posterior_moments(fit, pulse)[:, 0])
    # The EM fits count too: one gives the population, the other reviews the anchors.
    converged = found.converged and fit.converged and (start.converged or not fixed.any())
    return Estimate(
        fit=fit,
        errors=rasch_family.by_item(fit, 0.0, np.sqrt(found.errors**2 + origin)),
        converged=converged,
        iterations=found.iterations,
        log_likelihood=found.log_likelihood * len(codes) / study.weights.sum(),
        pooled=Moments(*fit.pooled_moments.tolist()),
        groups=[Moments(*moments) for moments in fit.population.moments.tolist()],
        findings=findings if converged else [_not_converged(study, found), *findings],
        abilities=_abilities(fit, codes),
    )


def _variance_of_mean(study: ScaleStudy, fit: Fit, pulse: Pulse) -> float:
    """Of the pooled mean given the items, which every threshold inherits when that is its origin.

    The raw scores tell it, and they are independent of the conditional estimates.
    """
    variance = fit.population.moments[study.group, 1] ** 2
    reliability = np.maximum(1 - posterior_moments(fit, pulse)[:, 1] ** 2 / variance, 1e-4)
    information = np.bincount(study.group, study.weights * reliability / variance)
    return float(((fit.sample.persons / len(study.group)) ** 2 / information).sum())


def _abilities(fit: Fit, codes: Codes) -> pl.DataFrame:
    """`theta` is the WLE; `ml` is null for a zero or perfect score."""
    models = fit.items.item_models()
    wle, ml = estimate_abilities(models, codes, "wle"), estimate_abilities(models, codes, "ml")
    columns = {"theta": wle.theta, "theta_se": wle.se, "ml": ml.theta, "ml_se": ml.se}
    return pl.DataFrame(columns, nan_to_null=True)


def _not_converged(study: ScaleStudy, found: ConditionalFit) -> Finding:
    items = [] if found.converged else [study.items[found.moving].id]
    message = (
        f"The fit stopped after {found.iterations} iterations, while item {items[0]!r} had not "
        "settled. Unless 'max_iterations' stopped it, the responses give no finite conditional "
        "estimate: use 'em', or exclude the item."
        if items
        else "The thresholds settled, but the population or the review of anchors had not. "
        "Raise 'max_iterations'."
    )
    return Finding(
        code="not_converged",
        message=message,
        blocks_publishing=True,
        scale=study.scale.id,
        items=items,
    )
