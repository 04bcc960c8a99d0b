"""A scale of a bank: its metric, reported scores and levels."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from anchorline.schema import Document, Name

ScoringMethod = Literal["eap", "map", "wle", "ml"]
Reported = Annotated[float, Field(ge=-1e9, le=1e9)]

# Slope and intercept: Yamamoto and Kirsch (2002), "Scaling TOWES and Linking to IALS".
# Level cuts: Statistics Canada, IALSS. Response probability: OECD, PIAAC Reader's Companion.
_IALS_CONSTANTS = {
    "ials-prose": (51.67, 269.16),
    "ials-document": (52.46, 237.50),
    "ials-quantitative": (54.41, 276.87),
}
PRESETS: dict[str, dict[str, Any]] = {
    name: {
        "D": 1.7,
        "slope": slope,
        "intercept": intercept,
        "range": [0, 500],
        "levels": [
            {"name": str(number), "from": start}
            for number, start in enumerate([None, 226, 276, 326, 376], 1)
        ],
        "response_probability": 0.8,
    }
    for name, (slope, intercept) in _IALS_CONSTANTS.items()
}


class Level(Document):
    model_config = ConfigDict(serialize_by_alias=True)

    name: Name
    start: Reported | None = Field(None, alias="from")
    """The lowest reported score of the level. Only the first level may leave it out."""


class Prior(Document):
    """The normal distribution of θ that EAP and MAP scores assume."""

    mean: Annotated[float, Field(ge=-100, le=100)] = 0.0
    sd: Annotated[float, Field(ge=0.01, le=100)] = 1.0


class Scale(Document):
    id: Name
    preset: Literal["ials-prose", "ials-document", "ials-quantitative"] | None = None
    """Fills in the fields that are left out."""
    D: Annotated[float, Field(ge=0.1, le=10)]
    """Multiplies the logit of every model: usually 1 or 1.7."""
    slope: Annotated[float, Field(gt=0, le=1e9)] = 1.0
    intercept: Reported = 0.0
    range: tuple[Reported, Reported] | None = None
    levels: Annotated[list[Level], Field(max_length=100)] = Field(default_factory=list)
    prior: Prior = Prior()
    method: ScoringMethod = "eap"
    response_probability: Annotated[float, Field(gt=0, lt=1)] = 0.5
    """The chance of success at which an item map places an item."""

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        if data.get("preset") is not None:
            return PRESETS.get(str(data["preset"]), {}) | data
        if data.get("D") is None:
            raise ValueError(
                f"scale {data.get('id')!r} needs D (1 for the logistic metric, 1.7 for the normal "
                "metric) or a preset; D has no default, because a wrong guess is a silent 70% error"
            )
        return data

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError(f"scale {self.id!r}: its range must run from low to high")
        if any(level.start is None for level in self.levels[1:]):
            raise ValueError(f"scale {self.id!r}: every level but the first needs 'from'")
        starts = [level.start for level in self.levels if level.start is not None]
        if any(low >= high for low, high in pairwise(starts)):
            raise ValueError(f"scale {self.id!r}: its levels must be in rising order of 'from'")
        if len({level.name for level in self.levels}) < len(self.levels):
            raise ValueError(f"scale {self.id!r}: two of its levels have the same name")
        return self
