"""Puts a separately calibrated scale on the metric of a reference."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, ValidationError, model_validator

from anchorline.bank.document import Bank
from anchorline.bank.items import Item, Location, parameter_values
from anchorline.bank.scales import Prior, Scale
from anchorline.errors import Invalid, quoted
from anchorline.irt import equating
from anchorline.irt.equating import Constants, Quadrature
from anchorline.irt.item import EQUAL_SLOPE_MODELS, ItemModel
from anchorline.schema import Document, Name

Method = Literal["stocking_lord", "haebara", "mean_mean", "mean_sigma", "distribution"]


class Histogram(Document):
    theta: Annotated[list[Location], Field(min_length=2, max_length=500)]
    weights: list[Annotated[float, Field(ge=0, le=1e12)]]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.weights) != len(self.theta):
            raise ValueError("a histogram needs one weight for each theta")
        if len({t for t, w in zip(self.theta, self.weights, strict=True) if w > 1e-12}) < 2:
            raise ValueError("a histogram needs weight on two or more values of theta")
        return self


class TransformationOptions(Document):
    method: Method = "stocking_lord"
    items: Annotated[list[Name], Field(min_length=1)] | None = None
    """The common items. By default all that have parameters on both sides and are not retired."""
    exclude: list[Name] = Field(default_factory=list)
    symmetric: bool = True
    """Compare curves on both metrics, and not on the reference's alone."""
    population: Prior | Histogram | None = None
    """Abilities on the metric to leave. By default the scale's prior."""
    reference_population: Prior | Histogram | None = None
    """Abilities on the reference's metric. By default the reference scale's prior."""
    max_rmsd: Annotated[float, Field(gt=0, le=1)] = 0.12
    """The link is refused if half of the common items' curves still differ by more than this."""


def find_scale(bank: Bank, name: str | None) -> Scale:
    """The scale of that id, which may be left out if the bank has only one."""
    found = [scale for scale in bank.scales if name in (None, scale.id)]
    if len(found) == 1:
        return found[0]
    known = f"Bank {bank.id!r} has the scales {quoted(scale.id for scale in bank.scales)}"
    if name is None:
        raise Invalid("scale_required", f"{known}: name one.")
    raise Invalid("unknown_scale", f"{known}, and not {quoted([name])}.")


def linking_constants(
    bank: Bank, scale: Scale, reference: Bank, target: Scale, options: TransformationOptions
) -> tuple[Constants, dict[str, float]]:
    """The constants from `scale` to `target`, and the RMSD that they leave in each common item."""
    ours, theirs = _models(bank, scale), _models(reference, target)
    if not ours:
        raise Invalid("not_calibrated", f"No item of scale {scale.id!r} has parameters.")
    # Between two Rasch-family calibrations the models settle the unit, and only the origin is open.
    rasch = all(
        side and all(item.model in EQUAL_SLOPE_MODELS for item in side.values())
        for side in (ours, theirs)
    )
    A = scale.D / target.D if rasch else None
    here = _quadrature(options.population or scale.prior)
    there = _quadrature(options.reference_population or target.prior)
    if options.method == "distribution":
        (mean, sd), (new_mean, new_sd) = _moments(here), _moments(there)
        return equating.match_means(mean, new_mean, A or new_sd / sd), {}
    names = _common_items(ours, theirs, options)
    old, new = [ours[name] for name in names], [theirs[name] for name in names]
    if options.method in ("haebara", "stocking_lord"):
        both = here if options.symmetric else None
        constants = equating.match_curves(options.method, old, new, there, both, A)
    else:
        if options.method == "mean_sigma" and not rasch:
            _require_spread(old, new)
        constants = equating.match_moments(options.method, old, new, A)
    rmsd = equating.curve_gaps(old, new, constants, there)
    _require_agreement(float(np.median(rmsd)), options.max_rmsd)
    return constants, dict(zip(names, rmsd.tolist(), strict=True))


