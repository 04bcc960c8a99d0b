"""Calibrates one scale and writes up its result."""

from dataclasses import asdict, dataclass

import numpy as np
import polars as pl

from anchorline.bank.blanks import NOT_ADMINISTERED
from anchorline.calibration import em
from anchorline.calibration.design import ScaleStudy
from anchorline.calibration.estimate import Estimate, Moments
from anchorline.calibration.item_findings import item_findings
from anchorline.calibration.item_results import ItemResults
from anchorline.calibration.link import (
    booklet_findings,
    describe_link,
    list_releases,
    split_findings,
)
from anchorline.calibration.methods import METHODS
from anchorline.calibration.result import Population, ScaleResult
from anchorline.calibration.study import Study
from anchorline.evidence.fitted import FittedScale
from anchorline.irt.arrays import Codes, Floats, Progress, chunks, stage
from anchorline.irt.em.fit import posterior_moments
from anchorline.schema import Finding


@dataclass(frozen=True, eq=False)
class ScaleRun:
    result: ScaleResult
    """Its `warnings` are filled in once all findings are known."""
    findings: list[Finding]
    fitted: FittedScale
    abilities: pl.DataFrame
    draws: pl.DataFrame | None


def run_scale(study: Study, part: ScaleStudy, progress: Progress) -> ScaleRun:
    options, scale = study.options, part.scale
    middle = 0.9 if options.method == "em" else 0.2
    review = em.fit_and_review(part, options, stage(progress, 0, middle))
    estimate = METHODS[options.method].estimate(part, options, review, stage(progress, middle, 0.9))

    def pulse() -> None:
        progress(0.9)

    fit = estimate.fit
    items = ItemResults(part, review, em.review_rule(part, options), estimate, pulse).by_id()
    theta, theta_se = posterior_moments(fit, pulse).T
    link, link_findings = describe_link(part, options, review)
    findings = [
        *estimate.findings,
        *link_findings,
        *split_findings(part, review),
        *_unanchored(study, part),
        # The conditional likelihood assumes nothing about who took which booklet.
        *([] if options.method == "cml" else booklet_findings(part, theta)),
        *item_findings(study.items_of(scale), items, part.sets),
    ]
    reliability = _reliability(theta, theta_se, part.weights)
    result = ScaleResult(
        converged=estimate.converged,
        iterations=estimate.iterations,
        log_likelihood=estimate.log_likelihood,
        population=_population(estimate.pooled, len(part.rows), estimate, fit.pooled_weights),
        population_model=em.population_model(part, options),
        groups={
            name: _population(
                estimate.groups[g], fit.sample.persons[g], estimate, fit.population.weights[g]
            )
            for g, name in enumerate(part.group_names)
        }
        or None,
        reliability=reliability,
        separation=np.sqrt(reliability / (1 - reliability)),
        link=link,
        releases=list_releases(part, options, review),
        design=list(part.sets),
        diagnostics=estimate.diagnostics,
        warnings=[],
        items=items,
    )
    columns = len(part.items)
    codes = part.codes
    if (own := fit.sample.item_of >= columns).any():  # The common parameters do not apply there.
        codes = np.where(own[part.group], np.int8(NOT_ADMINISTERED), codes)
    fitted = FittedScale(
        columns=part.columns,
        models=tuple(fit.items.item_models()[:columns]),
        anchors=part.anchors,
        rows=part.rows,
        codes=codes,
        theta=theta,
        theta_se=theta_se,
    )
    return ScaleRun(
        result, findings, fitted, _abilities(study, part, estimate, fitted), estimate.draws
    )


def _reliability(theta: Floats, theta_se: Floats, weights: Floats) -> float:
    """The share of the variance of θ that lies between persons' EAPs."""
    between = np.average((theta - np.average(theta, weights=weights)) ** 2, weights=weights)
    return float(between / (between + np.average(theta_se**2, weights=weights) + 1e-12))


def _population(moments: Moments, persons: int, estimate: Estimate, weights: Floats) -> Population:
    nodes = estimate.fit.population.nodes
    return Population(
        **asdict(moments), persons=int(persons), theta=nodes.tolist(), weights=weights.tolist()
    )


def _abilities(
    study: Study, part: ScaleStudy, estimate: Estimate, fitted: FittedScale
) -> pl.DataFrame:
    estimates = estimate.abilities
    if estimates is None:
        estimates = pl.DataFrame({"theta": fitted.theta, "theta_se": fitted.theta_se})
    mean_score = np.concatenate([_mean_scores(part.codes[r]) for r in chunks(*part.codes.shape)])
    persons = pl.DataFrame({"person": study.persons.gather(part.rows)})
    return persons.with_columns(scale=pl.lit(part.scale.id), mean_score=mean_score).hstack(
        estimates
    )


def _mean_scores(codes: Codes) -> Floats:
    given = codes >= 0
    means: Floats = (codes * given).sum(axis=1, dtype=np.int32) / given.sum(axis=1, dtype=np.int32)
    return means


def _unanchored(study: Study, part: ScaleStudy) -> list[Finding]:
    if part.anchors.any() or not any(item.calibrated for item in study.items_of(part.scale)):
        return []
    message = (
        "This fit has no anchors, so it is not on the existing scale. Publishing would replace "
        "all of the scale's parameters, and scores would no longer compare with earlier ones."
    )
    return [
        Finding(code="unanchored", message=message, blocks_publishing=True, scale=part.scale.id)
    ]
