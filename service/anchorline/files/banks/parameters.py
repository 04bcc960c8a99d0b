"""Turns the parameters of other programs and surveys into the bank's own."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, cast, get_args

from anchorline.bank.items import PARAMETERS
from anchorline.errors import quoted
from anchorline.files.banks.cells import read_number
from anchorline.files.banks.options import Form
from anchorline.files.banks.rows import Row, field_name
from anchorline.irt.item import EQUAL_SLOPE_MODELS, MAX_SCORE, ModelName

# `b` and `d` also come numbered, as b1, b2 and so on; so do R mirt's scoring weights, from ak0.
SINGLE_FIELDS = ("a", "a2", "b", "c", "u", "d")
SERIES = ("b", "d", "ak")

_OTHER_MODEL_NAMES = {"1pl": "rasch", "2plm": "2pl", "3plm": "3pl", "graded": "grm", "gpc": "gpcm"}


@dataclass(frozen=True)
class Stated:
    """What a row and the options say about an item's parameters."""

    form: Form
    D: float
    model: ModelName | None
    """The row's own."""
    usual_model: ModelName | None
    """The option, for rows that name none."""
    max_score: int | None


def read_model(cell: str) -> ModelName:
    name = field_name(cell).replace("_", "")
    name = _OTHER_MODEL_NAMES.get(name, name)
    if name not in get_args(ModelName):
        raise ValueError(f"{quoted([cell])} is none of the models {quoted(get_args(ModelName))}")
    return cast(ModelName, name)


def is_parameter(name: str) -> bool:
    stem = name.rstrip("0123456789")
    return name in SINGLE_FIELDS or (stem in SERIES and 0 < len(name) - len(stem) <= 3)


def has_parameters(row: Row) -> bool:
    return any(cell and is_parameter(name) for name, cell in row.cells.items())


def adapted(model: ModelName, max_score: int) -> ModelName:
    """The member of a model's family that has this many categories."""
    if max_score == 1:
        return model if "b" in PARAMETERS[model] else ("rasch" if _is_rasch(model) else "2pl")
    return model if "thresholds" in PARAMETERS[model] else ("pcm" if _is_rasch(model) else "gpcm")


def convert(row: Row, stated: Stated, scale_D: float) -> dict[str, Any]:
    """The model, `max_score` and parameters that give the same probabilities in the scale's D."""
    _refuse_other_models(row)
    a, c = row.get("a", read_number), row.get("c", read_number)
    values = _locations(row, stated)
    model = stated.model or _model(row, stated.usual_model, a, c, len(values))
    if _is_rasch(model) and a not in (None, 1):
        raise ValueError(f"a {model} item has slope 1, not {a}; use 2pl or gpcm")
    if c and model != "3pl":
        raise ValueError(f"a {model} item has no guessing parameter, but this one has {c}")
    slope = 1.0 if _is_rasch(model) else a
    if slope is None:
        raise ValueError(f"a {model} item needs a slope, and this one has none")
    if not slope:
        raise ValueError(f"a {model} item needs a slope other than 0")
    if stated.form in ("slope_intercept", "flexmirt"):
        steps = values if model == "grm" else [high - low for low, high in pairwise([0, *values])]
        values = [-step / slope for step in steps]
    if scale_D != stated.D:
        slope *= stated.D / scale_D
        model = adapted("2pl", len(values)) if _is_rasch(model) else model
    if "b" in PARAMETERS[model] and len(values) > 1:
        raise ValueError(f"a {model} item has one location, but this one has {len(values)}")
    found = {"a": slope, "b": values[0], "c": c, "thresholds": values}
    wanted = {name: found[name] for name in PARAMETERS[model]}
    return {"model": model, "max_score": stated.max_score or len(values)} | wanted


def _is_rasch(model: ModelName) -> bool:
    return model in EQUAL_SLOPE_MODELS


