"""A calibration's result, laid out for people."""

from anchorline.operations.access import Actor
from anchorline.operations.calibrations import get_bank_and_result, get_calibration
from anchorline.operations.context import Context
from anchorline.operations.raters import attached_raters
from anchorline.report.page import render_report


def get_report(context: Context, actor: Actor, calibration_id: str) -> str:
    """One self-contained HTML page, with the rater agreement if the calibration was given any."""
    bank, result = get_bank_and_result(context, actor, calibration_id)
    with context.read() as connection:
        raters = attached_raters(connection, calibration_id)
    job = get_calibration(context, actor, calibration_id)
    subtitle = (
        f"Calibration {job.id} of {job.created_at:%Y-%m-%d}, on version {job.bank_version} of "
        f"bank {job.bank}, from {', '.join(job.datasets)}"
    )
    return render_report(bank, result, subtitle=subtitle, raters=raters)
