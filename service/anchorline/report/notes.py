"""What deserves a look in a report, though it raises no finding in the calibration."""

from collections.abc import Iterator

from anchorline.calibration.result import CalibrationResult
from anchorline.errors import quoted
from anchorline.evidence.gather import Evidence
from anchorline.evidence.raters import Agreement, RaterAgreement
from anchorline.report.rendering import counted, percent
from anchorline.schema import Finding

LOW_KAPPA = 0.6
LOW_AGREEMENT = 0.9  # Kappa is low even for good raters where nearly all scores are the same.
FEWEST_PAIRS = 20
MANY_BLANKS = 0.1


def report_notes(
    result: CalibrationResult, evidence: Evidence, raters: RaterAgreement | None
) -> list[Finding]:
    return [
        *_slight_position_effect(result, evidence),
        *_many_blanks(result, evidence),
        *(_rater_notes(raters) if raters else ()),
        *_levels_out_of_reach(evidence),
    ]


def blank_shares(evidence: Evidence) -> tuple[float, float]:
    """The shares of all presented items that were omitted, and that were not reached."""
    items = evidence.items.values()
    presented = sum(item.presented for item in items) or 1
    return (
        sum(item.presented * (item.omitted or 0) for item in items) / presented,
        sum(item.presented * (item.not_reached or 0) for item in items) / presented,
    )


def _slight_position_effect(result: CalibrationResult, evidence: Evidence) -> Iterator[Finding]:
    size = result.options.position_effect.size
    gaps = (abs(e.test.gap) for e in evidence.position if e.test and e.significant)
    if size / 2 < (gap := max(gaps, default=0)) <= size:
        message = (
            f"The proportion correct differs by {gap:.3f} between positions. That is significant, "
            f"but within the {size:g} that would block publishing."
        )
        yield Finding(code="slight_position_effect", message=message)


def _many_blanks(result: CalibrationResult, evidence: Evidence) -> Iterator[Finding]:
    omitted, not_reached = blank_shares(evidence)
    if result.options.blanks == "wrong" and omitted > MANY_BLANKS:
        message = (
            f"{percent(omitted)} of the answers are missing, and the rule 'wrong' counts them as "
            "wrong. If time ran out, that inflates the slopes and difficulties of late items."
        )
        yield Finding(code="many_blanks", message=message)
    if not_reached > MANY_BLANKS:
        message = (
            f"{percent(not_reached)} of the items presented were not reached. Leaving them out "
            "assumes that speed says nothing about ability."
        )
        yield Finding(code="many_blanks", message=message)


def disagrees(found: Agreement) -> bool:
    kappa = found.quadratic_kappa
    low = kappa is not None and kappa < LOW_KAPPA and found.agreement < LOW_AGREEMENT
    return low and found.pairs >= FEWEST_PAIRS


def _rater_notes(found: RaterAgreement) -> Iterator[Finding]:
    for flag in ("harsh", "lenient"):
        if names := [name for name, rater in found.raters.items() if rater.flag == flag]:
            message = f"Raters who are {flag} beside the others: {quoted(names)}."
            yield Finding(code="rater_severity", message=message)
    # The overall kappa is no guide: items of unequal difficulty raise it.
    for noun, parts in (("item", found.items), ("rater", found.raters)):
        if names := [name for name, part in parts.items() if disagrees(part)]:
            message = (
                f"Agreement is low (quadratic kappa under {LOW_KAPPA}) for "
                f"{counted(len(names), noun)}: {quoted(names)}."
            )
            yield Finding(code="low_agreement", message=message)


def _levels_out_of_reach(evidence: Evidence) -> Iterator[Finding]:
    for name, scale in evidence.scales.items():
        if short := [each for each in scale.attainable if each.unreachable_levels]:
            levels = dict.fromkeys(level for each in short for level in each.unreachable_levels)
            booklets = [each.booklet for each in short if each.booklet]
            where = f"{counted(len(booklets), 'booklet')}: {quoted(booklets)}"
            message = (
                f"Level {quoted(levels)} is out of reach, whatever the answers, in "
                f"{where if booklets else 'this test'}."
            )
            yield Finding(code="level_out_of_reach", message=message, scale=name)
