"""The report of a calibration, as one self-contained HTML page."""

from anchorline.bank.document import Bank
from anchorline.calibration.publishing import propose
from anchorline.calibration.result import CalibrationResult
from anchorline.evidence.gather import Evidence
from anchorline.evidence.raters import RaterAgreement
from anchorline.report import plots
from anchorline.report.notes import disagrees, report_notes
from anchorline.report.outcomes import anchors_split, outcomes
from anchorline.report.rendering import render


def render_report(
    bank: Bank,
    result: CalibrationResult,
    *,
    subtitle: str = "",
    raters: RaterAgreement | None = None,
) -> str:
    """`bank` is the version that the calibration started from."""
    evidence, proposal = Evidence.model_validate(result.evidence), propose(bank, result)
    said = {(f.code, f.scale) for f in [*proposal.obstacles, *proposal.withheld]}
    blocking = {(f.code, f.scale) for f in proposal.obstacles}
    notes = report_notes(result, evidence, raters)
    return render(
        "report.html",
        bank=bank,
        scales=[scale for scale in bank.scales if scale.id in result.scales],
        result=result,
        evidence=evidence,
        subtitle=subtitle,
        raters=raters,
        obstacles=proposal.obstacles,
        withheld=[f for f in proposal.withheld if (f.code, f.scale) not in blocking],
        notes=[f for f in result.findings if (f.code, f.scale) not in said] + notes,
        outcomes=list(outcomes(result, evidence, proposal, notes, raters)),
        plots=plots,
        anchors_split=anchors_split,
        disagrees=disagrees,
    )
