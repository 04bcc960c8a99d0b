"""What a caller sends to be scored."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    StrictBool,
    StrictInt,
    TypeAdapter,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
)

from anchorline.bank.document import MAX_ITEMS
from anchorline.bank.scales import ScoringMethod
from anchorline.errors import Fault
from anchorline.schema import Document

MAX_BATCH = 100_000

Missing = Literal["omitted", "not_reached", "not_administered"]
Version = Annotated[int, Field(ge=1, lt=2**31)]
Label = Annotated[str, Field(max_length=200, coerce_numbers_to_str=True)]
PersonId = (
    Annotated[str, Field(max_length=200)] | Annotated[StrictInt, Field(gt=-(2**63), lt=2**63)]
)
# Answers are checked against their items, so that a fault names the item.
Answer = Annotated[Any, WithJsonSchema({"type": ["string", "number", "boolean", "null"]})]

_PERSON_ID: TypeAdapter[str | int] = TypeAdapter(PersonId)


class Options(Document):
    method: ScoringMethod | None = None
    """By default, each scale's own."""
    version: Version | None = None
    """By default, the active version."""
    group: Label | None = None
    """Picks the parameters that items have for this group."""


class ScoringOptions(Options):
    """The options for scoring a file."""

    group_column: Label | None = None
    """The column that names each person's group. Where it is empty, `group` applies."""


class _Sitting(Options):
    booklet: Label | None = None
    """May be left out if the bank has one booklet or none, or with `adaptive`."""
    missing: Annotated[dict[str, Missing], Field(max_length=MAX_ITEMS)] | None = None
    """What the blank on an item means, whatever the bank's rule says."""
    order: Annotated[list[str], Field(max_length=MAX_ITEMS)] | None = None
    """The booklet's items in the order in which this person saw them."""
    adaptive: StrictBool = False
    """Only the items named were given, and a null is omitted."""
    scored: StrictBool = False
    """The responses are scores already, so keys do not apply."""


class ScoreRequest(_Sitting):
    responses: Annotated[dict[str, Answer] | list[Answer], Field(union_mode="left_to_right")]
    """By item id, or a list in booklet order. Null, empty or absent is a blank."""


class Person(ScoreRequest):
    id: PersonId | None = None


@dataclass(frozen=True)
class MalformedPerson:
    id: str | int | None
    fault: Fault


def _keep_malformed(data: Any, validate: ValidatorFunctionWrapHandler) -> Person | MalformedPerson:
    try:
        return validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))[:200] or "person"
        return MalformedPerson(
            _id_of(data), Fault("invalid_request", f"{place!r}: {first['msg']}.")
        )


def _id_of(data: Any) -> str | int | None:
    try:
        return _PERSON_ID.validate_python(data["id"])
    except ValidationError, KeyError, TypeError:
        return None


class BatchRequest(_Sitting):
    """Options given here hold for every person who does not give their own."""

    persons: Annotated[
        list[Annotated[Person, WrapValidator(_keep_malformed)]], Field(max_length=MAX_BATCH)
    ]
    """A malformed entry fails alone: it is answered with an `error`."""

    def entries(self) -> list[Person | MalformedPerson]:
        """The persons, each with the batch's options where they give none."""
        shared = {name: getattr(self, name) for name in self.model_fields_set - {"persons"}}
        return [_inherit(person, shared) if shared else person for person in self.persons]


def _inherit(person: Person | MalformedPerson, shared: dict[str, Any]) -> Person | MalformedPerson:
    if isinstance(person, MalformedPerson):
        return person
    own = {name for name in person.model_fields_set if getattr(person, name) is not None}
    return person.model_copy(update={name: shared[name] for name in shared.keys() - own})
