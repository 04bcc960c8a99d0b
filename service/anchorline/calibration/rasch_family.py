"""What CML and MCMC share: both rest on the raw score, and so need the Rasch family."""

import numpy as np

from anchorline.bank.items import Item
from anchorline.calibration.design import ScaleStudy
from anchorline.calibration.options import CalibrationOptions
from anchorline.calibration.study import Study
from anchorline.errors import Fault, Invalid, quoted
from anchorline.irt.arrays import Codes, Flags, Floats, members
from anchorline.irt.em.state import Fit
from anchorline.irt.item import EQUAL_SLOPE_MODELS
from anchorline.irt.steps import Steps
from anchorline.schema import Finding


def answered_items(study: Study) -> list[Item]:
    """The items that a fit may use, as far as can be seen at submission."""
    scales, answered = {scale.id for scale in study.scales}, study.scored.codes.max(axis=0) >= 0
    return [
        item
        for item, seen in zip(study.bank.items, answered, strict=True)
        if seen and item.scale in scales
        if item.use != "retired" and item.id not in study.options.exclude
    ]


def check_models(study: Study) -> None:
    """Refuse items that the fit would use and whose slopes differ, and other population shapes."""
    options = study.options
    faults = [
        Fault(
            "method_unsuited",
            f"Method {options.method!r} takes only 'rasch', 'pcm' and 'rsm' items, but item "
            f"{item.id!r} is {item.model!r}. Use 'em', or leave it out with 'exclude' or 'scales'.",
            item=item.id,
        )
        for item in answered_items(study)
        if item.model not in EQUAL_SLOPE_MODELS
    ]
    if faults:
        raise Invalid.of(faults)
    if options.population not in (None, "normal"):
        raise unused_option(options, "population", "its population is always a fitted normal")


def refuse_sampling_options(options: CalibrationOptions) -> None:
    """For a method that draws nothing. A `seed` is harmless: the result is the same every time."""
    for name in ("draws", "chains", "sigma_max"):
        require_default(options, name, "it belongs to 'mcmc'")


def require_default(options: CalibrationOptions, name: str, why: str) -> None:
    if getattr(options, name) != CalibrationOptions.model_fields[name].default:
        raise unused_option(options, name, why)


def unused_option(options: CalibrationOptions, name: str, why: str) -> Invalid:
    detail = f"Method {options.method!r} cannot use this value of {name!r}: {why}."
    return Invalid("conflicting_options", detail)


def codes_by_item(study: ScaleStudy, fit: Fit) -> Codes:
    """The responses, with a further column for each anchor's group-specific parameters."""
    if len(fit.items) == len(study.items):
        return study.codes
    codes = np.full((len(study.codes), len(fit.items)), -1, np.int8)
    for group, rows in members(study.group):
        codes[np.ix_(rows, fit.sample.item_of[group])] = study.codes[rows]
    return codes


def by_item(fit: Fit, slope: float, thresholds: Floats) -> list[Floats]:
    """A value for every threshold, as each item's (slope, thresholds…)."""
    return [np.append(slope, own) for own in Steps.of(fit.items.models).by_item(thresholds)]


def unbounded_findings(study: ScaleStudy, fit: Fit, unbounded: Flags) -> list[Finding]:
    items = [study.items[j].id for j in np.unique(Steps.of(fit.items.models).item[unbounded])]
    message = (
        "A threshold beside a category that no informative person used has no finite estimate; "
        f"the value shown rests on a prior: {quoted(items)}."
    )
    finding = Finding(
        code="unbounded_threshold", message=message, scale=study.scale.id, items=items
    )
    return [finding] if items else []