def _models(bank: Bank, scale: Scale) -> dict[str, ItemModel]:
    return {
        item.id: item.item_model(scale.D)
        for item in bank.items
        if item.scale == scale.id and item.calibrated and item.use != "retired"
    }


def _quadrature(population: Prior | Histogram) -> Quadrature:
    if isinstance(population, Prior):
        return Quadrature.normal(population.mean, population.sd)
    return Quadrature(np.array(population.theta), np.array(population.weights))


def _moments(population: Quadrature) -> tuple[float, float]:
    mean = float(np.average(population.theta, weights=population.weights))
    variance = np.average((population.theta - mean) ** 2, weights=population.weights)
    return mean, max(float(np.sqrt(variance)), 1e-12)


def _common_items(
    ours: dict[str, ItemModel], theirs: dict[str, ItemModel], options: TransformationOptions
) -> list[str]:
    common = ours.keys() & theirs.keys()
    if strays := [
        name for name in [*(options.items or []), *options.exclude] if name not in common
    ]:
        detail = f"{quoted(strays)} must have parameters on both scales, and not be retired."
        raise Invalid("not_common_items", detail)
    chosen = set(options.items or common) - set(options.exclude)
    names = [name for name in ours if name in chosen]
    if len(names) < 2:
        detail = (
            f"The method {options.method!r} needs two or more items that have parameters under "
            f"the same id on both scales, and there are {len(names)}."
        )
        raise Invalid("too_few_common_items", detail)
    if unlike := [name for name in names if ours[name].max_score != theirs[name].max_score]:
        detail = f"The two scales give {quoted(unlike)} different max_score. Exclude these items."
        raise Invalid("items_differ", detail)
    if negative := [name for name in names if min(ours[name].slope, theirs[name].slope) < 0]:
        detail = f"A negative slope cannot carry a link. Exclude {quoted(negative)}."
        raise Invalid("negative_slope", detail)
    return names


def _require_spread(*sides: Sequence[ItemModel]) -> None:
    if any(equating.thresholds(side).std() < 1e-9 for side in sides):
        detail = "The common items are equally difficult, so 'mean_sigma' cannot find the unit."
        raise Invalid("no_spread", detail)


def _require_agreement(rmsd: float, most: float) -> None:
    if rmsd > most:
        detail = (
            f"After the transformation the common items' curves still differ by a median RMSD of "
            f"{rmsd:.3f}. Do the same ids stand for the same items on both scales? Name the true "
            f"common items with 'items', or raise 'max_rmsd' above {most:g}."
        )
        raise Invalid("items_disagree", detail)


def transform_bank(bank: Bank, scale: Scale, constants: Constants) -> Bank:
    """The bank with the scale's parameters, group parameters and prior on the new metric.

    The slope of a Rasch-family item is the scale's D, so a scale that has any takes D / A.
    """
    moved = {j: i for j, i in enumerate(bank.items) if i.scale == scale.id and i.calibrated}
    rasch = any(item.model in EQUAL_SLOPE_MODELS for item in moved.values())
    D = round(scale.D / constants.A, 12) if rasch else scale.D

    def values(item: Item, group: str | None = None) -> dict[str, Any]:
        return parameter_values(constants.apply(item.item_model(scale.D, group)), D)

    document = bank.model_dump()
    for j, item in moved.items():
        groups = {group: values(item, group) for group in item.groups or {}}
        document["items"][j] |= values(item) | {"groups": groups or None}
    prior = {
        "mean": constants.A * scale.prior.mean + constants.B,
        "sd": constants.A * scale.prior.sd,
    }
    document["scales"][bank.scales.index(scale)] |= {"D": D, "prior": prior}
    try:
        return Bank.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        detail = (
            f"A = {constants.A:.4g} and B = {constants.B:.4g} take "
            f"{'.'.join(map(str, first['loc']))} out of bounds: {first['msg']}."
        )
        raise Invalid("transformation_out_of_bounds", detail) from None
