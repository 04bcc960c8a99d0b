"""What publishing a calibration would do to a bank, and what stands in its way."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from anchorline.bank.document import MAX_GROUP_NAMES, Bank
from anchorline.bank.items import PARAMETERS, Item, Parameters
from anchorline.bank.scales import Prior, Scale
from anchorline.calibration.item_findings import WITHHOLDING, flag_finding, in_use
from anchorline.calibration.result import CalibrationResult, ItemResult, ScaleResult, Values
from anchorline.errors import Invalid, quoted
from anchorline.schema import Finding

_NO_PARAMETERS = dict.fromkeys([*Parameters.model_fields, "groups"])
_OVERRULABLE = (
    *("not_converged", "sigma_at_bound", "bank_changed", "already_published", "unanchored"),
    *("weak_link", "booklets_not_equivalent", "position_effect", "local_dependence"),
    *("second_dimension", *WITHHOLDING),
)


@dataclass(frozen=True)
class Proposal:
    bank: Bank
    """The document of the next version."""
    obstacles: list[Finding]
    """The findings that block publishing and are not accepted."""
    withheld: list[Finding]
    """The items whose new parameters stay out of the bank."""


def propose(bank: Bank, result: CalibrationResult, accept: Collection[str] = ()) -> Proposal:
    if unknown := set(accept) - {*_OVERRULABLE, *(finding.code for finding in result.findings)}:
        raise Invalid(
            "unknown_finding",
            f"'accept' names {quoted(sorted(unknown))}, which is no finding's code. It takes "
            f"{quoted(_OVERRULABLE, len(_OVERRULABLE))}.",
        )
    items, held_back = [], dict[tuple[str, str], list[Item]]()
    for item in bank.items:
        scale = result.scales.get(item.scale)
        updated, flags = (item, []) if scale is None else _updated(item, scale, accept)
        items.append(updated)
        for flag in flags:
            held_back.setdefault((item.scale, flag), []).append(item)
    withheld = [
        flag_finding(flag, named, result.scales[name].items)
        for (name, flag), named in held_back.items()
    ]
    obstacles = [f for f in result.findings if f.blocks_publishing and f.code not in accept]
    if items == bank.items:
        obstacles += [f.model_copy(update={"blocks_publishing": True}) for f in withheld]
    existing = {item.scale for item in bank.items if item.calibrated}
    measured = {item.scale for item in items if item.calibrated}
    scales = [
        _with_fitted_prior(scale, result.scales[scale.id])
        if scale.id in measured - existing
        else scale
        for scale in bank.scales
    ]
    seen = [name for scale in result.scales.values() for name in scale.groups or {}]
    groups = list(dict.fromkeys([*bank.groups, *seen]))[-MAX_GROUP_NAMES:]
    proposed = bank.model_copy(update={"items": items, "scales": scales, "groups": groups})
    return Proposal(proposed, obstacles, withheld)


def _with_fitted_prior(scale: Scale, result: ScaleResult) -> Scale:
    population = result.population
    prior = Prior(mean=population.mean, sd=min(max(population.sd, 0.01), 100))
    return scale.model_copy(update={"prior": prior})


def _updated(item: Item, scale: ScaleResult, accept: Collection[str]) -> tuple[Item, list[str]]:
    """The item as it would be published, and the flags that kept new parameters from it."""
    # Without a link the metric is new, and old parameters would be wrong on it.
    kept = item if scale.link else _replaced(item, _NO_PARAMETERS)
    result = scale.items.get(item.id)
    if result is None or result.status == "excluded":
        return kept, []
    if refused := _refused(result.flags, accept):
        # For an item in use the flag is an obstacle, and it is named as that.
        return kept, [] if in_use(item) else refused
    fields = {} if result.status == "anchor" else _values(item, result)
    groups = _groups(kept, result, scale, accept)
    try:
        return _replaced(item, fields | {"groups": groups or None}), []
    except ValidationError:  # Beyond what a bank can hold, or for a model that has since changed.
        return kept, ["poorly_measured"]


def _groups(
    item: Item, result: ItemResult, scale: ScaleResult, accept: Collection[str]
) -> dict[str, Any]:
    """New parameters for groups, and the old ones of groups that this calibration did not see."""
    seen = [item.parameters_for(name) for name in scale.groups or {}]
    groups: dict[str, Any] = {
        name: parameters
        for name, parameters in (item.groups or {}).items()
        if result.status == "anchor" or not any(parameters is other for other in seen)
    }
    for name, own in (result.groups or {}).items():
        if own.se and not _refused(own.flags, accept):
            groups[name] = _values(item, own)
    return groups


def _refused(flags: Collection[str], accept: Collection[str]) -> list[str]:
    return [flag for flag in WITHHOLDING if flag in flags and flag not in accept]


def _values(item: Item, values: Values) -> dict[str, Any]:
    return {name: getattr(values, name) for name in PARAMETERS[item.model]}


def _replaced(item: Item, fields: dict[str, Any]) -> Item:
    return Item.model_validate(item.model_dump() | fields)


def changed_since(started: Bank, active: Bank, result: CalibrationResult) -> Finding | None:
    """The obstacle when a calibrated scale's D, parameters or keys are no longer those it used."""

    def basis(bank: Bank) -> dict[str, tuple[float, dict[str, Any]]]:
        metric = {scale.id: scale.D for scale in bank.scales}
        return {
            item.id: (metric[item.scale], item.model_dump(exclude={"label", "use"}))
            for item in bank.items
            if item.scale in result.scales
        }

    before, now = basis(started), basis(active)
    gained = [item.id for item in active.items if item.calibrated and item.id in now]
    changed = [
        name for name in dict.fromkeys([*before, *gained]) if before.get(name) != now.get(name)
    ]
    if not changed:
        return None
    return Finding(
        code="bank_changed",
        message=(
            "The bank's parameters or keys have changed since this calibration started: "
            f"{quoted(changed)}. Run it again on the active version."
        ),
        blocks_publishing=True,
        items=changed,
    )
