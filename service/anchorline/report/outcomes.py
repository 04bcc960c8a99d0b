"""The report's opening table: each question about a calibration, why it matters, and the answer."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from anchorline.calibration.publishing import Proposal
from anchorline.calibration.result import CalibrationResult, ScaleResult
from anchorline.evidence.dependence import Dependence
from anchorline.evidence.dimensions import Dimensionality
from anchorline.evidence.gather import Evidence
from anchorline.evidence.raters import RaterAgreement
from anchorline.report.notes import blank_shares
from anchorline.report.rendering import counted, number, p_value, percent
from anchorline.schema import Finding

State = Literal["fine", "look", "blocks", "unchecked"]


@dataclass(frozen=True)
class Outcome:
    issue: str
    need: str
    lines: list[str]
    state: State


def outcomes(
    result: CalibrationResult,
    evidence: Evidence,
    proposal: Proposal,
    notes: list[Finding],
    raters: RaterAgreement | None,
) -> Iterator[Outcome]:
    def state(*codes: str, checked: bool = True) -> State:
        if any(finding.code in codes for finding in proposal.obstacles):
            return "blocks"
        if any(finding.code in codes for finding in [*result.findings, *notes]):
            return "look"
        return "fine" if checked else "unchecked"

    def by_scale(lines: list[str]) -> list[str]:
        named = zip(result.scales, lines, strict=True)
        return [f"{name}: {line}" for name, line in named] if len(lines) > 1 else lines

    scales = list(result.scales.values())
    checks = [evidence.scales[name] for name in result.scales]
    flags = {flag for scale in scales for item in scale.items.values() for flag in item.flags}
    yield Outcome(
        "Estimation",
        "Estimates that have not settled can be anywhere.",
        by_scale([_estimation(scale) for scale in scales]),
        state("not_converged", "rough_posterior", "sigma_at_bound"),
    )
    yield Outcome(
        "Linking",
        "Scores stay comparable only if the anchors work as they did before.",
        by_scale([_link(scale) for scale in scales]),
        state(
            *("weak_link", "anchors_released", "unanchored", "booklets_not_equivalent"),
            *("disconnected", "group_parameters"),
            checked=any(scale.link for scale in scales),
        ),
    )
    yield Outcome(
        "Items",
        "An item that misfits, or is poorly measured, distorts the scores of those who take it.",
        by_scale([_items(scale) for scale in scales]),
        state(*flags, "doubtful_key", "unbounded_threshold"),
    )
    yield Outcome(
        "Local dependence",
        "Items that depend on each other overstate precision.",
        by_scale([_dependence(check.dependence) for check in checks]),
        state("local_dependence", checked=any(check.dependence for check in checks)),
    )
    yield Outcome(
        "One dimension",
        "A single score must stand for a single ability.",
        by_scale([_dimensions(check.dimensionality) for check in checks]),
        state("second_dimension", checked=any(check.dimensionality for check in checks)),
    )
    yield Outcome(
        "Block position",
        "The model takes an item to be equally hard early and late in a booklet.",
        _position(evidence, result.options.max_position),
        state(
            "position_effect",
            "slight_position_effect",
            checked=any(effect.test for effect in evidence.position),
        ),
    )
    yield Outcome(
        "Missing answers",
        "Counting unreached items as wrong would bias the parameters.",
        [_missing(evidence, result.options.blanks)],
        state("many_blanks", "blank_in_booklet"),
    )
    yield Outcome(
        "Scoring reliability",
        "Differences between raters pass into the item parameters.",
        [_raters(raters)],
        state("rater_severity", "low_agreement", checked=raters is not None),
    )


def _estimation(scale: ScaleResult) -> str:
    how = f"{'Converged' if scale.converged else 'Did not converge'}"
    if found := scale.diagnostics:
        how += f" (R-hat up to {found.max_rhat:.3f}, {found.min_ess:,.0f} effective draws or more)"
    else:
        how += f" in {counted(scale.iterations, 'iteration')}"
    return f"{how}; reliability {number(scale.reliability)}."


def anchors_split(scale: ScaleResult) -> int:
    """How many retained anchors got parameters for single groups, which they then do not link."""
    split = {release.item for release in scale.releases if release.group is not None}
    return sum(scale.items[name].status == "anchor" for name in split)


def _link(scale: ScaleResult) -> str:
    if (link := scale.link) is None:
        return "No anchors: this calibration sets its own metric."
    split = f", {count:,} of them not in every group" if (count := anchors_split(scale)) else ""
    error = "" if link.error is None else f"; linking error {number(link.error)} points"
    weak = " The link is weak." if link.weak else ""
    return f"{link.retained:,} of {counted(link.total, 'anchor')} retained{split}{error}.{weak}"


def _items(scale: ScaleResult) -> str:
    kept = [item for item in scale.items.values() if item.status != "excluded"]
    rmsd = [item.rmsd for item in kept if item.rmsd is not None]
    fit = f"; mean RMSD {sum(rmsd) / len(rmsd):.3f}" if rmsd else ""
    flagged, excluded = sum(bool(item.flags) for item in kept), len(scale.items) - len(kept)
    return f"{counted(len(scale.items), 'item')}, {flagged:,} flagged, {excluded:,} excluded{fit}."


def _dependence(found: Dependence | None) -> str:
    if found is None:
        return "Too few persons share any pair of items."
    if found.runaway:
        return f"The slopes of {counted(len(found.runaway), 'item')} have run away."
    return f"{found.pairs_flagged:,} of {counted(found.pairs_tested, 'pair')} flagged."


def _dimensions(found: Dimensionality | None) -> str:
    if found is None:
        return "Too few items share enough persons."
    if found.correlation is None:
        return "No sign of a second."
    items = counted(len(found.items), "item")
    return f"The ability behind {items} correlates {found.correlation:.2f} with the rest."


def _position(evidence: Evidence, max_position: int | None) -> list[str]:
    tests = [
        f"{effect.blocks.capitalize()} blocks: gap {number(test.gap, 3)}, "
        f"{'significant' if effect.significant else 'not significant'} "
        f"(F {test.F:.2f}, p {p_value(test.p)})."
        for effect in evidence.position
        if (test := effect.test)
    ]
    untested = (
        "The design cannot tell a block's position from its difficulty."
        if evidence.position
        else "No booklet gives several blocks in a known order."
    )
    early = [f"Only blocks up to position {max_position} were used."] if max_position else []
    return early + (tests or [untested])


def _missing(evidence: Evidence, rule: str | None) -> str:
    omitted, not_reached = map(percent, blank_shares(evidence))
    shares = f"{omitted} omitted and counted as wrong; {not_reached} not reached and left out."
    plain_blank = {"wrong": " Blanks count as omitted.", "ignore": " Blanks count as not given."}
    return shares + plain_blank.get(rule or "", "")


def _raters(raters: RaterAgreement | None) -> str:
    if raters is None:
        return "No rescored responses are attached."
    overall, flagged = raters.overall, sum(bool(rater.flag) for rater in raters.raters.values())
    return (
        f"{percent(overall.agreement)} agreement, kappa {number(overall.kappa)}; "
        f"{flagged:,} of {counted(len(raters.raters), 'rater')} harsh or lenient."
    )
