"""Comparing two calibrations of the same responses."""

from contextlib import suppress

from anchorline.calibration.comparison import Comparison, Contender, compare
from anchorline.errors import Invalid, NotFound, quoted
from anchorline.operations.access import Actor
from anchorline.operations.calibrations import get_attachment, get_calibration, get_result
from anchorline.operations.context import Context


def compare_calibrations(context: Context, actor: Actor, first: str, second: str) -> Comparison:
    ours, theirs = (get_calibration(context, actor, each).datasets for each in (first, second))
    if set(ours) != set(theirs):
        raise Invalid(
            "different_datasets",
            f"Only calibrations of the same responses compare, but the first is of {quoted(ours)} "
            f"and the second of {quoted(theirs)}.",
        )
    return compare(_contender(context, actor, first), _contender(context, actor, second))


def _contender(context: Context, actor: Actor, calibration_id: str) -> Contender:
    result, abilities = get_result(context, actor, calibration_id), None
    with suppress(NotFound):  # They go when a dataset is deleted; the parameters still compare.
        abilities = get_attachment(context, actor, calibration_id, "abilities")
    return Contender(calibration_id, result, abilities)
