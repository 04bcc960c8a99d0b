"""An item of a bank: its model, parameters and answer key."""

import re
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from anchorline.errors import Fault, Invalid, quoted
from anchorline.irt.item import MAX_SCORE, ItemModel, ModelName
from anchorline.schema import Document, Name, Text

MAX_ANSWERS = 120  # Answers are stored as one signed byte each.
MAX_SLOPE = 50.0
MAX_LOCATION = 1000.0

PARAMETERS: dict[ModelName, tuple[str, ...]] = {
    "2pl": ("a", "b"),
    "3pl": ("a", "b", "c"),
    "rasch": ("b",),
    "pcm": ("thresholds",),
    "rsm": ("thresholds",),
    "gpcm": ("a", "thresholds"),
    "grm": ("a", "thresholds"),
}

Location = Annotated[float, Field(ge=-MAX_LOCATION, le=MAX_LOCATION)]
Score = Annotated[int, Field(ge=0, le=MAX_SCORE)]

_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0{1,2}|(-?\d+)\.0+")


def plain(text: str) -> str:
    """Text without what typing and spreadsheets vary: case, outer spaces, `1.0` for `1`."""
    text = text.strip().casefold()
    whole = _WHOLE_NUMBER.fullmatch(text)
    return (whole[1] or whole[2]) if whole else text


class Parameters(Document):
    """Item parameters, in the D of the item's scale."""

    a: Annotated[float, Field(ge=-MAX_SLOPE, le=MAX_SLOPE)] | None = None
    b: Location | None = None
    c: Annotated[float, Field(ge=0, lt=1)] | None = None
    thresholds: list[Location] | None = None

    @property
    def given(self) -> tuple[str, ...]:
        return tuple(name for name in _PARAMETERS if getattr(self, name) is not None)


_PARAMETERS = tuple(Parameters.model_fields)


class Item(Parameters):
    """An item without parameters awaits calibration."""

    id: Name
    scale: Name
    model: ModelName
    max_score: Annotated[int, Field(ge=1, le=MAX_SCORE)] = 1
    key: Annotated[dict[Name, Score], Field(min_length=1, max_length=MAX_ANSWERS)] | None = None
    """The score of each raw answer. An answer that is not listed is an error."""
    use: Literal["operational", "pretest", "retired"] = "operational"
    groups: dict[Name, Parameters] | None = None
    """Parameters that replace the item's own for persons of one group."""
    label: Text | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if "b" in PARAMETERS[self.model] and self.max_score != 1:
            raise ValueError(
                f"item {self.id!r}: a {self.model} item has max_score 1; "
                "use pcm, gpcm or grm for more categories"
            )
        if self.key and max(self.key.values()) > self.max_score:
            raise ValueError(
                f"item {self.id!r}: its key gives more than max_score {self.max_score}"
            )
        if self.groups and not self.calibrated:
            raise ValueError(f"item {self.id!r} has parameters for groups but none of its own")
        if self.calibrated:
            self._check_parameters(self, f"item {self.id!r}")
        for group, parameters in (self.groups or {}).items():
            self._check_parameters(parameters, f"item {self.id!r} in group {group!r}")
        return self

    def _check_parameters(self, parameters: Parameters, owner: str) -> None:
        if parameters.given != PARAMETERS[self.model]:
            raise ValueError(
                f"{owner}: the {self.model} model takes {quoted(PARAMETERS[self.model])}, "
                f"but it has {quoted(parameters.given) or 'none'}"
            )
        if parameters.a is not None and abs(parameters.a) < 1e-6:
            raise ValueError(f"{owner}: a slope of 0 measures nothing; retire the item instead")
        thresholds = parameters.thresholds
        if thresholds is None:
            return
        if len(thresholds) != self.max_score:
            raise ValueError(
                f"{owner} has {len(thresholds)} thresholds but max_score {self.max_score}; "
                "declare max_score, with one threshold for each score above 0"
            )
        slope = parameters.a or 1.0
        if self.model == "grm" and any(slope * (b - a) <= 0 for a, b in pairwise(thresholds)):
            raise ValueError(f"{owner}: the thresholds of a graded item must be in order")

    @property
    def calibrated(self) -> bool:
        return bool(self.given)

    def parameters_for(self, group: str | None) -> Parameters:
        """The group's own parameters, however its name is spelt; otherwise the item itself."""
        if not self.groups or group is None:
            return self
        alike = (own for name, own in self.groups.items() if plain(name) == plain(group))
        return self.groups.get(group) or next(alike, self)

    def item_model(self, D: float, group: str | None = None) -> ItemModel:
        """This item for the numerics, with the group's own parameters where it has any."""
        source = self.parameters_for(group)
        thresholds = source.thresholds if source.b is None else [source.b]
        return ItemModel(
            model=self.model,
            max_score=self.max_score,
            slope=D * (source.a or 1.0),
            thresholds=None if thresholds is None else tuple(thresholds),
            guess=source.c or 0.0,
        )

    @cached_property
    def _plain_key(self) -> dict[str, int]:
        """The key by plain spelling, less answers such as `CO` and `Co` that it tells apart."""
        scores: dict[str, set[int]] = {}
        for answer, score in (self.key or {}).items():
            scores.setdefault(plain(answer), set()).add(score)
        return {answer: found.pop() for answer, found in scores.items() if len(found) == 1}

    def score_of(self, answer: str, scored: bool = False) -> int:
        """The score of a raw answer, or of a score if the item has no key or `scored` is set."""
        if self.key and not scored:
            score = self.key.get(answer.strip(), self._plain_key.get(plain(answer)))
            if score is not None:
                return score
            code, expected = "unknown_answer", f"its key lists {quoted(self.key)}"
        else:
            digits = plain(answer)
            if len(digits) < 9 and digits.isdecimal() and int(digits) <= self.max_score:
                return int(digits)
            code, expected = "invalid_score", f"its scores run from 0 to {self.max_score}"
        detail = f"Item {self.id!r} cannot take {quoted([answer])}: {expected}."
        raise Invalid.of([Fault(code, detail, item=self.id)])


def parameter_values(item: ItemModel, D: float) -> dict[str, float | list[float]]:
    """The bank's parameters for an item of the numerics: the inverse of `Item.item_model`."""
    assert item.thresholds is not None
    values: dict[str, float | list[float]] = {
        "a": item.slope / D,
        "b": item.thresholds[0],
        "c": item.guess,
        "thresholds": list(item.thresholds),
    }
    return {name: values[name] for name in PARAMETERS[item.model]}