def _refuse_other_models(row: Row) -> None:
    if row.get("a2", read_number):
        raise ValueError("it has a slope on a second dimension, and a scale has only one")
    if row.get("u", read_number) not in (None, 1):
        raise ValueError("it has an upper asymptote below 1, which no model here has")
    weights = _series(row, "ak")
    if row.get("d0", read_number) or weights != list(range(1, len(weights) + 1)):
        raise ValueError("it is a nominal item: its scoring weights are not 0, 1, 2 and so on")


def _model(
    row: Row, usual: ModelName | None, a: float | None, c: float | None, max_score: int
) -> ModelName:
    """The model of a row that names none, where its parameters leave no doubt."""
    if max_score == 1 and (c or (c is not None and usual == "3pl")):
        return "3pl"
    if row.cells.get("ak0") and not (usual and _is_rasch(usual)):
        return adapted("gpcm", max_score)
    if usual:
        return adapted("2pl" if usual == "3pl" else usual, max_score)
    if a is None and "a" in row.cells:
        raise ValueError("its slope is blank. Fill it in, or give its 'model' as rasch or pcm")
    if max_score == 1:
        return "rasch" if a is None else "2pl"
    if a is None:
        return "pcm"
    raise ValueError("it could be gpcm or grm; say which in a 'model' column or the option 'model'")


def _series(row: Row, stem: str) -> list[float]:
    """The values of numbered columns from 1 on."""
    numbers = sorted(
        int(name[len(stem) :])
        for name, cell in row.cells.items()
        if cell and name.startswith(stem) and name[len(stem) :].isdecimal()
    )
    numbers = [k for k in numbers if k]
    if numbers != list(range(1, len(numbers) + 1)) or len(numbers) > MAX_SCORE:
        raise ValueError(f"its values {stem}1, {stem}2 and so on have a gap, or are too many")
    return [row.get(f"{stem}{k}", read_number) or 0.0 for k in numbers]


def _locations(row: Row, stated: Stated) -> list[float]:
    """One value a score above 0: thresholds, or intercepts if that is the form."""
    if stated.form in ("b_plus_d", "b_minus_d"):
        return _from_offsets(row, stated)
    stem, other = ("d", "b") if stated.form in ("slope_intercept", "flexmirt") else ("b", "d")
    if row.cells.get(other) or _series(row, other):
        raise ValueError(
            f"form={stated.form} takes no {other!r} values. Check the form, or say what the "
            "column holds with the option 'columns'"
        )
    single, values = row.get(stem, read_number), _series(row, stem)
    if single is not None and any(values) and values != [single]:
        raise ValueError(f"it has both {stem} and {stem}1, which form={stated.form} does not take")
    if single is not None:
        return [single]
    if not values:
        raise ValueError(f"it has parameters, but no {stem!r} or {stem + '1'!r}")
    kept = _unpadded(values, stated.max_score)
    if len(values) - len(kept) == 1 and not stated.max_score:
        raise ValueError(
            f"its last value, {stem}{len(values)} = 0, could be real or padding; "
            "add a 'max_score' column or leave the cell blank"
        )
    return kept


def _from_offsets(row: Row, stated: Stated) -> list[float]:
    location = row.get("b", read_number)
    if location is None or row.cells.get("d") or _series(row, "b"):
        raise ValueError(f"form={stated.form} takes a location 'b' and offsets 'd1', 'd2', …")
    offsets = _unpadded(_series(row, "d") or [0.0], stated.max_score)
    if abs(sum(offsets)) > 0.01 * len(offsets) and not stated.max_score:
        raise ValueError(
            f"its offsets add up to {sum(offsets):.4g}, not 0, as when a program leaves out the "
            "last step. Add that step, or confirm their number in a 'max_score' column"
        )
    sign = 1 if stated.form == "b_plus_d" else -1
    return [location + sign * offset for offset in offsets]


def _unpadded(values: Sequence[float], max_score: int | None) -> list[float]:
    """Without the zeros that fill the columns of items with more categories."""
    kept = list(values)
    while len(kept) > (max_score or 1) and kept[-1] == 0:
        kept.pop()
    return kept
